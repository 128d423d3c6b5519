/** From a JSON Schema to the fields of a form, and from what was typed in them back to an input. */

export interface Schema {
  type?: string | string[];
  description?: string;
  default?: unknown;
  enum?: unknown[];
  const?: unknown;
  anyOf?: Schema[];
  oneOf?: Schema[];
  $ref?: string;
  $defs?: Record<string, Schema>;
  properties?: Record<string, Schema>;
  required?: string[];
}

export interface FieldSpec {
  name: string;
  /** Whatever is not text, a number or one of a few values is typed as JSON. */
  kind: "text" | "number" | "choice" | "json";
  choices: unknown[];
  required: boolean;
  description?: string;
  default?: unknown;
}

/** The alternatives that a schema allows, other than null. */
function branches(schema: Schema, root: Schema, depth = 0): Schema[] {
  const named = root.$defs?.[schema.$ref?.split("/").at(-1) ?? ""];
  const inner = named ? [named] : (schema.anyOf ?? schema.oneOf);
  if (inner && depth < 5) return inner.flatMap((branch) => branches(branch, root, depth + 1));
  return [schema.type].flat().flatMap((type) => (type === "null" ? [] : { ...schema, type }));
}

const choicesOf = (schema: Schema): unknown[] | undefined =>
  schema.enum ?? ("const" in schema ? [schema.const] : schema.type === "boolean" ? [true, false] : undefined);

export function fieldsOf(root: Schema): FieldSpec[] {
  return Object.entries(root.properties ?? {}).map(([name, declared]) => {
    // `true` is a schema too, and allows anything.
    const schema = typeof declared === "object" ? declared : {};
    const all = branches(schema, root);
    const areAll = (...types: string[]): boolean => all.every(({ type }) => types.includes(`${type}`));
    const kind = all.every(choicesOf)
      ? "choice"
      : areAll("string")
        ? "text"
        : areAll("integer", "number")
          ? "number"
          : "json";
    const choices = all.flatMap((branch) => choicesOf(branch) ?? []).filter((choice) => choice !== null);
    const required = !!root.required?.includes(name);
    return { name, kind, choices, required, description: schema.description, default: schema.default };
  });
}

const { rawJSON } = JSON as { rawJSON?: (text: string) => unknown };

/** Keeps the digits of an integer that a JavaScript number would round. */
function exactly(_: string, value: unknown, context?: { source?: string }): unknown {
  if (!Number.isInteger(value) || Number.isSafeInteger(value)) return value;
  if (!rawJSON || !context?.source) throw new Error("this browser would round so large a number");
  return rawJSON(context.source);
}

export function parse(name: string, text: string): unknown {
  try {
    return JSON.parse(text, exactly);
  } catch (error) {
    throw new Error(`"${name}" is not a valid number or JSON: ${(error as Error).message}`);
  }
}

/** A field that was left empty is left out, so that the action's own default applies. */
export function inputOf(fields: FieldSpec[], typed: Record<string, string>): Record<string, unknown> {
  const entries = fields.flatMap(({ name, kind }) => {
    const text = typed[name] ?? "";
    if (kind === "text") return text ? [[name, text]] : [];
    return text.trim() ? [[name, parse(name, text)]] : [];
  });
  return Object.fromEntries(entries);
}
