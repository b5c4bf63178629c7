// Run against a real service, whose bulk lanes hold two, with the package installed from its tarball.

import assert from "node:assert/strict";
import { once } from "node:events";
import { createServer } from "node:http";
import { buffer } from "node:stream/consumers";
import test from "node:test";
import { BatchInterrupted, Client, TidingsError, Unreachable, verifyWebhook } from "@tidings/client";
import { InboxClient } from "@tidings/client/inbox";

const { TIDINGS_URL, WEBHOOK } = process.env;
const client = new Client();
const hello = { user: "ada", content: { sms: { text: "Hello" } } };
const later = { ...hello, send_at: new Date("2030-01-01T00:00:00Z") };

async function all(items) {
  const found = [];
  for await (const item of items) found.push(item);
  return found;
}

/** A client behind a proxy. Each fault spoils one request: "lose" its reply, or answer [status, headers]. */
async function faulty(t, faults) {
  const proxy = createServer(async (request, response) => {
    const [fault, body] = [faults.shift(), await buffer(request)];
    if (Array.isArray(fault)) return response.writeHead(...fault).end("<html>From the proxy</html>");
    const headers = { authorization: request.headers.authorization };
    const reply = await fetch(TIDINGS_URL + request.url, { method: request.method, headers, body });
    const text = await reply.text();
    return fault === "lose" ? response.destroy() : response.writeHead(reply.status).end(text);
  });
  await once(proxy.listen(0, "127.0.0.1"), "listening");
  t.after(() => proxy.close().closeAllConnections());
  const pauses = [];
  return [new Client({ url: `http://127.0.0.1:${proxy.address().port}`, sleep: async (ms) => pauses.push(ms) }), pauses];
}

test("a send with an attachment is read back and cancelled", async () => {
  await client.putUser("zoë ?#%", { email: "zoe@example.com" });
  const attachments = [{ filename: "a.bin", content_base64: Buffer.from([0, 255]) }];
  const send = { ...later, user: "zoë ?#%", content: { email: { subject: "Hi", text: "Hi" } }, attachments };
  assert.equal((await client.explain(send)).deliveries[0].reason, "send_at");

  const { id } = await client.send(send);

  assert.equal((await client.getNotification(id)).user, "zoë ?#%");
  assert.equal((await client.cancel(id)).status, "cancelled");
});

test("devices and preferences are set, and an id never reaches another route", async () => {
  await client.deleteDevice("ada", (await client.addDevice("ada", { token: "t", platform: "fcm" })).id);
  await client.setPreferences("ada", [{ kind: "marketing", channel: "*", enabled: false }]);
  await assert.rejects(client.deleteDevice("ada", ".."), { code: "invalid" });

  assert.equal((await client.getPreferences("ada")).preferences[0].enabled, false);
  assert.deepEqual(await all(client.items("/v1/users/ada/devices")), []);
  await assert.rejects(client.getUser("nobody"), (error) => error instanceof TidingsError && error.status === 404);
});

test("a lost reply is retried under the same key, honouring Retry-After", async (t) => {
  const [client, pauses] = await faulty(t, ["lose", [503, { "Retry-After": "7" }]]);

  assert.equal((await client.send(hello)).duplicate, true);
  assert.ok(pauses[0] < 1000 && pauses[1] >= 7000, String(pauses));
});

test("a POST that is not safe to repeat is made once", async (t) => {
  const [client, pauses] = await faulty(t, ["lose"]);

  await assert.rejects(client.request("POST", "/v1/keys", { json: { name: "new", scope: "read" } }), Unreachable);
  assert.deepEqual(pauses, []);
});

test("items refused for load are sent again, a bounded number of times", async (t) => {
  const [proxied, pauses] = await faulty(t, []);
  await client.request("POST", "/v1/lanes/email/bulk/pause");
  const send = { user: "ada", priority: "bulk", content: { email: { subject: "Hi", text: "Hi" } } };

  const results = await proxied.sendBatch(Array(5).fill(send));

  assert.deepEqual([results[0].duplicate, results[4].error.status], [false, 429]);
  assert.deepEqual(pauses.map((ms) => ms >= 30_000), [true, true, true]);
});

test("a long batch keeps its order, and resumes after an interruption", async (t) => {
  const [proxied] = await faulty(t, [null, ...Array(4).fill([502])]);
  await client.putUsers([{ id: "many", phone: "+12025550143" }]);
  const sends = [...Array(1001).fill({ ...later, user: "many" }), { user: "nobody", template: "x" }];
  const error = await proxied.sendBatch(sends).catch((error) => error);
  assert.ok(error instanceof BatchInterrupted);

  const results = await client.sendBatch(sends, { idempotencyKey: error.idempotencyKey });

  assert.equal(results.pop().error.status, 422);
  assert.equal(results.findIndex((each) => !each.duplicate), 1000);
  const listed = await all(client.listNotifications({ user: "many" }));
  assert.deepEqual(listed.map((each) => each.id).reverse(), results.map((each) => each.id));
});

test("the service's webhook verifies, and a changed or stale one does not", () => {
  const { body, headers, secret, at } = JSON.parse(WEBHOOK);
  const now = new Date(at);

  assert.equal(verifyWebhook(Buffer.from(body), headers, secret, { now }).type, "delivery.sent");
  assert.throws(() => verifyWebhook(`${body} `, headers, secret, { now }), /does not match/);
  assert.throws(() => verifyWebhook(body, headers, secret, { now: new Date(at + 360_000) }), /five minutes/);
  assert.throws(() => verifyWebhook(body, headers, undefined, { now }), /whsec_/);
});

test("a dead event is listed and replayed", async () => {
  const [event] = await all(client.listDeadEvents("refusing", { since: new Date(0) }));

  assert.equal(event.type, "delivery.sent");
  assert.ok((await all(client.listWebhooks())).find((each) => each.name === "refusing").dead);
  assert.deepEqual(await client.replayEvents("refusing", { ids: [event.id] }), { replayed: 1 });
});

test("the inbox client hears of an item as it arrives", async (t) => {
  const inbox = new InboxClient({ url: TIDINGS_URL, token: () => client.createUserToken("ada") }).start();
  t.after(() => inbox.stop());
  while (!inbox.connected) await once(inbox, "change");
  const arrival = once(inbox, "item");

  await client.send({ user: "ada", content: { inbox: { title: "Ding" } } });

  assert.equal((await arrival)[0].detail.title, "Ding");
});

test("a file goes up with its encoding and the meaning of its columns", async () => {
  const file = Buffer.from("Courriel,name\nzoe@example.com,Zoë\n", "latin1");
  const options = { encoding: "windows-1252", columns: { Courriel: "email" } };

  const audience = await client.uploadAudience(file, { ...options, overwrite: true });
  assert.deepEqual([audience.size, audience.non_ascii, audience.columns.Courriel], [1, ["Zoë"], "email"]);
  assert.equal((await client.importUsers(file, options)).imported, 1);
  assert.equal((await client.importSuppressions(file, { ...options, reason: "complained" })).imported, 1);
});
