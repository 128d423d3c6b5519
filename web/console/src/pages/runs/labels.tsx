import type { ReactNode } from "react";
import type { ActionOutput } from "switchboard-agent/client";
import { useActionQuery } from "switchboard-agent/client";
import { useMe } from "../../auth/session.ts";
import { Badge, Filter, type Tone, useParam } from "../../ui/index.ts";

export type Run = ActionOutput<"get-run">["run"];

export const STATUSES: Record<Run["status"], [label: string, tone?: Tone]> = {
  queued: ["Queued"],
  running: ["Running", "accent"],
  waiting: ["Waiting", "warning"],
  done: ["Done", "success"],
  failed: ["Failed", "danger"],
  stopped: ["Stopped"],
};

export function Status({ status }: { status: Run["status"] }): ReactNode {
  const [label, tone] = STATUSES[status];
  return <Badge tone={tone}>{label}</Badge>;
}

const SURFACES: Record<string, string> = {
  chat: "Chat",
  http: "HTTP",
  cli: "CLI",
  slack: "Slack",
  email: "Email",
  telegram: "Telegram",
  whatsapp: "WhatsApp",
  mcp: "MCP",
  a2a: "A2A",
  job: "Job",
};

export const surfaceName = (surface: string): string => SURFACES[surface] ?? surface;

/** Someone else's words are not in a list, so their run goes by the end of its id. */
export const titleOf = (run: Run): string => run.title || `Run ${run.id.slice(-8)}`;

const HOUR = 3_600_000;

/** The start of a period of hours. It moves on the hour, so that a query's input stays the same between renders. */
export const hoursAgo = (hours: number): number => Math.floor(Date.now() / HOUR - hours) * HOUR;

/** What `CommonFilters` has put in the address. */
export function useCommonFilters(): { app?: string; person?: string; surface?: string; since?: number } {
  const hours = Number(useParam("hours")[0]);
  return {
    app: useParam("app")[0],
    person: useParam("person")[0],
    surface: useParam("surface")[0],
    since: hours > 0 ? hoursAgo(hours) : undefined,
  };
}

/** The filters that runs and the audit log share. */
export function CommonFilters(): ReactNode {
  const { isAdmin } = useMe();
  const apps = useActionQuery("list-app-cards").data?.apps ?? [];
  const people = useActionQuery("list-people", { limit: 200 }, { enabled: isAdmin }).data?.people ?? [];
  const periods = [
    ["24", "Last 24 hours"],
    ["168", "Last 7 days"],
    ["720", "Last 30 days"],
  ] as const;
  return (
    <>
      <Filter name="app" label="App" any="Any app" options={apps.map(({ id, name }) => [id, name])} />
      {isAdmin && <Filter name="person" label="Person" any="Anyone" options={people.map((it) => it.email).sort()} />}
      <Filter name="surface" label="Surface" any="Any surface" options={Object.entries(SURFACES)} />
      <Filter name="hours" label="Period" any="Any time" options={periods} />
    </>
  );
}
