import { fileURLToPath } from "node:url";
import { expect, onTestFinished } from "vitest";
import { newPage, signIn, startServer, startSite } from "./harness/index.ts";

export const PHONE = { viewport: { width: 390, height: 760 }, hasTouch: true, isMobile: true };

/** The parts of the chat that tests use. */
export function chatOn(page) {
  const composer = page.getByRole("textbox", { name: "Message" });
  const turns = page.locator(".turn");
  const button = (name) => page.getByRole("button", { name, exact: true });
  return {
    page,
    composer,
    turns,
    button,
    sidebar: page.locator(".sidebar"),
    alert: page.getByRole("alert"),
    async say(message) {
      await composer.fill(message);
      await composer.press("Enter");
    },
    /** Waits until the newest turn has this status. */
    until: (status = "done") => page.locator(`.turn[data-last][data-status=${status}]`).waitFor(),
    reply: () => turns.last().locator(".reply").innerText(),
    send: (message) => page.evaluate((message) => window.agent.sendToAgentChat(message), message),
  };
}

/** The test app in a browser, signed in as the owner of a new server. */
export async function openApp({ server: options, browser, errors, before, props, ...setup } = {}) {
  const { server, model } = await startServer(options);
  const owner = await server.register();
  const site = await startSite(fileURLToPath(new URL("app/dist", import.meta.url)), () => server.url);
  onTestFinished(site.close);
  const page = await newPage(browser, errors);
  await signIn(page.context(), owner);
  const app = { ...chatOn(page), server, model, owner, site };
  await page.context().addInitScript(
    (setup) => {
      window.setup = { ...setup, ...window.setup };
    },
    { ...setup, props: { defaultOpen: true, ...props } },
  );
  await before?.(app);
  await page.goto(site.url);
  return app;
}

export const textOf = (locator) => expect.poll(() => locator.innerText());
export const valueIn = (locator) => expect.poll(() => locator.inputValue());
export const styleOf = (locator, property) =>
  locator.evaluate((element, name) => getComputedStyle(element)[name], property);
export const hasFocus = (locator) =>
  expect.poll(() => locator.evaluate((element) => element.matches(":focus"))).toBe(true);
