// The entry point, and the page's event loop.
import { host } from './host.js';
import './domino.js';
import { fire } from './events.js';
import { nextDue, now, runNextTimer, skipTo } from './clock.js';
import { leavingFor } from './location.js';
import { isConnected, whenConnected } from './mutations.js';
import { deliverNext, isBusy } from './network.js';
import './node.js';
import './text.js';
import './parents.js';
import './attributes.js';
import './elements.js';
import './markup.js';
import './document.js';
import './custom-elements.js';
import { parseOn, runDeferred, scriptsFinished } from './scripts.js';
import { attachDeclared, matchesAnywhere } from './shadow.js';
import { gapsJSON } from './gaps.js';
import { reportRejections } from './rejections.js';
import { sweep } from './tree.js';
import './ranges.js';
import './tables.js';
import './xhr.js';
import './fetch.js';
import './layout.js';
import './window.js';

/**
 * @typedef {object} Page As in internal/sandbox/wire.go.
 * @property {string} url
 * @property {string} charset
 * @property {string} userAgent
 * @property {string} selector
 * @property {boolean} waitForIdle
 * @property {number} quietMillis
 * @property {number} horizonMillis
 * @property {number} timeoutMillis
 */

let lastAnswer = 0;

/** @type {Element[]} */
const metas = [];
whenConnected('meta', (element) => metas.push(element));

function endTask() {
  host.runMicrotasks();
  reportRejections();
  sweep();
}

/**
 * Runs one task. It returns false if nothing is under way, and no timer is due by horizon.
 * @param {number} horizon
 */
function step(horizon) {
  if (leavingFor()) return false;
  if (isBusy()) {
    const resource = deliverNext(nextDue() - now());
    if (resource && !resource.failed) lastAnswer = now();
    if (!resource && nextDue() <= now()) runNextTimer();
  } else if (nextDue() <= horizon) {
    skipTo(nextDue());
    runNextTimer();
  } else {
    return false;
  }
  endTask();
  return true;
}

/**
 * @param {EventTarget} target
 * @param {string} type
 */
function announce(target, type, bubbles = false) {
  if (leavingFor()) return;
  fire(target, type, { bubbles });
  endTask();
}

/** @param {DocumentReadyState} readyState */
function enter(readyState) {
  announce(Object.assign(document, { readyState }), 'readystatechange');
}

function load() {
  parseOn(0);
  attachDeclared();
  enter('interactive');
  while (!runDeferred() && step(Number.MAX_VALUE));
  announce(document, 'DOMContentLoaded', true);
  while (!scriptsFinished() && step(Number.MAX_VALUE));
  enter('complete');
  announce(window, 'load');
  announce(window, 'pageshow');
}

/**
 * Runs the page on as far as its settings say, and reports whether the selector matches.
 * @param {Page} page
 */
function settle({ selector, waitForIdle, quietMillis, horizonMillis, timeoutMillis }) {
  const horizon = now() + horizonMillis;
  while (waitForIdle && step(Math.max(horizon, lastAnswer + quietMillis)));
  while (selector && !matchesAnywhere(selector)) {
    if (!step(timeoutMillis)) return false;
  }
  return true;
}

/** @param {string} selector */
function isValid(selector) {
  try {
    document.querySelector(selector);
    return true;
  } catch {
    return false;
  }
}

/** @param {string} pageJSON */
function renderPage(pageJSON) {
  Reflect.deleteProperty(globalThis, 'renderPage');
  Reflect.deleteProperty(globalThis, 'trackRejection');
  /** @type {Page} */
  const page = JSON.parse(pageJSON);
  if (page.selector && !isValid(page.selector)) return host.finish('', false, 'render.selector is not a valid selector', '');
  document._address = host.resolve(page.url, page.url);
  Object.defineProperty(document, 'characterSet', { value: page.charset.toUpperCase() });
  Object.assign(navigator, { userAgent: page.userAgent, appVersion: page.userAgent });

  load();
  const matched = settle(page);
  if (leavingFor()) host.navigate('GET', leavingFor());
  const refresh = metas.find((meta) => isConnected(meta) && meta.getAttribute('http-equiv')?.toLowerCase() === 'refresh');
  host.finish(refresh?.getAttribute('content') ?? '', matched, '', gapsJSON());
}

Object.assign(globalThis, { renderPage });
