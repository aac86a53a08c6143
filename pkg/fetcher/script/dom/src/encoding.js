import { define } from './define.js';
import { host } from './host.js';

/** @param {ArrayBuffer | ArrayBufferView} data */
export const toBytes = (data) => (ArrayBuffer.isView(data) ? new Uint8Array(data.buffer, data.byteOffset, data.byteLength) : new Uint8Array(data));

define(globalThis, {
  /** @param {string} text */
  atob: (text) => Array.from(Uint8Array.fromBase64(String(text)), (byte) => String.fromCharCode(byte)).join(''),

  /** @param {string} text */
  btoa(text) {
    if (/[^\0-\xff]/.test(text)) throw new DOMException('The string is not Latin-1', 'InvalidCharacterError');
    return Uint8Array.from(String(text), (character) => character.charCodeAt(0)).toBase64();
  },

  TextEncoder: class TextEncoder {
    encoding = 'utf-8';
    encode(text = '') { return Uint8Array.fromBase64(host.encode(String(text))); }
  },

  TextDecoder: class TextDecoder {
    constructor(encoding = 'utf-8') { this.encoding = String(encoding).toLowerCase(); }
    /** @param {ArrayBuffer | ArrayBufferView} [data] */
    decode(data) { return data ? host.decode(toBytes(data).toBase64(), this.encoding) : ''; }
  },
});
