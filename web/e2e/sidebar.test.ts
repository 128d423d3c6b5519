import { expect, test } from "vitest";
import { hasFocus, openApp, PHONE, styleOf, textOf } from "./drop-in.ts";
import { axeViolations } from "./harness/index.ts";

test("it opens beside the page, resizes, and keeps its state across a reload", async () => {
  const { page, sidebar, button, composer } = await openApp({ props: { defaultOpen: false } });
  await button("Clicked 0").click();
  expect(await sidebar.count()).toBe(0);
  await button("Toggle agent").click();
  await hasFocus(composer);
  expect(await sidebar.boundingBox()).toEqual({ x: 820, y: 0, width: 380, height: 800 });
  expect((await page.getByRole("main").boundingBox()).width).toBe(820);
  await button("Clicked 1").waitFor();
  expect(await axeViolations(page)).toEqual([]);

  await page.mouse.move(820, 300);
  await page.mouse.down();
  await page.mouse.move(700, 300);
  await page.mouse.up();
  await page.getByRole("separator").press("ArrowLeft");
  await page.reload();
  expect((await sidebar.boundingBox()).width).toBe(520);

  await button("Full screen").click();
  expect((await page.getByRole("dialog").boundingBox()).width).toBe(1200);
  await page.getByRole("searchbox").waitFor();
  expect(await axeViolations(page)).toEqual([]);
  await composer.press("Escape");
  await page.getByRole("complementary").waitFor();
  await composer.press("Escape");
  await sidebar.waitFor({ state: "hidden" });
  await page.reload();
  expect(await button("Toggle agent").getAttribute("aria-expanded")).toBe("false");
});

test.each(["display: flex", "display: grid; grid-template-columns: 200px 1fr"])(
  "an app that its parent lays out with %s keeps that layout beside the sidebar",
  async (layout) => {
    const { page, button, composer } = await openApp({ props: { defaultOpen: false } });
    await page.locator("#root").evaluate((root, layout) => {
      root.style.cssText = layout;
      root.querySelector("main").style.flex = "1";
    }, layout);
    const closed = await page.getByRole("main").boundingBox();
    await button("Toggle agent").click();
    await composer.waitFor();
    expect(await page.getByRole("main").boundingBox()).toEqual({ ...closed, width: closed.width - 380 });
  },
);

test("its props set the side, the width, the greeting and the suggestions", async () => {
  const props = {
    position: "left",
    defaultSidebarWidth: 440,
    emptyStateText: "Ask away",
    suggestions: ["List my notes"],
    dynamicSuggestions: false,
  };
  const { page, sidebar, model, until } = await openApp({ props });
  expect(await sidebar.boundingBox()).toMatchObject({ x: 0, width: 440 });
  expect((await page.getByRole("main").boundingBox()).x).toBe(440);
  await textOf(page.locator(".empty")).toBe("Ask away\nList my notes");
  await page.getByText("List my notes").click();
  await until();
  expect(model.lastHeard()).toContain("List my notes");
});

test("on a phone it starts closed, opens over the page, and gives the focus back", async () => {
  const { page, sidebar, button } = await openApp({ browser: { ...PHONE, colorScheme: "dark" }, toggle: false });
  await button("Toggle agent").waitFor();
  expect(await sidebar.count()).toBe(0);
  await button("Toggle agent").press("Enter");
  expect(await page.getByRole("dialog").boundingBox()).toEqual({ x: 0, y: 0, width: 390, height: 760 });
  expect(await page.locator("#prose").evaluate((element) => !!element.closest("[inert]"))).toBe(true);
  expect(await axeViolations(page)).toEqual([]);
  await button("Close agent").click();
  await hasFocus(button("Toggle agent"));
});

