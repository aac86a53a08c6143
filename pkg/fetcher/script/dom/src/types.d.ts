// The parts of domino that the glue relies on, beyond the standard DOM.

interface Listener {
  callback: EventListenerOrEventListenerObject;
  capture: boolean;
  once: boolean;
}

interface EventTarget {
  _listeners?: Record<string, Listener[]>;
  _handlers?: Record<string, Function | null>;
}

interface Event {
  _propagationStopped: boolean;
  _immediatePropagationStopped: boolean;
  _path?: EventTarget[];
}

interface Node {
  /** Whether the node is in a document. */
  rooted: boolean;
  doc: Document;
  _data: string;
  _lastModTime?: number;
  _observers?: Map<import('./mutations.js').MutationObserver, MutationObserverInit>;
  _insertOrReplace(parent: Node, before: Node | null, isReplace: boolean): void;
  removeChildren(): void;
  /** Invalidates the live collections that hold the node. */
  modify(): void;
  serialize(): string;
}

interface Element {
  _customState?: 'custom' | 'failed';
  _shadow?: import('./shadow.js').ShadowRoot;
}

interface HTMLScriptElement {
  _already_started?: boolean;
  _parser_inserted?: boolean;
  _force_async?: boolean;
}

interface Document {
  _address: string;
  _scriptParsed?: (script: HTMLScriptElement) => void;
  _createElementNS(name: string, namespace: string, prefix: null): HTMLElement;
  _templateDoc: Document;
  modclock: number;
}

interface DominoParser {
  document(): Document;
  parse(text: string, isEnd?: boolean): void;
  pause(): void;
}

declare module '@mixmark-io/domino/lib/impl.js' {
  const classes: Record<string, Function> & { HTMLParser: new (address: string) => DominoParser };
  export = classes;
}

declare module '@mixmark-io/domino/lib/select.js' {
  /** Compiles the first of a list of selectors; sel is the rest. */
  export function compile(selector: string): ((element: Element) => boolean) & { sel: string };
  export const selectors: Record<string, Function>;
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
