// Requests on their way to the host, which decides what the page may send and see.
import { toBytes } from './encoding.js';
import { guarded } from './events.js';
import { Blob } from './files.js';
import { host } from './host.js';
import { resolve } from './location.js';

/** @typedef {import('./host.js').Resource} Resource */

/**
 * @typedef {object} Outgoing
 * @property {string} url
 * @property {RequestMode | 'classic'} mode
 * @property {RequestCredentials} credentials
 * @property {string} [method]
 * @property {[string, string][]} [headers]
 * @property {unknown} [body]
 */

/** @type {Map<number, (resource: Resource) => void>} */
const awaited = new Map();

export const isBusy = () => awaited.size > 0;

/**
 * @param {unknown} body
 * @returns {[base64: string, contentType: string]}
 */
function encodeBody(body) {
  if (body === undefined || body === null) return ['', ''];
  if (body instanceof ArrayBuffer || ArrayBuffer.isView(body)) return [toBytes(body).toBase64(), ''];
  if (body instanceof Blob) return [body._bytes.toBase64(), body.type];
  if (typeof body === 'object' && body instanceof FormData) {
    const boundary = `----${Math.random().toString(36).slice(2)}`;
    const parts = [...body].map(([name, value]) =>
      `--${boundary}\r\nContent-Disposition: form-data; name="${name.replace(/["\r\n]/g, encodeURIComponent)}"\r\n\r\n${value}\r\n`);
    return [host.encode(`${parts.join('')}--${boundary}--\r\n`), `multipart/form-data; boundary=${boundary}`];
  }
  const isForm = typeof body === 'object' && body instanceof URLSearchParams;
  return [host.encode(String(body)), `${isForm ? 'application/x-www-form-urlencoded' : 'text/plain'};charset=UTF-8`];
}

/** @param {Outgoing} request */
function start({ url, mode, credentials, method = 'GET', headers = [], body }) {
  const [base64, contentType] = encodeBody(/^(GET|HEAD)$/i.test(method) ? null : body);
  if (contentType && !headers.some(([name]) => /^content-type$/i.test(name))) headers = [...headers, ['Content-Type', contentType]];
  // Some old libraries give arrays a toJSON, which would garble the headers.
  const pairs = headers.map(([name, value]) => `[${JSON.stringify(String(name))},${JSON.stringify(String(value))}]`);
  const rest = JSON.stringify({ method, url: resolve(url) || url, mode, credentials, body: base64 });
  return host.send(`{"headers":[${pairs}],${rest.slice(1)}`);
}

/**
 * @param {Outgoing} request
 * @param {(resource: Resource) => void} receive
 * @returns {() => void} stops waiting for the answer
 */
export function send(request, receive) {
  const id = start(request);
  awaited.set(id, receive);
  return () => awaited.delete(id);
}

/**
 * @param {Outgoing} request
 * @returns {Resource}
 */
export const sendAndWait = (request) => JSON.parse(host.awaitResource(start(request)));

/**
 * Waits up to millis for an answer, and hands it to whoever asked.
 * @param {number} millis
 * @returns {Resource | undefined}
 */
export function deliverNext(millis) {
  const json = host.nextResource(Math.ceil(Math.min(Math.max(millis, 0), 60_000)) | 0);
  if (!json) return undefined;
  /** @type {Resource} */
  const resource = JSON.parse(json);
  const receive = awaited.get(resource.id);
  awaited.delete(resource.id);
  if (receive) guarded(receive, undefined, resource);
  return resource;
}

/**
 * @param {Resource} resource
 * @returns {[string, string][]}
 */
export const headersOf = (resource) => Object.entries(resource.headers ?? {}).map(([name, values]) => [name.toLowerCase(), values.join(', ')]);

/** @param {Resource} resource */
export const bufferOf = (resource) => Uint8Array.fromBase64(host.base64(resource.id)).buffer;
