import { Plug } from "lucide-react";
import { type ReactNode, useState } from "react";
import { type ActionOutput, callAction, useActionQuery } from "switchboard-agent/client";
import { useMe } from "../auth/session.ts";
import {
  Badge,
  Checkbox,
  Code,
  ConfirmButton,
  Copyable,
  Empty,
  Form,
  Loaded,
  Notice,
  Page,
  PagedTable,
  Person,
  Section,
  Tabs,
  Time,
  useCursor,
  useParam,
} from "../ui/index.ts";

type Access = ActionOutput<"list-mcp-app-access">;

interface Guide {
  name: string;
  steps: string;
  code?: (url: string) => string;
  /** It connects from its maker's servers, not from the person's computer. */
  isHosted?: boolean;
}

const GUIDES: Record<string, Guide> = {
  claude: {
    name: "Claude",
    steps:
      "In Settings → Connectors, choose Add custom connector and paste the URL. Then choose Connect, and allow it.",
    isHosted: true,
  },
  chatgpt: {
    name: "ChatGPT",
    steps: "In Settings → Apps, turn on developer mode. Create an app with the URL and OAuth, and allow it.",
    isHosted: true,
  },
  "claude-code": {
    name: "Claude Code",
    steps: "Run this, then type /mcp in Claude Code to sign in.",
    code: (url) => `claude mcp add --transport http switchboard ${url}`,
  },
  codex: {
    name: "Codex",
    steps: "Run these. The second opens a browser to sign in.",
    code: (url) => `codex mcp add switchboard --url ${url}\ncodex mcp login switchboard`,
  },
  cursor: {
    name: "Cursor",
    steps: "Add this to ~/.cursor/mcp.json, then choose Connect beside it in Cursor's MCP settings.",
    code: (url) => JSON.stringify({ mcpServers: { switchboard: { url } } }, null, 2),
  },
  other: {
    name: "Other",
    steps:
      "A client with OAuth needs only the URL. For one without, make an access token and have it send this header.",
    code: () => "Authorization: Bearer TOKEN",
  },
};

export function Agents(): ReactNode {
  const access = useActionQuery("list-mcp-app-access");
  return (
    <Page title="Agents" description="One URL gives Claude, ChatGPT, Codex or Cursor your apps, with your own rights.">
      <Loaded query={access}>
        {(access) => (
          <>
            <SetUp url={access.url} />
            <Reach key={JSON.stringify(access)} access={access} />
          </>
        )}
      </Loaded>
      <Connections />
    </Page>
  );
}

function SetUp({ url }: { url: string }): ReactNode {
  const [chosen = "claude"] = useParam("client");
  const guide = GUIDES[chosen];
  return (
    <Section title="Connect a client">
      <div className="panel stack">
        <Copyable label="MCP URL" value={url} />
        <Tabs name="client" tabs={Object.entries(GUIDES).map(([id, { name }]) => [id, name])} />
        <p>{guide?.steps}</p>
        {guide?.code && <Code value={guide.code(url)} />}
        {guide?.isHosted && !url.startsWith("https://") && (
          <Notice tone="warning">
            {guide.name} connects from the internet, so it needs a public https address. Set APP_URL to this server's.
          </Notice>
        )}
      </div>
    </Section>
  );
}

function Reach({ access: { mode: saved, apps } }: { access: Access }): ReactNode {
  const [mode, setMode] = useState(saved);
  const mayChange = useMe().can("set-mcp-app-access");
  const choice = (value: Access["mode"], label: string): ReactNode => (
    <Checkbox type="radio" name="mode" label={label} checked={mode === value} onChange={() => setMode(value)} />
  );
  const save = (_: unknown, form: HTMLFormElement): Promise<unknown> =>
    callAction("set-mcp-app-access", { mode, selectedAppIds: new FormData(form).getAll("app").map(String) });
  const granted = apps.filter((app) => app.granted);
  return (
    <Section title="Apps that clients may reach" description="A change holds from each client's next call.">
      <div className="panel">
        {mayChange ? (
          <Form submit="Save" done="Saved" onSubmit={save}>
            {choice("all-apps", "All apps, including new ones")}
            {choice("selected-apps", "Selected apps")}
            {mode === "selected-apps" && (
              <div className="grid" style={{ paddingInlineStart: 24, alignItems: "start" }}>
                {apps.map(({ id, name, description, granted }) => (
                  <Checkbox key={id} name="app" value={id} label={name} hint={description} defaultChecked={granted} />
                ))}
              </div>
            )}
          </Form>
        ) : (
          <div className="row wrap">
            {granted.map(({ id, name }) => (
              <Badge key={id}>{name}</Badge>
            ))}
            {!granted.length && <span className="muted">None. An admin can grant some.</span>}
          </div>
        )}
      </div>
    </Section>
  );
}

function Connections(): ReactNode {
  const query = useActionQuery("list-mcp-connections", { cursor: useCursor() });
  const { isAdmin } = useMe();
  return (
    <Section title="Connected clients">
      <PagedTable
        label="Connected clients"
        query={query}
        rows={(data) => data.connections}
        empty={
          <Empty icon={Plug} title="No client is connected">
            One appears here once someone has allowed it.
          </Empty>
        }
        columns={[
          {
            title: "Client",
            kind: "main",
            cell: ({ client, redirectsTo }) => (
              <>
                <strong>{client}</strong> <span className="muted">{redirectsTo}</span>
              </>
            ),
          },
          isAdmin && { title: "Acts as", cell: ({ person }) => <Person email={person} /> },
          { title: "Reaches", cell: ({ app }) => app ?? "Workspace" },
          {
            title: "Rights",
            cell: ({ scopes }) => <Badge>{scopes.includes("mcp:write") ? "Read and write" : "Read only"}</Badge>,
          },
          { title: "Last renewed", cell: ({ renewedAt }) => <Time at={renewedAt} /> },
          {
            title: "Actions",
            kind: "actions",
            cell: ({ id, client }) => (
              <ConfirmButton
                button="Revoke"
                title={`Disconnect ${client}?`}
                description="Its next call is refused. Work that it has already begun goes on."
                done="Disconnected"
                onConfirm={() => callAction("revoke-mcp-connection", { id })}
              />
            ),
          },
        ]}
      />
    </Section>
  );
}
