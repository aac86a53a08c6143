/**
 * @typedef {object} Resource An answer, whose body stays with the host.
 * @property {number} id
 * @property {boolean} failed
 * @property {number} status zero if the page may not see the response
 * @property {string} url
 * @property {Record<string, string[]> | null} headers
 */

/**
 * @typedef {object} Host The functions of internal/sandbox/host.go. Numbers must be 32-bit integers.
 * @property {(ref: string, base: string) => string} resolve returns "" for a bad URL
 * @property {(requestJSON: string) => number} send returns the id of the Resource to come
 * @property {(millis: number) => string} nextResource returns JSON, or "" if none came in time
 * @property {(id: number) => string} awaitResource returns JSON
 * @property {(id: number, charset: string) => string} text
 * @property {(id: number) => string} base64
 * @property {(text: string) => string} encode returns UTF-8 in base64
 * @property {(base64: string, charset: string) => string} decode
 * @property {(source: string) => string} runInline reports and returns an uncaught error
 * @property {(id: number, url: string) => string} runResource reports and returns an uncaught error
 * @property {(name: string, source: string) => void} defineModule
 * @property {(json: string, base: string) => boolean} addImportMap
 * @property {() => void} runMicrotasks
 * @property {() => string} cookies
 * @property {(line: string) => void} setCookie
 * @property {(message: string) => void} report
 * @property {(method: string, url: string) => void} navigate
 * @property {() => boolean} loadIntl
 * @property {() => void} loadExtras runs extras.js
 * @property {import('./tree.js').Tree} tree
 * @property {object} sentinel shows the host what is looked up through it
 * @property {() => string} misses those of them that a browser has, separated by spaces
 * @property {(muted: boolean) => void} muteMisses
 * @property {() => string} lastMiss the latest of all if it is one of those, or ""
 * @property {(refresh: string, matched: boolean, problem: string, gapsJSON: string) => void} finish
 */

/** @type {Host} */
export const host = Object.create(null);

for (const name of Object.getOwnPropertyNames(globalThis)) {
  if (name.startsWith('host_')) {
    Reflect.set(host, name.slice('host_'.length), Reflect.get(globalThis, name));
    Reflect.deleteProperty(globalThis, name);
  }
}
