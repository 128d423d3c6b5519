import { CircleAlert, CircleCheck, Inbox, Info, type LucideIcon } from "lucide-react";
import { type ReactNode, useEffect } from "react";
import { AgentError } from "switchboard-agent/client";
import { loadSession } from "../auth/session.ts";
import { Button } from "./Button.tsx";
import type { Tone } from "./display.tsx";
import { sentence } from "./format.ts";

/** What `useActionQuery` returns, as far as these parts need it. */
export interface Query<T> {
  data: T | undefined;
  error: Error | null;
  refetch(): unknown;
}

/** Shows a query's data, or that it is loading, or why it failed. */
export function Loaded<T>({ query, children }: { query: Query<T>; children: (data: T) => ReactNode }): ReactNode {
  const { data, error } = query;
  // While the server is away, what was read before stays, and a form in it keeps what was typed.
  const isAway = error instanceof AgentError && (error.status === 0 || error.status >= 500);
  return (
    <>
      {error && <Problem error={error} onRetry={() => query.refetch()} />}
      {data === undefined ? !error && <Loading /> : (!error || isAway) && children(data)}
    </>
  );
}

export function Loading(): ReactNode {
  return (
    <div className="loading" role="status" aria-label="Loading">
      <i />
      <i />
      <i />
    </div>
  );
}

interface EmptyProps {
  icon?: LucideIcon;
  title: string;
  action?: ReactNode;
  children?: ReactNode;
}

export function Empty({ icon: Icon = Inbox, title, action, children }: EmptyProps): ReactNode {
  return (
    <div className="empty">
      <Icon />
      <strong>{title}</strong>
      {children && <p className="muted">{children}</p>}
      {action}
    </div>
  );
}

export function Notice({
  tone,
  action,
  children,
}: {
  tone?: Tone;
  action?: ReactNode;
  children: ReactNode;
}): ReactNode {
  const Icon = tone === "success" ? CircleCheck : tone === "danger" || tone === "warning" ? CircleAlert : Info;
  return (
    <div className="notice" data-tone={tone} role={tone === "danger" ? "alert" : undefined}>
      <Icon />
      <div className="grow">{children}</div>
      {action}
    </div>
  );
}

/** An error. If it says that the session has ended, the sign-in form takes the page's place. */
export function Problem({ error, onRetry }: { error: Error; onRetry?: () => unknown }): ReactNode {
  useEffect(() => void (error instanceof AgentError && error.status === 401 && loadSession()), [error]);
  return (
    <Notice tone="danger" action={onRetry && <Button onClick={onRetry}>Try again</Button>}>
      {sentence(error.message)}
    </Notice>
  );
}
