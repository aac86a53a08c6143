// The members of the nodes that can have children.
import { define } from './define.js';
import { liveElements, toNodeList } from './lists.js';
import { insert, removeChildren } from './mutations.js';
import { asOneNode } from './node.js';
import { idsIn, tree, wrap, wrapAll } from './tree.js';

/** @param {string} text which becomes one name in a selector */
export const escapeName = (text) => `${text}`.replace(/^-?\d|^-$|[^\w\x80-\uffff-]/g, (part) => part.replace(/[^]/g, (c) => `\\${c.charCodeAt(0).toString(16)} `));

/**
 * @param {Node} root
 * @param {string} selector matches nothing if it is empty
 * @param {boolean} byAttributes
 */
const liveMatches = (root, selector, byAttributes) => liveElements(root, () => tree.select(root._nodeId, selector || ':not(*)', true), byAttributes);

for (const { prototype } of [Element, Document, DocumentFragment]) {
  define(/** @type {ParentNode} */ (prototype), {
    get children() { return (this._elementChildren ??= liveElements(this, () => tree.children(this._nodeId, true), false)); },
    get childElementCount() { return this.children.length; },
    get firstElementChild() { return wrap(tree.first(this._nodeId, true), this._nodeDocument); },
    get lastElementChild() { return wrap(tree.last(this._nodeId, true), this._nodeDocument); },

    /** @type {ParentNode['append']} */
    append(...items) { insert(this, asOneNode(this, items), null); },
    /** @type {ParentNode['prepend']} */
    prepend(...items) { insert(this, asOneNode(this, items), this.firstChild); },

    /** @type {ParentNode['replaceChildren']} */
    replaceChildren(...items) {
      const node = asOneNode(this, items);
      removeChildren(this);
      insert(this, node, null);
    },

    /** @param {string} selector */
    querySelector(selector) { return wrap(idsIn(tree.select(this._nodeId, `${selector}`))[0] ?? 0, this._nodeDocument); },
    /** @param {string} selector */
    querySelectorAll(selector) { return toNodeList(wrapAll(tree.select(this._nodeId, `${selector}`, true), this._nodeDocument)); },
  });
}

for (const { prototype } of [Element, Document]) {
  define(/** @type {Element} */ (prototype), {
    /** @param {string} name */
    getElementsByTagName(name) { return liveMatches(this, name === '*' ? name : escapeName(name), false); },
    /** @type {(namespace: string, name: string) => unknown} */
    getElementsByTagNameNS(_namespace, name) { return this.getElementsByTagName(name); },
    /** @param {string} names */
    getElementsByClassName(names) { return liveMatches(this, `${names}`.replace(/\s*(\S+)\s*|\s+/g, (_, name) => (name ? `.${escapeName(name)}` : '')), true); },
    /** @param {string} name */
    getElementsByName(name) { return this.querySelectorAll(`[name="${escapeName(name)}"]`); },
  });
}

for (const { prototype } of [Document, DocumentFragment]) {
  define(/** @type {ParentNode} */ (prototype), {
    /** @param {string} id */
    getElementById(id) { return wrap(tree.elementById(this._nodeId, `${id}`), this._nodeDocument); },
  });
}
