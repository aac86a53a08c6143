// The members of all nodes, and of those that can be a child.
import { define } from './define.js';
import { toNodeList } from './lists.js';
import { childrenOf, insert, parentOf, remove, removeChildren } from './mutations.js';
import { anyObserver, record } from './observers.js';
import { sweep, tree, wrap } from './tree.js';

const constants = {
  ELEMENT_NODE: 1, ATTRIBUTE_NODE: 2, TEXT_NODE: 3, CDATA_SECTION_NODE: 4, ENTITY_REFERENCE_NODE: 5, ENTITY_NODE: 6,
  PROCESSING_INSTRUCTION_NODE: 7, COMMENT_NODE: 8, DOCUMENT_NODE: 9, DOCUMENT_TYPE_NODE: 10, DOCUMENT_FRAGMENT_NODE: 11, NOTATION_NODE: 12,
  DOCUMENT_POSITION_DISCONNECTED: 1, DOCUMENT_POSITION_PRECEDING: 2, DOCUMENT_POSITION_FOLLOWING: 4,
  DOCUMENT_POSITION_CONTAINS: 8, DOCUMENT_POSITION_CONTAINED_BY: 16, DOCUMENT_POSITION_IMPLEMENTATION_SPECIFIC: 32,
};
define(Node, constants);
define(Node.prototype, constants);

/** @param {Node} node */
const holdsData = ({ _nodeKind: { nodeType } }) => nodeType === 3 || nodeType === 8;

/** @param {Node} node */
const holdsText = ({ _nodeKind: { nodeType } }) => nodeType === 1 || nodeType === 11;

/**
 * @param {Node} node a text or a comment
 * @param {unknown} data
 */
export function setData(node, data) {
  const text = data === null ? '' : `${data}`;
  if (anyObserver) record('characterData', node, { oldValue: tree.text(node._nodeId) });
  tree.setData(node._nodeId, text);
}

/**
 * @param {Node} parent
 * @param {unknown} value
 */
export function setText(parent, value) {
  const text = `${value ?? ''}`;
  sweep();
  removeChildren(parent);
  if (text) insert(parent, wrap(tree.create('#text', text), parent._nodeDocument), null);
}

/**
 * Returns one node for the arguments of append and its like.
 * @param {Node} near
 * @param {(Node | string)[]} items
 */
export function asOneNode({ _nodeDocument: owner }, items) {
  const nodes = items.map((item) => (item instanceof Node ? item : owner.createTextNode(item)));
  if (nodes.length === 1) return nodes[0];
  const fragment = owner.createDocumentFragment();
  for (const node of nodes) insert(fragment, node, null);
  return fragment;
}

/**
 * @param {Node} parent
 * @param {Node} child
 */
function requireChild(parent, child) {
  if (!child?._nodeId) throw new TypeError('The value is not a Node');
  if (parentOf(child) !== parent) throw new DOMException('The node is not a child of this node', 'NotFoundError');
}

