// Puts domino's members where the DOM standard has them. Frameworks take accessors off prototypes, and call constructors.
import { define } from './define.js';

/**
 * @param {object} object
 * @param {string} name
 * @param {object} above where to stop
 */
function overrides(object, name, above) {
  for (let holder = object; holder && holder !== above; holder = Object.getPrototypeOf(holder)) {
    if (Object.hasOwn(holder, name)) return holder;
  }
  return undefined;
}

/**
 * Gives a prototype the accessors that domino has only further down. They skip what a page has put in between.
 * @param {object} prototype
 * @param {string} names separated by spaces
 */
function hoist(prototype, names) {
  for (const name of names.split(' ')) {
    const own = Object.getOwnPropertyDescriptor(prototype, name);
    Object.defineProperty(prototype, name, {
      configurable: true,
      get() {
        const holder = overrides(this, name, prototype);
        return holder ? Reflect.get(holder, name, this) : own?.get?.call(this);
      },
      set(value) {
        const holder = overrides(this, name, prototype);
        if (holder) Reflect.set(holder, name, value, this);
        else if (own) own.set?.call(this, value);
        else Object.defineProperty(this, name, { value, writable: true, configurable: true, enumerable: true }); // as domino's constructors do
      },
    });
  }
}

hoist(Node.prototype, 'firstChild lastChild childNodes parentNode nodeType nodeName nodeValue textContent ownerDocument');
hoist(Element.prototype, 'namespaceURI');
define(Node.prototype, {
  hasChildNodes() { return this.firstChild !== null; },
});

/**
 * Replaces a class of domino's, whose constructor takes a document, with one that pages can call and extend.
 * @param {string} name
 * @param {(data: string) => Node} make
 */
function makeConstructible(name, make) {
  const { prototype } = Reflect.get(globalThis, name);
  const constructor = function (data = '') {
    const node = make(String(data));
    return new.target === constructor ? node : Object.setPrototypeOf(node, new.target.prototype);
  };
  Object.defineProperties(constructor, { name: { value: name }, prototype: { value: prototype } });
  Reflect.set(globalThis, name, constructor);
}

makeConstructible('DocumentFragment', () => document.createDocumentFragment());
makeConstructible('Text', (data) => document.createTextNode(data));
makeConstructible('Comment', (data) => document.createComment(data));
makeConstructible('Document', () => document.implementation.createDocument(null, null));

for (const name of Object.getOwnPropertyNames(globalThis)) {
  const prototype = /^[A-Z]/.test(name) && Object.getOwnPropertyDescriptor(globalThis, name)?.value?.prototype;
  if (prototype === Node.prototype || prototype instanceof Node || prototype === NodeList.prototype || prototype instanceof Event) {
    Object.defineProperties(prototype, {
      constructor: { value: Reflect.get(globalThis, name), writable: true, configurable: true },
      [Symbol.toStringTag]: { value: name, configurable: true },
    });
  }
}

/** The names that have a code, which is their place here. */
const exceptionNames = ` IndexSize  HierarchyRequest WrongDocument InvalidCharacter  NoModificationAllowed NotFound NotSupported InUseAttribute
InvalidState Syntax InvalidModification Namespace InvalidAccess  TypeMismatch Security Network Abort URLMismatch QuotaExceeded Timeout`.split(/\s/);

class DOMException extends Error {
  constructor(message = '', name = 'Error') {
    super(message);
    this.name = name;
    this.code = Math.max(exceptionNames.indexOf(name.replace(/Error$/, '')), 0);
  }
}
define(globalThis, { DOMException });
