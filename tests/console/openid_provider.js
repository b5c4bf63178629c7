// npm's oidc-provider on loopback, with a form of our own to name who signs in. It prints its issuer.
// Some people's ID tokens are spoiled on the way out, as a faulty or mixed-up provider would.

import { generateKeyPairSync, sign } from "node:crypto";
import { once } from "node:events";
import { createServer } from "node:http";
import Provider from "oidc-provider";

const PEOPLE = {
  grace: { name: "Grace Hopper", groups: ["staff", "helpdesk"] },
  root: { name: "<b>Root</b>", groups: ["helpdesk", "platform"] },
  sam: { name: "Sam Sales", groups: ["sales"] },
  nogroups: { groups: undefined },
  unverified: { email: "grace@example.com", email_verified: false },
};
const SPOILED = {
  audience: { aud: "another-app" },
  nonce: { nonce: "another" },
  issuer: { iss: "http://127.0.0.1:1" },
  expired: { exp: 1 },
  signature: {},
  unsigned: {},
  resigned: {}, // Nothing is wrong with it, which shows that the others are refused for what is.
};

const [key, otherKey] = [0, 1].map(() => generateKeyPairSync("ec", { namedCurve: "P-256" }).privateKey);
const server = createServer().listen(0, "127.0.0.1");
await once(server, "listening");

const provider = new Provider(`http://127.0.0.1:${server.address().port}`, {
  // For a native client, any port of loopback may be redirected to.
  clients: [{
    client_id: "tidings", client_secret: "the secret", application_type: "native", id_token_signed_response_alg: "ES256",
    redirect_uris: ["http://127.0.0.1/console/sign-in/oidc/callback"],
  }],
  jwks: { keys: [key.export({ format: "jwk" })] },
  cookies: { keys: ["for tests"] },
  claims: { profile: ["name"], email: ["email", "email_verified"], groups: ["groups"] },
  features: { devInteractions: { enabled: false } },
  pkce: { required: () => true },
  renderError: (context, error) => (context.body = error),
  findAccount: (_, sub) => ({
    accountId: sub,
    claims: () => ({ sub, email: `${sub}@example.com`, email_verified: true, groups: ["platform"], ...PEOPLE[sub] }),
  }),
});

provider.use(async (context, next) => {
  if (context.path.startsWith("/interaction/")) return interact(context);
  await next();
  if (context.body?.id_token) context.body.id_token = spoil(context.body.id_token);
});

async function interact(context) {
  const accountId = context.query.who;
  if (!accountId) return (context.body = '<!doctype html><form><input name="who" aria-label="Who"></form>');
  const { params } = await provider.interactionDetails(context.req, context.res);
  const grant = new provider.Grant({ accountId, clientId: params.client_id });
  grant.addOIDCScope(params.scope);
  const declined = { error: "access_denied", error_description: "They declined." };
  const result = accountId === "declines" ? declined : { login: { accountId }, consent: { grantId: await grant.save() } };
  context.redirect(await provider.interactionResult(context.req, context.res, result));
}

function spoil(token) {
  const [header, claims] = token.split(".", 2).map((part) => JSON.parse(Buffer.from(part, "base64url")));
  if (!SPOILED[claims.sub]) return token;
  const parts = [claims.sub === "unsigned" ? { ...header, alg: "none" } : header, { ...claims, ...SPOILED[claims.sub] }];
  const signed = parts.map((part) => Buffer.from(JSON.stringify(part)).toString("base64url")).join(".");
  const signer = { key: claims.sub === "signature" ? otherKey : key, dsaEncoding: "ieee-p1363" };
  return `${signed}.${claims.sub === "unsigned" ? "" : sign("sha256", Buffer.from(signed), signer).toString("base64url")}`;
}

server.on("request", provider.callback());
console.log(`issuer ${provider.issuer}`);
