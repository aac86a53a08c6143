// Nothing is laid out or drawn. Elements have no size, and nothing ever scrolls into view.
import { define, nothing } from './define.js';

const viewport = { width: 1280, height: 800 };

for (const prefix of ['offset', 'client', 'scroll']) {
  for (const side of ['Width', 'Height', 'Top', 'Left']) Reflect.set(Element.prototype, prefix + side, 0);
}

const scrolling = { scroll: nothing, scrollTo: nothing, scrollBy: nothing };

define(Element.prototype, {
  ...scrolling,
  scrollIntoView: nothing,
  offsetParent: null,
  getBoundingClientRect: () => ({ x: 0, y: 0, width: 0, height: 0, top: 0, right: 0, bottom: 0, left: 0 }),
  getClientRects: () => [],
});

define(HTMLCanvasElement.prototype, { getContext: () => null });

class CSSStyleSheet {
  /** @type {CSSRule[]} */
  cssRules = [];
  insertRule() { return 0; }
  deleteRule() {}
  replaceSync() {}
  async replace() { return this; }
}

define(HTMLStyleElement.prototype, { sheet: new CSSStyleSheet() });

class InertObserver {
  observe() {}
  unobserve() {}
  disconnect() {}
  takeRecords() { return []; }
}

/**
 * Understands "screen", "all" and bounds on the width in pixels. Any other condition is false.
 * @param {string} condition
 */
function holds(condition) {
  const [, bound, pixels] = /\((min|max)-width:\s*([\d.]+)px\)/.exec(condition) ?? [];
  if (!bound) return /^\s*(only )?(screen|all)\s*$/.test(condition);
  return bound === 'min' ? viewport.width >= Number(pixels) : viewport.width <= Number(pixels);
}

define(globalThis, {
  ...scrolling,
  innerWidth: viewport.width,
  innerHeight: viewport.height,
  outerWidth: viewport.width,
  outerHeight: viewport.height,
  scrollX: 0,
  scrollY: 0,
  pageXOffset: 0,
  pageYOffset: 0,
  devicePixelRatio: 1,
  screen: { ...viewport, availWidth: viewport.width, availHeight: viewport.height, colorDepth: 24 },
  getComputedStyle: (/** @type {HTMLElement} */ element) => element.style,
  getSelection: () => null,
  CSS: { supports: () => false, escape: (/** @type {string} */ text) => String(text).replace(/^\d|[^\w\x80-\uffff-]/g, (c) => `\\${c.charCodeAt(0).toString(16)} `) },
  CSSStyleSheet,
  IntersectionObserver: class IntersectionObserver extends InertObserver {},
  ResizeObserver: class ResizeObserver extends InertObserver {},

  /** @param {string} media */
  matchMedia(media) {
    const matches = String(media).split(',').some((query) => query.split(' and ').every(holds));
    return Object.assign(new EventTarget(), { media, matches, addListener: nothing, removeListener: nothing });
  },
});
