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

const campaign = await client.createCampaign({ audience: "aud_1", template: "offer" }, { idempotencyKey: "spring" });
(await client.startCampaign(campaign.id)).counts.sent satisfies number;
(await client.putUser(7)).suppressions[0]?.scope satisfies "all" | "optional";
for await (const letter of client.listDeadLetters({ status: "uncertain" })) letter.last_error satisfies string | null;
// @ts-expect-error
await client.putTemplate("offer");
// @ts-expect-error
await client.pauseLane("email", "urgent");
