// The Node client. Requests and replies have the fields of the HTTP API, spelt as it spells them.

import { randomUUID } from "node:crypto";
import { postBatch } from "./batches.js";
import { Connection, path } from "./connection.js";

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

  async explain(send) {
    return this.#post("/v1/notifications/explain", send);
  }

  async getNotification(id) {
    return this.#api.call("GET", path`/v1/notifications/${id}`);
  }

  listNotifications(search) {
    return this.#api.items("/v1/notifications", search);
  }

  async cancel(id) {
    return this.#post(path`/v1/notifications/${id}/cancel`);
  }

  async putUser(id, changes = {}) {
    return this.#api.call("PUT", path`/v1/users/${id}`, { json: changes });
  }

  async putUsers(users) {
    return postBatch(this.#api, "users", [...users]);
  }

  async getUser(id) {
    return this.#api.call("GET", path`/v1/users/${id}`);
  }

  async deleteUser(id) {
    await this.#api.call("DELETE", path`/v1/users/${id}`);
  }

  async createUserToken(user, options = {}) {
    return (await this.#post(path`/v1/users/${user}/tokens`, options)).token;
  }

  async revokeUserTokens(user) {
    await this.#api.call("DELETE", path`/v1/users/${user}/tokens`);
  }

  async addDevice(user, device) {
    return this.#post(path`/v1/users/${user}/devices`, device);
  }

  async deleteDevice(user, id) {
    await this.#api.call("DELETE", path`/v1/users/${user}/devices/${id}`);
  }

  async setPreferences(user, preferences, { source } = {}) {
    return this.#api.call("PUT", path`/v1/users/${user}/preferences`, { json: { preferences, source } });
  }

  async getPreferences(user) {
    return this.#api.call("GET", path`/v1/users/${user}/preferences`);
  }

  listWebhooks() {
    return this.#api.items("/v1/webhooks");
  }

  listDeadEvents(webhook, span) {
    return this.#api.items(path`/v1/webhooks/${webhook}/dead-events`, span);
  }

  async replayEvents(webhook, replay) {
    return this.#api.call("POST", path`/v1/webhooks/${webhook}/dead-events/replay`, { json: replay });
  }

  async uploadAudience(file, options) {
    return this.#upload("/v1/audiences", file, options);
  }

  async importUsers(file, options) {
    return this.#upload("/v1/imports/users", file, options);
  }

  async importSuppressions(file, options) {
    return this.#upload("/v1/imports/suppressions", file, options);
  }

  #upload(route, body, { columns, ...options } = {}) {
    const query = { ...options, columns: columns && JSON.stringify(columns) };
    return this.#api.call("POST", route, { body, query, headers: { "Content-Type": "application/octet-stream" } });
  }

  #post(route, json) {
    return this.#api.call("POST", route, { json, repeatable: true });
  }
}

function withKey(idempotencyKey, sending) {
  return sending.catch((error) => Promise.reject(Object.assign(error, { idempotencyKey })));
}
