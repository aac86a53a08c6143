// Nodes live in the host. The object for one is made when a script first reaches it.
import { host } from './host.js';

/**
 * @typedef {object} Tree The functions of internal/sandbox/nodes.go, most of them methods of package tree.
 * A node is its id, or 0 for none. Several come as the buffer of an Int32Array, and a text that is absent as 0.
 * @property {() => number} document
 * @property {(id: number) => string} kind
 * @property {(id: number) => number} parent
 * @property {(id: number, element?: boolean) => number} first
 * @property {(id: number, element?: boolean) => number} last
 * @property {(id: number, element?: boolean) => number} next
 * @property {(id: number, element?: boolean) => number} previous
 * @property {(id: number, elements?: boolean) => ArrayBuffer} children
 * @property {(id: number) => ArrayBuffer} reached
 * @property {(template: number) => number} content
 * @property {(id: number, composed?: boolean) => number} root
 * @property {(id: number) => string} text
 * @property {(id: number, outer: boolean, scripting: boolean) => string} html
 * @property {(id: number, other: number) => number} compare
 * @property {(id: number, other: number) => number} equal
 * @property {(id: number, name: string) => string | 0} attribute
 * @property {(id: number) => string} attributeNames returns JSON
 * @property {(root: number, name: string) => number} elementById
 * @property {(root: number, selector: string, all?: boolean) => ArrayBuffer} select
 * @property {(id: number, selector: string, closest?: boolean) => number} match
 * @property {(kind: string, data: string) => number} create
 * @property {(id: number, deep: boolean) => number} clone
 * @property {(parent: number, id: number, child: number) => string} refusal
 * @property {(parent: number, id: number, before: number) => number} insert
 * @property {(id: number, name: string, value: string) => string | 0} setAttribute
 * @property {(id: number, name: string) => string | 0} removeAttribute
 * @property {() => ArrayBuffer} takeJoined
 * @property {() => string} takeNewIds returns JSON
 * @property {(id: number, data: string) => void} setData
 * @property {(id: number) => void} remove
 * @property {(id: number) => void} empty
 * @property {(host: number, root: number, open: boolean) => void} attachShadow
 * @property {(id: number) => void} markDefined
 * @property {(name: string) => void} watch
 * @property {(markup: string) => number} write
 * @property {(level: number) => number} parseOn
 * @property {() => ArrayBuffer} parsed
 * @property {(context: number, markup: string, scripting: boolean) => number} parseFragment
 * @property {(markup: string) => number} parseDocument
 * @property {() => number} hasGrown
 * @property {() => void} collectGarbage
 * @property {(marks: string) => void} keep frees each id at which marks has no "1"
 */
export const { tree } = host;

// A page may replace these.
const { Int32Array, WeakRef, Object: { create }, JSON: { parse } } = globalThis;

export const XHTML = 'http://www.w3.org/1999/xhtml';
export const SVG = 'http://www.w3.org/2000/svg';

/** The host's short names for namespaces. */
const namespaces = new Map([['', XHTML], ['svg', SVG], ['math', 'http://www.w3.org/1998/Math/MathML'], ['none', null]]);

/** @type {Record<string, [string, number]>} the class and the nodeType of each kind but elements */
const plainKinds = {
  '#text': ['Text', 3], '#comment': ['Comment', 8], '#document': ['Document', 9], '#doctype': ['DocumentType', 10], '#document-fragment': ['DocumentFragment', 11],
};

/** @type {Map<string, NodeKind>} */
const kinds = new Map();

/** @type {Map<string | null, (localName: string) => object>} gives the prototypes of a namespace's elements */
export const elementPrototypes = new Map();

/**
 * @param {string} text as tree.kind gives it
 * @returns {NodeKind}
 */
