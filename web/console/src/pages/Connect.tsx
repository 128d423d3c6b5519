import type { ReactNode } from "react";
import { callAction, useActionQuery } from "switchboard-agent/client";
import { useMe } from "../auth/session.ts";
import { Badge, Button, Card, Checkbox, Form, Loaded, Notice, useParam } from "../ui/index.ts";

/** Where a person lets an MCP client act as them. The server sends them here with the client's request. */
export function Connect(): ReactNode {
  const [request = ""] = useParam("request");
  const carried = { request, origin: location.origin };
  const query = useActionQuery("describe-mcp-authorization", carried);
  const { email } = useMe();
  const decide = async (decision: { approve: boolean; readOnly?: boolean }): Promise<void> => {
    const { redirect } = await callAction("decide-mcp-authorization", { ...carried, ...decision });
    location.assign(redirect);
  };
  return (
    <Card
      title={query.data ? `Connect ${query.data.client}?` : "Connect a client"}
      description={`It will act as ${email}.`}
      footer="You can disconnect it at any time in the console, under Agents."
    >
      <Loaded query={query}>
        {({ publisher, redirectsTo, isLocal, scopes, apps, isWholeWorkspace }) => (
          <Form
            submit="Allow"
            onSubmit={({ write }) => decide({ approve: true, readOnly: !write })}
            actions={<Button onClick={() => decide({ approve: false })}>Deny</Button>}
          >
            <Notice tone={publisher && !isLocal ? undefined : "warning"}>
              Access goes to <strong>{redirectsTo}</strong>
              {isLocal && ", a program on this computer"}.{" "}
              {publisher ? `Its name comes from ${publisher}.` : "The client chose its own name."} Allow it only if you
              began this yourself.
            </Notice>
            <div className="stack tight">
              <strong>It can read from</strong>
              <div className="row wrap">
                {apps.map(({ id, name }) => (
                  <Badge key={id}>{name}</Badge>
                ))}
                {!apps.length && <span className="muted">No app, until an admin grants one</span>}
              </div>
              <p className="muted small">
                {isWholeWorkspace && "Also the workspace's context and skills, and apps that an admin grants later. "}
                {scopes.includes("mcp:apps") && "It can show their pages and charts."}
              </p>
            </div>
            {scopes.includes("mcp:write") && (
              <Checkbox
                name="write"
                defaultChecked
                label="Let it make changes and ask agents"
                hint="Whatever needs approval still waits for a person."
              />
            )}
          </Form>
        )}
      </Loaded>
    </Card>
  );
}
