// Lets Node import TypeScript as people write it, with nothing installed.

import { readFile } from "node:fs/promises";
import type { LoadHook, ResolveHook } from "node:module";
import { fileURLToPath } from "node:url";
import { transform } from "sucrase";

/** What the adapter brings along, for an app that has no copy of its own. */
const BUILT_IN: Record<string, string> = {
  "switchboard-agent/action": "action.mjs",
  zod: "zod.mjs",
  "zod/v4": "zod.mjs",
};

function alternatives(specifier: string): string[] {
  if (specifier.startsWith("."))
    return [`${specifier.replace(/\.js$/, "")}.ts`, `${specifier}.js`, `${specifier}/index.ts`];
  const builtIn = BUILT_IN[specifier];
  return builtIn ? [new URL(builtIn, import.meta.url).href] : [];
}

export const resolve: ResolveHook = async (specifier, context, next) => {
  let failure: unknown;
  for (const candidate of [specifier, ...alternatives(specifier)]) {
    try {
      return await next(candidate, context);
    } catch (error) {
      failure ??= error;
    }
  }
  throw failure;
};

export const load: LoadHook = async (url, context, next) => {
  if (!/^file:.*\.m?ts$/.test(url)) return next(url, context);
  const filePath = fileURLToPath(url);
  // Lines stay where they were, so a stack trace needs no source map.
  const { code } = transform(await readFile(filePath, "utf8"), {
    transforms: ["typescript"],
    disableESTransforms: true,
    filePath,
  });
  return { format: "module", source: code, shortCircuit: true };
};
