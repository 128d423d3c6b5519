// The official conformance suite, at the endpoint of an app whose tools come from fixture.ts.
import { execFile } from "node:child_process";
import { request as forward } from "node:http";
import { join } from "node:path";
import { expect, onTestFinished, test } from "vitest";
import { listen } from "../e2e/harness/index.ts";
import { startWorkspace } from "../e2e/mcp.ts";
import { startFixture } from "./fixture.ts";

const here = (path) => join(import.meta.dirname, path);

test.each(["2025-11-25", "2026-07-28"])("revision %s passes, apart from what does not apply", async (revision) => {
  // The suite cannot send a token, so it goes through a proxy that adds one.
  const proxy = await listen((request, response) => {
    const headers = { ...request.headers, authorization: `Bearer ${token}` };
    const onward = forward(server.url + request.url, { method: request.method, headers }, (answer) =>
      answer.pipe(response.writeHead(answer.statusCode, answer.headers)),
    );
    request.pipe(onward.on("error", () => response.destroy()));
  });
  const fixture = await startFixture();
  onTestFinished(() => [proxy, fixture].forEach(({ close }) => void close()));
  const { server, owner } = await startWorkspace(
    { "fixture/app.toml": `mcp = "${fixture.url}"` },
    { APP_URL: proxy.url },
  );
  const { token } = await owner.action("create-access-token", { name: "conformance" });
  await owner.get("/../fixture/_agent-native/actions");

  const suite = ["--import", here("node-20.js"), here("node_modules/@modelcontextprotocol/conformance/dist/index.js")];
  const options = ["--url", `${proxy.url}/fixture/_agent-native/mcp`, "--requirements", revision];
  const baseline = ["--expected-failures", here(`not-applicable-${revision}.yml`)];
  const [failure, output] = await new Promise((resolve) =>
    execFile(
      process.execPath,
      [...suite, "server", ...options, ...baseline],
      { cwd: server.folder },
      (error, out, log) => resolve([error, out + log]),
    ),
  );
  console.log(output.slice(failure ? 0 : output.indexOf("=== SUMMARY")));
  expect(failure?.code).toBeUndefined();
});
