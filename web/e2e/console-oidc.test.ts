import { generateKeyPairSync } from "node:crypto";
import Provider from "oidc-provider";
import { expect, onTestFinished, test } from "vitest";
import { browserOf } from "./console.ts";
import { listen, OWNER, startServer } from "./harness/index.ts";

const SECRET = "a secret: with+odd%characters";

const ACCOUNTS = {
  ada: { email: "Ada@Example.test", email_verified: true },
  owner: { email: OWNER.email, email_verified: true },
  heir: { email: "ada@example.test", email_verified: true },
  unverified: { email: OWNER.email, email_verified: false },
  outsider: { email: "eve@example.test.other.test", email_verified: true },
};

const KEYS = {
  RS256: () => generateKeyPairSync("rsa", { modulusLength: 2048 }),
  ES256: () => generateKeyPairSync("ec", { namedCurve: "P-256" }),
};

/** A server that trusts a real `oidc-provider`, at which whoever `signInAs` names is signed in without a form. */
async function start(algorithm, method, env) {
  let account = "";
  let provider = null;
  const site = await listen(async (request, response) => {
    if (!request.url.startsWith("/interaction/")) return provider.callback()(request, response);
    const grant = new provider.Grant({ accountId: account, clientId: "switchboard" });
    grant.addOIDCScope("openid email");
    const granted = { login: { accountId: account }, consent: { grantId: await grant.save() } };
    await provider.interactionFinished(request, response, account ? granted : { error: "access_denied" });
  });
  onTestFinished(site.close);
  const oidc = { OIDC_ISSUER: site.url, OIDC_CLIENT_ID: "switchboard", OIDC_CLIENT_SECRET: SECRET, OIDC_NAME: "Acme" };
  const { server } = await startServer({ env: { ...oidc, ...env } });
  const client = {
    client_id: "switchboard",
    client_secret: SECRET,
    redirect_uris: [`${server.url}/_agent-native/auth/oidc/callback`],
    id_token_signed_response_alg: algorithm,
    token_endpoint_auth_method: method,
  };
  provider = new Provider(site.url, {
    clients: [client],
    clientAuthMethods: [method],
    jwks: { keys: [KEYS[algorithm]().privateKey.export({ format: "jwk" })] },
    claims: { email: ["email", "email_verified"] },
    features: { devInteractions: { enabled: false } },
    pkce: { required: () => true },
    ttl: { AccessToken: 600, Grant: 600, IdToken: 600, Interaction: 600, Session: 600 },
    findAccount: (_, sub) => ({ accountId: sub, claims: () => ({ sub, ...ACCOUNTS[sub] }) }),
  });
  const owner = await server.register();
  const browser = await browserOf(server);
  const signInAs = async (name, path = "/runs") => {
    account = name;
    await browser.page.context().clearCookies();
    await browser.open(path);
    await browser.link("Continue with Acme").click();
  };
  const person = async () => (await browser.page.request.get(`${server.url}/_agent-native/auth/session`)).json();
  return { ...browser, server, owner, signInAs, person };
}

test("a verified address in an allowed domain signs in, and nobody else does", async () => {
  const env = { OIDC_ALLOWED_DOMAINS: "other.test, @Example.test" };
  const { page, owner, signInAs, person, heading, sees } = await start("RS256", "client_secret_basic", env);
  let callback = "";
  page.on("request", (request) => {
    if (request.url().includes("/oidc/callback?")) callback = request.url();
  });
  await signInAs("ada");
  await heading("Runs").waitFor();
  expect(await person()).toMatchObject({ email: "ada@example.test", role: "member" });

  await page.context().clearCookies();
  await page.goto(callback);
  await sees("began in another browser");

  await signInAs("owner");
  await heading("Runs").waitFor();
  expect((await person()).role).toBe("owner");
  for (const [account, refusal] of [
    ["unverified", "has not verified"],
    ["outsider", "cannot sign in here"],
    ["heir", "belongs to another account"],
    ["", "access_denied"],
  ]) {
    await signInAs(account);
    await sees(refusal);
  }
  await owner.action("deactivate-user", { email: "ada@example.test" });
  await signInAs("ada");
  await sees("was deactivated");
});

test("with no allowed domains, it takes an invitation", async () => {
  const { owner, signInAs, person, heading, sees } = await start("ES256", "client_secret_post", {});
  await signInAs("ada");
  await sees("ask an admin for an invitation");
  await owner.action("invite-user", { email: "ada@example.test", role: "admin" });
  await signInAs("ada", "/sign-in?next=/console/people");
  await heading("People").waitFor();
  expect((await person()).role).toBe("admin");
});
