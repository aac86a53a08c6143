// Notes where a page meets the limits of this DOM. It becomes the Gaps of internal/sandbox/wire.go.
import { host } from './host.js';

const MAX_ERRORS = 5;

/** @type {Set<string>} */
const faked = new Set();
/** @type {Set<string>} */
const fatal = new Set();
/** @type {Set<string>} */
const errors = new Set();
/** @type {object[]} */
const watched = [];

Object.setPrototypeOf(host.sentinel, Object.prototype);

/**
 * Lets the host see what is looked up in vain on an object.
 * @template {object} T
 * @param {T} object
 * @returns {T}
 */
export function watch(object) {
  watched.push(object);
  return Object.setPrototypeOf(object, host.sentinel);
}

/** @param {string} feature one that the page has used, and got only a pretence of */
export function fake(feature) {
  faked.add(feature);
}

/** @type {object[] | undefined} */
let prototypes;

/**
 * The host cannot tell which object was asked, and to miss a name on the wrong one, as in text.tagName, is no gap.
 * @param {string} name
 */
function isLacking(name) {
  prototypes ??= Object.getOwnPropertyNames(globalThis).filter((global) => /^(HTML|SVG)\w*Element$|^(Text|ShadowRoot|Attr|Range)$/.test(global))
    .flatMap((global) => Object.getOwnPropertyDescriptor(globalThis, global)?.value?.prototype ?? []);
  return ![Object.prototype, document, document.documentElement ?? {}, document.doctype ?? {}, ...watched, ...prototypes].some((object) => name in object) &&
    !(name in globalThis);
}

const USES_MISSING = /^(ReferenceError|TypeError: .*(not a function|not a constructor|of undefined|'instanceof'|must be constructor|not an object))/;
const UNFINISHED_MEMBER = /^TypeError: no setter|^Error: NotYetImplemented/;
const MAY_BE_OURS = /^(TypeError|InternalError|SyntaxError)(?!.*(Failed to fetch|JSON))/;

/**
 * Notes an error that nothing in the page dealt with.
 * @param {string} message
 * @param {string} miss what host.lastMiss said when it was thrown
 */
export function blame(message, miss) {
  const undefinedName = /^ReferenceError: '(\w+)' is not defined/.exec(message)?.[1];
  const name = undefinedName ? host.misses().split(' ').find((missed) => missed === undefinedName) : USES_MISSING.test(message) && miss;
  if (name && isLacking(name)) fatal.add(name);
  else if (UNFINISHED_MEMBER.test(message)) fatal.add('part of the DOM');
  else if (MAY_BE_OURS.test(message) && errors.size < MAX_ERRORS) errors.add(message);
}

/** @param {Iterable<string>} texts */
const list = (texts) => `[${Array.from(texts, (text) => JSON.stringify(text))}]`; // some old libraries give arrays a toJSON

export function gapsJSON() {
  const sought = host.misses().split(' ').filter((name) => name && isLacking(name));
  return `{"sought":${list(sought)},"faked":${list(faked)},"fatal":${list(fatal)},"errors":${list(errors)}}`;
}
