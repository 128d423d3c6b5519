import {
  ChevronRight,
  CircleAlert,
  CornerDownRight,
  Flag,
  Hand,
  Hourglass,
  Info,
  type LucideIcon,
  MessageSquare,
  ShieldCheck,
  Sparkles,
  Unplug,
  Wrench,
} from "lucide-react";
import { type ReactNode, useState } from "react";
import { type ActionOutput, AgentMarkdown } from "switchboard-agent/client";
import { Link } from "wouter";
import { useMe } from "../../auth/session.ts";
import { Badge, Code, count, duration, Result, sentence, type Tone } from "../../ui/index.ts";
import { type Run, Status } from "./labels.tsx";
import "./timeline.css";

type Step = NonNullable<ActionOutput<"get-run">["timeline"]>[number];
type Of<Type extends Step["type"]> = Extract<Step, { type: Type }>;

/** How one step is drawn. `body` always shows, and `more` on request. */
interface View {
  icon: LucideIcon;
  tone?: Tone;
  title: ReactNode;
  aside?: ReactNode;
  body?: ReactNode;
  more?: ReactNode;
}

const REMARKS: Record<Of<"remark">["kind"], [string, LucideIcon, Tone?]> = {
  interrupted: ["Interrupted, and taken up again", Unplug, "warning"],
  deferred: ["The model's provider asked to wait", Hourglass, "warning"],
  note: ["Told the model what was already done", Info],
  notice: ["Told the person", Info],
  compacted: ["Summarized earlier messages", Info],
  tripped: ["Stopped by a processor", Hand, "danger"],
  failed: ["Failed", CircleAlert, "danger"],
};

const OUTCOMES: Record<NonNullable<Of<"call">["end"]>["outcome"], [string, Tone] | undefined> = {
  succeeded: undefined,
  failed: ["Failed", "danger"],
  unknown: ["Outcome unknown", "warning"],
  blocked: ["Blocked by the journal", "accent"],
};

const ANSWERS: Record<NonNullable<Of<"question">["answer"]>, string> = {
  approved: "Approved",
  rejected: "Denied",
  happened: "It happened",
  retry: "Run it again",
  skip: "Skipped",
  expired: "Expired",
};

const Text = ({ text }: { text: string }): ReactNode => <p className="verbatim">{text}</p>;

function Labelled({ label, children }: { label: ReactNode; children: ReactNode }): ReactNode {
  return (
    <div>
      <p className="muted small">{label}</p>
      {children}
    </div>
  );
}

function viewInput({ depth, app, message, context, attachments, retryOf }: Of<"input">, run: Run): View {
  return {
    icon: depth ? CornerDownRight : MessageSquare,
    title: depth ? `Child run in ${app}` : `Message from ${run.requester}`,
    aside: retryOf && <Link href={`/runs/${retryOf}`}>Earlier try</Link>,
    body: <Text text={[message, ...attachments.map(({ name }) => `Attached: ${name}`)].join("\n")} />,
    more: context && (
      <Labelled label="Context that the model was given with it">
        <Code value={context} />
      </Labelled>
    ),
  };
}

function viewResponse({ text, tools, inputTokens, cachedTokens, outputTokens }: Of<"response">): View {
  const cached = cachedTokens ? ` (${count(cachedTokens)} cached)` : "";
  return {
    icon: Sparkles,
    title: tools.length ? `The model chose ${[...new Set(tools)].join(", ")}` : "The model answered",
    aside: `${count(inputTokens)} in${cached}, ${count(outputTokens)} out`,
    body: text && <AgentMarkdown text={text} />,
  };
}

