import type { Browser, BrowserContext, BrowserContextOptions, Page } from "playwright-core";
import { expect, onTestFinished } from "vitest";
import { launchBrowser, watchErrors } from "./browser.ts";
import { type FakeModel, startModel } from "./model.ts";
import { type Client, Server, type ServerOptions } from "./server.ts";

export { axeViolations } from "./browser.ts";
export { listen } from "./listen.ts";
export { type FakeModel, gate } from "./model.ts";
export { binary, Client, OWNER, REPOSITORY, SETUP_TOKEN, Server } from "./server.ts";
export { startSite } from "./site.ts";

/** The real server on empty data, with a scripted model. Both end with the test. */
export async function startServer(options: ServerOptions = {}): Promise<{ server: Server; model: FakeModel }> {
  const model = await startModel();
  // With no key, the server looks for Ollama, and must not find this machine's own.
  const env = {
    OLLAMA_HOST: model.url,
    AGENT_MODEL: "anthropic/claude-test",
    ANTHROPIC_API_KEY: "test-key",
    ANTHROPIC_BASE_URL: model.url,
  };
  const server = new Server({ ...options, env: { ...env, ...options.env } });
  onTestFinished(async () => {
    await server.close();
    model.close();
  });
  await server.start();
  return { server, model };
}

/** Shared by the tests of one worker, and gone when its pipe closes. */
let browser: Promise<Browser> | undefined;

/** A page in a new profile. The test fails if the page logs or throws an error that the test leaves in `errors`. */
export async function newPage(options: BrowserContextOptions = {}, errors: string[] = []): Promise<Page> {
  browser ??= launchBrowser();
  const context = await (await browser).newContext({ viewport: { width: 1200, height: 800 }, ...options });
  context.on("page", (page) => watchErrors(page, errors));
  onTestFinished(async ({ task }) => {
    const folder = process.env.SCREENSHOTS;
    if (folder)
      await context.pages()[0]?.screenshot({ path: `${folder}/${task.name.replace(/\W+/g, "-").slice(0, 60)}.png` });
    await context.close();
    expect(errors).toEqual([]);
  });
  return context.newPage();
}

/** Gives a profile the session of `client`, on every loopback port. */
export async function signIn(context: BrowserContext, client: Client): Promise<void> {
  const [name = "", value = ""] = client.headers.cookie?.split("=") ?? [];
  await context.addCookies([{ name, value, domain: "127.0.0.1", path: "/" }]);
}
