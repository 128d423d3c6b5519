import { join } from "node:path";
import { Client, StreamableHTTPClientTransport, UnauthorizedError } from "@modelcontextprotocol/client";
import { build } from "vite";
import { expect, onTestFinished, test } from "vitest";
import { axeViolations, listen, newPage } from "./harness/index.ts";
import { consent, startWorkspace } from "./mcp.ts";

async function serve(handler) {
  const site = await listen(handler);
  onTestFinished(site.close);
  return site.url;
}

async function connect(url, options, mode = "auto") {
  const client = new Client({ name: "test", version: "1" }, { versionNegotiation: { mode } });
  await client.connect(new StreamableHTTPClientTransport(new URL(url), options));
  onTestFinished(() => client.close());
  return client;
}

/** Keeps what the official client asks to have kept. */
function credentials(redirectUrl) {
  const kept = {};
  const keep = (name) => (value) => void Object.assign(kept, { [name]: value });
  return {
    kept,
    redirectUrl,
    clientMetadata: { client_name: "TypeScript client", redirect_uris: [redirectUrl] },
    clientInformation: () => kept.client,
    saveClientInformation: keep("client"),
    tokens: () => kept.tokens,
    saveTokens: keep("tokens"),
    codeVerifier: () => kept.verifier,
    saveCodeVerifier: keep("verifier"),
    discoveryState: () => kept.discovery,
    saveDiscoveryState: keep("discovery"),
    redirectToAuthorization: keep("link"),
    invalidateCredentials: () => keep("tokens")(undefined),
  };
}

const screenshot = (page, name) =>
  process.env.SCREENSHOTS && page.screenshot({ path: `${process.env.SCREENSHOTS}/mcp-${name}.png` });

test("the official client signs in, calls two apps, and loses one and then all in the console", async () => {
  const { server, url } = await startWorkspace();
  const callback = await serve((_, response) => response.end("Connected"));
  const authProvider = credentials(`${callback}/callback`);
  await expect(connect(url, { authProvider })).rejects.toThrow(UnauthorizedError);

  const page = await newPage();
  await consent(page, authProvider.kept.link.href, "TypeScript client", async () => {
    expect(await page.getByRole("main").innerText()).toMatch(new RegExp(`${new URL(callback).host}[^]*Sales[^]*Stock`));
    expect(await axeViolations(page)).toEqual([]);
    await screenshot(page, "consent");
  });
  await page.waitForURL(`${callback}/**`);
  await new StreamableHTTPClientTransport(new URL(url), { authProvider }).finishAuth(new URL(page.url()).searchParams);

  const query = (client, app) =>
    client.callTool({ name: `${app}__run-query`, arguments: { sql: "SELECT app FROM t WHERE n = 1" } });
  const clients = [await connect(url, { authProvider }), await connect(url, { authProvider }, "legacy")];
  expect(clients.map((client) => client.getNegotiatedProtocolVersion())).toEqual(["2026-07-28", "2025-11-25"]);
  for (const client of clients) {
    await client.listTools();
    // It has to refresh.
    authProvider.kept.tokens.access_token = "mcp_stale";
    for (const app of ["sales", "stock"]) expect((await query(client, app)).structuredContent.rows).toEqual([[app]]);
    expect(
      (await client.callTool({ name: "ask_app", arguments: { app: "sales", message: "Hi" } })).structuredContent
        .response,
    ).toBe("OK");
  }

  await page.goto(`${server.url}/console/agents?client=cursor`);
  expect(await page.getByLabel("MCP URL").inputValue()).toBe(url);
  await page.getByLabel("Selected apps").check();
  await page.getByLabel("Stock").uncheck();
  await page.getByRole("button", { name: "Save" }).click();
  await page.getByText("Saved").waitFor();
  await expect(query(clients[0], "stock")).rejects.toThrow("may not reach stock");
  expect(await axeViolations(page)).toEqual([]);
  await page.setViewportSize({ width: 1200, height: 1000 });
  await screenshot(page, "agents");

  await page.getByRole("row", { name: "TypeScript client" }).getByRole("button", { name: "Revoke" }).click();
  await page.getByRole("dialog").getByRole("button", { name: "Revoke" }).click();
  await page.getByText("No client is connected").waitFor();
  await expect(query(clients[0], "sales")).rejects.toThrow(UnauthorizedError);
});

