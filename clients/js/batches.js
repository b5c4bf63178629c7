// Any number of items, in as many requests as it takes, with those refused for load tried again.

import { encode } from "./connection.js";
import { BatchInterrupted } from "./errors.js";

const PART_ITEMS = 1000;
const PART_BYTES = 16 * 2 ** 20; // Half of what the service takes, and more than any one send.
const RETRY_AFTER = { 429: 30, 503: 5 }; // An item has no headers; this is what a single request would be told.
const TOO_LARGE = {
  type: "about:blank",
  title: "Content Too Large",
  status: 413,
  code: "too_large",
  detail: "This item is over 16 MB. Make it smaller.",
};

/** Each item must be harmless to repeat. */
export async function postBatch(connection, subject, items) {
  const entries = items.map(encode).map((json) => ({ json, size: Buffer.byteLength(json), result: null }));
  for (const entry of entries) if (entry.size > PART_BYTES) entry.result = { error: TOO_LARGE };
  const results = () => entries.map((entry) => entry.result);
  try {
    for (const part of parts(entries.filter((entry) => !entry.result))) await postPart(connection, subject, part);
  } catch (error) {
    throw results().some(Boolean) ? new BatchInterrupted(results(), error) : error;
  }
  return results();
}

function* parts(entries) {
  let [part, size] = [[], 0];
  for (const entry of entries) {
    if (part.length === PART_ITEMS || size + entry.size > PART_BYTES) {
      yield part;
      [part, size] = [[], 0];
    }
    part.push(entry);
    size += entry.size;
  }
  if (part.length) yield part;
}

async function postPart(connection, subject, part) {
  const retryAfter = (entry) => RETRY_AFTER[entry.result.error?.status];
  const headers = { "Content-Type": "application/json" };
  let tries = 0;
  do {
    const body = `{"${subject}":[${part.map((entry) => entry.json)}]}`;
    const { results } = await connection.call("POST", `/v1/${subject}/batch`, { body, headers, repeatable: true });
    part.forEach((entry, index) => (entry.result = results[index]));
    part = part.filter(retryAfter);
  } while (part.length && (await connection.pause(++tries, Math.max(...part.map(retryAfter)))));
}
