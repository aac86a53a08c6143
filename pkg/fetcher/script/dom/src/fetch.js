import { later } from './clock.js';
import { define, defineLazily } from './define.js';
import { defineHandlers, fire } from './events.js';
import { objectURLs, streamOf } from './files.js';
import { host } from './host.js';
import { bufferOf, headersOf, send } from './network.js';

const polyfill = () => require('whatwg-fetch');

defineLazily({ Headers: () => polyfill().Headers, Request: () => polyfill().Request, Response: () => polyfill().Response });

/** @param {import('./host.js').Resource} resource */
function toResponse(resource) {
  const { status, url } = resource;
  const response = new Response(null, { headers: headersOf(resource) });
  /** @type {ReadableStream | undefined} */
  let stream;
  define(response, {
    status,
    url,
    get body() { return status === 204 ? null : (stream ??= streamOf(new Uint8Array(bufferOf(resource)))); },
    redirected: false,
    ok: status >= 200 && status < 300,
    type: status === 0 ? 'opaque' : 'basic',
    text: async () => host.text(resource.id, 'utf-8'),
    arrayBuffer: async () => bufferOf(resource),
    blob: async () => new Blob([bufferOf(resource)], { type: response.headers.get('content-type') ?? '' }),
    clone: () => toResponse(resource),
  });
  return response;
}

/** @type {Window['fetch']} */
const fetch = (input, init) => new Promise((resolve, reject) => {
  const isRequest = typeof input === 'object' && input instanceof Request;
  const { url, method, mode, credentials, headers, signal } = new Request(input, { ...init, body: undefined });
  if (signal.aborted) throw signal.reason;
  if (objectURLs.has(url)) return resolve(new Response(/** @type {BodyInit} */ (objectURLs.get(url))));
  const body = init?.body ?? (isRequest ? Reflect.get(input, '_bodyInit') : undefined);
  const forget = send({ url, method, mode: mode ?? 'cors', credentials, headers: [...headers], body }, (resource) => {
    if (resource.failed) reject(new TypeError('Failed to fetch'));
    else resolve(toResponse(resource));
  });
  signal.addEventListener('abort', () => {
    forget();
    reject(signal.reason);
  });
});

class AbortSignal extends EventTarget {
  aborted = false;
  /** @type {unknown} */
  reason;

  throwIfAborted() { if (this.aborted) throw this.reason; }

  /** @param {unknown} [reason] */
  static abort(reason) {
    const controller = new AbortController();
    controller.abort(reason);
    return controller.signal;
  }

  /** @param {AbortSignal[]} signals */
  static any(signals) {
    const controller = new AbortController();
    for (const signal of signals) {
      if (signal.aborted) controller.abort(signal.reason);
      signal.addEventListener('abort', () => controller.abort(signal.reason));
    }
    return controller.signal;
  }

  /** @param {number} millis */
  static timeout(millis) {
    const controller = new AbortController();
    later(() => controller.abort(new DOMException('The operation timed out', 'TimeoutError')), millis);
    return controller.signal;
  }
}
defineHandlers(AbortSignal.prototype, 'abort');

class AbortController {
  signal = new AbortSignal();

  /** @param {unknown} reason */
  abort(reason = new DOMException('The operation was aborted', 'AbortError')) {
    if (!this.signal.aborted) fire(Object.assign(this.signal, { aborted: true, reason }), 'abort');
  }
}

define(globalThis, { fetch, AbortSignal, AbortController });
