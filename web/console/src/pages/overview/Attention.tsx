import { CircleCheck } from "lucide-react";
import type { ReactNode } from "react";
import { useActionQuery } from "switchboard-agent/client";
import { Link } from "wouter";
import { useMe } from "../../auth/session.ts";
import { Badge, Loaded, Person, type Query, Section, sentence, Table, Time, type Tone } from "../../ui/index.ts";
import { hoursAgo, surfaceName, titleOf } from "../runs/labels.tsx";
import { type Question, useMayDecide } from "../runs/OpenQuestions.tsx";

const LOOK_AGAIN = { refetchInterval: 10_000 };
/** Older failures are on the Runs page. */
const FAILURES = 5;

interface Item {
  id: string;
  kind: string;
  tone: Tone;
  what: string;
  person?: string;
  href: string;
  at: number;
}

/** What waits for the person who is signed in, and what has gone wrong lately. */
export function useAttention(): Query<Item[]> {
  const mayDecide = useMayDecide();
  const approvals = useActionQuery("list-dispatch-approvals", { status: "pending" }, LOOK_AGAIN);
  const outcomes = useActionQuery("list-unknown-outcomes", { status: "pending" }, LOOK_AGAIN);
  const failed = useActionQuery("list-runs", { status: "failed", since: hoursAgo(24), limit: 20 }, LOOK_AGAIN);
  const undelivered = useActionQuery("list-run-replies", { limit: FAILURES }, LOOK_AGAIN);
  const queries = [approvals, outcomes, failed, undelivered];
  const keys = useActionQuery("list-vault-requests", { status: "pending" }, { enabled: useMe().isAdmin });

  const asked = (kind: string, what: string, { id, requester, runId, createdAt }: Question): Item => ({
    id,
    kind,
    tone: "warning",
    what,
    person: requester,
    href: `/runs/${runId}`,
    at: createdAt,
  });
  const data = approvals.data &&
    outcomes.data &&
    undelivered.data &&
    failed.data && [
      ...approvals.data.approvals
        .filter(mayDecide)
        .map((it) => asked("Approval", it.preview?.title ?? `Approve ${it.tool} in ${it.app}?`, it)),
      ...outcomes.data.outcomes.map((it) => asked("Unknown outcome", `Did ${it.tool} in ${it.app} happen?`, it)),
      ...undelivered.data.replies
        .filter((reply) => reply.queuedAt >= hoursAgo(24))
        .map(
          (reply): Item => ({
            id: `${reply.id}`,
            kind: reply.status === "failed" ? "Failed delivery" : "Unknown delivery",
            tone: "danger",
            what: `Reply by ${surfaceName(reply.platform)}: ${reply.error}`,
            person: reply.requester,
            href: `/runs/${reply.runId}`,
            at: reply.queuedAt,
          }),
        ),
      ...(keys.data?.requests ?? []).map(
        ({ id, credentialKey, appId, requester, createdAt }): Item => ({
          id,
          kind: "Key request",
          tone: "warning",
          what: `Give ${appId} the key ${credentialKey}?`,
          person: requester,
          href: "/vault?tab=requests",
          at: createdAt,
        }),
      ),
      ...failed.data.runs
        .filter((run) => !run.retriedAs)
        .slice(0, FAILURES)
        .map(
          (run): Item => ({
            id: run.id,
            kind: "Failed run",
            tone: "danger",
            what: sentence(run.error ?? titleOf(run)),
            person: run.requester,
            href: `/runs/${run.id}`,
            at: run.createdAt,
          }),
        ),
    ];
  const error = queries.find((query) => query.error)?.error ?? null;
  return { data, error, refetch: () => Promise.all(queries.map((query) => query.refetch())) };
}

export function Attention({ query }: { query: Query<Item[]> }): ReactNode {
  const { isAdmin } = useMe();
  const hasFailures = query.data?.some(({ kind }) => kind === "Failed run");
  const allClear = (
    <p className="panel row all-clear">
      <CircleCheck /> Nothing needs you now.
    </p>
  );
  return (
    <Section title="Needs attention" actions={hasFailures && <Link href="/runs?status=failed">All failed runs</Link>}>
      <Loaded query={query}>
        {(items) => (
          <Table
            label="Needs attention"
            rows={items}
            href={(item) => item.href}
            empty={allClear}
            columns={[
              { title: "What", kind: "main", cell: (item) => item.what },
              { title: "Kind", cell: (item) => <Badge tone={item.tone}>{item.kind}</Badge> },
              isAdmin && {
                title: "Person",
                minor: true,
                cell: (item) => item.person && <Person email={item.person} />,
              },
              { title: "When", kind: "number", cell: (item) => <Time at={item.at} /> },
            ]}
          />
        )}
      </Loaded>
    </Section>
  );
}
