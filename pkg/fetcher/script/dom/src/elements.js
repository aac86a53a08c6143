// The members of all elements, and those of particular ones that domino lacks or leaves unfinished.
import { define } from './define.js';
import { setText } from './node.js';
import { tree, wrap } from './tree.js';

define(Element.prototype, {
  get tagName() { return this._nodeKind.nodeName; },
  get localName() { return this._nodeKind.localName; },
  get prefix() { return this._nodeKind.prefix; },
  get namespaceURI() { return this._nodeKind.namespaceURI; },

  get innerText() { return tree.text(this._nodeId).replace(/[ \t\n\f\r]+/g, ' ').trim(); },
  set innerText(text) { setText(this, text); },

  /** @param {string} selector */
  matches(selector) { return tree.match(this._nodeId, `${selector}`) !== 0; },
  /** @param {string} selector */
  closest(selector) { return wrap(tree.match(this._nodeId, `${selector}`, true), this._nodeDocument); },
});

for (const { prototype } of [HTMLTitleElement, HTMLScriptElement, HTMLAnchorElement]) {
  define(prototype, {
    get text() { return this.textContent; },
    set text(text) { this.textContent = text; },
  });
}

Object.defineProperty(SVGElement.prototype, 'style', { set(text) { this.setAttribute('style', text); } });
define(SVGElement.prototype, { get ownerSVGElement() { return this.parentElement?.closest('svg') ?? null; } });

define(HTMLDialogElement.prototype, {
  show() { this.open = true; },
  showModal() { this.open = true; },
  close() { this.open = false; },
});

define(HTMLMediaElement.prototype, { load() {}, async play() {}, pause() {}, canPlayType: () => '' });

define(globalThis, {
  Audio: function Audio() { return document.createElement('audio'); },
  Image: function Image() { return document.createElement('img'); },
  Option: function Option(text = '', value = text) { return Object.assign(document.createElement('option'), { text, value }); },
});
