import { MoonStar, Square } from "lucide-react";
import type { ReactNode } from "react";
import { useActionMutation, useActionQuery } from "switchboard-agent/client";
import { Button, count, Empty, Facts, Loaded, Notice, Page, Section, sentence, Table, Time } from "../../ui/index.ts";
import { Status } from "../runs/labels.tsx";
import { type Dream, proposalColumns } from "./labels.tsx";

export const FOLLOW_MS = 500;

/** One pass: its progress, and then its report. */
export function Pass({ id, review }: { id: string; review: (id: string) => void }): ReactNode {
  const query = useActionQuery(
    "get-dream",
    { id },
    { refetchInterval: ({ state }) => !!state.data && !state.data.finishedAt && FOLLOW_MS },
  );
  const stop = useActionMutation("stop-run");
  const button = query.data && !query.data.finishedAt && (
    <Button icon={Square} onClick={() => stop.mutateAsync({ id })}>
      Stop
    </Button>
  );
  return (
    <Page title="Dream pass" parent={{ title: "Dreams", href: "/dreams" }} actions={button}>
      <Loaded query={query}>{(dream) => <Report dream={dream} review={review} />}</Loaded>
    </Page>
  );
}

function Report({ dream, review }: { dream: Dream; review: (id: string) => void }): ReactNode {
  const { report, proposals, finishedAt } = dream;
  const facts = {
    Status: <Status status={dream.status} />,
    Began: <Time at={dream.createdAt} />,
    "Runs looked at": report.scanned,
    "Candidates read": report.read,
    Replays: dream.replaysDone,
    Tokens: `${count(dream.tokens)} of ${count(dream.tokenBudget)}`,
    Model: report.model,
  };
  return (
    <>
      <div className="panel stack">
        <Facts facts={facts} />
        {!finishedAt && <Progress dream={dream} />}
      </div>
      {dream.error && <Notice tone="danger">{sentence(dream.error)}</Notice>}
      {report.leftOut.length > 0 && <Notice>Left out: {report.leftOut.join(" ")}</Notice>}
      {(finishedAt || proposals.length > 0) && (
        <Section title="Proposals">
          <Table
            label="Proposals"
            rows={proposals}
            columns={proposalColumns(review, !!finishedAt)}
            empty={<Empty icon={MoonStar} title="Nothing to propose" />}
          />
        </Section>
      )}
      <Remarks title="Skipped" about="Lessons that are not new." remarks={report.skipped} />
      <Remarks title="Dropped" about="What the model wrote that failed a check." remarks={report.dropped} />
    </>
  );
}

function Progress({ dream }: { dream: Dream }): ReactNode {
  const { stage, replays, replaysDone } = dream;
  const [done, words] =
    stage === "gathering"
      ? [0, "Looking through your runs"]
      : stage === "drawing"
        ? [1, "The model is drawing lessons"]
        : [2 + replaysDone / (replays || 1), `Replaying turns: ${replaysDone} of ${replays}`];
  return (
    <div className="dream-progress">
      <progress aria-label="Progress" max={3} value={done} />
      <p className="muted" role="status">
        {words}
      </p>
    </div>
  );
}

function Remarks(props: { title: string; about: string; remarks: Dream["report"]["skipped"] }): ReactNode {
  return (
    props.remarks.length > 0 && (
      <Section title={props.title} description={props.about}>
        <ul className="panel dream-list">
          {props.remarks.map(({ lesson, cause }, index) => (
            // biome-ignore lint/suspicious/noArrayIndexKey: a report never changes
            <li key={index}>
              <p className="verbatim">{lesson}</p>
              <p className="muted verbatim">{cause}</p>
            </li>
          ))}
        </ul>
      </Section>
    )
  );
}
