import type { ReactNode } from "react";
import type { ActionOutput } from "switchboard-agent/client";
import { Badge } from "../../ui/index.ts";

export type Scope = ActionOutput<"resource-read">["scope"];

/** One file. The app matters for a shared one, and by default is the one at the root. */
export interface Address {
  scope: Scope;
  path: string;
  app?: string;
}

export const SCOPE_NAMES: Record<Scope, string> = { workspace: "Workspace", shared: "Shared", personal: "Personal" };

export function ScopeBadge({ scope }: { scope: Scope }): ReactNode {
  return (
    <Badge tone={scope === "workspace" ? "accent" : scope === "personal" ? "success" : undefined}>
      {SCOPE_NAMES[scope]}
    </Badge>
  );
}

export const hrefOf = ({ scope, path, app }: Address): string =>
  `/resources/${scope}?${new URLSearchParams({ path, ...(app && { app }) })}`;
