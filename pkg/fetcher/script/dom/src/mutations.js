// Every change to the shape of a tree goes through here.
import { define } from './define.js';
import { guarded } from './events.js';
import { anyObserver, record } from './observers.js';
import { textsIn, tree, versions, wrap, wrapAll } from './tree.js';

/** @type {(() => void)[]} */
const reactions = [];

/**
 * Runs something once the change under way is whole.
 * @param {() => void} reaction
 */
export function afterChange(reaction) {
  reactions.push(reaction);
}

function react() {
  if (reactions.length > 0) for (const reaction of reactions.splice(0)) guarded(reaction);
}

/** What other modules do about changes. */
export const hooks = {
  /** @type {((root: Node) => void) | undefined} */
  disconnected: undefined,
  /** @type {((element: Element, name: string, oldValue: string | null) => void)[]} */
  attributeChanged: [],
};

/** For whenConnected: any name with a hyphen. */
export const CUSTOM_ELEMENTS = '-';

/** @type {Map<string, (element: HTMLElement, parsed: boolean) => void>} */
const connectedHooks = new Map();

/**
 * Has a hook called for each element of a name that enters the page. That is in mid-change: use afterChange.
 * @param {string} name
 * @param {(element: HTMLElement, parsed: boolean) => void} hook is also told whether the page's parser made the element
 */
export function whenConnected(name, hook) {
  connectedHooks.set(name, hook);
  tree.watch(name);
}

/** An element's id is also a global, unless the name is taken. */
export function exposeNewIds() {
  for (const id of textsIn(tree.takeNewIds())) {
    if (Object.hasOwn(window, id) || id in Object.prototype || Object.hasOwn(EventTarget.prototype, id)) continue;
    Object.defineProperty(Window.prototype, id, {
      configurable: true,
      get: () => document.getElementById(id) ?? undefined,
      set: (value) => define(window, { [id]: value }),
    });
  }
}

/** @param {boolean} parsed */
function announceJoined(parsed) {
  exposeNewIds();
  for (const element of /** @type {HTMLElement[]} */ (wrapAll(tree.takeJoined(), document))) {
    (connectedHooks.get(element._nodeKind.localName) ?? connectedHooks.get(CUSTOM_ELEMENTS))?.(element, parsed);
  }
}

/** @param {Node} node */
export const isConnected = (node) => tree.root(node._nodeId, true) === document._nodeId;

/** @param {Node} parent */
export const childrenOf = (parent) => wrapAll(tree.children(parent._nodeId), parent._nodeDocument);

/** @param {Node} node */
export const parentOf = (node) => /** @type {Node | null} */ (wrap(tree.parent(node._nodeId), node._nodeDocument));

const { indexOf, splice } = Array.prototype;

/**
 * Brings childNodes up to date, if the page has ever asked for it.
 * @param {Node} parent
 */
function refill(parent) {
  const list = parent._childNodes;
  if (list) Object.assign(Object.assign(list, { length: 0 }), childrenOf(parent));
}

/**
 * Returns the elements of a tree and of its shadow trees that scripts have reached, in order.
 * @param {Node} root
 * @returns {Element[]}
 */
export function elementsIn(root) {
  return [root, ...wrapAll(tree.reached(root._nodeId), root._nodeDocument)].flatMap((node) => {
    if (!(node instanceof Element)) return [];
    return node._shadow ? [node, ...elementsIn(node._shadow)] : node;
  });
}

/**
 * @param {Node} root
 * @param {Document} owner
 */
export function adopt(root, owner) {
  if (root._nodeDocument === owner) return;
  for (const node of [root, ...wrapAll(tree.reached(root._nodeId), owner)]) {
    node._nodeDocument = owner;
    if (node instanceof Element && node._shadow) adopt(node._shadow, owner);
  }
}

/**
 * @param {Node} parent
 * @param {Node[]} removedNodes
 */
function beforeRemoval(parent, removedNodes) {
  if (removedNodes.length === 0) return;
  for (const iterator of parent._nodeDocument._iterators ?? []) for (const node of removedNodes) iterator._preremove(node);
  if (anyObserver) record('childList', parent, { removedNodes });
  if (hooks.disconnected && isConnected(parent)) removedNodes.forEach(hooks.disconnected);
}

/** @param {Node} parent */
const removalsMatter = (parent) => anyObserver || hooks.disconnected || parent._nodeDocument._iterators;

/**
 * Removes a node from its parent, if it has one. Reactions are left to the caller.
 * @param {Node} node
 */
function detach(node) {
  const parent = parentOf(node);
  if (!parent) return;
  if (removalsMatter(parent)) beforeRemoval(parent, [node]);
  tree.remove(node._nodeId);
  versions.structure++;
  const list = parent._childNodes;
  if (!list) return;
  const index = indexOf.call(list, node);
  if (index < 0) refill(parent);
  else splice.call(list, index, 1);
}

/** @param {Node} node */
export function remove(node) {
  detach(node);
  react();
}

/** @param {Node} parent */
export function removeChildren(parent) {
  if (removalsMatter(parent)) beforeRemoval(parent, childrenOf(parent));
  tree.empty(parent._nodeId);
  versions.structure++;
  refill(parent);
  react();
}

/**
 * Puts a node, or the children of a fragment, before a child of parent or in its place. Without a child, it appends.
 * @param {Node} parent
 * @param {Node} node
 * @param {Node | null | undefined} child
 */
export function insert(parent, node, child, replace = false) {
  if (!node?._nodeId) throw new TypeError('The value is not a Node');
  const refusal = tree.refusal(parent._nodeId, node._nodeId, child?._nodeId ?? 0);
  if (refusal) throw new DOMException('The node cannot be put there', refusal);
  const isFragment = node._nodeKind.nodeType === 11;
  const owner = parent._nodeDocument;
  const list = parent._childNodes;

  let before = child?._nodeId ?? 0;
  if (replace) before = tree.next(before);
  if (before === node._nodeId) before = tree.next(before);
  if (replace && child) detach(child);
  const added = !isFragment ? [node] : list || anyObserver || node._nodeDocument !== owner ? childrenOf(node) : [];
  if (!isFragment) detach(node);
  else if (anyObserver) beforeRemoval(node, added);
  if (node._nodeDocument !== owner) for (const each of added) adopt(each, owner);

  const joined = tree.insert(parent._nodeId, node._nodeId, before);
  versions.structure++;
  if (isFragment) refill(node);
  if (list && !before) for (const each of added) list[list.length] = each;
  else if (list && !isFragment) splice.call(list, indexOf.call(list, wrap(before, owner)), 0, node);
  else refill(parent);
  if (anyObserver && added.length > 0) record('childList', parent, { addedNodes: added, nextSibling: wrap(before, owner) });
  if (joined) announceJoined(false);
  react();
}

/** Catches up with the nodes that the page's parser has added. */
export function afterParsing() {
  versions.structure++;
  /** @type {Map<Node | null, Node[]>} */
  const byParent = new Map();
  for (const node of wrapAll(tree.parsed(), document)) {
    const parent = parentOf(node);
    const siblings = byParent.get(parent) ?? [];
    byParent.set(parent, siblings);
    siblings.push(node);
  }
  for (const [parent, addedNodes] of byParent) {
    if (parent) refill(parent);
    if (parent && anyObserver) record('childList', parent, { addedNodes });
  }
  announceJoined(true);
  react();
}
