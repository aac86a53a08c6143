// Watches the few domino methods through which every change to a tree goes.
import { define, wrapSetter } from './define.js';
import { guarded } from './events.js';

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
  /** @type {Map<string, (element: Element) => void>} by the name of an HTML element */
  created: new Map(),
  /** @type {((element: Element) => void)[]} called in mid-change: use afterChange */
  connected: [],
  /** @type {((root: Node) => void) | undefined} */
  disconnected: undefined,
  /** @type {((element: Element, name: string, oldValue: string | null) => void)[]} */
  attributeChanged: [],
};

/** @type {Map<MutationObserver, MutationRecord[]>} */
const undelivered = new Map();
let anyObserver = false;

export class MutationObserver {
  #callback;
  /** @type {Set<Node>} */
  #targets = new Set();

  /** @param {MutationCallback} callback */
  constructor(callback) { this.#callback = callback; }

  /**
   * @param {Node} target
   * @param {MutationObserverInit} options
   */
  observe(target, options) {
    anyObserver = true;
    this.#targets.add(target);
    (target._observers ??= new Map()).set(this, {
      attributes: Boolean(options.attributeOldValue || options.attributeFilter),
      characterData: options.characterDataOldValue,
      ...options,
    });
  }

  disconnect() {
    for (const target of this.#targets) target._observers?.delete(this);
    this.#targets.clear();
    undelivered.delete(this);
  }

  takeRecords() {
    const records = undelivered.get(this) ?? [];
    undelivered.delete(this);
    return records;
  }

  static async deliverSoon() {
    await undefined;
    for (const observer of [...undelivered.keys()]) {
      const records = observer.takeRecords();
      if (records.length > 0) guarded(observer.#callback, observer, records, observer);
    }
  }
}
define(globalThis, { MutationObserver });

/**
 * @param {MutationRecordType} type
 * @param {Node} target
 * @param {{ addedNodes?: Node[], removedNodes?: Node[], nextSibling?: Node | null, attributeName?: string, oldValue?: string | null }} details
 */
function record(type, target, details) {
  if (!anyObserver) return;
  const told = new Set();
  for (let node = /** @type {Node | null} */ (target); node; node = node.parentNode) {
    for (const [observer, options] of node._observers ?? []) {
      const filtered = details.attributeName && options.attributeFilter?.includes(details.attributeName) === false;
      if (!options[type] || filtered || (node !== target && !options.subtree) || told.has(observer)) continue;
      told.add(observer);
      const records = undelivered.get(observer) ?? [];
      if (records.length === 0) MutationObserver.deliverSoon();
      const blank = { addedNodes: [], removedNodes: [], previousSibling: null, nextSibling: null, attributeName: null, oldValue: null };
      records.push(/** @type {MutationRecord} */ (/** @type {unknown} */ ({ type, target, ...blank, ...details })));
      undelivered.set(observer, records);
    }
  }
}

/** @param {Node} parent */
function childrenOf(parent) {
  const children = [];
  for (let child = parent.firstChild; child; child = child.nextSibling) children.push(child);
  return children;
}

let anyShadowTree = false;

/** Until this is called, changes spare the cost of looking for shadow trees, of which domino knows nothing. */
export function noteShadowTree() {
  anyShadowTree = true;
}

/** @param {Node} node */
export const isConnected = (node) => node.rooted || (anyShadowTree && node.isConnected);

/**
 * Returns the elements of a tree and of its shadow trees, in order.
 * @param {Node} root
 * @param {Element[]} found
 */
export function elementsIn(root, found = []) {
  if (root instanceof Element) {
    found.push(root);
    if (anyShadowTree && root._shadow) elementsIn(root._shadow, found);
  }
  for (let child = root.firstChild; child; child = child.nextSibling) elementsIn(child, found);
  return found;
}

/** @param {Node} root */
function connectInShadow(root) {
  for (const element of elementsIn(root)) for (const hook of hooks.connected) hook(element);
}

/**
 * @param {Node} parent
 * @param {Node[]} removedNodes
 */
function removed(parent, removedNodes) {
  if (removedNodes.length > 0) record('childList', parent, { removedNodes });
  if (hooks.disconnected && isConnected(parent)) removedNodes.forEach(hooks.disconnected);
}

const { _insertOrReplace: insert } = Node.prototype;
define(Node.prototype, {
  /** @type {Node['_insertOrReplace']} */
  _insertOrReplace(parent, before, isReplace) {
    if (this === before) return;
    this.parentNode?.removeChild(this);
    const added = this.nodeType === Node.DOCUMENT_FRAGMENT_NODE ? childrenOf(this) : [this];
    if (isReplace && before) removed(parent, [before]);
    insert.call(this, parent, before, isReplace);
    if (!parent.rooted) parent.modify(); // domino leaves stale the collections of a detached tree
    if (anyShadowTree && !parent.rooted && parent.isConnected) added.forEach(connectInShadow);
    if (anyObserver) record('childList', parent, { addedNodes: added, nextSibling: isReplace ? null : before });
    react();
  },

  // domino's stops short of the document, whose collections then go stale too.
  modify() {
    const time = ++this.doc.modclock;
    for (let node = /** @type {Node | null} */ (this); node; node = node.parentNode) {
      if (node._lastModTime) node._lastModTime = time;
    }
  },
});

for (const { prototype } of [Element, CharacterData]) {
  const { remove } = prototype;
  define(prototype, {
    remove() {
      if (this.parentNode) removed(this.parentNode, [this]);
      remove.call(this);
      react();
    },
  });
}

/** @type {Node} */
const container = Object.getPrototypeOf(Element.prototype);
const { removeChildren } = container;
define(container, {
  removeChildren() {
    if (anyObserver || hooks.disconnected) removed(this, childrenOf(this));
    removeChildren.call(this);
    react();
  },
});

define(Element.prototype, {
  // domino calls this for each element that joins a document.
  _roothook() {
    if (this.ownerDocument !== document) return;
    for (const hook of hooks.connected) hook(this);
    if (anyShadowTree && this._shadow) connectInShadow(this._shadow);
  },

  _created() { hooks.created.get(this.localName)?.(this); },
});

/**
 * @param {Element} element
 * @param {string} attributeName
 * @param {string | null} oldValue
 */
function attributeChanged(element, attributeName, oldValue) {
  record('attributes', element, { attributeName, oldValue });
  for (const hook of hooks.attributeChanged) hook(element, attributeName, oldValue);
}

wrapSetter(Attr.prototype, 'value', (attribute, assign) => {
  const oldValue = attribute.value ?? null;
  assign();
  if (attribute.ownerElement) attributeChanged(attribute.ownerElement, attribute.localName, oldValue);
});

const { removeAttribute } = Element.prototype;
define(Element.prototype, {
  /** @param {string} name */
  removeAttribute(name) {
    const attribute = this.getAttributeNode(name);
    removeAttribute.call(this, name);
    if (attribute) attributeChanged(this, attribute.localName, attribute.value);
  },
});

for (const { prototype } of [Text, Comment]) {
  for (const name of ['data', 'nodeValue', 'textContent']) {
    wrapSetter(prototype, name, (node, assign) => {
      const oldValue = node._data;
      assign();
      record('characterData', node, { oldValue });
    });
  }
}
