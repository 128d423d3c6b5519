// An app's own page, written with no thought of hosts.
import { createRoot } from "react-dom/client";
import { AgentSidebar, sendToAgentChat, useActionQuery } from "switchboard-agent/client";

function Totals() {
  const { data } = useActionQuery("run-query", { sql: "SELECT SUM(n) FROM t" });
  return (
    <button type="button" onClick={() => sendToAgentChat({ message: "Explain this", context: "The total is 8" })}>
      Explain {data?.rows[0][0]}
    </button>
  );
}

createRoot(document.querySelector("main")).render(
  <AgentSidebar defaultOpen>
    <Totals />
  </AgentSidebar>,
);
