// domino compiles a selector anew for each call, finds every match even when one
// will do, and for a simple selector returns a live list, or an id from anywhere.
import { define } from './define.js';

const { compile, selectors } = require('@mixmark-io/domino/lib/select.js');

/** @typedef {(element: Element) => boolean} Test */

/** @type {Node | null} what :scope means at the moment */
let scope = null;

for (const state of ['hover', 'active', 'visited', 'target', 'focus-within', 'focus-visible', 'modal', 'popover-open']) {
  selectors[`:${state}`] = () => false;
}
Object.assign(selectors, {
  ':where': selectors[':is'],
  ':link': selectors[':any-link'],
  ':scope': (/** @type {Element} */ element) => element === scope,
  ':defined': (/** @type {Element} */ element) => !element.localName.includes('-') || element._customState === 'custom',
});

/** @type {Map<string, Test>} */
const compiled = new Map();

/**
 * @param {string} selector
 * @returns {Test}
 */
function compileList(selector) {
  const test = compile(selector);
  if (!test.sel) return test;
  const rest = compileList(test.sel);
  return (element) => test(element) || rest(element);
}

/**
 * @param {string} selector
 * @param {Node} root
 */
function testFor(selector, root) {
  scope = root instanceof Document ? root.documentElement : root;
  const test = compiled.get(selector) ?? compileList(String(selector));
  if (compiled.size < 1000) compiled.set(selector, test);
  return test;
}

/**
 * @param {Node} root
 * @param {string} selector
 * @param {number} most
 */
function find(root, selector, most) {
  const test = testFor(selector, root);
  /** @type {Element[]} */
  const found = [];
  /** @type {(Node | null)[]} where to go on, for each level that has been entered */
  const resume = [root.firstChild];
  while (resume.length > 0 && found.length < most) {
    for (let node = resume.pop(); node && found.length < most; ) {
      if (node.nodeType !== 1) {
        node = node.nextSibling;
        continue;
      }
      const element = /** @type {Element} */ (node);
      if (test(element)) found.push(element);
      resume.push(element.nextSibling);
      node = element.firstChild;
    }
  }
  return found;
}

for (const { prototype } of [Element, Document, DocumentFragment]) {
  define(/** @type {Node} */ (prototype), {
    /** @param {string} selector */
    querySelectorAll(selector) { return Object.setPrototypeOf(find(this, selector, Infinity), NodeList.prototype); },

    /** @param {string} selector */
    querySelector(selector) {
      if (this instanceof Document && /^#[a-z_][\w-]*$/i.test(selector)) return this.getElementById(selector.slice(1));
      return find(this, selector, 1)[0] ?? null;
    },
  });
}
Object.defineProperty(NodeList, Symbol.species, { value: Array });

define(Element.prototype, {
  /** @param {string} selector */
  matches(selector) { return Boolean(testFor(selector, this)(this)); },
});
