// Autonomous custom elements. An element is upgraded by changing its prototype.
import { define } from './define.js';
import { createElement as createPlain } from './document.js';
import { guarded } from './events.js';
import { fake } from './gaps.js';
import { afterChange, CUSTOM_ELEMENTS, elementsIn, hooks, isConnected, whenConnected } from './mutations.js';
import { tree, wrapAll, XHTML } from './tree.js';

/** @type {Map<string, { type: CustomElementConstructor, observed: string[] }>} */
const definitions = new Map();
/** @type {Map<string, PromiseWithResolvers<CustomElementConstructor>>} */
const promised = new Map();
/** @type {Map<string, Set<Element>>} those that have been in the page before their definition */
const undefinedElements = new Map();
/** @type {Element | undefined} the element whose constructor is about to run */
let upgrading;

/** @param {Function} constructor */
const nameOf = (constructor) => [...definitions].find(([, { type }]) => type.prototype === constructor.prototype)?.[0] ?? null;

function HTMLElement() {
  const name = nameOf(new.target);
  if (!name) throw new TypeError('Illegal constructor');
  const element = upgrading ?? createPlain(document, XHTML, name);
  upgrading = undefined;
  element._customState = 'custom';
  tree.markDefined(element._nodeId);
  return Object.setPrototypeOf(element, new.target.prototype);
}
HTMLElement.prototype = globalThis.HTMLElement.prototype;

/**
 * @param {Element} element
 * @param {string} callback
 * @param {unknown[]} args
 */
function notify(element, callback, ...args) {
  const method = element._customState === 'custom' && Reflect.get(element, callback);
  if (method) guarded(method, element, ...args);
}

/** @type {(typeof hooks.attributeChanged)[number]} */
function attributeChanged(element, name, oldValue) {
  if (element._customState && definitions.get(element.localName)?.observed.includes(name)) {
    notify(element, 'attributeChangedCallback', name, oldValue, element.getAttribute(name), null);
  }
}

/** @param {Element} element */
function upgrade(element) {
  const definition = definitions.get(element.localName);
  if (!definition || element._customState) return;
  const present = element.getAttributeNames();
  upgrading = element;
  if (!guarded(() => new definition.type())) element._customState = 'failed';
  upgrading = undefined;
  for (const name of present) attributeChanged(element, name, null);
  if (isConnected(element)) notify(element, 'connectedCallback');
}

/** @param {Node} root */
function upgradeAll(root) {
  wrapAll(tree.select(root._nodeId, ':not(:defined)', true), root._nodeDocument); // so that they count as reached
  elementsIn(root).forEach(upgrade);
}

/** @param {Element} element */
function connected(element) {
  const name = element.localName;
  if (definitions.has(name)) afterChange(() => (element._customState ? notify(element, 'connectedCallback') : upgrade(element)));
  else undefinedElements.set(name, (undefinedElements.get(name) ?? new Set()).add(element));
}
whenConnected(CUSTOM_ELEMENTS, connected);

/** @param {Node} root */
function disconnected(root) {
  for (const element of elementsIn(root)) {
    if (element._customState) afterChange(() => notify(element, 'disconnectedCallback'));
  }
}

/** @param {string} name */
function promiseOf(name) {
  const promise = promised.get(name) ?? Promise.withResolvers();
  promised.set(name, promise);
  return promise;
}

class CustomElementRegistry {
  /**
   * @param {string} name
   * @param {CustomElementConstructor & { observedAttributes?: string[] }} type
   * @param {ElementDefinitionOptions} [options]
   */
  define(name, type, options) {
    if (options?.extends) fake('customized built-in elements');
    if (!/^[a-z][^A-Z\s]*-/.test(name)) throw new DOMException(`"${name}" is not a valid custom element name`, 'SyntaxError');
    if (definitions.has(name)) throw new DOMException(`"${name}" is already defined`, 'NotSupportedError');
    if (definitions.size === 0) { // until now, changes had no such cost
      hooks.attributeChanged.push(attributeChanged);
      hooks.disconnected = disconnected;
    }
    definitions.set(name, { type, observed: [...(type.observedAttributes ?? [])] });
    for (const element of undefinedElements.get(name) ?? []) if (isConnected(element)) upgrade(element);
    undefinedElements.delete(name);
    promiseOf(name).resolve(type);
  }

  /** @param {string} name */
  get(name) { return definitions.get(name)?.type; }
  /** @param {Function} type */
  getName(type) { return nameOf(type); }
  /** @param {string} name */
  whenDefined(name) { return promiseOf(name).promise; }
  /** @param {Node} root */
  upgrade(root) { upgradeAll(root); }
}

const { createElement, importNode } = Document.prototype;
define(Document.prototype, {
  /** @param {string} name */
  createElement(name) {
    const element = createElement.call(this, name);
    if (definitions.size > 0 && this === document) upgrade(element);
    return element;
  },

  /** @type {(node: Node, deep?: boolean) => Node} */
  importNode(node, deep) {
    const copy = importNode.call(this, node, deep);
    if (definitions.size > 0 && this === document) upgradeAll(copy);
    return copy;
  },
});

/** What an element tells forms and assistive technology, neither of which is listening. */
class ElementInternals {
  states = new Set();
  validity = { valid: true };
  validationMessage = '';
  /** @type {HTMLLabelElement[]} */
  labels = [];
  #element;

  /** @param {Element} element */
  constructor(element) { this.#element = element; }
  get shadowRoot() { return this.#element._shadow ?? null; }
  get form() { return this.#element.closest('form'); }
  setFormValue() {}
  setValidity() {}
  checkValidity() { return true; }
  reportValidity() { return true; }
}

define(HTMLElement.prototype, { attachInternals() { return new ElementInternals(this); } });
define(globalThis, { HTMLElement, ElementInternals, CustomElementRegistry, customElements: new CustomElementRegistry() });
