// Members of the DOM that domino lacks or leaves unfinished.
import { define } from './define.js';
import { parseInert } from './domino.js';
import { withNames } from './forms.js';
import { fake } from './gaps.js';
import { host } from './host.js';

/**
 * @param {Node} parent
 * @param {(Node | string)[]} items
 */
function fragmentOf(parent, items) {
  const fragment = parent.doc.createDocumentFragment();
  for (const item of items) fragment.appendChild(item instanceof Node ? item : parent.doc.createTextNode(item));
  return fragment;
}

for (const { prototype } of [Element, Document, DocumentFragment]) {
  define(/** @type {ParentNode} */ (prototype), {
    /** @type {ParentNode['append']} */
    append(...items) { this.appendChild(fragmentOf(this, items)); },
    /** @type {ParentNode['prepend']} */
    prepend(...items) { this.insertBefore(fragmentOf(this, items), this.firstChild); },
    /** @type {ParentNode['replaceChildren']} */
    replaceChildren(...items) {
      const fragment = fragmentOf(this, items);
      this.removeChildren();
      this.appendChild(fragment);
    },
  });
}

for (const { prototype } of [Document, DocumentFragment]) {
  for (const name of ['children', 'childElementCount', 'firstElementChild', 'lastElementChild']) {
    Object.defineProperty(prototype, name, Object.getOwnPropertyDescriptor(Element.prototype, name) ?? {});
  }
}

define(DocumentFragment.prototype, {
  /** @param {string} id */
  getElementById(id) { return [...this.querySelectorAll('[id]')].find((element) => element.id === id) ?? null; },
});

function HTMLCollection() {}
HTMLCollection.prototype[Symbol.iterator] = DOMTokenList.prototype[Symbol.iterator] = Array.prototype.values;
define(DOMTokenList.prototype, { forEach: Array.prototype.forEach });
const sample = document.createElement('p');
for (const collection of [sample.children, sample.getElementsByTagName('p')]) {
  Object.setPrototypeOf(Object.getPrototypeOf(collection), HTMLCollection.prototype);
}

/** @param {string | symbol} key */
const dataName = (key) => `data-${String(key).replace(/[A-Z]/g, '-$&').toLowerCase()}`;

/** @type {ProxyHandler<{ element: Element }>} */
const dataset = {
  get: ({ element }, key) => element.getAttribute(dataName(key)) ?? Reflect.get(Object.prototype, key),
  has: ({ element }, key) => element.hasAttribute(dataName(key)),
  set: ({ element }, key, value) => (element.setAttribute(dataName(key), value), true),
  deleteProperty: ({ element }, key) => (element.removeAttribute(dataName(key)), true),
  ownKeys: ({ element }) => element.getAttributeNames().filter((name) => name.startsWith('data-'))
    .map((name) => name.slice('data-'.length).replace(/-([a-z])/g, (_, letter) => letter.toUpperCase())),
  getOwnPropertyDescriptor({ element }, key) {
    const value = element.getAttribute(dataName(key));
    return value === null ? undefined : { value, configurable: true, enumerable: true, writable: true };
  },
};

define(Element.prototype, {
  get dataset() { return new Proxy({ element: this }, dataset); },
});
Object.defineProperty(Element.prototype, 'innerHTML', Object.getOwnPropertyDescriptor(HTMLElement.prototype, 'innerHTML') ?? {});

define(Document.prototype, {
  get cookie() { return this === document ? host.cookies() : ''; },
  set cookie(line) { if (this === document) host.setCookie(String(line)); },
  get domain() { return location.hostname; },
  set domain(_) {},
  get activeElement() { return this.body; },
  get forms() { return withNames(this.querySelectorAll('form')); },
  get images() { return withNames(this.querySelectorAll('img')); },
  get links() { return this.querySelectorAll('a[href], area[href]'); },
  get scripts() { return this.getElementsByTagName('script'); },
  get lastModified() { return new Date().toString(); },
  referrer: '',
  hidden: false,
  visibilityState: 'visible',
  styleSheets: [],
  adoptedStyleSheets: [],
  fonts: Object.assign(new EventTarget(), { status: 'loaded', ready: Promise.resolve(), load: async () => [], check: () => true, add() {} }),
  hasFocus: () => true,
});

for (const name of ['role', 'slot', 'contentEditable', 'nonce']) {
  Object.defineProperty(Element.prototype, name, {
    configurable: true,
    get() { return this.getAttribute(name) ?? (name === 'contentEditable' ? 'inherit' : ''); },
    set(value) { this.setAttribute(name, value); },
  });
}

define(HTMLTitleElement.prototype, {
  get text() { return this.textContent; },
  set text(text) { this.textContent = text; },
});

Object.defineProperty(SVGElement.prototype, 'style', { set(text) { this.setAttribute('style', text); } });
define(SVGElement.prototype, { get ownerSVGElement() { return this.parentElement?.closest('svg') ?? null; } });

define(HTMLDialogElement.prototype, {
  show() { this.open = true; },
  showModal() { this.open = true; },
  close() { this.open = false; },
});

define(HTMLMediaElement.prototype, { load() {}, async play() {}, pause() {}, canPlayType: () => '' });

define(globalThis, {
  HTMLCollection,
  Audio: function Audio() { return document.createElement('audio'); },
  DOMParser: class DOMParser {
    /** @param {string} text */
    parseFromString(text, type = 'text/html') {
      if (type !== 'text/html') fake('XML parsing');
      return parseInert(text);
    }
  },
  XMLSerializer: class XMLSerializer { serializeToString = (/** @type {Element} */ node) => node.outerHTML; },
  Image: function Image() { return document.createElement('img'); },
  Option: function Option(text = '', value = text) { return Object.assign(document.createElement('option'), { text, value }); },
});
