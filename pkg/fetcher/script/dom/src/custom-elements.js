// Autonomous custom elements. An element is upgraded by changing its prototype.
import { define } from './define.js';
import { guarded } from './events.js';
import { afterChange, hooks } from './mutations.js';

const XHTML = 'http://www.w3.org/1999/xhtml';

/** @type {Map<string, { type: CustomElementConstructor, observed: string[] }>} */
const definitions = new Map();
/** @type {Map<string, PromiseWithResolvers<CustomElementConstructor>>} */
const promised = new Map();
/** @type {Element | undefined} the element whose constructor is about to run */
let upgrading;

function HTMLElement() {
  const name = [...definitions].find(([, { type }]) => type.prototype === new.target.prototype)?.[0];
  if (!name) throw new TypeError('Illegal constructor');
  const element = upgrading ?? document._createElementNS(name, XHTML, null);
  upgrading = undefined;
  element._customState = 'custom';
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
  if (element.rooted) notify(element, 'connectedCallback');
}

/** @param {Element} element */
function connected(element) {
  if (!definitions.has(element.localName)) return;
  afterChange(() => (element._customState ? notify(element, 'connectedCallback') : upgrade(element)));
}

/** @param {Node} root */
const elementsIn = (root) => [...(root instanceof Element ? [root] : []), ...(/** @type {Element} */ (root).querySelectorAll?.('*') ?? [])];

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

const customElements = {
  /**
   * @param {string} name
   * @param {CustomElementConstructor & { observedAttributes?: string[] }} type
   */
  define(name, type) {
    if (!/^[a-z][^A-Z\s]*-/.test(name)) throw new DOMException(`"${name}" is not a valid custom element name`, 'SyntaxError');
    if (definitions.has(name)) throw new DOMException(`"${name}" is already defined`, 'NotSupportedError');
    if (definitions.size === 0) { // until now, changes had no such cost
      hooks.connected.push(connected);
      hooks.attributeChanged.push(attributeChanged);
      hooks.disconnected = disconnected;
    }
    definitions.set(name, { type, observed: [...(type.observedAttributes ?? [])] });
    [...document.getElementsByTagName(name)].forEach(upgrade);
    promiseOf(name).resolve(type);
  },
  get: (/** @type {string} */ name) => definitions.get(name)?.type,
  whenDefined: (/** @type {string} */ name) => promiseOf(name).promise,
  upgrade: (/** @type {Node} */ root) => elementsIn(root).forEach(upgrade),
};

/** A shadow tree can be built, but as in a browser it is no part of the page's HTML. */
class ShadowRoot extends DocumentFragment {
  /** @param {Element} host */
  constructor(host, mode = 'open') {
    super();
    Object.assign(this, { ownerDocument: host.ownerDocument, host, mode });
  }

  get innerHTML() { return this.serialize(); }
  set innerHTML(html) { this.replaceChildren(Object.assign(document.createElement('template'), { innerHTML: html }).content); }
}

const { createElement } = Document.prototype;
define(document, {
  /** @param {string} name */
  createElement(name) {
    const element = createElement.call(this, name);
    if (definitions.size > 0) upgrade(element);
    return element;
  },
});

define(Element.prototype, {
  /** @param {ShadowRootInit} options */
  attachShadow({ mode }) { return Object.assign(this, { _shadow: new ShadowRoot(this, mode) })._shadow; },
  get shadowRoot() { return this._shadow?.mode === 'open' ? this._shadow : null; },
});

define(globalThis, { HTMLElement, ShadowRoot, customElements });
