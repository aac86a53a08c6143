// The members of documents: the page's own, and the inert ones that its scripts make.
import { Attr } from './attributes.js';
import { expose } from './classes.js';
import { define } from './define.js';
import { withNames } from './forms.js';
import { host } from './host.js';
import { adopt, childrenOf, insert, remove } from './mutations.js';
import { elementKind, tree, wrap, XHTML } from './tree.js';

/**
 * @param {Document} owner
 * @param {string | null} namespace
 * @param {string} name
 * @returns {HTMLElement}
 */
export function createElement(owner, namespace, name) {
  if (!/^[a-z:_\x80-\uffff][^\s/>\0]*$/i.test(name)) throw new DOMException(`"${name}" is not a valid element name`, 'InvalidCharacterError');
  return wrap(tree.create(elementKind(namespace, name), ''), owner);
}

class DOMImplementation {
  hasFeature() { return true; }

  /** @param {string} name */
  createDocumentType(name) { return wrap(tree.create('#doctype', `${name}`), document); }

  /** @type {globalThis.DOMImplementation['createDocument']} */
  createDocument(namespace, name, doctype) {
    const made = Object.assign(/** @type {XMLDocument} */ (wrap(tree.create('#document', ''))), { _contentType: namespace === XHTML ? 'application/xhtml+xml' : 'application/xml' });
    if (doctype) made.append(doctype);
    if (name) made.append(made.createElementNS(namespace, name));
    return made;
  }

  /** @param {string} [title] */
  createHTMLDocument(title) {
    const made = /** @type {Document} */ (wrap(tree.parseDocument('<!DOCTYPE html>')));
    return title === undefined ? made : Object.assign(made, { title });
  }
}
expose({ DOMImplementation });

/**
 * @param {Document} owner
 * @param {string[]} names
 */
function part(owner, ...names) {
  let child = owner.documentElement?.firstElementChild;
  while (child && !names.includes(child.localName)) child = child.nextElementSibling;
  return child ?? null;
}

/** The classes that createEvent knows, by the start of their old names. */
const eventClasses = { custom: CustomEvent, ui: UIEvent, mouse: MouseEvent, key: KeyboardEvent };

define(Document.prototype, {
  _address: 'about:blank',
  _contentType: 'text/html',
  _iterators: null,
  implementation: new DOMImplementation(),
  readyState: 'complete',
  defaultView: null,
  characterSet: 'UTF-8',
  referrer: '',
  hidden: false,
  visibilityState: 'visible',
  styleSheets: [],
  adoptedStyleSheets: [],
  fonts: Object.assign(new EventTarget(), { status: 'loaded', ready: Promise.resolve(), load: async () => [], check: () => true, add() {} }),
  hasFocus: () => true,

  get URL() { return this._address; },
  get documentURI() { return this._address; },
  get contentType() { return this._contentType; },
  get charset() { return this.characterSet; },
  get inputEncoding() { return this.characterSet; },
  get compatMode() { return this.doctype ? 'CSS1Compat' : 'BackCompat'; },
  get lastModified() { return new Date().toString(); },
  get cookie() { return this === document ? host.cookies() : ''; },
  set cookie(line) { if (this === document) host.setCookie(String(line)); },
  get domain() { return location.hostname; },
  set domain(_) {},
  get dir() { return this.documentElement?.dir ?? ''; },
  set dir(dir) { this.documentElement?.setAttribute('dir', dir); },

  get doctype() { return childrenOf(this).find((child) => child instanceof DocumentType) ?? null; },
  get documentElement() { return wrap(tree.first(this._nodeId, true), this); },
  get scrollingElement() { return this.documentElement; },
  get activeElement() { return this.body; },
  get head() { return part(this, 'head'); },
  get body() { return part(this, 'body', 'frameset'); },
  set body(body) { if (body) insert(this.documentElement, body, this.body, Boolean(this.body)); },
  get forms() { return withNames(this.querySelectorAll('form')); },
  get images() { return withNames(this.querySelectorAll('img')); },
  get links() { return this.querySelectorAll('a[href], area[href]'); },
  get embeds() { return this.getElementsByTagName('embed'); },
  get scripts() { return this.getElementsByTagName('script'); },

  get title() { return this.querySelector('title')?.innerText ?? ''; },
  set title(text) {
    const element = this.querySelector('title') ?? this.head?.appendChild(this.createElement('title'));
    if (element) element.textContent = text;
  },

  /** @param {string} name */
  createElement(name) { return this._contentType === 'application/xml' ? createElement(this, null, `${name}`) : createElement(this, XHTML, `${name}`.toLowerCase()); },
  /** @type {(namespace: string | null, name: string) => Element} */
  createElementNS(namespace, name) { return createElement(this, namespace || null, `${name}`); },
  /** @param {string} data */
  createTextNode(data) { return wrap(tree.create('#text', `${data}`), this); },
  /** @param {string} data */
  createComment(data) { return wrap(tree.create('#comment', `${data}`), this); },
  createDocumentFragment() { return wrap(tree.create('#document-fragment', ''), this); },
  /** @param {string} name */
  createAttribute(name) { return new Attr(`${name}`.toLowerCase()); },
  /** @type {(namespace: string | null, name: string) => Attr} */
  createAttributeNS(_namespace, name) { return new Attr(`${name}`); },

  /** @param {string} name */
  createEvent(name) {
    const type = Object.entries(eventClasses).find(([start]) => name.toLowerCase().startsWith(start))?.[1] ?? Event;
    return new type('');
  },

  /** @type {Document['createTreeWalker']} */
  createTreeWalker(root, whatToShow = NodeFilter.SHOW_ALL, filter = null) { return Reflect.construct(TreeWalker, [root, whatToShow, filter]); },

  /** @type {Document['createNodeIterator']} */
  createNodeIterator(root, whatToShow = NodeFilter.SHOW_ALL, filter = null) {
    const iterator = Reflect.construct(NodeIterator, [root, whatToShow, filter]);
    (root._nodeDocument._iterators ??= []).push(iterator);
    return iterator;
  },

  /** @param {Node} node */
  adoptNode(node) {
    if (node instanceof Document) throw new DOMException('A document cannot be adopted', 'NotSupportedError');
    remove(node);
    adopt(node, this);
    return node;
  },

  /** @type {(node: Node, deep?: boolean) => Node} */
  importNode(node, deep = false) { return node instanceof Attr ? node.cloneNode() : wrap(tree.clone(node._nodeId, deep), this); },
});

define(DocumentType.prototype, {
  get name() { return this.nodeName; },
  get publicId() { return tree.attribute(this._nodeId, 'public') || ''; },
  get systemId() { return tree.attribute(this._nodeId, 'system') || ''; },
});

Object.assign(document, { defaultView: globalThis, readyState: 'loading' });
