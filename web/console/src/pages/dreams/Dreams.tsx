import { MoonStar, Play } from "lucide-react";
import type { ReactNode } from "react";
import { type ActionOutput, useActionMutation, useActionQuery } from "switchboard-agent/client";
import { Link, useLocation, useParams } from "wouter";
import {
  Badge,
  Button,
  count,
  Empty,
  Loaded,
  Notice,
  Page,
  PagedTable,
  Table,
  Tabs,
  Time,
  useCursor,
  useParam,
} from "../../ui/index.ts";
import { Status, surfaceName } from "../runs/labels.tsx";
import "./dreams.css";
import { proposalColumns } from "./labels.tsx";
import { FOLLOW_MS, Pass } from "./Pass.tsx";
import { Review } from "./Review.tsx";
import { Settings } from "./Settings.tsx";

type Signal = ActionOutput<"list-dream-candidates">["candidates"][number]["signals"][number];

const SIGNALS: Record<Signal, string> = {
  correction: "Correction",
  thumbs_down: "Thumbs down",
  denied: "Approval denied",
  verdict: "Stopped by a check",
  low_score: "Low score",
  tool_errors: "Repeated tool errors",
  failed: "Failed",
  sequence: "Calls that keep working",
};

export function Dreams(): ReactNode {
  const { id } = useParams();
  const [proposal, review] = useParam("proposal");
  return (
    <>
      {id ? <Pass id={id} review={review} /> : <Overview review={review} />}
      {proposal && <Review id={proposal} onClose={() => review()} />}
    </>
  );
}

function Overview({ review }: { review: (id: string) => void }): ReactNode {
  const [, navigate] = useLocation();
  const [tab] = useParam("tab");
  const create = useActionMutation("create-dream-report");
  const run = async (): Promise<void> => navigate(`/dreams/${(await create.mutateAsync({})).id}`);
  const actions = (
    <>
      <Settings />
      <Button variant="primary" icon={Play} onClick={run}>
        Run a pass
      </Button>
    </>
  );
  return (
    <Page
      title="Dreams"
      description="A pass reads your past runs, proposes lasting changes, and tries each on the turns that it cites. Nothing changes until a person applies it."
      actions={actions}
    >
      <Tabs
        tabs={[
          ["proposals", "Proposals"],
          ["passes", "Passes"],
          ["candidates", "Candidates"],
        ]}
      />
      {tab === "passes" ? <Passes /> : tab === "candidates" ? <Candidates /> : <Proposals review={review} />}
    </Page>
  );
}

function Proposals({ review }: { review: (id: string) => void }): ReactNode {
  const query = useActionQuery("list-dream-proposals", { cursor: useCursor() });
  return (
    <PagedTable
      label="Proposals"
      query={query}
      rows={(page) => page.proposals}
      columns={proposalColumns(review)}
      empty={
        <Empty icon={MoonStar} title="No proposals yet">
          Correct the agent, or give an answer a thumbs down. Then run a pass.
        </Empty>
      }
    />
  );
}

function Passes(): ReactNode {
  const query = useActionQuery(
    "list-dreams",
    { cursor: useCursor() },
    { refetchInterval: ({ state }) => !!state.data?.dreams.some((it) => !it.finishedAt) && FOLLOW_MS },
  );
  return (
    <PagedTable
      label="Passes"
      query={query}
      rows={(page) => page.dreams}
      href={(it) => `/dreams/${it.id}`}
      columns={[
        { title: "Pass", kind: "main", cell: (it) => (it.surface === "job" ? "Scheduled pass" : "Pass") },
        { title: "Status", cell: (it) => <Status status={it.status} /> },
        { title: "Proposed", kind: "number", cell: (it) => it.proposed },
        { title: "To review", kind: "number", cell: (it) => it.pending },
        { title: "Tokens", kind: "number", cell: (it) => count(it.tokens) },
        { title: "Began", cell: (it) => <Time at={it.createdAt} /> },
      ]}
      empty={<Empty icon={MoonStar} title="No passes yet" />}
    />
  );
}

function Candidates(): ReactNode {
  const query = useActionQuery("list-dream-candidates");
  return (
    <Loaded query={query}>
      {({ candidates, leftOut, scanned }) => (
        <>
          <Table
            label="Candidates"
            rows={candidates}
            rowKey={(it) => it.runId}
            columns={[
              {
                title: "Message",
                kind: "main",
                cell: (it) => <Link href={`/runs/${it.runId}`}>{it.title || "Files"}</Link>,
              },
              {
                title: "Why",
                cell: (it) => (
                  <div className="row">
                    {it.signals.map((signal) => (
                      <Badge key={signal}>{SIGNALS[signal]}</Badge>
                    ))}
                  </div>
                ),
              },
              { title: "App", cell: (it) => it.app },
              { title: "Surface", cell: (it) => surfaceName(it.surface) },
              { title: "When", cell: (it) => <Time at={it.createdAt} /> },
            ]}
            empty={<Empty title="Nothing to learn from">Runs looked at: {scanned}.</Empty>}
          />
          {leftOut.length > 0 && <Notice>Left out: {leftOut.join(" ")}</Notice>}
        </>
      )}
    </Loaded>
  );
}
