// The Node client. Requests and replies have the fields of the HTTP API, spelt as it spells them.

import { randomUUID } from "node:crypto";
import { postBatch } from "./batches.js";
import { Connection, path } from "./connection.js";
import { callRoute, withKey } from "./methods.js";
import { ROUTES } from "./routes.js";

export { BatchInterrupted, TidingsError, Unreachable } from "./errors.js";
export { verifyWebhook } from "./webhooks.js";

export class Client {
  #api;

  constructor(options = {}) {
    this.#api = new Connection(options);
  }

  async request(method, route, options) {
    return this.#api.call(method, route, options);
  }

  items(route, query) {
    return this.#api.items(route, query);
  }

  async send(send) {
    const key = send.idempotency_key || randomUUID();
    return withKey(key, this.#post("/v1/notifications", { ...send, idempotency_key: key }));
  }

  async sendBatch(sends, { idempotencyKey } = {}) {
    const key = idempotencyKey || randomUUID();
    const keyed = Array.from(sends, (send, n) => ({ ...send, idempotency_key: send.idempotency_key || `${key}/${n}` }));
    return withKey(key, postBatch(this.#api, "notifications", keyed));
  }

  async putUsers(users) {
    return postBatch(this.#api, "users", [...users]);
  }

  async createUserToken(user, options = {}) {
    return (await this.#post(path`/v1/users/${user}/tokens`, options)).token;
  }

  async setPreferences(user, preferences, { source } = {}) {
    return this.#api.call("PUT", path`/v1/users/${user}/preferences`, { json: { preferences, source } });
  }

  async getReport({ by = "template", ...query } = {}) {
    return this.#api.call("GET", "/v1/reports", { query: { ...query, by: [by].flat().join() } });
  }

  async downloadReport({ by = "template", ...query } = {}) {
    return this.#api.call("GET", "/v1/reports", { query: { ...query, by: [by].flat().join(), format: "csv" }, stream: true });
  }

  async changeSubscribers(topic, { tenant, ...changes }) {
    return this.#post(path`/v1/topics/${topic}/subscribers`, changes, { tenant });
  }

  #post(route, json, query) {
    return this.#api.call("POST", route, { json, query, repeatable: true });
  }

  static {
    for (const [name, line] of Object.entries(ROUTES)) {
      if (line.sort === "byHand") continue;
      const value = function (...given) {
        return callRoute(this.#api, line, given);
      };
      Object.defineProperty(this.prototype, name, { value, writable: true, configurable: true });
    }
  }
}
