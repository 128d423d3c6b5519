import { Download, ScrollText } from "lucide-react";
import type { ReactNode } from "react";
import { type ActionInput, type ActionOutput, callAction, useActionQuery } from "switchboard-agent/client";
import { Link } from "wouter";
import {
  Badge,
  Button,
  Code,
  DialogButton,
  Empty,
  Facts,
  Filter,
  Filters,
  Page,
  PagedTable,
  Person,
  Search,
  sentence,
  Time,
  useCursor,
  useParam,
} from "../ui/index.ts";
import { CommonFilters, surfaceName, useCommonFilters } from "./runs/labels.tsx";

type Entry = ActionOutput<"list-audit-log">["entries"][number];

async function download(filters: ActionInput<"export-audit-log">): Promise<void> {
  // The mark tells a spreadsheet that the file is UTF-8.
  const pieces = ["\ufeff"];
  let cursor: string | null = null;
  do {
    const piece: ActionOutput<"export-audit-log"> = await callAction("export-audit-log", { ...filters, cursor });
    pieces.push(piece.csv);
    cursor = piece.nextCursor;
  } while (cursor);
  const href = URL.createObjectURL(new Blob(pieces, { type: "text/csv" }));
  const name = `audit-log-${new Date().toISOString().slice(0, 10)}.csv`;
  Object.assign(document.createElement("a"), { href, download: name }).click();
  setTimeout(URL.revokeObjectURL, 60_000, href);
}

export function Audit(): ReactNode {
  const filters = { action: useParam("q")[0], outcome: useParam("outcome")[0], ...useCommonFilters() };
  const query = useActionQuery(
    "list-audit-log",
    { ...filters, cursor: useCursor() },
    { placeholderData: (earlier) => earlier },
  );
  const outcomes = ["succeeded", "failed", "unknown"].map((outcome) => [outcome, sentence(outcome)] as const);
  const newest = query.data?.entries.slice(0, 10).map(({ person, action, outcome }) => ({ person, action, outcome }));
  const exportButton = (
    <Button icon={Download} onClick={() => download(filters)}>
      Export CSV
    </Button>
  );
  return (
    <Page title="Audit log" actions={exportButton} screen={{ filters, newest }}>
      <Filters>
        <Search label="Search by action" />
        <Filter name="outcome" label="Outcome" any="Any outcome" options={outcomes} />
        <CommonFilters />
      </Filters>
      <PagedTable
        label="Audit log"
        query={query}
        rows={(page) => page.entries}
        empty={
          <Empty icon={ScrollText} title="No entry matches" action={<Link href="/audit">Clear the filters</Link>} />
        }
        columns={[
          { title: "When", cell: ({ at }) => <Time at={at} /> },
          { title: "Person", cell: ({ person }) => <Person email={person} /> },
          {
            title: "Action",
            kind: "main",
            cell: ({ action, outcome, input }) => (
              <>
                <code>{action}</code>{" "}
                {outcome !== "succeeded" && (
                  <Badge tone={outcome === "unknown" ? "warning" : "danger"}>{sentence(outcome)}</Badge>
                )}{" "}
                <code className="muted">{input}</code>
              </>
            ),
          },
          { title: "App", minor: true, cell: ({ app }) => app },
          { title: "Surface", minor: true, cell: ({ surface }) => surfaceName(surface) },
          {
            title: "Details",
            kind: "actions",
            cell: (entry) => (
              <DialogButton button="Details" variant="quiet" title={entry.action} wide>
                <Details {...entry} />
              </DialogButton>
            ),
          },
        ]}
      />
    </Page>
  );
}

function Details({ at, person, surface, app, outcome, runId, input }: Entry): ReactNode {
  const facts = {
    When: <Time at={at} full />,
    Person: <Person email={person} />,
    Surface: surfaceName(surface),
    App: app,
    Outcome: sentence(outcome),
    Run: runId && <Link href={`/runs/${runId}`}>Open the run</Link>,
  };
  const absent = runId
    ? "Its input is part of someone else's run."
    : "It had no input, or one that is secret or private.";
  return (
    <>
      <Facts facts={facts} />
      {input ? <Code value={input} /> : <p className="muted">{absent}</p>}
    </>
  );
}
