import { type ReactNode, useState } from "react";
import { type ActionOutput, AgentError, callAction } from "switchboard-agent/client";
import { Link } from "wouter";
import { Field, Form, Notice, Result, Select, TextArea } from "../../ui/index.ts";
import { type FieldSpec, fieldsOf, inputOf, type Schema } from "./fields.ts";

type Action = ActionOutput<"describe-app">["actions"][number];

/** Another app's actions are not in this one's types. */
const callUntyped = callAction as (name: string, input: unknown, options: { app: string }) => Promise<unknown>;

/** A form made from an action's schema. It makes the real call, as the person who is signed in. */
export function TryAction({ app, action }: { app: string; action: Action }): ReactNode {
  const fields = fieldsOf(action.inputSchema as Schema);
  const [outcome, setOutcome] = useState<{ result: unknown } | { waitingRun: string }>();
  const run = async (typed: Record<string, string>): Promise<void> => {
    setOutcome(undefined);
    try {
      setOutcome({ result: await callUntyped(action.name, inputOf(fields, typed), { app }) });
    } catch (error) {
      if (!(error instanceof AgentError && error.pending)) throw error;
      setOutcome({ waitingRun: error.pending.runId });
    }
  };
  return (
    <>
      {!action.readOnly && <Notice tone="warning">This is a write. It will really run, as you.</Notice>}
      <Form submit="Run" stay onSubmit={run}>
        {fields.map((field) => (
          <SchemaField key={field.name} {...field} />
        ))}
      </Form>
      <div aria-live="polite">
        {outcome && "result" in outcome && <Result value={outcome.result} />}
        {outcome && "waitingRun" in outcome && (
          <Notice action={<Link href={`/runs/${outcome.waitingRun}`}>Open its run</Link>}>
            The call waits for approval.
          </Notice>
        )}
      </div>
    </>
  );
}

const show = (value: unknown): string => (typeof value === "string" ? value : JSON.stringify(value));

function SchemaField({ name, kind, choices, required, description, default: usual }: FieldSpec): ReactNode {
  const common = { name, required, hint: description, label: required ? name : `${name} (optional)` };
  const placeholder = usual === undefined || usual === null ? undefined : show(usual);
  if (kind === "choice") {
    const options = choices.map((choice) => [JSON.stringify(choice), show(choice)] as const);
    return <Select {...common} options={[["", placeholder ? `Default: ${placeholder}` : "Choose…"], ...options]} />;
  }
  if (kind === "number") return <Field {...common} inputMode="decimal" placeholder={placeholder} />;
  const isJson = kind === "json";
  return (
    <TextArea
      {...common}
      rows={2}
      className={isJson ? "mono" : undefined}
      placeholder={placeholder ?? (isJson ? "JSON" : undefined)}
    />
  );
}
