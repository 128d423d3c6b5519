import type { ReactNode } from "react";
import { useActionQuery } from "switchboard-agent/client";
import { Badge, Code, Facts, Filter, Loaded, Notice, Section, sentence, Table, useParam } from "../../ui/index.ts";
import { hrefOf, ScopeBadge } from "./scopes.tsx";

/** Exactly what an app's agent receives when a turn starts. */
export function AppContext({ app }: { app: string }): ReactNode {
  const [audience] = useParam<"shared">("audience");
  const filter = (
    <Filter
      name="audience"
      label="Conversation"
      any="In private, with you"
      options={[["shared", "In a shared conversation"]]}
    />
  );
  return (
    <Section title="Context" description="Exactly what its model receives when a turn starts." actions={filter}>
      <Loaded query={useActionQuery("get-app-context", { audience }, { app })}>
        {({ instructions, tools, resources, mcpServers }) => (
          <>
            {mcpServers.map(
              ({ path, problem }) =>
                problem && (
                  <Notice key={path} tone="warning">
                    <code>{path}</code>: {sentence(problem)}
                  </Notice>
                ),
            )}
            <Code value={instructions} />
            <Facts facts={{ Tools: tools.length > 0 && <code>{tools.join(", ")}</code> }} />
            <Table
              label="Resources in this app"
              rows={resources}
              rowKey={hrefOf}
              href={(file) => hrefOf({ ...file, app })}
              columns={[
                { title: "Path", kind: "main", cell: ({ path }) => <code>{path}</code> },
                { title: "Scope", cell: ({ scope }) => <ScopeBadge scope={scope} /> },
                { title: "Status", cell: ({ applies }) => (applies ? "Applies" : <Badge>Overridden</Badge>) },
              ]}
            />
          </>
        )}
      </Loaded>
    </Section>
  );
}
