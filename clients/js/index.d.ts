import type { Methods } from "./methods.js";
import type * as api from "./model.js";

export type * from "./model.js";

export interface ClientOptions {
  /** Default: TIDINGS_URL, or else http://127.0.0.1:8420. */
  url?: string | URL;
  /** Default: TIDINGS_API_KEY. */
  key?: string;
  /** Milliseconds for each try. Default: 30,000. */
  timeout?: number;
  /** Further tries, where they are safe. Default: 3. */
  retries?: number;
  /** A Retry-After longer than this many milliseconds is thrown, not waited for. Default: 60,000. */
  maxWait?: number;
  sleep?: (milliseconds: number) => Promise<unknown>;
}

export interface RequestOptions {
  json?: unknown;
  body?: string | Uint8Array | Blob;
  query?: object;
  headers?: Record<string, string>;
  idempotencyKey?: string;
}

export class Client {
  constructor(options?: ClientOptions);
  /** Call any route. */
  request<T = unknown>(method: string, path: string, options?: RequestOptions): Promise<T>;
  /** Every item of any list route, fetched a page at a time. */
  items<T = unknown>(path: string, query?: object): AsyncIterableIterator<T>;

  /** Without an `idempotency_key` it gets a random one, so that retries are safe. */
  send(send: api.Send): Promise<api.Accepted>;
  /** Any number, with a result for each, in order. An item without a key gets `KEY/INDEX`. */
  sendBatch(sends: Iterable<api.Send>, options?: { idempotencyKey?: string }): Promise<(api.Accepted | api.Refusal)[]>;
  putUsers(users: Iterable<api.ImportedUser>): Promise<({ id: string } | api.Refusal)[]>;
  /** A short-lived token with which a browser or an app reads this user's inbox, in one tenant or in none. */
  createUserToken(user: api.UserId, options?: { expires_in?: string; tenant?: api.TenantId }): Promise<string>;
  setPreferences(user: api.UserId, preferences: (api.Choice | api.TopicChoice)[], options?: { source?: string }): Promise<api.Preferences>;
  /** Up to 1,000 each. Doing either twice changes nothing. */
  changeSubscribers(topic: string, changes: api.SubscriberChanges): Promise<api.Topic>;
  getReport(query?: api.ReportQuery): Promise<api.Report>;
  /** The same, as CSV. */
  downloadReport(query?: api.ReportQuery): Promise<ReadableStream<Uint8Array>>;
}

export interface Client extends Methods {}

export class TidingsError extends Error {
  status: number;
  code: string;
  /** Seconds. */
  retryAfter?: number;
  /** From a call that takes one: the key with which it is safe to repeat the call. */
  idempotencyKey?: string;
}

/** No answer came from Tidings. */
export class Unreachable extends TidingsError {}

/** A batch failed after part of it was answered. */
export class BatchInterrupted extends TidingsError {
  /** null for each item with no answer. */
  results: (api.Accepted | { id: string } | api.Refusal | null)[];
}

export interface WebhookEvent {
  /** The same on each retry, so it tells you of a repeat. */
  id: string;
  type: string;
  timestamp: string;
  data: Record<string, unknown>;
}

/** The event in a request's raw body. Throws if it is forged, or over five minutes old. */
export function verifyWebhook(
  body: string | Uint8Array,
  headers: Headers | Record<string, string | string[] | undefined>,
  secret: string | string[],
  options?: { now?: Date },
): WebhookEvent;
