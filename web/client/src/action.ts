/** The part of Standard Schema that actions use. Zod, Valibot, ArkType and others have it. */
export interface StandardSchema<Input = unknown, Output = Input> {
  readonly "~standard": {
    readonly validate: (value: unknown) => Validated<Output> | Promise<Validated<Output>>;
    readonly types?: { readonly input: Input; readonly output: Output } | undefined;
  };
}

type Validated<T> =
  | { readonly value: T; readonly issues?: undefined }
  | { readonly issues: readonly { message: string; path?: readonly (PropertyKey | { key: PropertyKey })[] }[] };

export interface ActionContext {
  /** The person whose rights the call has. */
  requester: { id: string; email: string; role: "member" | "admin" | "owner" };
  /** The same for every try of this call, and for no other call. */
  idempotencyKey: string;
  /** Where they asked: `chat`, `http`, `cli`, or a platform such as `slack`. */
  surface: string;
  /** Whether anyone but the requester may come to see the result. */
  audience: "private" | "shared";
  /** Aborted once the server no longer waits for the result. */
  signal: AbortSignal;
}

export interface Action<Input = unknown, Args = Input, Result = unknown, ReadOnly extends boolean = boolean> {
  /** Tells a model when to use it. */
  description: string;
  /** Describes an object. Default: the action takes no input. */
  schema?: StandardSchema<Input, Args>;
  /** What a model is shown, for a library that cannot give its schemas as JSON Schema. */
  jsonSchema?: Record<string, unknown>;
  /** Describes the result, for `switchboard types` and MCP clients. */
  output?: StandardSchema<unknown, NoInfer<Result>>;
  /** It has no effect. Reads run in parallel, and again after an interruption. */
  readOnly?: ReadOnly;
  /** It honours `ctx.idempotencyKey`, so after a crash it is run again with the same key. */
  idempotent?: boolean;
  /** Whether a call waits for a person. A function that throws means yes. */
  needsApproval?: boolean | ((args: Args, ctx: ActionContext) => boolean | Promise<boolean>);
  /** Who approves. Default: the requester. */
  approver?: "requester" | "admin";
  /** The lowest role that may call it. Default: member. */
  role?: ActionContext["requester"]["role"];
  /** Keeps it from models. People and programs can still call it. */
  hidden?: boolean;
  /** A self-contained HTML page, with which MCP Apps hosts show its result. */
  ui?: string;
  /** Default: 60. */
  timeoutSeconds?: number;
  run(args: Args, ctx: ActionContext): Result | Promise<Result>;
}

/** Makes the default export of a file in `actions/`. The file's name is the action's. */
export function defineAction<Result, Input = Record<never, never>, Args = Input, ReadOnly extends boolean = false>(
  action: Action<Input, Args, Result, ReadOnly>,
): Action<Input, Args, Result, ReadOnly> {
  return action;
}

/** Throw this to say that nothing was done. After any other error, a write counts as one that may have happened. */
export class Refusal extends Error {
  override readonly name = "Refusal";

  constructor(
    message: string,
    readonly kind: "invalid" | "forbidden" | "not_found" | "conflict" | "unavailable" = "invalid",
  ) {
    super(message);
  }
}

/** Entries for `ActionRegistry`, from the actions themselves: `Registry<{ "send-mail": typeof sendMail }>`. */
export type Registry<Actions> = {
  [Name in keyof Actions]: Actions[Name] extends Action<infer Input, infer _Args, infer Result, infer ReadOnly>
    ? { input: Input; output: Result; readOnly: ReadOnly }
    : never;
};
