import { Activity, SearchX } from "lucide-react";
import type { ReactNode } from "react";
import { useActionQuery } from "switchboard-agent/client";
import { Link, useParams } from "wouter";
import { useMe } from "../../auth/session.ts";
import {
  count,
  duration,
  Empty,
  Filter,
  Filters,
  Page,
  PagedTable,
  Person,
  Search,
  Time,
  useCursor,
  useParam,
} from "../../ui/index.ts";
import { CommonFilters, type Run, STATUSES, Status, surfaceName, titleOf, useCommonFilters } from "./labels.tsx";
import { RunPage } from "./RunPage.tsx";

/** Nothing announces other people's runs, so the list looks again this often. */
const REFRESH_MS = 5000;

export function Runs(): ReactNode {
  const { id } = useParams();
  return id ? <RunPage key={id} id={id} /> : <RunList />;
}

function RunList(): ReactNode {
  const { isAdmin } = useMe();
  const filters = { query: useParam("q")[0], status: useParam<Run["status"]>("status")[0], ...useCommonFilters() };
  const query = useActionQuery(
    "list-runs",
    { ...filters, cursor: useCursor() },
    { refetchInterval: REFRESH_MS, placeholderData: (earlier) => earlier },
  );
  const shown = query.data?.runs.slice(0, 10).map(({ title, app, status, error }) => ({ title, app, status, error }));
  const empty = Object.values(filters).some(Boolean) ? (
    <Empty icon={SearchX} title="No run matches" action={<Link href="/runs">Clear the filters</Link>}>
      {isAdmin && "Words are looked for in errors and in your own messages. Other people's messages are private."}
    </Empty>
  ) : (
    <Empty icon={Activity} title="No runs yet" action={<Link href="/chat">Ask a question</Link>}>
      Every message to an agent becomes a run, wherever it was written.
    </Empty>
  );
  return (
    <Page title="Runs" screen={{ filters, newest: shown }}>
      <Filters>
        <Search label="Search by words or id" />
        <Filter
          name="status"
          label="Status"
          any="Any status"
          options={Object.entries(STATUSES).map(([status, [label]]) => [status, label])}
        />
        <CommonFilters />
      </Filters>
      <PagedTable
        label="Runs"
        query={query}
        rows={(page) => page.runs}
        href={(run) => `/runs/${run.id}`}
        empty={empty}
        columns={[
          {
            title: "Run",
            kind: "main",
            cell: (run) => (
              <span className={run.isCall ? "mono" : run.title ? undefined : "muted"}>{titleOf(run)}</span>
            ),
          },
          { title: "Status", cell: (run) => <Status status={run.status} /> },
          isAdmin && { title: "Person", cell: (run) => <Person email={run.requester} /> },
          { title: "App", minor: true, cell: (run) => run.app },
          { title: "Surface", minor: true, cell: (run) => surfaceName(run.surface) },
          {
            title: "Took",
            minor: true,
            kind: "number",
            cell: (run) => run.finishedAt && duration(run.finishedAt - run.createdAt),
          },
          { title: "Tokens", minor: true, kind: "number", cell: (run) => count(run.inputTokens + run.outputTokens) },
          { title: "Started", kind: "number", cell: (run) => <Time at={run.createdAt} /> },
        ]}
      />
    </Page>
  );
}
