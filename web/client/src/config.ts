import { Store, useSelected } from "./store.ts";
import { english, type Strings } from "./strings.ts";

export interface AgentConfig {
  /** The server's address. Default: the page's own origin. */
  url?: string;
  /** The id of the app to talk to. Default: the root app, which is Dispatch in a workspace. */
  app?: string;
  /** Gets a short-lived token from the app's own backend. It is called again when the token expires. */
  getToken?: () => Promise<string>;
  /** Whether `sendToAgentChat` submits when its caller does not say. Default: true. */
  submit?: boolean;
  /** Default: the page's theme, or the system's where the page names none. */
  theme?: "light" | "dark";
  strings?: Partial<Strings>;
  /** Opens a path that the agent asked for. Default: `history.pushState`, then a `popstate` event. */
  navigate?: (path: string) => void;
  /** Adds a button to the notice that a session has ended. */
  onSignIn?: () => void;
}

export const config = new Store<AgentConfig>({});

/** Changes the given settings and keeps the rest. Set `url`, `app` and `getToken` before the first render. */
export function configureAgent(settings: AgentConfig): void {
  config.patch(settings);
}

type Translate = (name: keyof Strings, values?: Record<string, string | number>) => string;

export const text: Translate = (name, values) =>
  (config.get().strings?.[name] ?? english[name]).replace(/\{(\w+)\}/g, (all, key) => String(values?.[key] ?? all));

/** `text`, for a component that must follow a change of language. */
export function useText(): Translate {
  useSelected(config, (settings) => settings.strings);
  return text;
}
