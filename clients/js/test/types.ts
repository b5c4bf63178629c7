// Compiled, never run: what users write must check, and their mistakes must not.

import { Client, TidingsError, verifyWebhook, type Send } from "@tidings/client";
import { InboxClient } from "@tidings/client/inbox";

const client = new Client({ retries: 1 });
const send: Send = { user: { id: 1, email: null }, template: "hi", send_at: new Date() };
for (const result of await client.sendBatch([send])) console.log("error" in result ? result.error.code : result.id);
for await (const each of client.listNotifications({ status: "failed" })) console.log(each.deliveries[0]?.reason);
await client.send(send).catch((error) => error instanceof TidingsError && error.idempotencyKey);
verifyWebhook(new Uint8Array(), new Headers(), "whsec_").type satisfies string;
// @ts-expect-error
await client.send({ user: "ada", priority: "urgent" });
// @ts-expect-error
await client.send({ user: "ada", templat: "hi" });

const inbox = new InboxClient({ url: "/", token: async () => "token" }).start();
inbox.addEventListener("item", (event) => event.detail.read satisfies boolean);
inbox.addEventListener("change", () => inbox.unread satisfies number);
document.createElement("tidings-inbox").labels = { title: "Avisos" };

await client.createAudience({ where: { locale: ["de", "de-AT"], "attributes.seats": { gte: 5 } } });
// @ts-expect-error An attribute needs its prefix.
await client.previewAudience({ where: { plan: "pro" } });
const campaign = await client.createCampaign({ audience: "aud_1", template: "offer" }, { idempotencyKey: "spring" });
(await client.startCampaign(campaign.id)).counts.sent satisfies number;
(await client.putUser(7)).suppressions[0]?.scope satisfies "all" | "optional";
for await (const letter of client.listDeadLetters({ status: "uncertain" })) letter.last_error satisfies string | null;
// @ts-expect-error
await client.putTemplate("offer");
// @ts-expect-error
await client.pauseLane("email", "urgent");

await client.putWorkflow("nudge", { steps: [{ name: "mail", template: "hi", after: "1h", if: "true" }] });
const run = await client.send({ user: 7, workflow: "nudge", cancel_key: "cart", replace: true });
(await client.getRun(run.id)).steps[0]?.read satisfies boolean;
(await client.explain({ user: 7, workflow: "nudge" })).steps?.[0]?.due_at satisfies string | undefined;
(await client.putSchedule("weekly", { cron: "0 9 * * MON", send })).upcoming satisfies string[];
(await client.markRead("ntf_1")).read_at satisfies string | null;
await client.setPreferences(7, [{ kind: "comments", channel: "*", enabled: true, digest: "daily" }]);
await inbox.unarchive((await inbox.list({ archived: true })).items.map((item) => item.id));
// @ts-expect-error
await client.cancelByKey({ user: 7 });

(await client.putTenant(7, { from: "hi@acme.example" })).sent_today satisfies number | null;
(await client.putTenantProvider(7, "own", { type: "smtp", host: "mail.acme.example", channels: ["email"] })).breaker_open satisfies boolean;
(await client.changeSubscribers("task:9", { tenant: 7, add: [1, "ada"] })).subscribers satisfies number;
const broadcast = await client.send({ tenant: 7, topics: ["task:9"], except: [1], template: "hi" });
(await client.getBroadcast(broadcast.id)).counts.pending satisfies number;
await client.setPreferences(7, [{ topic: "task:9", enabled: false, tenant: 7 }]);
(await inbox.topics())[0]?.muted satisfies boolean | undefined;
// @ts-expect-error
await client.putTenantProvider(7, "own", { type: "smtp" });