test("neither side restyles the other, and the page's dark mode and variables carry over", async () => {
  const { page, sidebar, button, say, until } = await openApp();
  await say("Hello");
  await until();
  await page.mouse.move(0, 0);
  const addCss = (css) =>
    page.evaluate((css) => {
      const sheet = new CSSStyleSheet();
      sheet.replaceSync(css);
      document.adoptedStyleSheets = [...document.adoptedStyleSheets, sheet];
    }, css);
  const looks = () =>
    sidebar.evaluate((root) =>
      [root, ...root.querySelectorAll("*")].map((element) => {
        const { font, color, letterSpacing, textTransform, textAlign, padding } = getComputedStyle(element);
        return [
          font,
          color,
          letterSpacing,
          textTransform,
          textAlign,
          padding,
          JSON.stringify(element.getBoundingClientRect()),
        ].join();
      }),
    );
  expect(await page.evaluate(() => [document.styleSheets.length, document.adoptedStyleSheets.length])).toEqual([1, 0]);
  expect(await styleOf(button("Add note"), "borderTopStyle")).toBe("outset");
  const before = await looks();
  await addCss(`
    html { font-size: 40px }
    button, textarea { all: unset }
    * { color: red !important; font: italic 30px serif !important; letter-spacing: 4px; text-transform: uppercase; text-align: center; padding: 9px }
    .sidebar, .turn, svg { display: none }`);
  expect(await looks()).toEqual(before);

  await page.evaluate(() => document.documentElement.classList.add("dark"));
  await expect.poll(() => styleOf(sidebar, "backgroundColor")).toBe("rgb(26, 26, 26)");
  await addCss(":root { --switchboard-background: rgb(0 0 60) }");
  expect(await styleOf(sidebar, "backgroundColor")).toBe("rgb(0, 0, 60)");
});

test("typing in the chat does not set off the page's shortcuts", async () => {
  const { page, composer } = await openApp();
  await page.evaluate(() => {
    window.keys = [];
    document.addEventListener("keydown", ({ key }) => window.keys.push(key));
  });
  await composer.pressSequentially("g/?");
  await composer.press("Control+k");
  expect(await page.evaluate(() => window.keys)).toEqual(["Control", "k"]);
});

test("right to left, with replaced strings", async () => {
  const strings = { placeholder: "اسأل أي شيء", send: "إرسال" };
  const { page, model, composer, button, until } = await openApp({ config: { strings }, props: { position: "left" } });
  await page.evaluate(() => document.documentElement.setAttribute("dir", "rtl"));
  model.reply({ tool: "list-notes" });
  model.reply("مرحبا بك\n\n- واحد\n- اثنان");
  expect(await composer.getAttribute("placeholder")).toBe(strings.placeholder);
  await composer.fill("مرحبا");
  await button(strings.send).click();
  await until();
  expect((await page.locator(".bubble").boundingBox()).x).toBeLessThan(30);
  expect((await button(strings.send).boundingBox()).x).toBeLessThan(30);
  expect(await axeViolations(page)).toEqual([]);
});

test("the bare panel opens in its default mode, and keeps a draft under its own key", async () => {
  const { page, composer, button } = await openApp({
    view: "panel",
    props: { defaultMode: "cli", storageKey: "mine" },
  });
  await textOf(page.getByRole("tab", { selected: true })).toBe("CLI");
  expect(await button("Close agent").count()).toBe(0);
  await page.getByRole("tab", { name: "CLI" }).press("ArrowRight");
  await composer.fill("Unsent");
  const keys = await page.evaluate(() => Object.keys(localStorage));
  expect(keys.filter((key) => /draft|sidebar/.test(key))).toEqual([expect.stringContaining(":mine:draft:")]);
});

test("the bare chat shows the app's header and empty state in the app's styles", async () => {
  const { page, say, until } = await openApp({ view: "chat" });
  for (const text of ["My header", "My greeting"])
    expect(await styleOf(page.getByText(text), "color")).toBe("rgb(128, 0, 128)");
  await say("Hello");
  await until();
  expect(await page.getByText("My greeting").count()).toBe(0);
  expect(await axeViolations(page)).toEqual([]);
});
