// Shadow trees. Open ones are part of the page's HTML, as the template elements that declare them.
import { later } from './clock.js';
import { expose } from './classes.js';
import { define } from './define.js';
import { ownPrototypes } from './domino.js';
import { fire } from './events.js';
import { markupOf, setMarkup } from './markup.js';
import { whenConnected } from './mutations.js';
import { tree } from './tree.js';

/** @type {ShadowRoot[]} */
const openRoots = [];
/** @type {HTMLTemplateElement[]} those that the parser has met */
const declarations = [];

export class ShadowRoot extends DocumentFragment {
  /** @type {CSSStyleSheet[]} */
  adoptedStyleSheets = [];
  /** @type {CSSStyleSheet[]} */
  styleSheets = [];
  activeElement = null;
  _declared = false;
  #mode;

  /** @param {Element} host */
  constructor(host, mode = 'open') {
    super();
    this.host = host;
    this.#mode = mode;
    this._nodeDocument = host._nodeDocument;
    tree.attachShadow(host._nodeId, this._nodeId, mode === 'open');
  }

  get mode() { return this.#mode; }
  get innerHTML() { return markupOf(this); }
  set innerHTML(markup) { setMarkup(this, this.host, markup); }
}
expose({ ShadowRoot });

/** @param {string} selector */
export const matchesAnywhere = (selector) => Boolean(document.querySelector(selector)) || openRoots.some((root) => root.isConnected && root.querySelector(selector));

/** Makes shadow trees of the declarations that have been parsed in full. */
export function attachDeclared() {
  for (let template; (template = declarations.shift());) {
    const host = template.parentElement;
    if (!host || host._shadow) continue;
    template.remove();
    const root = host.attachShadow({ mode: template.getAttribute('shadowrootmode') === 'open' ? 'open' : 'closed' });
    Object.assign(root, { _declared: true }).append(template.content);
  }
}

define(Element.prototype, {
  /** @param {ShadowRootInit} options */
  attachShadow({ mode }) {
    const present = this._shadow;
    if (present?._declared) {
      Object.assign(present, { _declared: false }).replaceChildren();
      return present;
    }
    if (present) throw new DOMException('The element has a shadow root already', 'NotSupportedError');
    const root = (this._shadow = new ShadowRoot(this, mode));
    if (mode === 'open') openRoots.push(root);
    return root;
  },
  get shadowRoot() { return this._shadow?.mode === 'open' ? this._shadow : null; },

  get assignedSlot() { return slotOf(this); },
});

/** @param {Node} node */
function slotOf(node) {
  const name = (node instanceof Element && node.getAttribute('slot')) || '';
  return [...(node.parentElement?._shadow?.querySelectorAll('slot') ?? [])].find((slot) => slot.name === name) ?? null;
}

class HTMLSlotElement extends HTMLElement {
  get name() { return this.getAttribute('name') ?? ''; }
  set name(name) { this.setAttribute('name', name); }

  /** @param {AssignedNodesOptions} [options] */
  assignedNodes(options) {
    const root = this.getRootNode();
    const assigned = root instanceof ShadowRoot ? [...root.host.childNodes].filter((node) => node.nodeType !== Node.COMMENT_NODE && Object.is(slotOf(node), this)) : [];
    return assigned.length === 0 && options?.flatten ? [...this.childNodes] : assigned;
  }

  /** @param {AssignedNodesOptions} [options] */
  assignedElements(options) { return this.assignedNodes(options).filter((node) => node instanceof Element); }
}
expose({ HTMLSlotElement });

ownPrototypes.set('slot', HTMLSlotElement.prototype);
whenConnected('slot', (slot) => later(() => slot instanceof HTMLSlotElement && slot.assignedNodes().length > 0 && fire(slot, 'slotchange', { bubbles: true })));
whenConnected('template', (template, parsed) => parsed && template.hasAttribute('shadowrootmode') && declarations.push(/** @type {HTMLTemplateElement} */ (template)));
