// The members that read and write HTML.
import { define } from './define.js';
import { fake } from './gaps.js';
import { insert, removeChildren } from './mutations.js';
import { sweep, tree, wrap, wrapAll } from './tree.js';

/**
 * Keeps the scripts of what has just been parsed from ever running.
 * @template {Node} T
 * @param {T} root
 */
function disarm(root) {
  for (const script of wrapAll(tree.select(root._nodeId, 'script', true), root._nodeDocument)) Object.assign(script, { _already_started: true });
  return root;
}

/**
 * Returns a fragment, whose scripts will run.
 * @param {Node} context the node whose children the markup stands for
 * @param {unknown} markup
 * @returns {DocumentFragment}
 */
export function parseFragment(context, markup) {
  const owner = context._nodeDocument;
  const text = markup === null ? '' : `${markup}`;
  sweep();
  const element = context instanceof Element ? context : owner.createElement('body');
  return wrap(tree.parseFragment(element._nodeId, text, owner === document), owner);
}

/**
 * @param {Node} parent
 * @param {Node} context
 * @param {unknown} markup
 */
export function setMarkup(parent, context, markup) {
  const fragment = disarm(parseFragment(context, markup));
  removeChildren(parent);
  insert(parent, fragment, null);
}

/** @param {Node} node */
export const markupOf = (node, outer = false) => tree.html(node._nodeId, outer, node._nodeDocument === document);

/**
 * @param {Element} element
 * @param {string} position
 * @returns {[Node | null, Node | null]} a parent, and the child before which to insert
 */
function placeAt(element, position) {
  switch (`${position}`.toLowerCase()) {
    case 'beforebegin': return [element.parentNode, element];
    case 'afterbegin': return [element, element.firstChild];
    case 'beforeend': return [element, null];
    case 'afterend': return [element.parentNode, element.nextSibling];
    default: throw new DOMException(`"${position}" is not a position`, 'SyntaxError');
  }
}

/** @param {Node | null} parent */
function requireParent(parent) {
  if (!parent || parent instanceof Document) throw new DOMException('The element has no parent element', 'NoModificationAllowedError');
  return parent;
}

define(Element.prototype, {
  get innerHTML() { return markupOf(this); },
  set innerHTML(markup) { setMarkup(this instanceof HTMLTemplateElement ? this.content : this, this, markup); },

  get outerHTML() { return markupOf(this, true); },
  set outerHTML(markup) { if (this.parentNode) this.replaceWith(disarm(parseFragment(requireParent(this.parentNode), markup))); },

  /** @type {Element['insertAdjacentHTML']} */
  insertAdjacentHTML(position, markup) {
    const [place, before] = placeAt(this, position);
    const parent = requireParent(place);
    insert(parent, disarm(parseFragment(parent instanceof HTMLHtmlElement ? parent._nodeDocument : parent, `${markup}`)), before);
  },

  /** @type {Element['insertAdjacentElement']} */
  insertAdjacentElement(position, element) {
    const [parent, before] = placeAt(this, position);
    return parent && parent.insertBefore(element, before);
  },

  /** @type {Element['insertAdjacentText']} */
  insertAdjacentText(position, text) {
    const [parent, before] = placeAt(this, position);
    parent?.insertBefore(this._nodeDocument.createTextNode(text), before);
  },
});

/** @type {Document | undefined} the owner of what templates hold, in which no custom element is upgraded */
let inertDocument;

define(HTMLTemplateElement.prototype, {
  get content() {
    inertDocument ??= /** @type {Document} */ (wrap(tree.create('#document', '')));
    return (this._content ??= /** @type {DocumentFragment} */ (wrap(tree.content(this._nodeId), inertDocument)));
  },
});

define(globalThis, {
  DOMParser: class DOMParser {
    /** @param {string} markup */
    parseFromString(markup, type = 'text/html') {
      if (type !== 'text/html') fake('XML parsing');
      const text = `${markup}`;
      sweep();
      return disarm(Object.assign(wrap(tree.parseDocument(text)), { _address: document._address }));
    }
  },
  XMLSerializer: class XMLSerializer { serializeToString = (/** @type {Node} */ node) => markupOf(node, true); },
});
