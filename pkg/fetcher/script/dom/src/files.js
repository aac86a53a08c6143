// Blob, File and FileReader, whose bytes are all in memory.
import { later } from './clock.js';
import { define } from './define.js';
import { toBytes } from './encoding.js';
import { defineHandlers, fire } from './events.js';

/** @param {unknown} part */
function bytesOf(part) {
  if (part instanceof Blob) return part._bytes;
  return part instanceof ArrayBuffer || ArrayBuffer.isView(part) ? toBytes(part) : new TextEncoder().encode(String(part));
}

export class Blob {
  /** @param {Iterable<unknown>} parts */
  constructor(parts = [], { type = '' } = {}) {
    const pieces = Array.from(parts, bytesOf);
    /** @type {Uint8Array} */
    this._bytes = new Uint8Array(pieces.reduce((size, piece) => size + piece.length, 0));
    this.size = 0;
    for (const piece of pieces) {
      this._bytes.set(piece, this.size);
      this.size += piece.length;
    }
    this.type = type.toLowerCase();
  }

  get [Symbol.toStringTag]() { return this.constructor.name; }
  slice(start = 0, end = this.size, type = '') { return new Blob([this._bytes.subarray(start, end)], { type }); }
  stream() { return streamOf(this._bytes.slice()); }
  async bytes() { return this._bytes.slice(); }
  async arrayBuffer() { return this._bytes.slice().buffer; }
  async text() { return new TextDecoder().decode(this._bytes); }
}

class File extends Blob {
  /**
   * @param {Iterable<unknown>} parts
   * @param {string} name
   */
  constructor(parts, name, { type = '', lastModified = Date.now() } = {}) {
    super(parts, { type });
    this.name = String(name);
    this.lastModified = lastModified;
  }
}

/** @param {Uint8Array} bytes */
export const streamOf = (bytes) => new ReadableStream({
  start(controller) {
    controller.enqueue(bytes);
    controller.close();
  },
});

class FileReader extends EventTarget {
  readyState = 0;
  /** @type {string | ArrayBufferLike | null} */
  result = null;
  error = null;

  /** @param {string | ArrayBufferLike} result */
  #deliver(result) {
    this.readyState = 1;
    later(() => {
      Object.assign(this, { result, readyState: 2 });
      fire(this, 'load');
      fire(this, 'loadend');
    });
  }

  /** @param {Blob} blob */
  readAsText(blob, encoding = 'utf-8') { this.#deliver(new TextDecoder(encoding).decode(blob._bytes)); }
  /** @param {Blob} blob */
  readAsArrayBuffer(blob) { this.#deliver(blob._bytes.slice().buffer); }
  /** @param {Blob} blob */
  readAsBinaryString(blob) { this.#deliver(atob(blob._bytes.toBase64())); }
  /** @param {Blob} blob */
  readAsDataURL(blob) { this.#deliver(`data:${blob.type || 'application/octet-stream'};base64,${blob._bytes.toBase64()}`); }
  abort() {}
}
defineHandlers(FileReader.prototype, 'load loadend error abort progress');

/** @type {Map<string, Blob>} */
export const objectURLs = new Map();

/** The static methods of URL. */
export const objectURLMethods = {
  /** @param {Blob} blob */
  createObjectURL(blob) {
    const url = `blob:${location.origin}/${crypto.randomUUID()}`;
    objectURLs.set(url, blob);
    return url;
  },
  revokeObjectURL: (/** @type {string} */ url) => void objectURLs.delete(url),
};

define(globalThis, { Blob, File, FileReader, FileList: class FileList extends Array {} });
