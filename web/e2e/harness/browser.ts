import { existsSync } from "node:fs";
import { delimiter, join } from "node:path";
import axe from "axe-core";
import { type Browser, chromium, type Page } from "playwright-core";

function findChromium(): string {
  const folders = process.env.PATH?.split(delimiter) ?? [];
  const names = ["chromium", "chromium-browser", "google-chrome"];
  const found =
    process.env.CHROMIUM ?? names.flatMap((name) => folders.map((folder) => join(folder, name))).find(existsSync);
  if (!found) throw new Error("The browser tests need Chromium. Install it, or set CHROMIUM to its path.");
  return found;
}

export function launchBrowser(): Promise<Browser> {
  const args = [
    "--disable-gpu",
    "--disable-quic",
    "--use-fake-device-for-media-stream",
    "--use-fake-ui-for-media-stream",
  ];
  return chromium.launch({ executablePath: findChromium(), args });
}

/** What axe finds wrong with the page as it is now, a line for each element. */
export async function axeViolations(page: Page): Promise<string[]> {
  await page.evaluate(axe.source);
  const violations = await page.evaluate(async () => {
    // A colour that is still fading would be measured half way.
    const roots = [document, ...[...document.querySelectorAll("*")].flatMap((element) => element.shadowRoot ?? [])];
    for (const animation of roots.flatMap((root) => root.getAnimations()))
      if (animation instanceof CSSTransition) animation.finish();
    return (await (window as unknown as { axe: typeof axe }).axe.run({ resultTypes: ["violations"], preload: false }))
      .violations;
  });
  return violations.flatMap(({ id, nodes }) =>
    nodes.map(({ html, failureSummary }) => `${id}: ${html}\n${failureSummary}`),
  );
}

/** Collects the page's errors: uncaught ones, React's warnings, and breaches of its content security policy. */
export function watchErrors(page: Page, errors: string[]): void {
  page.on("pageerror", (error) => errors.push(error.stack ?? error.message));
  page.on("console", (message) => {
    // Requests fail on purpose in many tests.
    if (message.type() === "error" && !/^Failed to load resource|blocked by CORS/.test(message.text()))
      errors.push(message.text());
  });
}
