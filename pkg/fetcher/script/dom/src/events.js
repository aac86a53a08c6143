// Listeners, handlers such as onclick, and dispatch.
import { define } from './define.js';
import { blame, watch } from './gaps.js';
import { host } from './host.js';

let announcing = false;

/**
 * Tells the page of an error that it did not catch.
 * @param {string} message
 * @param {unknown} [error]
 */
export function announceError(message, error) {
  blame(message, host.lastMiss());
  if (announcing) return;
  announcing = true;
  window.dispatchEvent(Object.assign(new Event('error'), { message, error }));
  announcing = false;
}

/** @param {unknown} error */
export const describeError = (error) => (error instanceof Object && !(error instanceof Error) ? 'Uncaught object' : String(error));

/** @param {unknown} error */
export function reportError(error) {
  const message = describeError(error);
  host.report(message);
  announceError(message, error);
}

/**
 * Calls into the page, whose errors must not unwind the caller.
 * @param {Function} callback
 * @param {unknown} [self]
 * @param {unknown[]} args
 */
export function guarded(callback, self, ...args) {
  try {
    return callback.apply(self, args);
  } catch (error) {
    reportError(error);
  }
}

/**
 * @param {EventTarget} target
 * @param {string} type
 * @param {object} [fields]
 */
export function fire(target, type, fields) {
  return dispatch(target, new Event(type, fields));
}

/**
 * Gives objects properties such as onload.
 * @param {EventTarget} prototype
 * @param {string} types separated by spaces
 */
export function defineHandlers(prototype, types) {
  for (const type of types.split(' ')) {
    Object.defineProperty(prototype, `on${type}`, {
      configurable: true,
      get() { return this._getEventHandler(type); },
      set(handler) { this._setEventHandler(type, handler); },
    });
  }
}

/**
 * Sets the fields of an event, but for those that the page has overridden.
 * @param {Event} event
 * @param {Record<string, EventTarget | number | boolean | null>} fields
 */
function update(event, fields) {
  for (const name in fields) Reflect.set(event, name, fields[name]);
}

/** @param {boolean | EventListenerOptions | undefined} options */
const captures = (options) => Boolean(typeof options === 'object' ? options?.capture : options);

/**
 * @param {EventTarget} target
 * @param {Event} event
 * @param {boolean} capture
 */
function invoke(target, event, capture) {
  const handler = !capture && target._getEventHandler(event.type);
  const listeners = target._listeners?.[event.type];
  if (event._propagationStopped || (!handler && !listeners)) return;
  update(event, { currentTarget: target, eventPhase: target === event.target ? 2 : capture ? 1 : 3 });
  if (typeof handler === 'function') {
    const isOnerror = target === window && event.type === 'error';
    if (guarded(handler, target, isOnerror ? Reflect.get(event, 'message') : event) === false) event.preventDefault();
  }
  for (const listener of listeners ?? []) {
    const { callback, once } = listener;
    if (event._immediatePropagationStopped) return;
    if (listener.capture !== capture || !target._listeners?.[event.type].includes(listener)) continue;
    if (once) target.removeEventListener(event.type, callback, capture);
    guarded(typeof callback === 'function' ? callback : () => callback.handleEvent(event), target, event);
  }
}

/**
 * @param {EventTarget} target
 * @param {Event} event
 */
function dispatch(target, event) {
  const path = [target];
  /** @type {EventTarget[]} for each step of the path, the target as it is seen from there */
  const seen = [target];
  for (let node = target; node instanceof Node;) {
    const leavesShadow = node instanceof ShadowRoot && event.composed;
    const next = leavesShadow ? /** @type {ShadowRoot} */ (node).host : node.parentNode ?? (node === document && event.type !== 'load' ? window : null);
    if (!next) break;
    seen.push(leavesShadow ? next : seen[seen.length - 1]);
    path.push((node = next));
  }
  event._path = path;
  /**
   * @param {number} i
   * @param {boolean} capture
   */
  const visit = (i, capture) => {
    if (event.target !== seen[i]) update(event, { target: seen[i], srcElement: seen[i] });
    if (capture || event.bubbles || seen[i] === path[i]) invoke(path[i], event, capture);
  };
  for (let i = path.length - 1; i >= 0; i--) visit(i, true);
  for (let i = 0; i < path.length; i++) visit(i, false);
  update(event, { currentTarget: null, eventPhase: 0, _propagationStopped: false, _immediatePropagationStopped: false });
  return !event.defaultPrevented;
}

// A bare addEventListener(...) has no this, and means the window's.
define(watch(EventTarget.prototype), {
  /** @param {string} type */
  _getEventHandler(type) {
    const handler = this._handlers?.[type];
    const source = handler === undefined && this instanceof Element && this._getattr(`on${type}`);
    if (!source) return handler ?? null;
    // It is compiled only when it runs, which on most pages is never.
    this._setEventHandler(type, (event) => new Function('event', `with (document) with (this) {${source}\n}`).call(this, event));
    return this._getEventHandler(type);
  },

  /** @type {EventTarget['_setEventHandler']} */
  _setEventHandler(type, handler) { (this._handlers ??= Object.create(null))[type] = handler ?? null; },

  /** @type {EventTarget['addEventListener']} */
  addEventListener(type, callback, options) {
    const target = this ?? window;
    const { once = false, signal } = (typeof options === 'object' && options) || {};
    const capture = captures(options);
    /** @type {Record<string, Listener[]>} */
    const all = (target._listeners ??= Object.create(null));
    const listeners = all[type] ?? [];
    if (!callback || signal?.aborted || listeners.some((l) => l.callback === callback && l.capture === capture)) return;
    all[type] = [...listeners, { callback, capture, once }];
    signal?.addEventListener('abort', () => target.removeEventListener(type, callback, capture));
  },

  /** @type {EventTarget['removeEventListener']} */
  removeEventListener(type, callback, options) {
    const all = (this ?? window)._listeners;
    if (all?.[type]) all[type] = all[type].filter((l) => l.callback !== callback || l.capture !== captures(options));
  },

  /** @param {Event} event */
  dispatchEvent(event) { return dispatch(this ?? window, event); },
});

define(Event.prototype, {
  composed: false,
  get cancelBubble() { return this._propagationStopped; },
  set cancelBubble(stop) { this._propagationStopped ||= Boolean(stop); },
  composedPath() { return this._path ?? []; },
});

define(CustomEvent.prototype, {
  detail: null,
  /** @type {CustomEvent['initCustomEvent']} */
  initCustomEvent(type, bubbles, cancelable, detail) { Object.assign(this, { detail }).initEvent(type, bubbles, cancelable); },
});

const elementEvents = Object.getOwnPropertyNames(HTMLElement.prototype).filter((name) => name.startsWith('on'));
defineHandlers(Document.prototype, elementEvents.map((name) => name.slice('on'.length)).join(' '));
defineHandlers(window, 'load error message hashchange popstate pageshow beforeunload unload resize scroll unhandledrejection');
define(HTMLBodyElement.prototype, {
  get onload() { return window.onload; },
  set onload(handler) { if (this.ownerDocument === document) window.onload = handler; },
});

for (const kind of 'Error Message Progress PopState HashChange Focus Input Pointer Submit Storage PromiseRejection Animation Transition Composition Wheel Drag Clipboard PageTransition Toggle Close'.split(' ')) {
  Reflect.set(globalThis, `${kind}Event`, class extends Event {});
}
Object.assign(globalThis, { reportError });
