import { inBrowser, listen, shared } from "../browser.ts";
import { config } from "../config.ts";
import { Store } from "../store.ts";
import { connect, connection, onNotice } from "./connection.ts";
import { AgentError, request } from "./http.ts";

/** What the person sees in this browser tab. */
export interface Screen {
  url?: string;
  navigation?: unknown;
  selection?: unknown;
  [key: string]: unknown;
}

export const screen = new Store<Screen>({ url: undefined, navigation: undefined, selection: undefined });

/** The JSON that the server holds under each key. */
const saved = new Map<string, string>();
let saving: Promise<unknown> = Promise.resolve();

/** Tells the agent what is on screen, under `navigation`, `selection` or a key of your own. `null` clears the key. */
export function setClientAppState(key: "navigation" | "selection" | (string & {}), value: unknown): void {
  // A key that this page has not set may be on the server from before a reload.
  const now = screen.get();
  if (!inBrowser || (key in now && JSON.stringify(now[key] ?? null) === JSON.stringify(value ?? null))) return;
  screen.patch({ [key]: value ?? undefined });
  if (connection.get().server) saveQuietly();
}

/** The page's address, without the values of parameters that look like credentials. */
export function withoutSecrets(url: string): string {
  return url.replace(/([?#&][\w.-]*(?:token|secret|password|key|code|signature)=)[^&#]*/gi, "$1hidden");
}

export function describeScreen(): string {
  return inBrowser
    ? `The user's screen: ${JSON.stringify({ ...screen.get(), url: withoutSecrets(location.href) })}`
    : "";
}

async function save(): Promise<void> {
  const changed = Object.entries(screen.get()).map(async ([key, value = null]) => {
    const json = JSON.stringify(value);
    if (saved.get(key) === json) return;
    const path = `/application-state/${encodeURIComponent(key)}`;
    try {
      await request(path, value === null ? { method: "DELETE" } : { method: "PUT", json: value });
    } catch (error) {
      if (!(error instanceof AgentError) || ![400, 413].includes(error.status)) throw error;
      // The app's mistake must not block the chat, nor leave the agent looking at an older value.
      console.error(`setClientAppState("${key}"): ${error.message}`);
      await request(path, { method: "DELETE" }).catch(() => {});
    }
    saved.set(key, json);
  });
  await Promise.all(changed);
}

/** Resolves once the server knows the screen as it is now. */
export function saveScreen(): Promise<void> {
  const url = withoutSecrets(location.href);
  if (url !== screen.get().url) screen.patch({ url });
  const next = saving.then(save);
  saving = next.catch(() => {});
  return next;
}

/** A failure here is made good, or shown, when the next message is sent. */
function saveQuietly(): void {
  saveScreen().catch(() => {});
}

function navigate(path: string): void {
  if (new URL(path, location.href).origin !== location.origin) return;
  const open = config.get().navigate;
  if (open) open(path);
  else {
    history.pushState(null, "", path);
    dispatchEvent(new PopStateEvent("popstate"));
  }
  saveQuietly();
}

/** Keeps the server told of this tab's address, and follows the agent's `navigate`, until the result is called. */
export const shareScreen: () => () => void = /* @__PURE__ */ shared(() => {
  const { navigation } = window as { navigation?: EventTarget };
  const stops = [
    navigation ? listen(navigation, "currententrychange", saveQuietly) : listen(window, "popstate", saveQuietly),
    onNotice((notice) => {
      if (notice.type === "navigate") navigate(notice.path);
      if (notice.type === "ready") {
        saved.clear();
        saveQuietly();
      }
    }),
    connect(),
  ];
  return () => {
    for (const stop of stops) stop();
  };
});
