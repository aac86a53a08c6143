// Ranges whose two ends have one container, which is what pages that build themselves use. Nothing is ever selected.
import { define, nothing } from './define.js';
import { fake, watch } from './gaps.js';
import { parseFragment } from './markup.js';

/** @param {Node} node */
const indexOf = (node) => Array.prototype.indexOf.call(node.parentNode?.childNodes ?? [], node);

class Range {
  /** @type {Node} */
  startContainer = document;
  /** @type {Node} */
  endContainer = document;
  startOffset = 0;
  endOffset = 0;

  get collapsed() { return this.startContainer === this.endContainer && this.startOffset === this.endOffset; }
  get commonAncestorContainer() { return this.startContainer; }

  /** @type {(node: Node | null, offset: number) => void} */
  setStart(node, offset) { Object.assign(this, { startContainer: node, startOffset: offset }); }
  /** @type {(node: Node | null, offset: number) => void} */
  setEnd(node, offset) { Object.assign(this, { endContainer: node, endOffset: offset }); }
  /** @param {Node} node */
  setStartBefore(node) { this.setStart(node.parentNode, indexOf(node)); }
  /** @param {Node} node */
  setStartAfter(node) { this.setStart(node.parentNode, indexOf(node) + 1); }
  /** @param {Node} node */
  setEndBefore(node) { this.setEnd(node.parentNode, indexOf(node)); }
  /** @param {Node} node */
  setEndAfter(node) { this.setEnd(node.parentNode, indexOf(node) + 1); }

  /** @param {Node} node */
  selectNode(node) {
    this.setStartBefore(node);
    this.setEndAfter(node);
  }

  /** @param {Node} node */
  selectNodeContents(node) {
    this.setStart(node, 0);
    this.setEnd(node, node instanceof CharacterData ? node.length : node.childNodes.length);
  }

  collapse(toStart = false) {
    if (toStart) this.setEnd(this.startContainer, this.startOffset);
    else this.setStart(this.endContainer, this.endOffset);
  }

  #nodes() {
    if (this.startContainer !== this.endContainer || this.startContainer instanceof CharacterData) fake('ranges within text');
    return [...this.startContainer.childNodes].slice(this.startOffset, this.endOffset);
  }

  extractContents() {
    const fragment = new DocumentFragment();
    fragment.append(...this.#nodes());
    this.collapse(true);
    return fragment;
  }

  deleteContents() { this.extractContents(); }
  /** @param {Node} node */
  insertNode(node) { this.startContainer.insertBefore(node, this.startContainer.childNodes[this.startOffset] ?? null); }
  cloneRange() { return Object.assign(new Range(), this); }
  getBoundingClientRect() { return document.documentElement.getBoundingClientRect(); }
  getClientRects() { return document.documentElement.getClientRects(); }
  detach() {}

  /** @param {string} html whose scripts will run */
  createContextualFragment(html) { return parseFragment(document.createElement('template'), html); }
}
watch(Range.prototype);

const selection = {
  type: 'None', rangeCount: 0, isCollapsed: true, anchorNode: null, focusNode: null, anchorOffset: 0, focusOffset: 0,
  addRange: nothing, removeAllRanges: nothing, empty: nothing, collapse: nothing, selectAllChildren: nothing, toString: () => '',
};

define(Document.prototype, { createRange: () => new Range(), getSelection: () => selection });
define(globalThis, { Range, getSelection: () => selection });
