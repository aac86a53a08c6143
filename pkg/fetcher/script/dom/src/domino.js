// Takes from domino what does not depend on how nodes are held: the classes of elements and events, styles and walkers.
import { expose } from './classes.js';
import { define } from './define.js';
import { elementPrototypes, SVG, XHTML } from './tree.js';

const { create, defineProperty, defineProperties } = Object;

/** @param {PropertyDescriptor} descriptor */
function unlock(descriptor) {
  descriptor.configurable = true;
  if ('value' in descriptor) descriptor.writable = true;
  return descriptor;
}

/** @param {PropertyDescriptorMap} descriptors */
function unlockAll(descriptors) {
  for (const name in descriptors) unlock(descriptors[name]);
  return descriptors;
}

// domino's members are read-only. Pages, and this glue, replace some, as a browser allows.
Object.create = (/** @type {object | null} */ prototype, /** @type {PropertyDescriptorMap} */ descriptors = {}) => create(prototype, unlockAll(descriptors));
Object.defineProperty = (target, name, descriptor) => defineProperty(target, name, unlock(descriptor));
Object.defineProperties = (target, descriptors) => defineProperties(target, unlockAll(descriptors));
const html = require('@mixmark-io/domino/lib/htmlelts.js');
const svg = require('@mixmark-io/domino/lib/svg.js');
const classes = {
  ...html.elements,
  ...svg.elements,
  ...require('@mixmark-io/domino/lib/events.js'),
  CSSStyleDeclaration: require('@mixmark-io/domino/lib/CSSStyleDeclaration.js'),
  DOMTokenList: require('@mixmark-io/domino/lib/DOMTokenList.js'),
  NodeIterator: require('@mixmark-io/domino/lib/NodeIterator.js'),
  TreeWalker: require('@mixmark-io/domino/lib/TreeWalker.js'),
};
Object.assign(Object, { create, defineProperty, defineProperties });

expose(classes);
define(globalThis, { NodeFilter: require('@mixmark-io/domino/lib/NodeFilter.js') });

/** @type {Map<string, object>} the prototypes of HTML elements for which domino has no class, by their name */
export const ownPrototypes = new Map();

elementPrototypes.set(SVG, (name) => (svg.byTag[name] ?? SVGElement).prototype);
elementPrototypes.set(XHTML, (name) => ownPrototypes.get(name) ?? (html.byTag[name] ?? html.elements[name.includes('-') ? 'HTMLElement' : 'HTMLUnknownElement']).prototype);

// These reach into domino's own nodes.
for (const name of ['innerHTML', 'dangerouslySetInnerHTML']) Reflect.deleteProperty(HTMLElement.prototype, name);
for (const name of ['serialize', 'cloneNode']) Reflect.deleteProperty(HTMLTemplateElement.prototype, name);
