// The private fields of this DOM, and the parts of domino that it relies on.

interface Listener {
  callback: EventListenerOrEventListenerObject;
  capture: boolean;
  once: boolean;
}

interface EventTarget {
  _listeners?: Record<string, Listener[]>;
  _handlers?: Record<string, Function | null>;
  _getEventHandler(type: string): ((event: Event) => unknown) | null;
  _setEventHandler(type: string, handler: ((event: Event) => unknown) | null): void;
}

interface Event {
  _propagationStopped: boolean;
  _immediatePropagationStopped: boolean;
  _path?: EventTarget[];
}

/** What all nodes of one type and name share. */
interface NodeKind {
  prototype: object;
  nodeType: number;
  nodeName: string;
  namespaceURI: string | null;
  prefix: string | null;
  localName: string;
}

interface Node {
  _nodeId: number;
  _nodeKind: NodeKind;
  /** Its ownerDocument, or for a document itself. */
  _nodeDocument: Document;
  /** The objects of its tree, during a sweep. */
  _nodeGroup: Node[] | null;
  _childNodes: Node[] | null;
  _elementChildren: object | null;
  _observers?: Map<import('./observers.js').MutationObserver, MutationObserverInit>;
}

interface Element {
  _attributeNodes: Map<string, import('./attributes.js').Attr> | null;
  _classList: (DOMTokenList & { _update(): void }) | null;
  _customState?: 'custom' | 'failed';
  _shadow?: import('./shadow.js').ShadowRoot;
  _getattr(name: string): string | null;
}

interface HTMLTemplateElement {
  _content?: DocumentFragment;
}

interface HTMLScriptElement {
  _already_started?: boolean;
  _parser_inserted?: boolean;
  _force_async?: boolean;
}

interface Document {
  _address: string;
  _contentType: string;
  _iterators: { _preremove(node: Node): void }[] | null;
}

interface DominoElements {
  /** By the names of the classes. */
  elements: Record<string, Function>;
  byTag: Record<string, Function | undefined>;
}

declare module '@mixmark-io/domino/lib/htmlelts.js' {
  const html: DominoElements;
  export = html;
}

declare module '@mixmark-io/domino/lib/svg.js' {
  const svg: DominoElements;
  export = svg;
}

declare module '@mixmark-io/domino/lib/events.js' {
  const classes: Record<string, Function>;
  export = classes;
}

declare module '@mixmark-io/domino/lib/*' {
  const constructor: Function;
  export = constructor;
}

declare module 'core-js-pure/*' {
  const constructor: Function;
  export = constructor;
}

declare module 'whatwg-fetch' {
  export const { Headers, Request, Response }: typeof globalThis;
}

interface Uint8Array {
  toBase64(): string;
}

interface Uint8ArrayConstructor {
  fromBase64(text: string): Uint8Array<ArrayBuffer>;
}
