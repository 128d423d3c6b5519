import type { ReactNode } from "react";
import { type ActionOutput, useActionQuery } from "switchboard-agent/client";
import { Badge, Problem, Section, sentence, Table, Time, type Tone } from "../../ui/index.ts";
import { type Run, surfaceName } from "./labels.tsx";

type Reply = ActionOutput<"list-run-replies">["replies"][number];

const STATES: Record<Reply["status"], [string, Tone]> = {
  pending: ["Queued", "accent"],
  sending: ["Sending", "accent"],
  checking: ["Checking", "accent"],
  sent: ["Sent", "success"],
  failed: ["Failed", "danger"],
  unknown: ["Unknown", "warning"],
};

const isUnderWay = (reply: Reply): boolean => STATES[reply.status][1] === "accent";

/** What the run sent to a chat platform, and whether that arrived. */
export function Replies({ run }: { run: Run }): ReactNode {
  const { data, error } = useActionQuery(
    "list-run-replies",
    { runId: run.id, limit: 200 },
    { refetchInterval: ({ state }) => !!state.data?.replies.some(isUnderWay) && 1000 },
  );
  if (error) return <Problem error={error} />;
  if (!data?.replies.length) return null;
  return (
    <Section title="Replies">
      <Table
        label="Replies"
        rows={data.replies.toReversed()}
        columns={[
          { title: "Message", cell: (it) => `${it.isQuestion ? "Question" : "Reply"} by ${surfaceName(it.platform)}` },
          { title: "Delivery", cell: ({ status }) => <Badge tone={STATES[status][1]}>{STATES[status][0]}</Badge> },
          {
            title: "Problem",
            kind: "main",
            cell: ({ error }) => error && <span title={error}>{sentence(error)}</span>,
          },
          { title: "Queued", kind: "number", cell: ({ queuedAt }) => <Time at={queuedAt} /> },
        ]}
      />
    </Section>
  );
}
