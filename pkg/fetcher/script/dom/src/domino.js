// Loads domino, and makes its classes the globals that the rest of the glue extends.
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
const classes = require('@mixmark-io/domino/lib/impl.js');
Object.assign(Object, { create, defineProperty, defineProperties });

Object.assign(globalThis, classes, {
  EventTarget: require('@mixmark-io/domino/lib/EventTarget.js'),
  TreeWalker: require('@mixmark-io/domino/lib/TreeWalker.js'),
  Attr: Reflect.get(classes.Element, '_Attr'),
  HTMLDocument: classes.Document,
});

export const parser = new classes.HTMLParser('about:blank');

/** @param {string} html */
export function parseInert(html) {
  const inert = new classes.HTMLParser(document.URL);
  inert.parse(html, true);
  return inert.document();
}

function Window() {}
Window.prototype = create(EventTarget.prototype, { [Symbol.toStringTag]: { value: 'Window' } });
Object.setPrototypeOf(globalThis, Window.prototype);
Object.assign(globalThis, {
  Window,
  document: parser.document(),
  window: globalThis,
  self: globalThis,
  top: globalThis,
  parent: globalThis,
  frames: globalThis,
});
Object.assign(document, { defaultView: globalThis });
