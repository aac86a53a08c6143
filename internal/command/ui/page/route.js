import { query } from "./api.js";

/** @typedef {{ path: string[], parameters: Record<string, string> }} Route */

/** @returns {Route} */
export function currentRoute() {
  const url = new URL(location.hash.replace(/^#\/*/, "/"), "http://console");
  /** @param {string} part */
  const decode = (part) => new URLSearchParams(`part=${part}`).get("part") ?? "";
  return { path: url.pathname.split("/").filter(Boolean).map(decode), parameters: Object.fromEntries(url.searchParams) };
}

/**
 * @param {(string | number)[]} path
 * @param {Record<string, string | number | undefined>} [parameters]
 */
export const address = (path, parameters = {}) => `#/${path.map(encodeURIComponent).join("/")}${query(parameters)}`;
