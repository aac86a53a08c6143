// The classes of nodes, whose members other modules add, and the window with its document.
import { define } from './define.js';
import { tree, wrap } from './tree.js';

/**
 * Makes classes global, as the engine's own are. Their names are given, because the bundler changes some.
 * @param {Record<string, Function>} classes
 */
export function expose(classes) {
  for (const name in classes) {
    const value = Object.defineProperty(classes[name], 'name', { value: name });
    Object.defineProperty(value.prototype, Symbol.toStringTag, { value: name, configurable: true });
    Object.defineProperty(globalThis, name, { value, configurable: true, writable: true });
  }
}

/**
 * @param {string} name
 * @param {Function} parent
 * @param {(data: string) => Node} [make] for a class that pages may call and extend
 */
function declare(name, parent, make) {
  /** @type {(data?: string) => Node} */
  const constructor = function (data = '') {
    if (!make || !new.target) throw new TypeError('Illegal constructor');
    return Object.setPrototypeOf(make(`${data}`), new.target.prototype);
  };
  Object.setPrototypeOf(constructor.prototype, parent.prototype);
  expose({ [name]: Object.setPrototypeOf(constructor, parent) });
}

// Not a class, so that old code can call it on an object of its own.
expose({ EventTarget: function () {} });
declare('Window', EventTarget);
declare('Node', EventTarget);
declare('Element', Node);
declare('DocumentType', Node);
declare('CharacterData', Node);
declare('Document', Node, () => document.implementation.createDocument(null, null));
declare('DocumentFragment', Node, () => document.createDocumentFragment());
declare('Text', CharacterData, (data) => document.createTextNode(data));
declare('Comment', CharacterData, (data) => document.createComment(data));
declare('CDATASection', Text);
declare('ProcessingInstruction', CharacterData);

// A lookup that finds nothing goes all the way to the host's sentinel, so private fields have defaults.
for (const name of '_nodeId _nodeKind _nodeDocument _nodeGroup _childNodes _elementChildren _observers _listeners _handlers'.split(' ')) {
  Object.defineProperty(Node.prototype, name, { value: null, writable: true });
}
for (const name of '_attributeNodes _classList _style _shadow _customState'.split(' ')) {
  Object.defineProperty(Element.prototype, name, { value: null, writable: true });
}

class DOMException extends Error {
  /** The names that have a code, which is their place here. */
  static #coded = ` IndexSize  HierarchyRequest WrongDocument InvalidCharacter  NoModificationAllowed NotFound NotSupported InUseAttribute
InvalidState Syntax InvalidModification Namespace InvalidAccess  TypeMismatch Security Network Abort URLMismatch QuotaExceeded Timeout`.split(/\s/);

  constructor(message = '', name = 'Error') {
    super(message);
    this.name = name;
    this.code = Math.max(DOMException.#coded.indexOf(name.replace(/Error$/, '')), 0);
  }
}

Object.setPrototypeOf(globalThis, Window.prototype);
define(globalThis, {
  DOMException,
  HTMLDocument: Document,
  document: wrap(tree.document()),
  window: globalThis,
  self: globalThis,
  top: globalThis,
  parent: globalThis,
  frames: globalThis,
});
