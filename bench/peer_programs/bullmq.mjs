// The send loop that a team would put on BullMQ: `node bullmq.mjs work|mail|batches|singles`, with the job in BENCH_JOB.

import { createHmac } from "node:crypto";
import { readFileSync } from "node:fs";
import { Queue, Worker } from "bullmq";
import nodemailer from "nodemailer";
import nunjucks from "nunjucks";
import { Pool } from "undici";

const role = process.argv[2];
const job = JSON.parse(readFileSync(process.env.BENCH_JOB, "utf8"));
const connection = { host: "127.0.0.1", port: job.redis };

const message = (index) => ({
  id: `dlv_${((index + 1) * job.step).toString(16).padStart(16, "0")}`,
  ...job.messages[index % job.messages.length],
});

function work() {
  const environment = new nunjucks.Environment(null, { autoescape: false });
  const [subject, text] = [job.subject, job.text].map((source) => nunjucks.compile(source, environment));
  const pool = new Pool(job.url, { connections: job.concurrency });
  const key = Buffer.from(job.secret, "base64");

  async function send({ data: { id, user, data } }) {
    const variables = { ...data, user };
    const content = { subject: subject.render(variables), text: text.render(variables) };
    const now = new Date();
    const timestamp = String(Math.floor(now / 1000));
    const body = JSON.stringify({
      type: "message.send",
      timestamp: now,
      data: { id, user: user.id, channel: "email", to: user.email, content },
    });
    const signature = createHmac("sha256", key).update(`${id}.${timestamp}.${body}`).digest("base64");
    const headers = {
      "content-type": "application/json",
      "webhook-id": id,
      "webhook-timestamp": timestamp,
      "webhook-signature": `v1,${signature}`,
    };
    const reply = await pool.request({ method: "POST", path: "/", headers, body });
    await reply.body.dump();
    if (reply.statusCode >= 300) throw new Error(`The provider answered ${reply.statusCode}.`);
  }

  serve(send);
}

function mail() {
  const compile = (source, autoescape) => nunjucks.compile(source, new nunjucks.Environment(null, { autoescape }));
  const [text, html] = [compile(job.text, false), compile(job.html, true)];
  const transport = nodemailer.createTransport({ ...job.smtp, pool: true, maxMessages: Infinity, ignoreTLS: true });

  serve(({ data: { user, data } }) => {
    const variables = { ...data, user };
    return transport.sendMail({
      from: job.smtp.from,
      to: user.email,
      subject: job.subject,
      text: text.render(variables),
      html: html.render(variables),
      list: { unsubscribe: data.link },
    });
  });
}

function serve(send) {
  const worker = new Worker("sends", send, { connection, concurrency: job.concurrency });
  worker.on("error", console.error);
  worker.waitUntilReady().then(() => console.log("ready."));
}

async function enqueue() {
  const queue = new Queue("sends", { connection, defaultJobOptions: { removeOnComplete: true, attempts: 3 } });
  await queue.waitUntilReady();
  const [size, clients] = role === "batches" ? [job.batch, job.clients] : [1, job.connections];
  const add = (start) => {
    if (size === 1) return queue.add("send", message(start));
    const length = Math.min(size, job.count - start);
    return queue.addBulk(Array.from({ length }, (_, offset) => ({ name: "send", data: message(start + offset) })));
  };
  let next = 0;
  const client = async () => {
    while (next < job.count) await add((next += size) - size);
  };
  console.log(Date.now() / 1000);
  await Promise.all(Array.from({ length: clients }, client));
  await queue.close();
}

await ({ work, mail }[role] ?? enqueue)();
