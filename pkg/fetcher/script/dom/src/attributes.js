// The host holds an element's attributes by their qualified names. An Attr is a view of one.
import { expose } from './classes.js';
import { define } from './define.js';
import { withIndexes } from './lists.js';
import { exposeNewIds, hooks } from './mutations.js';
import { anyObserver, record } from './observers.js';
import { textsIn, tree, versions, XHTML } from './tree.js';

/** The namespaces that attributes can have here, by their prefix. */
const namespaces = new Map([['xlink', 'http://www.w3.org/1999/xlink'], ['xml', 'http://www.w3.org/XML/1998/namespace'], ['xmlns', 'http://www.w3.org/2000/xmlns/']]);

/**
 * @param {string | null} namespace
 * @param {string} name
 */
function qualify(namespace, name) {
  if (name === 'xmlns' || name.includes(':')) return name;
  for (const [prefix, known] of namespaces) if (known === namespace) return `${prefix}:${name}`;
  return name;
}

/**
 * @param {Element} element
 * @param {string} name
 */
const spell = (element, name) => (element._nodeKind.namespaceURI === XHTML ? `${name}`.toLowerCase() : `${name}`);

/** @type {Set<string>} */
const validNames = new Set();

/** @param {string} name */
function checked(name) {
  if (validNames.has(name)) return name;
  if (!/^[^\s/>=\0]+$/.test(name)) throw new DOMException(`"${name}" is not a valid attribute name`, 'InvalidCharacterError');
  validNames.add(name);
  return name;
}

/**
 * @param {Element} element
 * @param {string} name
 */
function read(element, name) {
  const value = tree.attribute(element._nodeId, name);
  return value === 0 ? null : value;
}

/**
 * @param {Element} element
 * @param {string} name
 * @param {string | null} oldValue
 */
function changed(element, name, oldValue) {
  if (name === 'class') {
    versions.attributes++;
    element._classList?._update();
  } else if (name === 'id') {
    exposeNewIds();
  } else if (element._handlers && name.startsWith('on')) {
    delete element._handlers[name.slice('on'.length)];
  }
  if (anyObserver) record('attributes', element, { attributeName: name, oldValue });
  for (const hook of hooks.attributeChanged) hook(element, name, oldValue);
}

/**
 * @param {Element} element
 * @param {string} name
 * @param {unknown} value
 */
function write(element, name, value) {
  const old = tree.setAttribute(element._nodeId, name, `${value}`);
  changed(element, name, old === 0 ? null : old);
}

/**
 * @param {Element} element
 * @param {string} name
 */
function erase(element, name) {
  const old = tree.removeAttribute(element._nodeId, name);
  if (old === 0) return;
  Object.assign(element._attributeNodes?.get(name) ?? {}, { ownerElement: null, _ownValue: old });
  element._attributeNodes?.delete(name);
  changed(element, name, old);
}

export class Attr {
  /** @type {Element | null} */
  ownerElement = null;
  /** What it holds while it has no element. */
  _ownValue = '';

  /** @param {string} name */
  constructor(name) { this.name = name; }

  get value() { return (this.ownerElement && read(this.ownerElement, this.name)) ?? this._ownValue; }
  set value(value) {
    if (this.ownerElement) write(this.ownerElement, this.name, value);
    else this._ownValue = `${value}`;
  }

  get nodeValue() { return this.value; }
  set nodeValue(value) { this.value = value; }
  get textContent() { return this.value; }
  set textContent(value) { this.value = value; }
  get nodeType() { return 2; }
  get nodeName() { return this.name; }
  get specified() { return true; }
  get namespaceURI() { return this.ownerElement?.namespaceURI === XHTML ? null : namespaces.get(this.name.split(':')[0]) ?? null; }
  get prefix() { return this.namespaceURI && this.name.includes(':') ? this.name.split(':')[0] : null; }
  get localName() { return this.prefix ? this.name.slice(this.prefix.length + 1) : this.name; }
  cloneNode() { return Object.assign(new Attr(this.name), { value: this.value }); }
}
expose({ Attr });

/**
 * @param {Element} element
 * @param {string} name
 */
function nodeOf(element, name) {
  if (read(element, name) === null) return null;
  const nodes = (element._attributeNodes ??= new Map());
  if (!nodes.has(name)) nodes.set(name, Object.assign(new Attr(name), { ownerElement: element }));
  return nodes.get(name);
}

class NamedNodeMap {
  /** @param {Element} element */
  constructor(element) { this._element = element; }
  get length() { return this._element.getAttributeNames().length; }

  /** @param {number} index */
  item(index) {
    const name = this._element.getAttributeNames()[index];
    return name === undefined ? null : nodeOf(this._element, name);
  }

  /** @param {string} name */
  _named(name) { return nodeOf(this._element, name); }
  /** @param {string} name */
  getNamedItem(name) { return this._element.getAttributeNode(name); }
  /** @type {globalThis.NamedNodeMap['getNamedItemNS']} */
  getNamedItemNS(namespace, name) { return this._element.getAttributeNodeNS(namespace, name); }
  /** @param {globalThis.Attr} attribute */
  setNamedItem(attribute) { return this._element.setAttributeNode(attribute); }
  /** @param {string} name */
  removeNamedItem(name) { return this._element.removeAttributeNode(/** @type {globalThis.Attr} */ (this.getNamedItem(name))); }
  /** @param {globalThis.Attr} attribute */
  setNamedItemNS(attribute) { return this.setNamedItem(attribute); }
  /** @type {globalThis.NamedNodeMap['removeNamedItemNS']} */
  removeNamedItemNS(namespace, name) { return this.removeNamedItem(qualify(namespace, name)); }
  [Symbol.iterator]() { return this._element.getAttributeNames().map((name) => this._named(name)).values(); }
}
expose({ NamedNodeMap });

