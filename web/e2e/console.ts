import { join } from "node:path";
import { expect } from "vitest";
import { axeViolations, newPage, REPOSITORY, signIn, startServer } from "./harness/index.ts";

export const COMPANY = { program: "switchboard", args: [join(REPOSITORY, "examples/company")] };

/** The parts of the console that tests use. */
export function consoleOn(page, server) {
  const role = (role) => (name) => page.getByRole(role, { name, exact: true });
  const dialog = page.getByRole("dialog");
  return {
    page,
    dialog,
    button: role("button"),
    link: role("link"),
    heading: role("heading"),
    field: (label) => page.getByLabel(label, { exact: true }),
    row: (hasText) => page.getByRole("row").filter({ hasText }),
    sees: (text) => page.getByText(text).first().waitFor(),
    open: (path) => page.goto(`${server.url}/console${path}`),
    submit: (name) => dialog.getByRole("button", { name, exact: true }).click(),
    async isAccessible() {
      await page.getByRole("status", { name: "Loading" }).first().waitFor({ state: "detached" });
      expect(await axeViolations(page)).toEqual([]);
    },
  };
}

/** A new browser, signed in as `client` if there is one. */
export async function browserOf(server, client, options) {
  const page = await newPage(options);
  if (client) await signIn(page.context(), client);
  return consoleOn(page, server);
}

/** The console of a new server, signed in as its owner. */
export async function openConsole(options = COMPANY, browser = {}) {
  const { server, model } = await startServer(options);
  const owner = await server.register();
  return { ...(await browserOf(server, owner, browser)), server, model, owner };
}
