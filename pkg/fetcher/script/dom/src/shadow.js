// Shadow trees. Open ones are part of the page's HTML, as the template elements that declare them.
import { later } from './clock.js';
import { define } from './define.js';
import { fire } from './events.js';
import { hooks, noteShadowTree } from './mutations.js';

/** @type {ShadowRoot[]} */
const openRoots = [];
/** @type {HTMLTemplateElement[]} those that the parser has met */
const declarations = [];
let declaring = false;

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
  }

  get mode() { return this.#mode; }
  get innerHTML() { return this.serialize(); }
  set innerHTML(html) { this.replaceChildren(Object.assign(document.createElement('template'), { innerHTML: html }).content); }

  /** domino's serialiser writes this first in the host. */
  _declaration() { return declaring && this.mode === 'open' ? `<template shadowrootmode="open">${this.serialize()}</template>` : ''; }
}
define(globalThis, { ShadowRoot });

export function serializePage() {
  declaring = true;
  return document.serialize();
}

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
    noteShadowTree();
    return root;
  },
  get shadowRoot() { return this._shadow?.mode === 'open' ? this._shadow : null; },

  get assignedSlot() { return slotOf(this); },
});

define(Node.prototype, {
  get isConnected() { return this.rooted || this.getRootNode({ composed: true }).nodeType === Node.DOCUMENT_NODE; },

  /** @param {GetRootNodeOptions} [options] */
  getRootNode(options) {
    let node = /** @type {Node} */ (this);
    for (let next; (next = node.parentNode ?? (options?.composed && node instanceof ShadowRoot && node.host));) node = next;
    return node;
  },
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
define(globalThis, { HTMLSlotElement });

hooks.created.set('slot', (slot) => Object.setPrototypeOf(slot, HTMLSlotElement.prototype));
hooks.connected.push((element) => {
  if (element instanceof HTMLSlotElement) {
    later(() => element.assignedNodes().length > 0 && fire(element, 'slotchange', { bubbles: true }));
  } else if (element instanceof HTMLTemplateElement && element.hasAttribute('shadowrootmode') && document.readyState === 'loading') {
    declarations.push(element);
  }
});
