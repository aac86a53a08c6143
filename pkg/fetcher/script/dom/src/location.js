// The page never leaves: a navigation is noted, and ends the render.
import { later } from './clock.js';
import { define } from './define.js';
import { fire } from './events.js';
import { host } from './host.js';

let destination = '';
/** @type {Element | undefined} */
let baseElement;

export const leavingFor = () => destination;

/** @param {Element} element a base element that has joined the document */
export function noteBase(element) {
  if (element.hasAttribute('href')) baseElement ??= element;
}

export const baseURL = () => (baseElement && host.resolve(baseElement.getAttribute('href') ?? '', document._address)) || document._address;

/**
 * @param {unknown} ref
 * @returns {string} empty for a bad URL
 */
export const resolve = (ref) => host.resolve(String(ref), baseURL());

/** @param {string} url */
const withoutHash = (url) => url.split('#')[0];

/** @param {unknown} ref */
export function navigate(ref) {
  const oldURL = document._address;
  const newURL = resolve(ref);
  if (newURL.includes('#') && withoutHash(newURL) === withoutHash(oldURL)) {
    document._address = newURL;
    history.state = null;
    if (newURL !== oldURL) later(() => fire(window, 'hashchange', { oldURL, newURL }));
  } else if (/^https?:/.test(newURL)) {
    destination = newURL;
  } else if (newURL.startsWith('javascript:')) {
    later(() => host.runInline(decodeURIComponent(newURL.slice('javascript:'.length))));
  } else {
    host.navigate('GET', String(ref)); // which refuses it, and says why
  }
}

const parts = /^(?<origin>(?<protocol>[^:]+:)\/\/(?<host>(?<hostname>\[.*?\]|[^:/]*):?(?<port>\d*)))(?<pathname>[^?#]*)(?<search>[^#]*)(?<hash>.*)/;

const location = {
  get href() { return document._address; },
  set href(url) { navigate(url); },
  assign: navigate,
  replace: navigate,
  reload() { destination = document._address; },
  toString: () => document._address,
};
for (const name of ['origin', 'protocol', 'host', 'hostname', 'port', 'pathname', 'search', 'hash']) {
  Object.defineProperty(location, name, {
    enumerable: true,
    get: () => parts.exec(document._address)?.groups?.[name].replace(/^[?#]$/, ''),
    set(value) {
      const url = new URL(document._address);
      Reflect.set(url, name, value);
      navigate(name === 'hash' && !url.hash ? '#' : url.href);
    },
  });
}

/**
 * @param {unknown} state
 * @param {string} _title
 * @param {string | URL | null} [url]
 */
function setState(state, _title, url) {
  const address = url === undefined || url === null ? document._address : resolve(url);
  if (!address.startsWith(`${window.location.origin}/`)) throw new DOMException(`${url} is of another origin`, 'SecurityError');
  document._address = address;
  history.state = state;
}

const history = {
  length: 1,
  state: /** @type {unknown} */ (null),
  scrollRestoration: 'auto',
  pushState: setState,
  replaceState: setState,
  back() {},
  forward() {},
  go() {},
};

for (const owner of [globalThis, document]) {
  Object.defineProperty(owner, 'location', { enumerable: true, get: () => location, set: navigate });
}
define(globalThis, { history });
define(Document.prototype, { _resolve: (/** @type {string} */ ref) => resolve(ref) || null });
define(Node.prototype, { get baseURI() { return baseURL(); } });
