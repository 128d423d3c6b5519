// What the tests of MCP clients share.
import { mkdirSync, mkdtempSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { dirname, join } from "node:path";
import { onTestFinished } from "vitest";
import { OWNER, startServer } from "./harness/index.ts";

const analyst = (id, name) => ({
  [`${id}/app.toml`]: `name = "${name}"\ndescription = "Figures about ${id}"\nsql = "sqlite:data.sql"`,
  [`${id}/data.sql`]: `CREATE TABLE t (app TEXT, n INTEGER); INSERT INTO t VALUES ('${id}', 1), ('web', 4), ('shop', 3);`,
});

/** Dispatch, two apps with a database each, and these files below `apps/`. */
export async function startWorkspace(files = {}, env = {}) {
  const folder = mkdtempSync(join(tmpdir(), "switchboard-mcp-"));
  onTestFinished(() => rmSync(folder, { recursive: true, force: true }));
  for (const [path, content] of Object.entries({
    ...analyst("sales", "Sales"),
    ...analyst("stock", "Stock"),
    ...files,
  })) {
    mkdirSync(dirname(join(folder, "apps", path)), { recursive: true });
    writeFileSync(join(folder, "apps", path), content);
  }
  const { server, model } = await startServer({ program: "switchboard", args: [folder], env });
  return { server, model, owner: await server.register(), url: `${server.url}/_agent-native/mcp` };
}

/** Follows a client's link as someone who is not signed in yet, and allows it. */
export async function consent(page, url, client, inspect = async () => {}) {
  await page.goto(url);
  await page.getByLabel("Email").fill(OWNER.email);
  await page.getByLabel("Password").fill(OWNER.password);
  await page.getByRole("button", { name: "Sign in" }).click();
  await page.getByRole("heading", { name: `Connect ${client}?` }).waitFor();
  await inspect();
  await page.getByRole("button", { name: "Allow" }).click();
}
