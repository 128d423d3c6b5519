import { execFileSync, spawn } from "node:child_process";
import { join } from "node:path";
import { createInterface } from "node:readline";
import { beforeAll, expect, onTestFinished, test } from "vitest";
import { newPage, REPOSITORY } from "../e2e/harness/index.ts";
import { consent, startWorkspace } from "../e2e/mcp.ts";

const venv = join(REPOSITORY, ".cache/mcp-python");

beforeAll(() => {
  execFileSync("python3", ["-m", "venv", venv]);
  execFileSync(join(venv, "bin/pip"), ["install", "--quiet", "mcp==2.4.1"]);
}, 600_000);

test.each([
  ["auto", "2026-07-28"],
  ["legacy", "2025-11-25"],
])("the official Python client signs in, and calls tools in two apps (%s)", async (mode, revision) => {
  const { url } = await startWorkspace();
  const client = spawn(join(venv, "bin/python"), [join(import.meta.dirname, "client.py"), url, mode], {
    stdio: ["ignore", "pipe", "inherit"],
  });
  onTestFinished(() => void client.kill());
  const lines = createInterface(client.stdout)[Symbol.asyncIterator]();
  const next = async () => JSON.parse((await lines.next()).value);

  await consent(await newPage(), (await next()).open, "Python client");
  expect(await next()).toEqual({ revision, rows: [[["sales"]], [["stock"]]] });
});
