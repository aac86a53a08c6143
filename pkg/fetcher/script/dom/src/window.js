// The rest of the window: storage, messages, dialogs, and what is borrowed from extras.js.
import { later } from './clock.js';
import { define, defineLazily, nothing } from './define.js';
import { toBytes } from './encoding.js';
import { defineHandlers, describeError, fire } from './events.js';
import { objectURLMethods } from './files.js';
import { blame, fake, watch } from './gaps.js';
import { host } from './host.js';

/** @type {typeof import('./extras.js').extras | undefined} */
let extras;

function loadExtras() {
  if (!extras) {
    host.loadExtras();
    extras = Reflect.get(globalThis, 'loadedExtras');
    Reflect.deleteProperty(globalThis, 'loadedExtras');
  }
  return extras;
}

defineLazily({
  URL: () => Object.assign(loadExtras()?.URL() ?? {}, objectURLMethods),
  ReadableStream: () => loadExtras()?.streams().ReadableStream,
  WritableStream: () => loadExtras()?.streams().WritableStream,
  TransformStream: () => loadExtras()?.streams().TransformStream,
  URLSearchParams: () => loadExtras()?.URLSearchParams(),
  structuredClone: () => loadExtras()?.structuredClone(),
  XPathResult: () => Object(loadExtras()?.xpath()).XPathResult,
  Intl: () => host.loadIntl() && watch(globalThis.Intl),
});

class XPathEvaluator {
  /**
   * @param {string} expression
   * @param {Node} context
   */
  evaluate(expression, context, _resolver = null, type = 0) { return this.createExpression(expression).evaluate(context, type); }

  /** @param {string} expression */
  createExpression(expression) {
    const xpath = Object(loadExtras()?.xpath());
    const parsed = xpath.parse(expression);
    return { evaluate: (/** @type {Node} */ node, type = 0) => new xpath.XPathResult(parsed.evaluate({ node, isHtml: true }), type) };
  }
}
define(Document.prototype, { evaluate: XPathEvaluator.prototype.evaluate, createExpression: XPathEvaluator.prototype.createExpression });

// The engine's own toLocale methods ignore their arguments; loading Intl replaces them.
for (const [prototype, name] of /** @type {const} */ ([
  [Number.prototype, 'toLocaleString'],
  [Date.prototype, 'toLocaleString'],
  [Date.prototype, 'toLocaleDateString'],
  [Date.prototype, 'toLocaleTimeString'],
])) {
  const plain = Reflect.get(prototype, name);
  Reflect.set(prototype, name, /** @this {unknown} */ function lazy(/** @type {unknown[]} */ ...args) {
    const loaded = Intl && Reflect.get(prototype, name);
    return (loaded === lazy ? plain : loaded).apply(this, args);
  });
}

/** Items are own properties, so storage.name works too. They last for one page. */
class Storage {
  get length() { return Object.keys(this).length; }
  /** @param {number} index */
  key(index) { return Object.keys(this)[index] ?? null; }
  /** @param {string} name */
  getItem(name) { return Object.hasOwn(this, name) ? String(Reflect.get(this, name)) : null; }
  /**
   * @param {string} name
   * @param {unknown} value
   */
  setItem(name, value) { Reflect.set(this, name, String(value)); }
  /** @param {string} name */
  removeItem(name) { Reflect.deleteProperty(this, name); }
  clear() { for (const name of Object.keys(this)) this.removeItem(name); }
}

class MessagePort extends EventTarget {
  /** @type {MessagePort} */
  _other = this;
  /** @param {unknown} data */
  postMessage(data) { later(() => fire(this._other, 'message', { data })); }
  start() {}
  close() {}
}
defineHandlers(MessagePort.prototype, 'message');

class MessageChannel {
  port1 = new MessagePort();
  port2 = new MessagePort();

  constructor() {
    this.port1._other = this.port2;
    this.port2._other = this.port1;
  }
}

/**
 * Frameworks catch the errors of components, and log them.
 * @param {unknown[]} args
 */
function logError(...args) {
  const error = args.find((arg) => arg instanceof Error);
  if (!error) return;
  blame(describeError(error), '');
  host.report(`${describeError(error)} (logged by the page)`);
}

/** Nothing else is there to hear it. */
class BroadcastChannel extends EventTarget {
  postMessage() {}
  close() {}
}

const randomBelow = (/** @type {number} */ limit) => Math.floor(Math.random() * limit);

define(globalThis, {
  XPathEvaluator,
  Storage,
  MessageChannel,
  MessagePort,
  BroadcastChannel,
  isSecureContext: true,
  get origin() { return location.origin; },
  localStorage: new Storage(),
  sessionStorage: new Storage(),
  postMessage: (/** @type {unknown} */ data) => later(() => fire(window, 'message', { data, origin: location.origin, source: window })),

  console: new Proxy({ error: logError }, { get: (own, name) => Reflect.get(own, name) ?? nothing }),
  name: '',
  opener: null,
  frameElement: null,
  open: () => null,
  close: nothing,
  focus: nothing,
  blur: nothing,
  alert: nothing,
  confirm: () => false,
  prompt: () => null,

  // Good for the ids that pages make, not for secrets.
  crypto: watch({
    /** @param {ArrayBufferView} array */
    getRandomValues(array) {
      toBytes(array).forEach((_, i, bytes) => { bytes[i] = randomBelow(256); });
      return array;
    },
    randomUUID: () => 'xxxxxxxx-xxxx-4xxx-8xxx-xxxxxxxxxxxx'.replace(/x/g, () => randomBelow(16).toString(16)),
  }),

  navigator: watch({
    appName: 'Netscape',
    platform: '',
    vendor: '',
    language: 'en-US',
    languages: ['en-US'],
    plugins: [],
    mimeTypes: [],
    maxTouchPoints: 0,
    cookieEnabled: true,
    onLine: true,
    hardwareConcurrency: 1,
    sendBeacon: () => true,
  }),
});

for (const name of ['contentWindow', 'contentDocument']) {
  Object.defineProperty(HTMLIFrameElement.prototype, name, { configurable: true, get: () => (fake('frames'), null) });
}
