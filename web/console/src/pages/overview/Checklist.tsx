import { Circle, CircleCheck, X } from "lucide-react";
import { type ReactNode, useState } from "react";
import { useActionQuery } from "switchboard-agent/client";
import { Link } from "wouter";
import { useMe } from "../../auth/session.ts";
import { recall, remember } from "../../shell/memory.ts";
import { useSuggestions } from "../../shell/suggestions.ts";
import { Button, Section } from "../../ui/index.ts";
import { useAsk } from "../Chat.tsx";

/** The first steps in a new workspace, until they are done or put away. */
export function Checklist(): ReactNode {
  const me = useMe();
  const key = `checklist:${me.id}`;
  const [isShown, setShown] = useState(me.isAdmin && !recall(key));
  const hide = (): void => {
    remember(key, "hidden");
    setShown(false);
  };
  return isShown && <Steps onHide={hide} />;
}

function Steps({ onHide }: { onHide: () => void }): ReactNode {
  const [suggestions, ask] = [useSuggestions(), useAsk()];
  const model = useActionQuery("get-model-settings").data;
  const answered = useActionQuery("list-runs", { status: "done", limit: 1 }).data?.runs;
  const people = useActionQuery("list-people", { limit: 2 }).data?.people;
  const invitations = useActionQuery("list-invitations", { limit: 1 }).data?.invitations;
  if (!model || !answered || !people || !invitations) return null;

  const link = (href: string, words: string): ReactNode => (
    <Link className="button" href={href}>
      {words}
    </Link>
  );
  const steps = [
    {
      title: "Connect a model",
      text: model.model ?? "Paste a key, or pick a model in Ollama.",
      isDone: !!model.model,
      action: link("/model", "Connect"),
    },
    {
      title: "Ask a first question",
      text: answered[0] ? <Link href={`/runs/${answered[0].id}`}>See how it was answered</Link> : "Try one of these.",
      isDone: answered.length > 0,
      action: suggestions.slice(0, 3).map((question) => (
        <Button key={question} disabled={!model.model} onClick={() => ask(question)}>
          {question}
        </Button>
      )),
    },
    {
      title: "Invite your team",
      text: "Each person gets their own threads, and acts with their own rights.",
      isDone: people.length > 1 || invitations.length > 0,
      action: link("/people", "Invite"),
    },
  ];
  if (steps.every((step) => step.isDone)) return null;
  return (
    <Section title="Get started" actions={<Button icon={X} label="Hide the checklist" onClick={onHide} />}>
      <ol className="checklist panel">
        {steps.map(({ title, text, isDone, action }) => (
          <li key={title} data-done={isDone}>
            {isDone ? <CircleCheck role="img" aria-label="Done" /> : <Circle />}
            <div>
              <strong>{title}</strong>
              <p className="muted">{text}</p>
              {!isDone && <div className="row wrap">{action}</div>}
            </div>
          </li>
        ))}
      </ol>
    </Section>
  );
}
