// The members of texts and comments.
import { define } from './define.js';
import { setData } from './node.js';
import { tree } from './tree.js';

define(CharacterData.prototype, {
  get data() { return tree.text(this._nodeId); },
  set data(data) { setData(this, data); },
  get length() { return this.data.length; },

  /** @type {CharacterData['substringData']} */
  substringData(offset, count) {
    const { data } = this;
    if (offset >>> 0 > data.length) throw new DOMException('The offset is past the end of the data', 'IndexSizeError');
    return data.substr(offset >>> 0, count >>> 0);
  },

  /** @type {CharacterData['replaceData']} */
  replaceData(offset, count, data) { this.data = this.substringData(0, offset) + data + this.substringData(offset, -1).slice(count >>> 0); },
  /** @type {CharacterData['insertData']} */
  insertData(offset, data) { this.replaceData(offset, 0, data); },
  /** @type {CharacterData['deleteData']} */
  deleteData(offset, count) { this.replaceData(offset, count, ''); },
  /** @param {string} data */
  appendData(data) { this.data += data; },
});

define(Text.prototype, {
  /** @param {number} offset */
  splitText(offset) {
    const rest = this._nodeDocument.createTextNode(this.substringData(offset, -1));
    this.after(rest);
    this.deleteData(offset, -1);
    return rest;
  },

  get wholeText() {
    let text = this.data;
    for (let node = this.previousSibling; node instanceof Text; node = node.previousSibling) text = node.data + text;
    for (let node = this.nextSibling; node instanceof Text; node = node.nextSibling) text += node.data;
    return text;
  },
});
