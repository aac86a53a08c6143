// NodeList, and the lists that stay up to date by themselves.
import { expose } from './classes.js';
import { idsIn, versions, wrap } from './tree.js';

class NodeList extends Array {
  /** @param {number} index */
  item(index) { return this[index] ?? null; }
  static get [Symbol.species]() { return Array; }
}
expose({ NodeList });

/**
 * @template {Node} T
 * @param {T[]} nodes
 * @returns {NodeListOf<T> & T[]}
 */
export const toNodeList = (nodes) => Object.setPrototypeOf(nodes, NodeList.prototype);

/** @typedef {{ length: number, item(index: number): unknown, _named(name: string): unknown }} Indexed */

/** @param {string | symbol} key */
const indexIn = (key) => (typeof key === 'string' && key >= '0' && key < ':' ? +key : NaN);

/** @type {ProxyHandler<Indexed>} */
const indexed = {
  get(list, key) {
    const index = indexIn(key);
    if (index >= 0) return list.item(index) ?? undefined;
    return key in list || typeof key !== 'string' ? Reflect.get(list, key) : list._named(key) ?? undefined;
  },
  has: (list, key) => key in list || indexIn(key) < list.length,
  ownKeys: (list) => Array.from({ length: list.length }, (_, index) => `${index}`),
  getOwnPropertyDescriptor: (list, key) => (indexIn(key) < list.length ? { value: list.item(indexIn(key)), enumerable: true, configurable: true } : undefined),
};

/**
 * Lets the items of a list be had as list[0] and list.name.
 * @template {Indexed} T
 * @param {T} list
 */
export const withIndexes = (list) => /** @type {T} */ (new Proxy(list, indexed));

class HTMLCollection {
  _version = -1;
  /** @type {ArrayLike<number>} */
  _ids = [];

  /**
   * @param {Node} root
   * @param {() => ArrayBuffer} find
   * @param {boolean} byAttributes whether they decide what it finds
   */
  constructor(root, find, byAttributes) {
    this._root = root;
    this._find = find;
    this._byAttributes = byAttributes;
  }

  get length() {
    const version = versions.structure + (this._byAttributes ? versions.attributes : 0);
    if (this._version !== version) {
      this._ids = idsIn(this._find());
      this._version = version;
    }
    return this._ids.length;
  }

  /** @param {number} index */
  item(index) { return index < this.length ? /** @type {Element} */ (wrap(this._ids[index] ?? 0, this._root._nodeDocument)) : null; }

  /** @param {string} name */
  namedItem(name) {
    for (let i = 0, element; (element = this.item(i)); i++) if (element.id === name || element.getAttribute('name') === name) return element;
    return null;
  }

  /** @param {string} name */
  _named(name) { return name ? this.namedItem(name) : null; }
}
expose({ HTMLCollection });
Reflect.set(HTMLCollection.prototype, Symbol.iterator, Array.prototype.values);

/** @param {ConstructorParameters<typeof HTMLCollection>} args */
export const liveElements = (...args) => withIndexes(new HTMLCollection(...args));
