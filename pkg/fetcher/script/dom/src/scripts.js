// Runs script elements in the order that the HTML standard gives.
import { later } from './clock.js';
import { define } from './define.js';
import { announceError, fire, reportError } from './events.js';
import { host } from './host.js';
import { baseURL, leavingFor, noteBase } from './location.js';
import { afterChange, afterParsing, hooks, isConnected, whenConnected } from './mutations.js';
import { send, sendAndWait } from './network.js';
import { attachDeclared } from './shadow.js';
import { tree, wrap } from './tree.js';

/** @typedef {{ run?: () => void }} Slot A place in a queue of scripts; run is set once it has arrived. */

/** @type {Slot[]} */
const deferred = [];
/** @type {Slot[]} inserted scripts with async = false */
const ordered = [];
let unfinished = 0;
let inlineModules = 0;
/** @type {HTMLScriptElement | null} */
let currentScript = null;
/** How many scripts that may write into the parser are running. */
let parserDepth = 0;
/** What a script wrote from its first external script on, which must wait until it has ended. */
let heldText = '';

// For internal/sandbox/literal.go, as a page may replace JSON.parse.
Object.defineProperty(globalThis, '__parseJSON', { value: JSON.parse });

export const scriptsFinished = () => unfinished === 0;

/** Runs the deferred scripts that can run, and reports whether none is left. */
export const runDeferred = () => runArrived(deferred);

/** @param {Slot[]} queue */
function runArrived(queue) {
  while (queue[0]?.run && !leavingFor()) {
    queue.shift()?.run?.();
    host.runMicrotasks();
  }
  return queue.length === 0;
}

/**
 * @param {HTMLScriptElement} script
 * @param {() => string} evaluate returns the message of an uncaught error
 */
function execute(script, evaluate) {
  const outer = currentScript;
  currentScript = script;
  const message = evaluate();
  currentScript = outer;
  if (message) announceError(message);
}

/**
 * @param {HTMLScriptElement} script
 * @param {import('./host.js').Resource} resource
 */
function executeFetched(script, resource) {
  if (!resource.failed) execute(script, () => host.runResource(resource.id, script.src));
  fire(script, resource.failed ? 'error' : 'load');
}

/** @param {HTMLScriptElement} script */
function executeModule(script) {
  const name = script.src || `${baseURL().split('#')[0]}#module-${++inlineModules}`;
  if (!script.src) host.defineModule(name, script.text);
  import(name).then(() => fire(script, 'load'), (error) => {
    reportError(error);
    fire(script, 'error');
  });
}

/** @param {HTMLScriptElement} script */
function kindOf(script) {
  const type = (script.getAttribute('type') ?? '').trim().toLowerCase();
  if (/^$|^(text|application)\/(x-)?(java|ecma|j)script/.test(type)) return script.hasAttribute('nomodule') ? 'data' : 'classic';
  return type === 'module' || type === 'importmap' ? type : 'data';
}

/**
 * @param {HTMLScriptElement} script
 * @param {boolean} parsed whether the parser made it
 */
function prepare(script, parsed) {
  const kind = kindOf(script);
  const external = script.hasAttribute('src');
  if (script._already_started || script.ownerDocument !== document || !isConnected(script) || kind === 'data' || (!external && !script.text)) return;
  script._already_started = true;

  if (kind === 'importmap') {
    if (!host.addImportMap(script.text, baseURL())) host.report('SyntaxError: the import map is not valid');
    return;
  }
  if (kind === 'classic' && !external) return execute(script, () => host.runInline(script.text));

  /** @type {import('./network.js').Outgoing} */
  const request = { url: script.src, mode: 'classic', credentials: 'include' };
  const isAsync = script.hasAttribute('async') || (!parsed && script._force_async !== false);
  if (kind === 'classic' && parsed && !isAsync && !script.hasAttribute('defer')) return executeFetched(script, sendAndWait(request));

  /** @type {Slot} */
  const slot = {};
  const queue = isAsync ? [] : parsed ? deferred : ordered;
  queue.push(slot);
  unfinished++;
  /** @param {() => void} run */
  const arrive = (run) => {
    slot.run = () => {
      unfinished--;
      run();
    };
    if (queue !== deferred) runArrived(queue);
  };
  if (kind === 'module') later(() => arrive(() => executeModule(script)));
  else send(request, (resource) => arrive(() => executeFetched(script, resource)));
}

/**
 * Parses, and runs the scripts that it meets, to the end of the page or of what was written.
 * @param {number} level 0, or what tree.write has returned
 */
export function parseOn(level) {
  while (!leavingFor()) {
    const script = /** @type {HTMLScriptElement | null} */ (wrap(tree.parseOn(level), document));
    afterParsing();
    if (!script) return;
    parserDepth++;
    attachDeclared();
    prepare(script, true);
    if (parserDepth === 1) host.runMicrotasks();
    const held = heldText;
    heldText = '';
    if (held) parseOn(tree.write(held));
    parserDepth--;
  }
}

define(document, {
  get currentScript() { return currentScript; },

  /** @param {string[]} pieces */
  write(...pieces) {
    const text = pieces.join('');
    if (parserDepth > 0) {
      if (heldText || /<script[^>]*\ssrc/i.test(text)) heldText += text;
      else parseOn(tree.write(text));
    } else if (!currentScript?.src && this.body) { // a browser would start a new document
      if (!Reflect.get(this, '_rewritten')) Object.assign(this, { _rewritten: true }).body.replaceChildren();
      this.body.append(this.createRange().createContextualFragment(text));
    }
  },

  /** @param {string[]} pieces */
  writeln(...pieces) { this.write(...pieces, '\n'); },
  open() { return this; },
  close() {},
});

define(HTMLScriptElement.prototype, {
  noModule: false, // pages test for it to tell whether modules work

  get async() { return this.hasAttribute('async') || this._force_async !== false; },
  set async(value) {
    this._force_async = false;
    this.toggleAttribute('async', Boolean(value));
  },
});

whenConnected('script', (element, parsed) => {
  const script = /** @type {HTMLScriptElement} */ (element);
  if (parsed) Object.assign(script, { _parser_inserted: true, _force_async: false });
  else if (!script._parser_inserted) afterChange(() => prepare(script, false));
});

// Style sheets are never loaded, but bundlers wait for them.
whenConnected('link', (link) => /stylesheet|preload/i.test(link.getAttribute('rel') ?? '') && later(() => fire(link, 'load')));
whenConnected('base', noteBase);
whenConnected('body', (body) => body.hasAttribute('onload') && (window.onload = body._getEventHandler('load')));

hooks.attributeChanged.push((element, name) => {
  if (name === 'src' && element instanceof HTMLScriptElement && !element._parser_inserted) prepare(element, false);
});
