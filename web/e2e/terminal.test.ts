import { expect, test } from "vitest";
import { openApp, styleOf, textOf } from "./drop-in.ts";
import { axeViolations } from "./harness/index.ts";

const isRunning = (pid) => {
  try {
    return process.kill(pid, 0);
  } catch {
    return false;
  }
};

test("under --dev the CLI tab is a real terminal, without the server's keys, that ends with its page", async () => {
  const errors = [];
  const server = { args: ["--dev"], env: { TERMINAL_COMMANDS: "sh" } };
  const { page, send, button } = await openApp({ server, errors });
  await page.getByRole("tab", { name: "CLI" }).click();
  await page.locator(".console [data-ready]").waitFor();
  const rows = page.locator(".xterm-rows");
  await page.keyboard.type('echo "key=$ANTHROPIC_API_KEY. pid=$$."; tty\n');
  await textOf(rows).toMatch(/key=\. pid=\d+\.\s+\/dev\//);
  const pid = Number(/pid=(\d+)/.exec(await rows.innerText())[1]);
  expect(await styleOf(rows, "color")).toBe("rgb(255, 255, 255)");
  expect(await axeViolations(page)).toEqual([]);

  await page.getByRole("tab", { name: "Chat", exact: true }).click();
  await send({ type: "code", message: "echo $((6 * 7))" });
  await textOf(rows).toMatch(/^42\s*$/m);

  await button("Full screen").click();
  await expect.poll(async () => (await rows.boundingBox()).width).toBeGreaterThan(1000);
  await page.locator(".xterm-screen").click();
  await page.keyboard.type("stty size\n");
  await textOf(rows).toMatch(/^\d+\s1\d\d\s*$/m);

  await page.reload();
  await expect.poll(() => isRunning(pid)).toBe(false);
  await page.getByRole("tab", { name: "CLI" }).click();
  await page.locator(".console [data-ready]").waitFor();
  await page.keyboard.type("exit\n");
  await textOf(page.getByRole("status")).toBe("The program has ended.");
  // The policy refuses xterm's own style elements, whose rules are adopted instead.
  expect(errors.splice(0).filter((error) => !error.includes("inline style"))).toEqual([]);
});

test("without --dev there is no CLI tab, and a code request says why and stays on screen", async () => {
  const { page, send, composer, model } = await openApp();
  await composer.waitFor();
  expect(await page.getByRole("tab", { name: "CLI" }).count()).toBe(0);
  await send({ type: "code", message: "Add a dark mode" });
  await textOf(page.getByRole("status")).toMatch(/serve --dev[\s\S]*Add a dark mode/);
  expect(await axeViolations(page)).toEqual([]);
  expect(model.requests).toEqual([]);
});
