// The one way to the server.

const TOKEN = "fetchpoint-token";

/** What this page may do. `start` fills it in. */
export const session = { base: "", writes: false, runsFleet: false, results: false };

/** The server's refusal of a call, or with status 0, its silence. */
export class Problem extends Error {
  /**
   * @param {number} status
   * @param {string} message
   */
  constructor(status, message) {
    super(message);
    this.status = status;
  }
}

/** @param {string} token */
export const signIn = (token) => localStorage.setItem(TOKEN, token.trim());

/**
 * @param {Record<string, string | number | undefined>} parameters Those that are empty are left out.
 */
export function query(parameters) {
  const given = Object.entries(parameters).filter(([, value]) => value);
  return given.length > 0 ? `?${new URLSearchParams(given.map(([name, value]) => [name, String(value)]))}` : "";
}

/**
 * @param {string} url
 * @param {RequestInit} [options]
 */
async function send(url, options = {}) {
  const headers = { Authorization: `Bearer ${(localStorage.getItem(TOKEN) ?? "").replace(/[^!-~]/g, "")}`, ...options.headers };
  const signal = options.method ? undefined : AbortSignal.timeout(8000);
  const response = await fetch(url, { signal, ...options, headers: session.base.startsWith("v1") ? headers : {} }).catch(() => {
    throw new Problem(0, "the seeder does not answer");
  });
  if (response.ok) return response;
  /** @type {{ detail?: string, errors?: { message: string }[] }} */
  const problem = await response.json().catch(() => ({}));
  throw new Problem(response.status, problem.errors?.[0]?.message ?? problem.detail ?? `the seeder answers ${response.status}`);
}

/**
 * @param {string} path
 * @param {RequestInit} [options]
 */
export const call = (path, options) => send(session.base + path, options);

/**
 * @template Body
 * @param {string} path
 * @returns {Promise<Body>}
 */
export const get = async (path) => (await call(path)).json();

export async function start() {
  session.base = (await (await send("console.json")).json()).api;
  /** @type {Grant} */
  const grant = await get("token");
  session.writes = !grant.read_only;
  session.runsFleet = session.writes && !grant.jobs;
  session.results = !grant.status_only;
}
