// The entry point, and the page's event loop.
import { host } from './host.js';
import { parser } from './domino.js';
import './standard.js';
import { fire } from './events.js';
import { nextDue, now, runNextTimer, skipTo } from './clock.js';
import { leavingFor } from './location.js';
import { hooks } from './mutations.js';
import { deliverNext, isBusy } from './network.js';
import './nodes.js';
import './selectors.js';
import './custom-elements.js';
import { runDeferred, scriptsFinished } from './scripts.js';
import { attachDeclared, matchesAnywhere, serializePage } from './shadow.js';
import { gapsJSON } from './gaps.js';
import { reportRejections } from './rejections.js';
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
hooks.connected.push((element) => element.localName === 'meta' && metas.push(element));

function endTask() {
  host.runMicrotasks();
  reportRejections();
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

/** @param {string} html */
function load(html) {
  parser.parse(html, true);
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

/**
 * @param {string} pageJSON
 * @param {string} html
 */
function renderPage(pageJSON, html) {
  Reflect.deleteProperty(globalThis, 'renderPage');
  Reflect.deleteProperty(globalThis, 'trackRejection');
  /** @type {Page} */
  const page = JSON.parse(pageJSON);
  if (page.selector && !isValid(page.selector)) return host.finish('', '', false, 'render.selector is not a valid selector', '');
  document._address = host.resolve(page.url, page.url);
  Object.defineProperty(document, 'characterSet', { value: page.charset.toUpperCase() });
  Object.assign(navigator, { userAgent: page.userAgent, appVersion: page.userAgent });

  load(html);
  const matched = settle(page);
  if (leavingFor()) host.navigate('GET', leavingFor());
  const refresh = metas.find((meta) => meta.rooted && meta.getAttribute('http-equiv')?.toLowerCase() === 'refresh');
  const gaps = gapsJSON();
  host.finish(serializePage(), refresh?.getAttribute('content') ?? '', matched, '', gaps);
}

Object.assign(globalThis, { renderPage });
