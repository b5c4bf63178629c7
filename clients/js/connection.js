// How one call is made, and when it is safe to try again.

import { setTimeout as wait } from "node:timers/promises";
import { TidingsError, Unreachable, invalid, unauthorized } from "./errors.js";

const DEFAULT_URL = "http://127.0.0.1:8420";
const PASSING = [408, 429, 502, 503, 504];
const NEVER_LEFT = ["ECONNREFUSED", "ENOTFOUND", "EAI_AGAIN", "UND_ERR_CONNECT_TIMEOUT"];

export class Connection {
  #url;
  #key;
  #options;

  constructor({ url, key, timeout = 30_000, retries = 3, maxWait = 60_000, sleep = wait }) {
    this.#url = String(url || process.env.TIDINGS_URL || DEFAULT_URL).replace(/\/+$/, "");
    this.#key = (key || process.env.TIDINGS_API_KEY || "").trim();
    this.#options = { timeout, retries, maxWait, sleep };
    if (!/^https?:\/\//.test(this.#url) || !URL.canParse(this.#url)) {
      throw invalid(`"${this.#url}" is not the service's URL (TIDINGS_URL). Write it like ${DEFAULT_URL}.`);
    }
    if (!/^[!-~]+$/.test(this.#key)) {
      throw unauthorized("Set TIDINGS_API_KEY to an API key. `tidings keys create NAME --scope send` makes one.");
    }
  }

  /** `repeatable` says that a POST does no harm if it is made twice. With `stream`, the reply is its raw body. */
  async call(method, path, { json, body, query = {}, headers, idempotencyKey, repeatable, stream } = {}) {
    const url = new URL(`${this.#url}/${path.replace(/^\//, "")}`);
    for (const [name, value] of Object.entries(query)) {
      if (value != null) url.searchParams.set(name, value instanceof Date ? value.toISOString() : value);
    }
    const request = { method: method.toUpperCase(), body: json === undefined ? body : encode(json), redirect: "manual" };
    request.headers = new Headers({ Authorization: `Bearer ${this.#key}`, ...headers });
    if (json !== undefined) request.headers.set("Content-Type", "application/json");
    // fetch writes a header as Latin-1, and the service reads this one as UTF-8.
    if (idempotencyKey) request.headers.set("Idempotency-Key", Buffer.from(idempotencyKey).toString("latin1"));
    repeatable ||= Boolean(idempotencyKey) || ["GET", "PUT", "DELETE"].includes(request.method);
    for (let tries = 1; ; tries++) {
      try {
        return await this.#once(url, request, stream);
      } catch (error) {
        const untouched = error.status === 429 || NEVER_LEFT.includes(error.cause?.cause?.code);
        const safe = untouched || (repeatable && PASSING.includes(error.status));
        if (!(safe && (await this.pause(tries, error.retryAfter)))) throw error;
      }
    }
  }

  async *items(path, query) {
    let cursor;
    do {
      const page = await this.call("GET", path, { query: { limit: 200, ...query, cursor } });
      yield* page.items;
      cursor = page.next;
    } while (cursor);
  }

  /** Wait after so many tries, or return false to give up. Jitter keeps callers from returning together. */
  async pause(tries, retryAfter = 0) {
    const { retries, maxWait, sleep } = this.#options;
    if (tries > retries || retryAfter * 1000 > maxWait) return false;
    await sleep(Math.min((retryAfter * 1000 || 250 * 2 ** tries) * (1 + Math.random() / 4), maxWait));
    return true;
  }

  async #once(url, request, stream) {
    const late = new AbortController();
    const timer = setTimeout(() => late.abort(new DOMException("It timed out", "TimeoutError")), this.#options.timeout);
    let response, text;
    try {
      response = await fetch(url, { ...request, signal: late.signal });
      if (stream && response.ok) return response.body; // Its reader takes as long as it likes.
      text = await response.text();
    } catch (cause) {
      const fix = "Check that `tidings serve` is running, and that the URL (TIDINGS_URL) names it.";
      throw new Unreachable(`No answer from ${url.origin} (${cause.cause?.code ?? cause.message}). ${fix}`, { cause });
    } finally {
      clearTimeout(timer);
    }
    const { ok, status, headers } = response;
    const reply = parse(text);
    if (ok && (reply || !text)) return reply;
    const retryAfter = Number(headers.get("retry-after")) || undefined;
    if (reply?.code && reply.detail) throw new TidingsError({ ...reply, status }, { retryAfter });
    const fix = "Check the URL, and any proxy in front of the service.";
    throw new Unreachable(`${url.origin} answered ${status}, but not as Tidings does. ${fix}`, { status, retryAfter });
  }
}

/** A tag for template literals. A name with a slash, or made of dots, would reach some other route. */
export function path(parts, ...names) {
  for (const name of names) {
    if (name == null || /^\.{0,2}$|\//.test(name)) {
      throw invalid(`"${name}" cannot be an id or a name: those are not empty or dots, and have no "/".`);
    }
  }
  return String.raw(parts, ...names.map(encodeURIComponent));
}

/** JSON, with bytes in base64. */
export function encode(value) {
  return JSON.stringify(value, function (name, converted) {
    return this[name] instanceof Uint8Array ? Buffer.from(this[name]).toString("base64") : converted;
  });
}

function parse(text) {
  try {
    return JSON.parse(text);
  } catch {
    return undefined;
  }
}
