// Holds the package against the service's own description of its routes.

import assert from "node:assert/strict";
import { readFileSync } from "node:fs";
import test from "node:test";
import { Client } from "@tidings/client";
import { InboxClient } from "@tidings/client/inbox";
import { ROUTES } from "./node_modules/@tidings/client/routes.js";

// Providers and mail readers call these, and programs do not.
const NOT_FOR_CLIENTS = ["POST /v1/receipts/{}", "POST /v1/receipts/{}/{}", "GET /u/{}", "POST /u/{}", "GET /c/{}", "GET /tidings-inbox.js"];

const client = new Client();
const unnamed = (route) => route.replace(/{\w+}/g, "{}");
const { paths } = await client.request("GET", "/openapi.json");
const operations = new Map(
  Object.entries(paths).flatMap(([path, methods]) =>
    Object.entries(methods).map(([method, operation]) => [unnamed(`${method.toUpperCase()} ${path}`), operation]),
  ),
);
const isForUsers = (route) => route.includes(" /v1/me/");

test("routes.js has a line for each route of a backend, and no other", () => {
  const wanted = [...operations.keys()].filter((route) => !isForUsers(route) && !NOT_FOR_CLIENTS.includes(route));
  assert.deepEqual([...new Set(Object.values(ROUTES).map((line) => unnamed(line.route)))].sort(), wanted.sort());
});

test("each line has a method, of the sort that its route needs", () => {
  for (const [name, { route, sort, input }] of Object.entries(ROUTES)) {
    assert.equal(typeof client[name], "function", name);
    if (sort === "byHand") continue;
    const { parameters, requestBody } = operations.get(unnamed(route));
    const takes = (wanted) => parameters.some((each) => each.name === wanted);
    assert.equal(sort === "list", takes("cursor"), `${name}: is it a list?`);
    assert.equal(sort === "keyed", takes("Idempotency-Key"), `${name}: does it take a key?`);
    assert.equal(Boolean(input) && sort !== "list", Boolean(requestBody), `${name}: does it take a body?`);
  }
});

test("InboxClient calls each route of a user", () => {
  const source = readFileSync("node_modules/@tidings/client/inbox.js", "utf8");
  for (const route of [...operations.keys()].filter(isForUsers)) {
    const [method, tail] = route.split(" /v1/me/");
    assert.match(source, new RegExp(`"${method}", ["\`]${tail.replaceAll("{}", "\\$\\{[^}]+\\}")}["\`?]`), route);
  }
});

test("a campaign goes from a file to its results", async () => {
  await client.putPartial("sign-off", { source: "The shop" });
  const channels = { sms: { text: 'Hello from {% include "sign-off" %}' } };
  assert.deepEqual((await client.putTemplate("spring", { kind: "marketing", channels })).partials, ["sign-off"]);
  const audience = await client.uploadAudience("id,phone\ncy,+12025550177\n", { name: "Spring" });
  const draft = () => client.createCampaign({ audience: audience.id, template: "spring" }, { idempotencyKey: "once" });
  const { id } = await draft();

  assert.equal((await draft()).id, id);
  assert.equal((await client.preflightCampaign(id)).samples[0].content.text, "Hello from The shop");
  assert.equal((await client.cancelCampaign(id)).status, "cancelled");
  assert.match(await new Response(await client.downloadCampaignResults(id)).text(), /\n"cy",.*"cancelled"/);
  await assert.rejects(client.downloadCampaignResults("cmp_0"), { status: 404 });
  await assert.rejects(client.pauseLane("sms"), { status: 422, message: /cannot be an id or a name/ });
  assert.equal((await client.resumeLane("sms", "bulk")).paused, false);
});

test("a report is read as JSON and as CSV", async () => {
  await client.putTemplate("counted", { kind: "orders", channels: { sms: { text: "Hello" } } });
  await client.send({ user: { id: "without-a-phone" }, template: "counted" }); // Skipped before the reply.
  const query = { by: ["template", "channel"], since: "1d", template: "counted" };
  const [item] = (await client.getReport(query)).items;

  assert.deepEqual([item.channel, item.skipped], ["sms", 1]);
  assert.match(await new Response(await client.downloadReport(query)).text(), /\n"counted","sms","0","0","0","1",/);
});

test("a run is started, read and cancelled, and a schedule is paused", async () => {
  await client.putTemplate("nudge", { kind: "orders", channels: { inbox: { title: "Still there?" } } });
  await client.putWorkflow("nudge", { steps: [{ name: "bell", template: "nudge", after: "1h" }] });
  const send = { user: "ada", workflow: "nudge" };
  const { id } = await client.send({ ...send, cancel_key: "cart" });

  assert.equal((await client.explain(send)).steps[0].name, "bell");
  assert.deepEqual(await client.cancelByKey({ cancel_key: "cart" }), { cancelled: 1 });
  assert.equal((await client.getRun(id)).status, "cancelled");
  await client.putSchedule("weekly", { cron: "0 9 * * 1", send });
  assert.equal((await client.pauseSchedule("weekly")).paused, true);

  const inbox = new InboxClient({ url: process.env.TIDINGS_URL, token: await client.createUserToken("ada") });
  const told = await client.send({ user: "ada", template: "nudge" });
  await inbox.markNotificationRead(told.id);
  assert.notEqual((await client.getNotification(told.id)).read_at, null);
});

test("a segment is counted, made and given a local time", async () => {
  await client.putUser("dora", { phone: "+12025550188", timezone: "Asia/Tokyo", attributes: { seats: 7 } });
  await client.putTemplate("seats", { kind: "marketing", channels: { sms: { text: "Hello" } } });
  const where = { "attributes.seats": { gte: 5 } };
  assert.deepEqual((await client.previewAudience({ where })).sample[0].values, { "attributes.seats": 7 });
  const audience = await client.createAudience({ where });
  const { id } = await client.createCampaign({ audience: audience.id, template: "seats", send_at_local: "2030-01-31T10:00" });
  assert.equal((await client.preflightCampaign(id)).zones[0].send_at, "2030-01-31T01:00:00Z");
});

test("a tenant's topic is followed, muted, sent to and left", async () => {
  const all = async (items) => {
    const found = [];
    for await (const each of items) found.push(each);
    return found;
  };
  const [tenant, topic] = ["acme", "task:9 ?#"];
  assert.equal((await client.putTenant(tenant, { name: "Acme", from: "hi@acme.example" })).from, "hi@acme.example");
  await client.putUser("eve", {});
  assert.deepEqual(await client.changeSubscribers(topic, { tenant, add: ["ada", "eve"] }), { name: topic, tenant, subscribers: 2 });
  assert.deepEqual(await all(client.listTopics()), []);

  const inbox = new InboxClient({ url: process.env.TIDINGS_URL, token: await client.createUserToken("ada", { tenant }) });
  await inbox.muteTopic(topic);
  assert.deepEqual(await inbox.topics(), [{ name: topic, tenant, muted: true }]);
  const send = { tenant, topics: [topic], except: ["eve"], content: { inbox: { title: "Hi" } }, send_at: "2030-01-31T10:00:00Z" };
  const { id } = await client.send(send);
  assert.equal((await client.cancelBroadcast(id)).status, "cancelled");
  await inbox.leaveTopic(topic);
  assert.deepEqual((await all(client.listSubscribers(topic, { tenant }))).map((each) => each.id), ["eve"]);
  await client.deleteTenant(tenant);
  await assert.rejects(client.getBroadcast(id), { status: 404 });
});