define(Element.prototype, {
  get attributes() { return withIndexes(new NamedNodeMap(this)); },
  getAttributeNames() { return textsIn(tree.attributeNames(this._nodeId)); },
  hasAttributes() { return this.getAttributeNames().length > 0; },

  /** @param {string} name */
  getAttribute(name) { return read(this, spell(this, name)); },
  /** @param {string} name */
  hasAttribute(name) { return read(this, spell(this, name)) !== null; },
  /** @type {Element['setAttribute']} */
  setAttribute(name, value) { write(this, checked(spell(this, name)), value); },
  /** @param {string} name */
  removeAttribute(name) { erase(this, spell(this, name)); },
  /** @param {string} name */
  getAttributeNode(name) { return nodeOf(this, spell(this, name)); },

  /** @type {Element['getAttributeNS']} */
  getAttributeNS(namespace, name) { return read(this, qualify(namespace, name)); },
  /** @type {Element['hasAttributeNS']} */
  hasAttributeNS(namespace, name) { return read(this, qualify(namespace, name)) !== null; },
  /** @type {Element['setAttributeNS']} */
  setAttributeNS(namespace, name, value) { write(this, checked(qualify(namespace, name)), value); },
  /** @type {Element['removeAttributeNS']} */
  removeAttributeNS(namespace, name) { erase(this, qualify(namespace, name)); },
  /** @type {Element['getAttributeNodeNS']} */
  getAttributeNodeNS(namespace, name) { return nodeOf(this, qualify(namespace, name)); },

  /** @type {Element['toggleAttribute']} */
  toggleAttribute(name, force) {
    const present = this.hasAttribute(name);
    const wanted = force === undefined ? !present : Boolean(force);
    if (!wanted) this.removeAttribute(name);
    else if (!present) this.setAttribute(name, '');
    return wanted;
  },

  /** @param {Attr} attribute */
  setAttributeNode(attribute) {
    const { name, value, ownerElement } = attribute;
    const old = nodeOf(this, name);
    if (old === attribute) return old;
    if (ownerElement) throw new DOMException('The attribute belongs to another element', 'InUseAttributeError');
    if (old) Object.assign(old, { _ownValue: old.value, ownerElement: null });
    (this._attributeNodes ??= new Map()).set(name, Object.assign(attribute, { ownerElement: this }));
    write(this, checked(name), value);
    return old;
  },

  /** @param {globalThis.Attr} attribute */
  setAttributeNodeNS(attribute) { return this.setAttributeNode(attribute); },

  /** @param {Attr | null} attribute */
  removeAttributeNode(attribute) {
    if (attribute?.ownerElement !== this) throw new DOMException('The element has no such attribute', 'NotFoundError');
    erase(this, attribute.name);
    return attribute;
  },

  // domino's classes reflect attributes through these two.
  /** @param {string} name */
  _getattr(name) { return read(this, name); },
  /** @type {Element['setAttribute']} */
  _setattr(name, value) { write(this, name, value); },

  get classList() { return (this._classList ??= Reflect.construct(DOMTokenList, [() => read(this, 'class') ?? '', (/** @type {string} */ text) => write(this, 'class', text)])); },
  set classList(text) { write(this, 'class', text); },
});

define(DOMTokenList.prototype, { [Symbol.iterator]: Array.prototype.values, forEach: Array.prototype.forEach });

for (const [property, name, absent = ''] of [['id', 'id'], ['className', 'class'], ['role', 'role'], ['slot', 'slot'], ['nonce', 'nonce'], ['contentEditable', 'contenteditable', 'inherit']]) {
  Object.defineProperty(Element.prototype, property, {
    configurable: true,
    get() { return read(this, name) ?? absent; },
    set(value) { write(this, name, value); },
  });
}

/** @param {string | symbol} key */
const dataName = (key) => `data-${String(key).replace(/[A-Z]/g, '-$&').toLowerCase()}`;

/** @type {ProxyHandler<{ element: Element }>} */
const dataset = {
  get: ({ element }, key) => read(element, dataName(key)) ?? Reflect.get(Object.prototype, key),
  has: ({ element }, key) => element.hasAttribute(dataName(key)),
  set: ({ element }, key, value) => (element.setAttribute(dataName(key), value), true),
  deleteProperty: ({ element }, key) => (erase(element, dataName(key)), true),
  ownKeys: ({ element }) => element.getAttributeNames().filter((name) => name.startsWith('data-'))
    .map((name) => name.slice('data-'.length).replace(/-([a-z])/g, (_, letter) => letter.toUpperCase())),
  getOwnPropertyDescriptor({ element }, key) {
    const value = read(element, dataName(key));
    return value === null ? undefined : { value, configurable: true, enumerable: true, writable: true };
  },
};

define(Element.prototype, {
  get dataset() { return new Proxy({ element: this }, dataset); },
});
