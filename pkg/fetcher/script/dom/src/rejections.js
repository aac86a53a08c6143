// Reports the promises that are rejected, and have no handler by the end of their task.
import { describeError, fire } from './events.js';
import { blame } from './gaps.js';
import { host } from './host.js';

/** @type {Map<Promise<unknown>, { reason: unknown, miss: string }>} */
const unhandled = new Map();

/**
 * The engine calls this: see internal/hooks.
 * @param {Promise<unknown>} promise
 * @param {unknown} reason
 * @param {unknown} handled
 */
function trackRejection(promise, reason, handled) {
  if (handled) unhandled.delete(promise);
  else unhandled.set(promise, { reason, miss: host.lastMiss() });
}
Object.assign(globalThis, { trackRejection });

export function reportRejections() {
  for (const [promise, { reason, miss }] of [...unhandled]) {
    unhandled.delete(promise);
    const message = describeError(reason);
    blame(message, miss);
    if (fire(window, 'unhandledrejection', { promise, reason, cancelable: true })) host.report(`${message} (in a promise)`);
  }
}