// Frameworks take these accessors off this prototype, so they serve every kind of node.
define(Node.prototype, {
  get nodeType() { return this._nodeKind.nodeType; },
  get nodeName() { return this._nodeKind.nodeType === 10 ? tree.text(this._nodeId) : this._nodeKind.nodeName; },
  get ownerDocument() { return this._nodeDocument === this ? null : this._nodeDocument; },
  get parentNode() { return wrap(tree.parent(this._nodeId), this._nodeDocument); },
  get firstChild() { return wrap(tree.first(this._nodeId), this._nodeDocument); },
  get lastChild() { return wrap(tree.last(this._nodeId), this._nodeDocument); },
  get nextSibling() { return wrap(tree.next(this._nodeId), this._nodeDocument); },
  get previousSibling() { return wrap(tree.previous(this._nodeId), this._nodeDocument); },
  get childNodes() { return (this._childNodes ??= toNodeList(childrenOf(this))); },
  get isConnected() { return wrap(tree.root(this._nodeId, true), this._nodeDocument)._nodeKind.nodeType === 9; },

  get parentElement() {
    const parent = parentOf(this);
    return parent?._nodeKind.nodeType === 1 ? parent : null;
  },

  get nodeValue() { return holdsData(this) ? tree.text(this._nodeId) : null; },
  set nodeValue(data) { if (holdsData(this)) setData(this, data ?? ''); },

  get textContent() { return holdsData(this) || holdsText(this) ? tree.text(this._nodeId) : null; },
  set textContent(text) {
    if (holdsData(this)) setData(this, text ?? '');
    else if (holdsText(this)) setText(this, text);
  },

  hasChildNodes() { return tree.first(this._nodeId) !== 0; },
  /** @param {GetRootNodeOptions} [options] */
  getRootNode(options) { return wrap(tree.root(this._nodeId, options?.composed), this._nodeDocument); },
  /** @param {Node} other */
  compareDocumentPosition(other) { return tree.compare(this._nodeId, other._nodeId); },
  /** @param {Node | null} other */
  contains(other) { return other === this || Boolean(other?._nodeId && tree.compare(this._nodeId, other._nodeId) & constants.DOCUMENT_POSITION_CONTAINED_BY); },
  /** @param {Node | null} other */
  isSameNode(other) { return other === this; },
  /** @param {Node | null} other */
  isEqualNode(other) { return Boolean(other && tree.equal(this._nodeId, other._nodeId)); },
  /** @param {string | null} namespace */
  isDefaultNamespace(namespace) { return this.lookupNamespaceURI(null) === (namespace || null); },

  /** @param {string | null} prefix */
  lookupNamespaceURI(prefix) {
    for (let element = this instanceof Document ? this.documentElement : this instanceof Element ? this : this.parentElement; element; element = element.parentElement) {
      const found = element.prefix === (prefix || null) ? element.namespaceURI : element.getAttribute(prefix ? `xmlns:${prefix}` : 'xmlns');
      if (found) return found;
    }
    return null;
  },

  cloneNode(deep = false) {
    sweep();
    return wrap(tree.clone(this._nodeId, deep), this._nodeDocument);
  },

  /** @param {Node} node */
  appendChild(node) {
    insert(this, node, null);
    return node;
  },

  /** @type {(node: Node, child: Node | null) => Node} */
  insertBefore(node, child) {
    insert(this, node, child);
    return node;
  },

  /** @type {(node: Node, child: Node) => Node} */
  replaceChild(node, child) {
    requireChild(this, child);
    insert(this, node, child, true);
    return child;
  },

  /** @param {Node} child */
  removeChild(child) {
    requireChild(this, child);
    remove(child);
    return child;
  },

  normalize() {
    for (const child of childrenOf(this)) {
      const previous = child.previousSibling;
      if (!(child instanceof Text)) {
        child.normalize();
      } else if (previous instanceof Text || !child.data) {
        if (previous instanceof Text) previous.data += child.data;
        remove(child);
      }
    }
  },
});

/**
 * Puts items where a node is, which may be among them.
 * @param {Node} node
 * @param {(Node | string)[]} items
 * @param {boolean} after
 */
function insertBeside(node, items, after) {
  const parent = parentOf(node);
  if (!parent) return;
  let next = after ? node.nextSibling : node;
  while (next && items.includes(next)) next = next.nextSibling;
  insert(parent, asOneNode(node, items), next);
}

for (const { prototype } of [Element, CharacterData, DocumentType]) {
  define(/** @type {ChildNode} */ (prototype), {
    get nextElementSibling() { return wrap(tree.next(this._nodeId, true), this._nodeDocument); },
    get previousElementSibling() { return wrap(tree.previous(this._nodeId, true), this._nodeDocument); },
    remove() { remove(this); },
    /** @type {ChildNode['before']} */
    before(...items) { insertBeside(this, items, false); },
    /** @type {ChildNode['after']} */
    after(...items) { insertBeside(this, items, true); },

    /** @type {ChildNode['replaceWith']} */
    replaceWith(...items) {
      const parent = parentOf(this);
      if (items.includes(this)) insertBeside(this, items, true);
      else if (parent) insert(parent, asOneNode(this, items), this, true);
    },
  });
}