function describe(text) {
  const space = text.lastIndexOf(' ');
  if (space < 0) {
    const [name, nodeType] = plainKinds[text];
    return { prototype: Reflect.get(globalThis, name).prototype, nodeType, nodeName: text, namespaceURI: null, prefix: null, localName: '' };
  }
  const [short, name] = [text.slice(0, space), text.slice(space + 1)];
  const namespaceURI = namespaces.has(short) ? namespaces.get(short) ?? null : short;
  const colon = namespaceURI === XHTML ? -1 : name.indexOf(':');
  const localName = name.slice(colon + 1);
  return {
    prototype: elementPrototypes.get(namespaceURI)?.(localName) ?? Element.prototype,
    nodeType: 1, nodeName: namespaceURI === XHTML ? name.toUpperCase() : name, namespaceURI, prefix: colon < 0 ? null : name.slice(0, colon), localName,
  };
}

/** @param {string} text */
function kindOf(text) {
  let kind = kinds.get(text);
  if (!kind) kinds.set(text, (kind = describe(text)));
  return kind;
}

/**
 * @param {string | null} namespaceURI
 * @param {string} name
 */
export function elementKind(namespaceURI, name) {
  for (const [short, long] of namespaces) if (long === namespaceURI) return `${short} ${name}`;
  return `${namespaceURI} ${name}`;
}

/** @type {(Node | null | undefined)[]} by id, and without holes, which would make it slow */
const objects = [null];

/**
 * @template {Node} [T=Node]
 * @param {number} id
 * @param {Document} [owner] which a document itself does without
 * @returns {T} or null for no node
 */
export function wrap(id, owner) {
  let node = objects[id];
  if (node === undefined) {
    const kind = kindOf(tree.kind(id));
    node = /** @type {Node} */ (create(kind.prototype));
    node._nodeId = id;
    node._nodeKind = kind;
    node._nodeDocument = /** @type {Document} */ (kind.nodeType === 9 ? node : owner);
    while (objects.length < id) objects[objects.length] = undefined;
    objects[id] = node;
  }
  return /** @type {T} */ (node);
}

/** @param {ArrayBuffer} buffer */
export const idsIn = (buffer) => new Int32Array(buffer);

/**
 * @param {string} json
 * @returns {string[]}
 */
export const textsIn = (json) => parse(json);

/**
 * @template {Node} [T=Node]
 * @param {ArrayBuffer} buffer
 * @param {Document} owner
 * @returns {T[]}
 */
export function wrapAll(buffer, owner) {
  const ids = idsIn(buffer);
  const nodes = [];
  for (let i = 0, { length } = ids; i < length; i++) nodes[i] = objects[ids[i]] ?? wrap(ids[i], owner);
  return /** @type {T[]} */ (nodes);
}

/** Counters that tell a live list when it may be out of date. */
export const versions = { structure: 0, attributes: 0 };

/**
 * Ties together the objects of each tree outside the page, since a script that has one can reach the others, and lets go of them.
 * @returns {WeakRef<Node[]>[]}
 */
function releaseLooseTrees() {
  /** @type {Map<number, Node[]>} */
  const groups = new Map();
  for (const node of objects) {
    const root = node && tree.root(node._nodeId, true);
    if (!root || root === document._nodeId) continue;
    node._nodeGroup = groups.get(root) ?? [];
    node._nodeGroup.push(node);
    groups.set(root, node._nodeGroup);
    objects[node._nodeId] = undefined;
  }
  return Array.from(groups.values(), (group) => new WeakRef(group));
}

/** Once the host's nodes have grown much, frees those that the page can no longer reach. The caller may hold no bare id. */
export function sweep() {
  if (!tree.hasGrown()) return;
  const released = releaseLooseTrees();
  tree.collectGarbage();
  for (const group of released) {
    for (const node of group.deref() ?? []) {
      node._nodeGroup = null;
      objects[node._nodeId] = node;
    }
  }
  tree.keep(objects.map((node) => (node ? '1' : '0')).join(''));
  versions.structure++;
}
