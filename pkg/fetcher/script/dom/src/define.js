import { host } from './host.js';

/**
 * Adds members, getters and setters included, to an object or a prototype.
 * @template {object} T
 * @param {T} target
 * @param {object & ThisType<T>} members
 */
export function define(target, members) {
  Object.defineProperties(target, Object.getOwnPropertyDescriptors(members));
}

let making = false;

/**
 * Defines globals that are made on first use, so that pages that need none of them pay nothing.
 * @param {Record<string, () => unknown>} makers
 */
export function defineLazily(makers) {
  for (const [name, make] of Object.entries(makers)) {
    /** @param {unknown} value */
    const set = (value) => {
      Object.defineProperty(globalThis, name, { value, configurable: true, writable: true });
      return value;
    };
    const get = () => {
      if (making) return undefined; // a polyfill is looking for the native version, or one of its siblings
      host.muteMisses((making = true));
      try {
        return set(make());
      } finally {
        host.muteMisses((making = false));
      }
    };
    Object.defineProperty(globalThis, name, { configurable: true, set, get });
  }
}

/**
 * Gives the objects of a prototype properties whose names are not fixed, such as form.email or select[0].
 * @template {object} T
 * @param {T} prototype
 * @param {(self: T, name: string) => unknown} get
 * @param {(self: T, name: string, value: Node) => boolean} [set] reports whether it has dealt with the assignment
 */
export function defineNamed(prototype, get, set) {
  Object.setPrototypeOf(prototype, new Proxy(Object.create(Object.getPrototypeOf(prototype)), {
    get: (rest, name, self) => (typeof name !== 'string' || name[0] === '_' || name in rest ? Reflect.get(rest, name, self) : get(self, name)),
    set: (rest, name, value, self) => (typeof name === 'string' && set?.(self, name, value)) || Reflect.set(rest, name, value, self),
  }));
}

export function nothing() {}
