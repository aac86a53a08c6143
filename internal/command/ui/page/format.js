/** @param {number} value */
export const count = (value) => value.toLocaleString("en", { maximumFractionDigits: value < 10 ? 1 : 0 });

/** @param {number} seconds */
export function duration(seconds) {
  const s = Math.max(Math.round(seconds), 0);
  if (s < 60) return `${s} s`;
  if (s < 3600) return `${Math.floor(s / 60)} min` + (s < 600 && s % 60 ? ` ${s % 60} s` : "");
  if (s < 172800) return `${Math.floor(s / 3600)} h ${Math.floor((s % 3600) / 60)} min`;
  return `${count(Math.floor(s / 86400))} days`;
}

/** @param {number} seconds */
export const brief = (seconds) => (seconds < 1 ? `${count(seconds * 1000)} ms` : seconds < 60 ? `${count(seconds)} s` : duration(seconds));

/** @param {number} rate */
export const perSecond = (rate) => (rate > 0 ? `${rate < 0.1 ? rate.toFixed(2) : count(rate)}/s` : "–");

/**
 * Makes visible the characters that could hide or reorder text from the web.
 * @param {string} text
 */
export const plain = (text) => text.replace(/[\p{Cc}\p{Bidi_Control}]/gu, "\ufffd");

/**
 * @template Item
 * @param {Item[]} items
 * @param {(item: Item) => number} value
 */
export const sum = (items, value) => items.reduce((total, item) => total + value(item), 0);

/** @param {JobStatus} job */
export const unsuccessful = (job) => sum(job.failures, (failures) => failures.count);
