// The app that the browser tests drive. A test chooses its view and props through `window.setup`.
import { StrictMode, useState, useSyncExternalStore } from "react";
import { createRoot } from "react-dom/client";
import * as agent from "switchboard-agent/client";

const { view = "sidebar", props = {}, config = {}, toggle = true } = window.setup ?? {};
window.agent = agent;
agent.configureAgent({ ...config, getToken: window.getToken, onSignIn: () => history.pushState(null, "", "/sign-in") });

function Notes() {
  const notes = agent.useActionQuery("list-notes");
  const add = agent.useActionMutation("add-note");
  const { send, isGenerating } = agent.useSendToAgentChat();
  const [clicks, setClicks] = useState(0);
  const path = useSyncExternalStore(
    (changed) => {
      addEventListener("popstate", changed);
      return () => removeEventListener("popstate", changed);
    },
    () => location.pathname,
  );
  return (
    <>
      <header>
        <h1>Notes</h1>
        {toggle && <agent.AgentToggleButton />}
      </header>
      <main>
        <p id="prose">The launch moves to Friday.</p>
        <p id="path">{path}</p>
        <ul aria-label="Notes">
          {notes.data?.notes.map((note) => (
            <li key={note.id}>{note.text}</li>
          ))}
        </ul>
        <button type="button" disabled={add.isPending} onClick={() => add.mutate({ text: "From the page" })}>
          Add note
        </button>
        <button type="button" onClick={() => send({ message: "Tidy my notes", background: true })}>
          {isGenerating ? "Tidying" : "Tidy"}
        </button>
        <button type="button" onClick={() => setClicks(clicks + 1)}>
          Clicked {clicks}
        </button>
        <agent.RunsTray />
      </main>
    </>
  );
}

window.registerRenderers = () => {
  agent.registerResultRenderer("add-note", ({ input }) => <p className="mine">Saved: {input.text}</p>);
  agent.registerResultRenderer("list-notes", () => {
    throw new Error("A broken renderer");
  });
};

const full = (children) => (
  <main className="full">
    <h1 className="unseen">Notes</h1>
    {children}
  </main>
);

const views = {
  sidebar: () => (
    <agent.AgentSidebar {...props}>
      <Notes />
    </agent.AgentSidebar>
  ),
  panel: () => full(<agent.AgentPanel {...props} />),
  page: () => full(<agent.AgentChatSurface mode="page" {...props} />),
  chat: () =>
    full(
      <agent.AssistantChat
        header={<p className="mine">My header</p>}
        emptyState={<p className="mine">My greeting</p>}
      />,
    ),
  runtime: () => full(<agent.AssistantChat runtime={agent.createAgUiChatRuntime({ endpoint: "/other-agent" })} />),
};
const View = views[view];

createRoot(document.getElementById("root")).render(
  <StrictMode>
    <View />
  </StrictMode>,
);
