// The files in `actions/`, as MCP tools.

import { readdirSync } from "node:fs";
import { resolve } from "node:path";
import { pathToFileURL } from "node:url";
import { type Action, type ActionContext, Refusal, type StandardSchema } from "switchboard-agent/action";

const SOURCE = /^([^._][^.]*)\.m?[jt]s$/;

const OPTIONS: Record<keyof Action, true> = {
  description: true,
  schema: true,
  jsonSchema: true,
  output: true,
  readOnly: true,
  idempotent: true,
  needsApproval: true,
  approver: true,
  role: true,
  hidden: true,
  ui: true,
  timeoutSeconds: true,
  run: true,
};

export interface Tool {
  /** What `tools/list` says of it. */
  listing: { name: string; [field: string]: unknown };
  action?: Action;
}

/** A file that does not load is listed with its fault, and spoils no other. */
export async function loadTools(folder: string): Promise<Tool[]> {
  const tools: Tool[] = [];
  for (const file of readdirSync(folder).sort()) {
    const name = SOURCE.exec(file)?.[1];
    if (!name) continue;
    try {
      const { default: action } = await import(pathToFileURL(resolve(folder, file)).href);
      if (typeof action?.run !== "function" || typeof action.description !== "string")
        throw new Error("its default export must be defineAction({ description, run }); start a helper's name with _");
      // Ignored, a misspelt `needsApproval` or another framework's `authorize` would leave the action unguarded.
      const unknown = Object.keys(action).find((option) => !Object.hasOwn(OPTIONS, option));
      if (unknown) throw new Error(`defineAction has no option "${unknown}"`);
      tools.push({ listing: await describe(name, action), action });
    } catch (error) {
      console.error(error);
      tools.push({ listing: { name, inputSchema: {}, _meta: { switchboard: { fault: messageOf(error) } } } });
    }
  }
  return tools;
}

async function describe(name: string, action: Action): Promise<Tool["listing"]> {
  const { description, schema, output, readOnly, idempotent, needsApproval, approver, role, hidden } = action;
  const inputSchema = action.jsonSchema ?? (schema ? await asJsonSchema(schema, "input") : { properties: {} });
  if (!inputSchema)
    console.error(`${name}: its schema gives no JSON Schema, so a model sees no fields; add jsonSchema`);
  if ((inputSchema?.type ?? "object") !== "object") throw new Error("its schema must describe an object");
  return {
    name,
    description,
    inputSchema: { type: "object", ...inputSchema },
    outputSchema: output && (await asJsonSchema(output, "output")),
    annotations: { readOnlyHint: readOnly === true },
    _meta: {
      switchboard: {
        idempotent,
        approver: needsApproval ? (approver ?? "requester") : undefined,
        asksEachCall: typeof needsApproval === "function",
        role,
        hidden,
        timeoutSeconds: action.timeoutSeconds,
        ui: action.ui,
      },
    },
  };
}

type JsonSchema = Record<string, unknown>;
type Converters = Record<"input" | "output", (options: { target: string }) => JsonSchema>;

async function asJsonSchema(schema: StandardSchema, io: keyof Converters): Promise<JsonSchema | undefined> {
  const { jsonSchema } = schema["~standard"] as { jsonSchema?: Converters };
  // Zod Mini, and Zod before 4.2, leave this to a function.
  const json: JsonSchema | undefined =
    jsonSchema?.[io]({ target: "draft-2020-12" }) ??
    ("_zod" in schema ? (await import("./zod.ts")).toJSONSchema(schema as never, { io }) : undefined);
  return json && { ...json, $schema: undefined };
}

async function parse({ schema }: Action, input: unknown): Promise<unknown> {
  const parsed = (await schema?.["~standard"].validate(input)) ?? { value: input };
  if (!parsed.issues) return parsed.value;
  const faults = parsed.issues.slice(0, 5).map(({ message, path = [] }) => {
    const field = path.map((step) => String(typeof step === "object" ? step.key : step)).join(".");
    return field ? `"${field}": ${message}` : message;
  });
  throw new Refusal(`invalid input: ${faults.join("; ")}`);
}

export async function needsApproval(action: Action, input: unknown, ctx: ActionContext): Promise<boolean> {
  const gate = action.needsApproval;
  // Only a plain no lets a call through.
  return (typeof gate === "function" ? await gate(await parse(action, input), ctx) : gate) !== false;
}

export async function call(action: Action, input: unknown, ctx: ActionContext): Promise<object> {
  try {
    return { content: [], structuredContent: await action.run(await parse(action, input), ctx) };
  } catch (error) {
    // By name, since the app may have its own copy of the class.
    const refusal = error instanceof Error && error.name === "Refusal" ? (error as Refusal).kind : undefined;
    if (!refusal) console.error(error);
    return { isError: true, content: [{ type: "text", text: messageOf(error) }], _meta: { switchboard: { refusal } } };
  }
}

export function messageOf(error: unknown): string {
  return error instanceof Error ? error.message : String(error);
}
