import { define, defineNamed, nothing } from './define.js';
import { fire } from './events.js';
import { host } from './host.js';
import { navigate, resolve } from './location.js';

/** FormData holds text alone, so a query string does its work. */
class FormData {
  #fields = new URLSearchParams();

  /** @param {HTMLFormElement} [form] */
  constructor(form) {
    for (const control of /** @type {Iterable<HTMLInputElement>} */ (form?.elements ?? [])) {
      const checkable = control.type === 'checkbox' || control.type === 'radio';
      if (!control.name || control.disabled || /^(submit|button|reset|image|file)$/.test(control.type)) continue;
      if (!checkable || control.checked) this.#fields.append(control.name, control.value || (checkable ? 'on' : ''));
    }
  }

  [Symbol.iterator]() { return this.#fields.entries(); }

  static {
    for (const name of ['append', 'delete', 'get', 'getAll', 'has', 'set', 'entries', 'keys', 'values', 'forEach']) {
      Reflect.set(this.prototype, name, /** @this {FormData} */ function (/** @type {unknown[]} */ ...args) {
        return Reflect.get(this.#fields, name).apply(this.#fields, args);
      });
    }
  }
}
define(globalThis, { FormData });

/**
 * @template {Element} T
 * @param {NodeListOf<T>} list
 */
export function withNames(list) {
  for (const element of list) {
    for (const name of [element.id, element.getAttribute('name')]) {
      if (name && !(name in list)) Reflect.set(list, name, element);
    }
  }
  return list;
}

define(HTMLFormElement.prototype, {
  get elements() { return withNames(this.querySelectorAll('input, select, textarea, button')); },

  submit() {
    const action = new URL(resolve(this.getAttribute('action') || document.URL));
    if (this.method === 'get') {
      action.search = String(new URLSearchParams([...new FormData(this)]));
      navigate(action.href);
    } else {
      host.navigate('POST', action.href);
    }
  },

  checkValidity: () => true,
  reportValidity: () => true,
  reset: nothing,
  requestSubmit() { if (fire(this, 'submit', { bubbles: true, cancelable: true })) this.submit(); },
});

// This is where domino's controls find their form.
define(HTMLElement.prototype, { get _form() { return this.closest('form'); } });

for (const { prototype } of [HTMLInputElement, HTMLSelectElement, HTMLTextAreaElement, HTMLButtonElement]) {
  define(/** @type {HTMLElement} */ (prototype), {
    // Nothing is validated.
    validity: { valid: true },
    validationMessage: '',
    willValidate: true,
    labels: [],
    checkValidity: () => true,
    reportValidity: () => true,
    setCustomValidity: nothing,
  });
}

for (const { prototype } of [HTMLInputElement, HTMLTextAreaElement]) {
  define(prototype, { selectionStart: 0, selectionEnd: 0, select: nothing, setSelectionRange: nothing });
}

define(HTMLOptionElement.prototype, {
  get selected() { return this.defaultSelected; },
  set selected(value) { this.defaultSelected = value; },
  get text() { return this.textContent.replace(/\s+/g, ' ').trim(); },
  set text(text) { this.textContent = text; },
  get index() { return [...(this.closest('select')?.options ?? [this])].indexOf(this); },
});

/**
 * @param {HTMLSelectElement} select
 * @param {string | symbol} key
 * @param {Node | null} option
 */
function setOption(select, key, option) {
  if (!/^\d+$/.test(String(key))) return false;
  const present = select.item(Number(key));
  if (present) present.replaceWith(...(option ? [option] : []));
  else if (option) select.append(option);
  return true;
}

/** @type {ProxyHandler<{ select: HTMLSelectElement }>} */
const options = {
  get({ select }, key) {
    const holder = key === 'add' || key === 'remove' || key === 'selectedIndex' ? select : select.querySelectorAll('option');
    const value = Reflect.get(holder, key);
    return typeof value === 'function' ? value.bind(holder) : value;
  },
  has: ({ select }, key) => key in select.querySelectorAll('option'),
  set: ({ select }, key, value) => Reflect.set(select, key, value),
};

defineNamed(HTMLSelectElement.prototype, (select, name) => (/^\d+$/.test(name) ? select.item(Number(name)) ?? undefined : undefined), setOption);
defineNamed(HTMLFormElement.prototype, (form, name) => (form instanceof HTMLFormElement && form.localName === 'form' ? Reflect.get(form.elements, name) : undefined));

define(HTMLSelectElement.prototype, {
  get type() { return this.multiple ? 'select-multiple' : 'select-one'; },

  get options() { return new Proxy({ select: this }, options); },
  get selectedOptions() { return [...this.options].filter((option, i) => option.selected || i === this.selectedIndex); },
  get length() { return this.options.length; },
  set length(length) { for (const option of [...this.options].slice(length)) option.remove(); },

  /** @param {number} index */
  item(index) { return this.querySelectorAll('option')[index] ?? null; },

  /** @type {HTMLSelectElement['add']} */
  add(option, before) {
    const next = typeof before === 'number' ? this.item(before) : before;
    if (next) next.before(option);
    else this.append(option);
  },

  /** @param {number} [index] */
  remove(index) { Element.prototype.remove.call(index === undefined ? this : this.item(index) ?? document.createElement('option')); },

  get selectedIndex() {
    const index = [...this.options].findIndex((option) => option.selected);
    return index < 0 && this.options.length > 0 && !this.multiple ? 0 : index;
  },
  set selectedIndex(index) { [...this.options].forEach((option, i) => { option.selected = i === index; }); },

  get value() { return this.options[this.selectedIndex]?.value ?? ''; },
  set value(value) { this.selectedIndex = [...this.options].findIndex((option) => option.value === String(value)); },
});
