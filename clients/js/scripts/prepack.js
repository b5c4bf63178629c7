// Writes the two files of the package that are not kept in the repository.

import { copyFileSync, writeFileSync } from "node:fs";
import { ROUTES } from "../routes.js";

const NAMES = { user: "UserId", tenant: "TenantId", priority: "Priority" }; // In a path. Any other is a string.

const SIGNATURES = {
  // The body may be left out where all its fields may.
  call: ({ input, reply }) => [input ? [`...body: Body<${input}>`] : [], `Promise<${reply}>`],
  keyed: ({ input, reply }) => [[`body: ${input}`, "options?: { idempotencyKey?: string }"], `Promise<${reply}>`],
  list: ({ input, reply }) => [input ? [`query?: ${input}`] : [], `AsyncIterableIterator<${reply}>`],
  upload: ({ input, reply }) => [["file: Upload", `options?: ${input}`], `Promise<${reply}>`],
  download: () => [[], "Promise<ReadableStream<Uint8Array>>"],
};

const BUILT_IN = /^(Promise|AsyncIterableIterator|ReadableStream|Uint8Array|Record|Partial|Body)$/;

function declare([name, line]) {
  const names = [...line.route.matchAll(/{(\w+)}/g)].map(([, each]) => `${each}: ${NAMES[each] ?? "string"}`);
  const [rest, reply] = SIGNATURES[line.sort](line);
  const signature = `(${[...names, ...rest].join(", ")}): ${reply}`;
  const qualified = signature.replace(/\b[A-Z]\w*/g, (type) => (BUILT_IN.test(type) ? type : `api.${type}`));
  return `  /** \`${line.route}\` */\n  ${name}${qualified};\n`;
}

const methods = Object.entries(ROUTES).filter(([, line]) => line.sort !== "byHand");
writeFileSync(
  "methods.d.ts",
  `// Made from routes.js.

import type * as api from "./model.js";

type Body<T> = {} extends T ? [body?: T] : [body: T];

export interface Methods {
${methods.map(declare).join("")}}
`,
);
copyFileSync("../../src/tidings/web/static/tidings-inbox.js", "inbox.js");