function viewCall({ id, at, tool, input, tries, end }: Of<"call">, isOwn: boolean): View {
  const [label, tone]: [string?, Tone?] = end ? (OUTCOMES[end.outcome] ?? []) : ["Running", "accent"];
  const isBlocked = end?.outcome === "blocked";
  const hasResult = isBlocked || end?.outcome === "succeeded";
  const whole = isOwn && <a href={`/_agent-native/agent-chat/results/${id}`}>See all of it</a>;
  const remark = isBlocked
    ? "The same call had succeeded before the interruption, so it was not run again. The model got the recorded result."
    : end && !hasResult && sentence(`${end.result}`);
  return {
    icon: isBlocked ? ShieldCheck : Wrench,
    tone,
    title: <code>{tool}</code>,
    aside: (
      <>
        {label && <Badge tone={tone}>{label}</Badge>}
        {[end && duration(end.at - at), tries > 1 && `${tries} tries`].filter(Boolean).join(", ")}
      </>
    ),
    body: remark && <Text text={remark} />,
    more: (
      <>
        <Labelled label="Input">
          <Code value={input} />
        </Labelled>
        {hasResult && (
          <Labelled label={end.isPreview ? <>The start of the result. {whole}</> : "Result"}>
            <Result value={end.result} />
          </Labelled>
        )}
      </>
    ),
  };
}

function view(step: Step, run: Run, isOwn: boolean): View {
  switch (step.type) {
    case "input":
      return viewInput(step, run);
    case "response":
      return viewResponse(step);
    case "call":
      return viewCall(step, isOwn);
    case "question":
      return {
        icon: Hand,
        tone: step.answer ? undefined : "warning",
        title: step.kind === "approval" ? `Asked for approval of ${step.tool}` : `Asked whether ${step.tool} happened`,
        aside: (
          <Badge tone={step.answer ? undefined : "warning"}>{step.answer ? ANSWERS[step.answer] : "Waiting"}</Badge>
        ),
        more: <Code value={step.input} />,
      };
    case "remark": {
      const [title, icon, tone] = REMARKS[step.kind];
      const isLong = step.kind === "note" || step.kind === "compacted";
      const content = isLong ? { more: <Code value={step.text} /> } : { body: <Text text={sentence(step.text)} /> };
      return { icon, tone, title, ...content };
    }
    case "ended":
      return {
        icon: Flag,
        title: step.depth ? "Child run ended" : "Run ended",
        aside: <Status status={step.status} />,
      };
  }
}

/** A step in a few words, for the agent in the sidebar. */
export function describe(step: Step): string {
  if (step.type === "call") return `call ${step.tool}: ${step.end?.outcome ?? "running"}`;
  return step.type === "remark" ? `${step.kind}: ${step.text.slice(0, 200)}` : step.type;
}

export function Timeline({ run, steps }: { run: Run; steps: Step[] }): ReactNode {
  const isOwn = useMe().email === run.requester;
  return (
    <ol className="timeline">
      {steps.map((step) => (
        <Item key={step.seq} depth={step.depth} after={step.at - run.createdAt} {...view(step, run, isOwn)} />
      ))}
    </ol>
  );
}

function Item({
  icon: Icon,
  tone,
  title,
  aside,
  body,
  more,
  depth,
  after,
}: View & { depth: number; after: number }): ReactNode {
  const [isOpen, setOpen] = useState(false);
  return (
    <li>
      <span className="after">+{duration(Math.max(after, 0))}</span>
      {Array.from({ length: depth }, (_, level) => (
        // biome-ignore lint/suspicious/noArrayIndexKey: the rails are all alike
        <span key={level} className="rail" />
      ))}
      <span className="rail" data-tone={tone}>
        <Icon />
      </span>
      <div className="grow">
        <div className="step-title">
          {more ? (
            <button type="button" aria-expanded={isOpen} onClick={() => setOpen(!isOpen)}>
              {title}
              <ChevronRight />
            </button>
          ) : (
            <strong>{title}</strong>
          )}
          <span className="row muted small">{aside}</span>
        </div>
        {body && <div className="step-body">{body}</div>}
        {isOpen && <div className="stack tight step-more">{more}</div>}
      </div>
    </li>
  );
}
