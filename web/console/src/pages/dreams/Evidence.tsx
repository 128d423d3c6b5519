import type { ReactNode } from "react";
import { Link } from "wouter";
import { Badge, Notice, Section, Time } from "../../ui/index.ts";
import { Status, surfaceName } from "../runs/labels.tsx";
import type { Sheet } from "./labels.tsx";

const VOICES: Record<Sheet["evidence"][number]["voice"], string> = {
  person: "A person's message",
  feedback: "A thumbs down",
  agent: "The agent",
  tool: "A tool",
  evaluation: "An evaluation",
  server: "The server",
};

export function Evidence({ sheet }: { sheet: Sheet }): ReactNode {
  return (
    sheet.evidence.length > 0 && (
      <Section title="Evidence">
        <ul className="panel dream-list">
          {sheet.evidence.map((source, index) => (
            // biome-ignore lint/suspicious/noArrayIndexKey: evidence never moves
            <li key={index}>
              {source.quote ? (
                <q className="verbatim">{source.quote}</q>
              ) : (
                <p className="muted">These words are private.</p>
              )}
              <div className="row wrap muted small">
                <Link href={`/runs/${source.runId}`}>
                  {VOICES[source.voice]}, in {source.app}, by {surfaceName(source.surface)}
                </Link>
                <Time at={source.createdAt} />
                <span className="grow" />
                {source.outside && <Badge tone="warning">From outside</Badge>}
                <Status status={source.status} />
              </div>
            </li>
          ))}
        </ul>
      </Section>
    )
  );
}

export function Replays({ sheet }: { sheet: Sheet }): ReactNode {
  const about = sheet.edited
    ? "Played with the text as it was first proposed, before it was edited."
    : "Played again with the change, on recorded results. No tool was run.";
  return (
    sheet.replays.length > 0 && (
      <Section title="Replay" description={about}>
        <ul className="panel dream-list">
          {sheet.replays.map(({ runId, request, before, after }) => (
            <li key={runId}>
              <strong className="verbatim">{request}</strong>
              <dl className="dream-answers">
                <div>
                  <dt>Before</dt>
                  <dd className="verbatim">{before || "No answer"}</dd>
                </div>
                <div>
                  <dt>After</dt>
                  <dd className="verbatim">{after ? (after.answer ?? "No answer") : "Not played"}</dd>
                </div>
              </dl>
              {after && (after.stopped || after.departures.length > 0) && (
                <Notice tone="warning">{[...after.departures, after.stopped].join(" ")}</Notice>
              )}
            </li>
          ))}
        </ul>
      </Section>
    )
  );
}
