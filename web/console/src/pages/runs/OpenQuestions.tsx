import type { ReactNode } from "react";
import { type ActionOutput, ChangePreview, useActionMutation, useActionQuery } from "switchboard-agent/client";
import { useMe } from "../../auth/session.ts";
import { Button, Code, Problem } from "../../ui/index.ts";
import type { Run } from "./labels.tsx";

export type Question = ActionOutput<"list-unknown-outcomes">["outcomes"][number];

/** Whether the person who is signed in can decide an approval. */
export function useMayDecide(): (approval: Question) => boolean {
  const me = useMe();
  return ({ decider, requester, needsAnotherAdmin }) =>
    decider === "admin" ? me.isAdmin && !needsAnotherAdmin : requester === me.email;
}

/** What a run waits for a person to decide. */
export function OpenQuestions({ run }: { run: Run }): ReactNode {
  const input = { runId: run.id, status: "pending" } as const;
  const options = { refetchInterval: run.finishedAt ? undefined : 1000 };
  const approvals = useActionQuery("list-dispatch-approvals", input, options);
  const outcomes = useActionQuery("list-unknown-outcomes", input, options);
  const error = approvals.error ?? outcomes.error;
  return (
    <>
      {error && <Problem error={error} />}
      {approvals.data?.approvals.map((question) => (
        <Approval key={question.id} question={question} />
      ))}
      {outcomes.data?.outcomes.map((question) => (
        <Outcome key={question.id} question={question} />
      ))}
    </>
  );
}

function Asked(props: { title: string; question: Question; text: string; children: ReactNode }): ReactNode {
  const { preview, input } = props.question;
  return (
    <section className="panel stack tight question" aria-label={props.title}>
      <div>
        <h2>{props.title}</h2>
        <p className="muted">{props.text}</p>
      </div>
      {preview ? <ChangePreview {...preview} /> : input != null && <Code value={input} />}
      <div className="row wrap">{props.children}</div>
    </section>
  );
}

export function Approval({ question }: { question: Question }): ReactNode {
  const { id, tool, app, decider, requester } = question;
  const [approve, reject] = [useActionMutation("approve-dispatch-change"), useActionMutation("reject-dispatch-change")];
  const mayDecide = useMayDecide()(question);
  const who = mayDecide ? "you" : decider === "admin" ? "another person who is an admin" : requester;
  return (
    <Asked
      title={question.preview?.title ?? `${tool} needs approval`}
      question={question}
      text={`This call in ${app}, for ${requester}, waits for ${who}.`}
    >
      {mayDecide && (
        <>
          <Button variant="primary" onClick={() => approve.mutateAsync({ id })}>
            Approve
          </Button>
          <Button onClick={() => reject.mutateAsync({ id })}>Deny</Button>
        </>
      )}
    </Asked>
  );
}

function Outcome({ question }: { question: Question }): ReactNode {
  const { id, tool, app, expiresAt } = question;
  const resolve = useActionMutation("resolve-outcome");
  // Once its run has ended, an answer runs nothing by itself: it tells a later Retry what to do.
  const choices = [
    ["happened", "It happened"],
    ["retry", expiresAt ? "Run it again" : "It did not happen"],
    ["skip", "Skip it"],
  ] as const;
  const text = `This call in ${app} was cut off, so it may or may not have taken effect. Check at the other end.`;
  return (
    <Asked title={`Did ${tool} happen?`} question={question} text={text}>
      {choices.map(([decision, label]) => (
        <Button key={decision} onClick={() => resolve.mutateAsync({ id, decision })}>
          {label}
        </Button>
      ))}
    </Asked>
  );
}
