import { listen, shared } from "../browser.ts";
import { Store } from "../store.ts";

type Theme = "light" | "dark";

export const pageTheme = new Store<{ theme: Theme }>({ theme: "light" });

/** The theme that the page names, in any of the usual ways. */
function namedTheme(): Theme | undefined {
  const roots = [document.body, document.documentElement];
  const schemes = getComputedStyle(document.body).colorScheme.replace(/\s*only\s*/, "");
  const names = roots.flatMap((root) => [root.dataset.theme, root.dataset.bsTheme, ...root.classList]);
  return [...names, schemes].find((name) => name === "light" || name === "dark");
}

/** Keeps `pageTheme` current until the result is called. */
export const followPageTheme: () => () => void = /* @__PURE__ */ shared(() => {
  const system = matchMedia("(prefers-color-scheme: dark)");
  const update = (): void => pageTheme.set({ theme: namedTheme() ?? (system.matches ? "dark" : "light") });
  const observer = new MutationObserver(update);
  for (const root of [document.body, document.documentElement]) observer.observe(root, { attributes: true });
  const stop = listen(system, "change", update);
  update();
  return () => {
    observer.disconnect();
    stop();
  };
});
