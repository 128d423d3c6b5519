import { Lock, RotateCw, Square } from "lucide-react";
import type { ReactNode } from "react";
import { useActionMutation, useActionQuery } from "switchboard-agent/client";
import { Link, useLocation } from "wouter";
import { useMe } from "../../auth/session.ts";
import {
  Button,
  count,
  duration,
  Empty,
  Facts,
  Loaded,
  Notice,
  Page,
  Person,
  Section,
  sentence,
  Time,
} from "../../ui/index.ts";
import { type Run, Status, surfaceName, titleOf } from "./labels.tsx";
import { OpenQuestions } from "./OpenQuestions.tsx";
import { Replies } from "./Replies.tsx";
import { describe, Timeline } from "./Timeline.tsx";

const FOLLOW_MS = 1000;

export function RunPage({ id }: { id: string }): ReactNode {
  const query = useActionQuery(
    "get-run",
    { id },
    { refetchInterval: ({ state }) => !!state.data && !state.data.run.finishedAt && FOLLOW_MS },
  );
  const { run, timeline } = query.data ?? {};
  return (
    <Page
      title={run ? titleOf(run) : "Run"}
      parent={{ title: "Runs", href: "/runs" }}
      actions={run && <Controls run={run} />}
      screen={{ run, lastSteps: timeline?.slice(-15).map(describe) }}
    >
      <Loaded query={query}>
        {({ run, timeline }) => (
          <>
            <Summary run={run} />
            {/* The keys make these read again when the run moves on. */}
            <OpenQuestions key={`questions ${run.status}`} run={run} />
            <Section title="Timeline">
              {timeline ? <Timeline run={run} steps={timeline} /> : <Closed run={run} />}
            </Section>
            <Replies key={run.status} run={run} />
          </>
        )}
      </Loaded>
    </Page>
  );
}

function Controls({ run }: { run: Run }): ReactNode {
  const [, navigate] = useLocation();
  const [stop, retry] = [useActionMutation("stop-run"), useActionMutation("retry-run")];
  const isOwn = useMe().email === run.requester;
  const tryAgain = async (): Promise<void> => navigate(`/runs/${(await retry.mutateAsync({ id: run.id })).runId}`);
  return (
    <>
      {isOwn && run.threadId && (
        <Link className="button" href={`/chat/${encodeURIComponent(run.threadId)}`}>
          Open chat
        </Link>
      )}
      {!run.finishedAt && (
        <Button icon={Square} onClick={() => stop.mutateAsync({ id: run.id })}>
          Stop
        </Button>
      )}
      {run.finishedAt && run.threadId && !run.retriedAs && (
        <Button icon={RotateCw} onClick={tryAgain}>
          Retry
        </Button>
      )}
    </>
  );
}

function Summary({ run }: { run: Run }): ReactNode {
  const facts = {
    Status: <Status status={run.status} />,
    Person: <Person email={run.requester} />,
    App: <Link href={`/apps/${run.app}`}>{run.app}</Link>,
    Surface: surfaceName(run.surface),
    Started: <Time at={run.createdAt} full />,
    Took: run.finishedAt && duration(run.finishedAt - run.createdAt),
    Tokens: !run.isCall && `${count(run.inputTokens)} in, ${count(run.outputTokens)} out`,
    "Tried again": run.retriedAs && <Link href={`/runs/${run.retriedAs}`}>Next try</Link>,
  };
  return (
    <>
      <div className="panel">
        <Facts facts={facts} />
      </div>
      {run.error && <Notice tone="danger">{sentence(run.error)}</Notice>}
    </>
  );
}

function Closed({ run }: { run: Run }): ReactNode {
  const open = useActionMutation("open-run");
  const button = <Button onClick={() => open.mutateAsync({ id: run.id })}>Open content</Button>;
  return (
    <Empty icon={Lock} title="This run's content is private" action={button}>
      It belongs to {run.requester}. As an admin you can open it, and the audit log will show that you did.
    </Empty>
  );
}
