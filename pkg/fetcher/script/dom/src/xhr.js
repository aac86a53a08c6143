import { cancel, later } from './clock.js';
import { defineHandlers, fire } from './events.js';
import { host } from './host.js';
import { bufferOf, headersOf, send, sendAndWait } from './network.js';

const states = { UNSENT: 0, OPENED: 1, HEADERS_RECEIVED: 2, LOADING: 3, DONE: 4 };

class XMLHttpRequest extends EventTarget {
  readyState = states.UNSENT;
  /** @type {XMLHttpRequestResponseType} */
  responseType = '';
  timeout = 0;
  withCredentials = false;
  upload = new EventTarget();

  #request = { method: 'GET', url: '', headers: /** @type {[string, string][]} */ ([]) };
  #async = true;
  #charset = '';
  /** @type {import('./host.js').Resource | undefined} */
  #resource;
  /** @type {string | undefined} */
  #text;
  /** @type {(() => void) | undefined} set while the request is under way */
  #stop;

  /**
   * @param {string} method
   * @param {string | URL} url
   */
  open(method, url, async = true) {
    this.#stop?.();
    this.#request = { method: String(method), url: String(url), headers: [] };
    this.#async = async;
    this.#resource = this.#text = this.#stop = undefined;
    this.#enter(states.OPENED);
  }

  /**
   * @param {string} name
   * @param {string} value
   */
  setRequestHeader(name, value) { this.#request.headers.push([name, value]); }

  /** @param {string} type */
  overrideMimeType(type) { this.#charset = /charset=([\w-]+)/i.exec(type)?.[1] ?? ''; }

  /** @param {unknown} [body] */
  send(body) {
    /** @type {import('./network.js').Outgoing} */
    const request = { ...this.#request, body, mode: 'cors', credentials: this.withCredentials ? 'include' : 'same-origin' };
    if (!this.#async) {
      this.#receive(sendAndWait(request));
      if (!this.#resource) throw new DOMException(`Failed to load ${request.url}`, 'NetworkError');
      return;
    }
    const forget = send(request, (resource) => this.#receive(resource));
    const timer = this.timeout > 0 ? later(() => this.#end('timeout'), this.timeout) : undefined;
    this.#stop = () => {
      forget();
      cancel(timer);
    };
    fire(this, 'loadstart');
  }

  abort() { if (this.#stop) this.#end('abort'); }

  get status() { return this.#resource?.status ?? 0; }
  get statusText() { return this.status === 200 ? 'OK' : ''; }
  get responseURL() { return this.#resource?.url ?? ''; }
  get responseText() { return this.#resource ? (this.#text ??= host.text(this.#resource.id, this.#charset)) : ''; }

  get responseXML() {
    const type = this.getResponseHeader('content-type') ?? '';
    return /html|xml/.test(type) ? new DOMParser().parseFromString(this.responseText, type.includes('html') ? 'text/html' : 'text/xml') : null;
  }

  get response() {
    if (this.responseType === '' || this.responseType === 'text') return this.responseText;
    if (!this.#resource) return null;
    if (this.responseType === 'document') return this.responseXML;
    if (this.responseType === 'blob') return new Blob([bufferOf(this.#resource)], { type: this.getResponseHeader('content-type') ?? '' });
    if (this.responseType !== 'json') return bufferOf(this.#resource);
    try {
      return JSON.parse(this.responseText);
    } catch {
      return null;
    }
  }

  /** @param {string} wanted */
  getResponseHeader(wanted) { return this.#headers().find(([name]) => name === wanted.toLowerCase())?.[1] ?? null; }
  getAllResponseHeaders() { return this.#headers().map(([name, value]) => `${name}: ${value}\r\n`).join(''); }

  #headers() { return this.#resource ? headersOf(this.#resource) : []; }

  /** @param {import('./host.js').Resource} resource */
  #receive(resource) {
    if (resource.failed) return this.#end('error');
    this.#resource = resource;
    this.#enter(states.HEADERS_RECEIVED);
    this.#enter(states.LOADING);
    this.#end('load');
  }

  /** @param {'load' | 'error' | 'timeout' | 'abort'} how */
  #end(how) {
    this.#stop?.();
    this.#stop = undefined;
    this.#enter(states.DONE);
    fire(this, how);
    fire(this, 'loadend');
  }

  /** @param {number} state */
  #enter(state) {
    this.readyState = state;
    fire(this, 'readystatechange');
  }
}

Object.assign(XMLHttpRequest, states);
Object.assign(XMLHttpRequest.prototype, states);
defineHandlers(XMLHttpRequest.prototype, 'readystatechange loadstart progress load error timeout abort loadend');
Object.assign(globalThis, { XMLHttpRequest });
