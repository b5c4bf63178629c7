// Turns a line of routes.js into a call.

import { randomUUID } from "node:crypto";
import { path } from "./connection.js";

const SORTS = {
  async call(api, { method, url, input, repeatable }, json = {}) {
    return api.call(method, url(), { json: input && json, repeatable });
  },

  async keyed(api, { method, url }, json, { idempotencyKey } = {}) {
    idempotencyKey ||= randomUUID();
    return withKey(idempotencyKey, api.call(method, url(), { json, idempotencyKey }));
  },

  list(api, { url }, query) {
    return api.items(url(), query);
  },

  async upload(api, { method, url }, body, { columns, ...options } = {}) {
    const query = { ...options, columns: columns && JSON.stringify(columns) };
    return api.call(method, url(), { body, query, headers: { "Content-Type": "application/octet-stream" } });
  },

  async download(api, { method, url }) {
    return api.call(method, url(), { stream: true });
  },
};

export function callRoute(api, line, given) {
  const [method, pattern] = line.route.split(" ");
  const parts = pattern.split(/{\w+}/);
  const names = parts.slice(1).map((_, place) => given[place]);
  // The path is made later, so that a bad name rejects the promise like any other refusal.
  const url = () => path({ raw: parts }, ...names);
  return SORTS[line.sort](api, { ...line, method, url }, ...given.slice(names.length));
}

/** An error gets the key with which it is safe to repeat the call. */
export function withKey(idempotencyKey, sending) {
  return sending.catch((error) => Promise.reject(Object.assign(error, { idempotencyKey })));
}
