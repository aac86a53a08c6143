// The page's clock runs at the real rate, but jumps over waits in which nothing else can happen.
import { define } from './define.js';
import { guarded } from './events.js';
import { host } from './host.js';

const RealDate = Date;
const realNow = Date.now;
const origin = realNow();
let skipped = 0;

/** Milliseconds since the page began. */
export const now = () => realNow() - origin + skipped;

/** @param {number} time */
export function skipTo(time) {
  skipped += Math.max(0, time - now());
}

/** @typedef {{ id: number, due: number, depth: number, run: () => void }} Timer */

/** @type {Timer[]} the soonest first */
const timers = [];
let lastID = 0;
let runningDepth = 0;

export const nextDue = () => timers[0]?.due ?? Infinity;

export function runNextTimer() {
  const timer = timers.shift();
  runningDepth = timer?.depth ?? 0;
  timer?.run();
  runningDepth = 0;
}

/**
 * Runs a task later. As in a browser, one that keeps scheduling itself waits 4 ms each time.
 * @param {() => void} task
 */
export function later(task, delay = 0, id = ++lastID) {
  const due = now() + Math.max(delay | 0, runningDepth >= 5 ? 4 : 0);
  timers.splice(timers.findLastIndex((timer) => timer.due <= due) + 1, 0, { id, due, depth: runningDepth + 1, run: () => guarded(task) });
  return id;
}

/** @param {number | undefined} id */
export function cancel(id) {
  const index = timers.findIndex((timer) => timer.id === id);
  if (index >= 0) timers.splice(index, 1);
}

/**
 * @param {TimerHandler} handler
 * @param {unknown[]} args
 */
const asTask = (handler, args) => () => (typeof handler === 'function' ? handler.apply(window, args) : host.runInline(String(handler)));

define(globalThis, {
  /** @type {Window['setTimeout']} */
  setTimeout: (handler, delay, ...args) => later(asTask(handler, args), delay),

  /** @type {Window['setInterval']} */
  setInterval(handler, delay, ...args) {
    const tick = () => {
      later(tick, delay, id);
      asTask(handler, args)();
    };
    const id = later(tick, delay);
    return id;
  },

  /** @type {Window['requestAnimationFrame']} */
  requestAnimationFrame: (callback) => later(() => callback(now()), 16),
  /** @type {Window['requestIdleCallback']} */
  requestIdleCallback: (callback) => later(() => callback({ didTimeout: false, timeRemaining: () => 50 }), 1),
  /** @type {Window['queueMicrotask']} */
  queueMicrotask: (callback) => void (async () => guarded(await callback))(),

  clearTimeout: cancel,
  clearInterval: cancel,
  cancelAnimationFrame: cancel,
  cancelIdleCallback: cancel,

  performance: {
    now,
    timeOrigin: origin,
    timing: { navigationStart: origin },
    navigation: { type: 0 },
    mark() {},
    measure() {},
    clearMarks() {},
    clearMeasures() {},
    getEntries: () => [],
    getEntriesByName: () => [],
    getEntriesByType: () => [],
  },

  Date: new Proxy(RealDate, {
    construct: (target, args, newTarget) => Reflect.construct(target, args.length > 0 ? args : [origin + now()], newTarget),
  }),
});
RealDate.now = () => origin + now();
RealDate.prototype.constructor = Date;