async function bundle(name) {
  const lib = { entry: join(import.meta.dirname, "mcp-host", name), name: "bundle", formats: ["iife"] };
  const define = { "process.env.NODE_ENV": '"production"' };
  const [{ output }] = await build({
    configFile: false,
    logLevel: "error",
    define,
    oxc: { jsx: { development: false } },
    build: { write: false, lib },
  });
  return output[0].code;
}

let bridge = "";

/** Calls a tool, and shows its view as a host does: on an origin of its own, under the policy that it declares. */
async function inHost({ owner, url }, name, input, theme = "light") {
  const { token } = await owner.action("create-access-token", { name: "host" });
  const client = await connect(url, { requestInit: { headers: { authorization: `Bearer ${token}` } } });
  const tool = (await client.listTools()).tools.find((tool) => tool.name === name);
  const [view] = (await client.readResource({ uri: tool._meta.ui.resourceUri })).contents;
  expect(view.mimeType).toBe("text/html;profile=mcp-app");
  const policy = `default-src 'none'; script-src 'unsafe-inline'; frame-src ${view._meta.ui.csp.frameDomains.join(" ")}`;
  const html = { "content-type": "text/html" };
  const sandbox = await serve((_, response) =>
    response.writeHead(200, { ...html, "content-security-policy": policy }).end(view.text),
  );

  const page = await newPage();
  await page.goto(await serve((_, response) => response.writeHead(200, html).end("<!doctype html><body>")));
  await page.exposeFunction("server", (params) => client.callTool(params));
  bridge ||= await bundle("main.ts");
  await page.addScriptTag({ content: bridge });
  const result = await client.callTool({ name, arguments: input });
  await page.evaluate((shown) => window.show(shown), { url: sandbox, input, result, theme });
  return { page, view: page.frameLocator("iframe") };
}

test("a chart renders through the official host bridge", async () => {
  const { page, view } = await inHost(
    await startWorkspace(),
    "sales__run-query",
    { sql: "SELECT app, n FROM t" },
    "dark",
  );
  await expect.poll(() => view.locator("svg[role=img] path.filled").getAttribute("d")).toMatch(/^(M[^z]+z){3}$/);
  await expect.poll(() => page.locator("iframe").evaluate((frame) => frame.clientHeight)).toBeGreaterThan(220);
  await screenshot(page, "chart");
  await view.getByRole("button", { name: "Table" }).click();
  await view.getByRole("cell", { name: "shop" }).waitFor();
});

test("open_app previews a page, whose actions and messages go through the host", async () => {
  const workspace = await startWorkspace({
    "sales/app.toml": 'name = "Sales"\nsql = "sqlite:data.sql"\nui = "ui"',
    "sales/ui/index.html":
      '<!doctype html><meta charset="utf-8"><body><main></main><script src="/sales/page.js"></script>',
    "sales/ui/page.js": await bundle("page.tsx"),
  });
  const { page, view } = await inHost(workspace, "open_app", { app: "sales", path: "/totals?year=1" });
  await view.frameLocator("iframe").getByRole("button", { name: "Explain 8" }).click();
  await expect.poll(() => page.evaluate(() => window.heard.length)).toBe(2);
  await screenshot(page, "preview");
  await view.getByRole("button", { name: "Open in browser" }).click();
  await expect
    .poll(() => page.evaluate(() => window.heard))
    .toMatchObject([
      { content: [{ type: "text", text: "The total is 8" }] },
      { role: "user", content: [{ type: "text", text: "Explain this" }] },
      { url: `${workspace.server.url}/sales/totals?year=1` },
    ]);

  // Anyone may frame a preview, so it must be unable to use the session.
  const preview = await fetch(`${workspace.server.url}/sales/?mcp-app`);
  expect(preview.headers.get("content-security-policy")).toContain("connect-src 'none'");
});
