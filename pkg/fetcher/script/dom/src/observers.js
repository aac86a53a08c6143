import { define } from './define.js';
import { guarded } from './events.js';

/** @type {Map<MutationObserver, MutationRecord[]>} */
const undelivered = new Map();
/** Until it is set, changes need not be described. */
export let anyObserver = false;

export class MutationObserver {
  #callback;
  /** @type {Set<Node>} */
  #targets = new Set();

  /** @param {MutationCallback} callback */
  constructor(callback) { this.#callback = callback; }

  /**
   * @param {Node} target
   * @param {MutationObserverInit} options
   */
  observe(target, options) {
    anyObserver = true;
    this.#targets.add(target);
    (target._observers ??= new Map()).set(this, {
      attributes: Boolean(options.attributeOldValue || options.attributeFilter),
      characterData: options.characterDataOldValue,
      ...options,
    });
  }

  disconnect() {
    for (const target of this.#targets) target._observers?.delete(this);
    this.#targets.clear();
    undelivered.delete(this);
  }

  takeRecords() {
    const records = undelivered.get(this) ?? [];
    undelivered.delete(this);
    return records;
  }

  static async deliverSoon() {
    await undefined;
    for (const observer of [...undelivered.keys()]) {
      const records = observer.takeRecords();
      if (records.length > 0) guarded(observer.#callback, observer, records, observer);
    }
  }
}
define(globalThis, { MutationObserver });

/**
 * @param {MutationRecordType} type
 * @param {Node} target
 * @param {{ addedNodes?: Node[], removedNodes?: Node[], nextSibling?: Node | null, attributeName?: string, oldValue?: string | null }} details
 */
export function record(type, target, details) {
  const told = new Set();
  for (let node = /** @type {Node | null} */ (target); node; node = node.parentNode) {
    for (const [observer, options] of node._observers ?? []) {
      const filtered = details.attributeName && options.attributeFilter?.includes(details.attributeName) === false;
      if (!options[type] || filtered || (node !== target && !options.subtree) || told.has(observer)) continue;
      told.add(observer);
      const records = undelivered.get(observer) ?? [];
      if (records.length === 0) MutationObserver.deliverSoon();
      const blank = { addedNodes: [], removedNodes: [], previousSibling: null, nextSibling: null, attributeName: null, oldValue: null };
      records.push(/** @type {MutationRecord} */ (/** @type {unknown} */ ({ type, target, ...blank, ...details })));
      undelivered.set(observer, records);
    }
  }
}
