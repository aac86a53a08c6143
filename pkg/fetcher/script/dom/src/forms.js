import { define } from './define.js';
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

  requestSubmit() { if (fire(this, 'submit', { bubbles: true, cancelable: true })) this.submit(); },
});

for (const { prototype } of [HTMLInputElement, HTMLSelectElement, HTMLTextAreaElement, HTMLButtonElement]) {
  define(/** @type {HTMLElement} */ (prototype), { get form() { return this.closest('form'); } });
}

define(HTMLOptionElement.prototype, {
  get selected() { return this.defaultSelected; },
  set selected(value) { this.defaultSelected = value; },
});

define(HTMLSelectElement.prototype, {
  get type() { return this.multiple ? 'select-multiple' : 'select-one'; },

  get selectedIndex() {
    const index = [...this.options].findIndex((option) => option.selected);
    return index < 0 && this.options.length > 0 && !this.multiple ? 0 : index;
  },
  set selectedIndex(index) { [...this.options].forEach((option, i) => { option.selected = i === index; }); },

  get value() { return this.options[this.selectedIndex]?.value ?? ''; },
  set value(value) { this.selectedIndex = [...this.options].findIndex((option) => option.value === String(value)); },
});
