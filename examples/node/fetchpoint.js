// A Fetchpoint client for Node, as docs/wire-format.md describes it.

import { randomUUID } from "node:crypto";
import { pipeline, Readable } from "node:stream";
import { setTimeout as sleep } from "node:timers/promises";
import { createGunzip } from "node:zlib";
import { decode, encode } from "@msgpack/msgpack";
import { AckPolicy, JetStreamApiCodes, JetStreamApiError, jetstreamManager } from "@nats-io/jetstream";
import { connect, nanos } from "@nats-io/transport-node";

/**
 * @typedef {{ url: string, id?: string, meta?: unknown, priority?: number, not_before?: Date }} Task
 *   The commonest fields; the wire format has more.
 * @typedef {{ stream: string, subject: string, count: number }} Chunks
 * @typedef {{ content_type?: string, charset?: string, size: number, encoding?: "gzip", body?: Uint8Array, chunks?: Chunks }} Page
 * @typedef {{ v: number, id: string, url: string, outcome: string, status: number, page?: Page, meta?: unknown,
 *   error?: { kind: string, message: string } }} Result
 */

const VERSION = 1;
const ACK_WAIT_MS = 15_000;

/**
 * The site of a URL, as a subject spells it.
 * @param {string} url
 */
export function siteOf(url) {
  const host = URL.canParse(url) ? new URL(url).hostname.replace(/^\[|\]$|\.+$/g, "") : "";
  const hex = (/** @type {string} */ c) => "=" + c.charCodeAt(0).toString(16).toUpperCase().padStart(2, "0");
  return host.replace(/[^a-z0-9_.-]|(?<=^|\.)\.|\.$/g, hex) || "_invalid";
}

/** @param {string} name */
function checkName(name) {
  if (!/^[\w-]{1,64}$/.test(name)) throw new Error(`${JSON.stringify(name)} is not 1 to 64 letters, digits, - or _`);
}

export class Fetchpoint {
  /** Connects to the fleet that FETCHPOINT_NATS and FETCHPOINT_NAMESPACE name. */
  static async connect() {
    const servers = (process.env.FETCHPOINT_NATS || "nats://127.0.0.1:4222").split(",");
    const connection = await connect({ servers, maxReconnectAttempts: -1 });
    return new Fetchpoint(connection, await jetstreamManager(connection), process.env.FETCHPOINT_NAMESPACE || "fetchpoint");
  }

  /**
   * @param {import("@nats-io/transport-node").NatsConnection} connection
   * @param {import("@nats-io/jetstream").JetStreamManager} manager
   * @param {string} namespace
   */
  constructor(connection, manager, namespace) {
    this.connection = connection;
    this.manager = manager;
    this.js = manager.jetstream();
    this.namespace = namespace;
    this.prefix = namespace.toUpperCase();
  }

  close() {
    return this.connection.drain();
  }

  /**
   * Resolves once the task is stored.
   * @param {string} job
   * @param {Task} task
   */
  async publish(job, task) {
    checkName(job);
    const subject = `${this.namespace}.tasks.${job}.${siteOf(task.url)}`;
    await this.js.publish(subject, encode(task, { ignoreUndefined: true }), { msgID: randomUUID() });
  }

  /**
   * Hands a job's results to handle, as one member of a group, until the job is done.
   * A result is acknowledged once handle has resolved.
   * @param {string} job
   * @param {string} group
   * @param {(result: Result) => Promise<void>} handle
   */
  async consume(job, group, handle) {
    [job, group].forEach(checkName);
    const consumer = await this.#join(`${this.prefix}_RESULTS_${job}`, group);
    for (;;) {
      const message = await consumer.next({ expires: 1000 });
      if (message) {
        await this.#deliver(message, handle);
      } else if (await this.#isDone(job)) {
        const { num_pending, num_ack_pending } = await consumer.info();
        if (num_pending + num_ack_pending === 0) return;
      }
    }
  }

  /**
   * Streams a page's bytes, inflated.
   * @param {Page} page
   * @returns {AsyncIterable<Uint8Array>}
   */
  bytes(page) {
    const stored = Readable.from(page.chunks ? this.#chunks(page.chunks) : page.body ? [page.body] : []);
    // pipeline hands a failure of either stream to whoever reads the last.
    return page.encoding === "gzip" ? pipeline(stored, createGunzip(), () => {}) : stored;
  }

  /**
   * A page's text, or undefined if it is binary.
   * @param {Page} page
   */
  async text(page) {
    if (!page.charset) return undefined;
    const decoder = new TextDecoder(page.charset);
    let text = "";
    for await (const part of this.bytes(page)) text += decoder.decode(part, { stream: true });
    return text + decoder.decode();
  }

  /** @param {Chunks} chunks */
  async *#chunks({ stream, subject, count }) {
    for (let read = 0, seq = 1; read < count; read++) {
      const next = { seq, next_by_subj: subject };
      const chunk = await this.manager.streams.getMessage(stream, next);
      if (!chunk) throw new Error(`the body has only ${read} of its ${count} chunks; it may have expired`);
      seq = chunk.seq + 1;
      yield chunk.data;
    }
  }

  /**
   * @param {import("@nats-io/jetstream").JsMsg} message
   * @param {(result: Result) => Promise<void>} handle
   */
  async #deliver(message, handle) {
    const working = setInterval(() => message.working(), ACK_WAIT_MS / 3);
    try {
      const result = /** @type {Result} */ (decode(message.data));
      if (result.v > VERSION) throw new Error(`the result has format version ${result.v}`);
      await handle(result);
      message.ack();
    } finally {
      clearInterval(working);
    }
  }

  /**
   * Waits for the job's stream, and finds the group or makes it.
   * @param {string} stream
   * @param {string} group
   */
  async #join(stream, group) {
    for (;;) {
      try {
        return await this.js.consumers.get(stream, group);
      } catch (error) {
        const code = error instanceof JetStreamApiError ? error.code : undefined;
        if (code === JetStreamApiCodes.StreamNotFound) {
          await sleep(200);
        } else if (code === JetStreamApiCodes.ConsumerNotFound) {
          const settings = { ack_policy: AckPolicy.Explicit, ack_wait: nanos(ACK_WAIT_MS), max_ack_pending: 20_000 };
          await this.manager.consumers.add(stream, { durable_name: group, ...settings });
        } else {
          throw error;
        }
      }
    }
  }

  /** @param {string} job */
  async #isDone(job) {
    const { streams } = this.manager;
    const [bucket, keys] = [`KV_${this.prefix}_JOBS`, `$KV.${this.prefix}_JOBS`];
    /** @type {(subject: string) => Promise<{ open?: boolean, seeded?: boolean } | undefined>} */
    const record = async (subject) => {
      const message = await streams.getMessage(bucket, { last_by_subj: subject });
      return message?.data.length ? message.json() : undefined;
    };
    const settings = await record(`${keys}.job.${job}`);
    if (!settings || settings.open) return false;
    const { state } = await streams.info(bucket, { subjects_filter: `${keys}.run.${job}.*` });
    for (const subject of Object.keys(state.subjects ?? {})) {
      const run = await record(subject);
      if (run && !run.seeded) return false;
    }
    return !(await streams.getMessage(`${this.prefix}_TASKS`, { last_by_subj: `${this.namespace}.tasks.${job}.>` }));
  }
}
