/** The page behind `ui://switchboard/view`. It is built with the console, and is no part of the package's entries. */

import { type ReactNode, useEffect, useRef } from "react";
import { createRoot } from "react-dom/client";
import { listen } from "../browser.ts";
import { configureAgent } from "../config.ts";
import { Button } from "../ui/controls.tsx";
import { Isolated } from "../ui/Isolated.tsx";
import { DataWidget } from "../widgets/DataWidget.tsx";
import { isDataResult } from "../widgets/data.ts";
import { type HostContext, type McpHost, mcpHost, type Rpc, type ToolResult } from "./host.ts";

/** What an app's page may ask of the host through this one. */
const RELAYED = ["tools/call", "ui/message", "ui/update-model-context", "ui/open-link"];

const PREVIEW_STYLE = { display: "block", width: "100%", height: 480, border: 0 };

/** A task's `url` is where a person decides it, and `open_app`'s is the app's page. */
interface Link {
  url: string;
  name?: string;
  previewUrl?: string;
  approvalId?: string;
}

function relay(host: McpHost, frame: HTMLIFrameElement): () => void {
  return listen<MessageEvent<Rpc>>(window, "message", async ({ source, data }) => {
    if (source !== frame.contentWindow || data?.id === undefined || !data.method) return;
    const answer = (fields: Partial<Rpc>): void =>
      frame.contentWindow?.postMessage({ jsonrpc: "2.0", id: data.id, ...fields }, "*");
    if (data.method === "ui/initialize") return answer({ result: await host.greeting });
    if (!RELAYED.includes(data.method)) return answer({ error: { code: -32601, message: "Method not found" } });
    host.ask(data.method, data.params).then(
      (result) => answer({ result }),
      ({ message }: Error) => answer({ error: { code: -32000, message } }),
    );
  });
}

function Opened({ host, link }: { host: McpHost; link: Link }): ReactNode {
  const { url, name, previewUrl, approvalId } = link;
  const frame = useRef<HTMLIFrameElement>(null);
  useEffect(() => (frame.current ? relay(host, frame.current) : undefined), [host]);
  return (
    <div className="frame" style={{ overflow: "hidden" }}>
      {previewUrl && <iframe ref={frame} title={name} src={previewUrl} style={PREVIEW_STYLE} />}
      <div className="bar" style={{ padding: "8px 12px" }}>
        <b className="grow clip">{approvalId ? "Waiting for a person to decide" : name}</b>
        <Button onClick={() => void host.ask("ui/open-link", { url })}>
          {approvalId ? "Review" : "Open in browser"}
        </Button>
      </div>
    </div>
  );
}

/** A result with nothing to draw takes no room. */
function View({ host, value = {} }: { host: McpHost; value?: Record<string, unknown> }): ReactNode {
  const data = [value, value.data, value.result].find(isDataResult);
  const isLink = typeof value.url === "string" && value.app && (value.name || value.approvalId);
  if (!data && !isLink) return null;
  return (
    <Isolated layout="block">
      {data ? <DataWidget data={data} /> : <Opened host={host} link={value as unknown as Link} />}
    </Isolated>
  );
}

function start(host: McpHost, main: HTMLElement): void {
  const root = createRoot(main);
  const follow = ({ theme }: HostContext = {}): void => {
    if (!theme) return;
    configureAgent({ theme });
    document.documentElement.style.colorScheme = theme;
  };
  document.body.style.margin = "0";
  main.style.display = "flow-root";
  void host.greeting.then(({ hostContext }) => {
    follow(hostContext);
    new ResizeObserver(() => host.tell("ui/notifications/size-changed", { height: main.offsetHeight })).observe(main);
  });
  host.on("ui/notifications/host-context-changed", follow);
  host.on<ToolResult>("ui/notifications/tool-result", ({ structuredContent: value }) =>
    root.render(<View key={`${value?.url}`} host={host} value={value} />),
  );
}

const [host, main] = [mcpHost(), document.querySelector("main")];
if (host && main) start(host, main);
