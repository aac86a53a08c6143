// Nothing is laid out or drawn. Elements have no size, and nothing ever scrolls into view.
import { later } from './clock.js';
import { define, nothing } from './define.js';
import { defineHandlers, fire } from './events.js';
import { fake } from './gaps.js';
import { escapeName } from './parents.js';

const viewport = { width: 1280, height: 800 };

/**
 * Heights decide how much a list shows. Widths and positions seldom change a page's text.
 * @param {Element} element
 */
function heightOf(element) {
  if (element === document.documentElement) return viewport.height;
  if (element.isConnected && element !== document.body) fake('layout');
  return 0;
}

for (const prefix of ['offset', 'client', 'scroll']) {
  for (const side of ['Width', 'Top', 'Left']) Reflect.set(Element.prototype, prefix + side, 0);
  Object.defineProperty(Element.prototype, `${prefix}Height`, { configurable: true, get() { return heightOf(this); }, set: nothing });
}

class DOMRect {
  constructor(x = 0, y = 0, width = 0, height = 0) {
    Object.assign(this, { x, y, width, height, top: y, left: x, right: x + width, bottom: y + height });
  }
}

/** It is over as soon as it starts. */
class Animation extends EventTarget {
  playState = 'finished';
  finished = Promise.resolve(this);
  ready = this.finished;

  constructor() {
    super();
    later(() => fire(this, 'finish'));
  }

  play() {}
  pause() {}
  cancel() {}
  finish() {}
}
defineHandlers(Animation.prototype, 'finish cancel');

const scrolling = { scroll: nothing, scrollTo: nothing, scrollBy: nothing };

define(Element.prototype, {
  ...scrolling,
  scrollIntoView: nothing,
  offsetParent: null,
  animate: () => new Animation(),
  getAnimations: () => [],
  checkVisibility: () => true,
  getBoundingClientRect() {
    const get = () => heightOf(this);
    return Object.defineProperties(new DOMRect(), { height: { get, set: nothing }, bottom: { get, set: nothing } });
  },
  getClientRects: () => [],
});

define(HTMLCanvasElement.prototype, { getContext: () => (fake('canvas'), null) });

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
  DOMRect,
  Animation,
  CSS: { supports: () => false, escape: escapeName },
  CSSStyleSheet,
  IntersectionObserver: class IntersectionObserver extends InertObserver {
    observe() { fake('layout'); }
  },
  PerformanceObserver: class PerformanceObserver extends InertObserver { static supportedEntryTypes = /** @type {string[]} */ ([]); },
  ResizeObserver: class ResizeObserver extends InertObserver {},

  /** @param {string} media */
  matchMedia(media) {
    const matches = String(media).split(',').some((query) => query.split(' and ').every(holds));
    return Object.assign(new EventTarget(), { media, matches, addListener: nothing, removeListener: nothing });
  },
});
