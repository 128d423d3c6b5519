import type { ComponentType, ReactNode } from "react";
import type { Call } from "../chat/fold.ts";
import { Store, useStore } from "../store.ts";
import { Guard } from "../ui/controls.tsx";
import { FromApp } from "../ui/Isolated.tsx";
import { DataWidget } from "./DataWidget.tsx";
import { isDataResult } from "./data.ts";

export interface RendererProps<Result = unknown> {
  result: Result;
  tool: string;
  input: unknown;
}

const registry = new Store({ renderers: [] as { name: string; Renderer: ComponentType<RendererProps> }[] });

/**
 * Draws every result whose `type` is `name`, or that the action `name` returned. The newest registration wins, also
 * over the built-in table and chart. Returns a function that removes it.
 */
export function registerResultRenderer<Result>(
  name: string,
  component: ComponentType<RendererProps<Result>>,
): () => void {
  const entry = { name, Renderer: component as ComponentType<RendererProps> };
  registry.set({ renderers: [entry, ...registry.get().renderers] });
  return () => registry.set({ renderers: registry.get().renderers.filter((other) => other !== entry) });
}

const field = (value: unknown, name: string): unknown => (value as Record<string, unknown> | null | undefined)?.[name];

/** The widget for a call's result, if it has one. A delegation carries its app's result as `data`. */
export function ResultWidget({ call }: { call: Call }): ReactNode {
  const { renderers } = useStore(registry);
  const { tool, input } = call;
  const result = (tool === "call-agent" && field(call.result, "data")) || call.result;
  const Renderer = renderers.find(({ name }) => name === tool || name === field(result, "type"))?.Renderer;
  if (!Renderer)
    return (
      isDataResult(result) && (
        <Guard>
          <DataWidget data={result} />
        </Guard>
      )
    );
  return (
    <Guard>
      <FromApp>
        <Renderer result={result} tool={tool} input={input} />
      </FromApp>
    </Guard>
  );
}
