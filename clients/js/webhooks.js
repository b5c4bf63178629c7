// Checks that a webhook came from your Tidings, by the Standard Webhooks scheme.

import { createHmac, timingSafeEqual } from "node:crypto";
import { invalid, unauthorized } from "./errors.js";

const TOLERANCE = 5 * 60_000;

export function verifyWebhook(body, headers, secret, { now = new Date() } = {}) {
  if (typeof body !== "string" && !(body instanceof Uint8Array)) {
    throw invalid("Pass the request's raw body, as text or bytes. A parsed one cannot be verified.");
  }
  const keys = [secret].flat().map(parseSecret);
  const received = new Headers(headers);
  const [id, timestamp, given] = ["id", "timestamp", "signature"].map((name) => received.get(`webhook-${name}`));
  if (!(id && timestamp && given)) throw unauthorized("webhook-id, webhook-timestamp or webhook-signature is missing.");
  if (!(Math.abs(Number(timestamp) * 1000 - now) <= TOLERANCE)) {
    throw unauthorized("webhook-timestamp is not within five minutes of now.");
  }
  const sign = (key) => `v1,${createHmac("sha256", key).update(`${id}.${timestamp}.`).update(body).digest("base64")}`;
  if (!keys.map(sign).some((ours) => given.split(" ").some((theirs) => same(ours, theirs)))) {
    throw unauthorized("webhook-signature does not match. Check the secret, and pass the raw body.");
  }
  return { ...JSON.parse(Buffer.from(body).toString()), id };
}

function parseSecret(secret) {
  const key = Buffer.from(/^whsec_(.*)$/.exec(secret?.trim())?.[1] ?? "", "base64");
  if (key.length < 16) throw invalid("The secret must be the webhook's `secret` from tidings.toml, like whsec_....");
  return key;
}

function same(...texts) {
  const [a, b] = texts.map((text) => Buffer.from(text));
  return a.length === b.length && timingSafeEqual(a, b);
}
