import { AgentSidebar, AgentToggleButton, useActionMutation, useActionQuery } from "switchboard-agent/client";

export function App() {
  const { data } = useActionQuery("list-notes");
  const { mutate } = useActionMutation("add-note");
  return (
    <AgentSidebar defaultOpen>
      <main>
        <h1>My app</h1>
        <AgentToggleButton />
        <ul>
          {data?.notes.map((note) => (
            <li key={note.id}>{note.text}</li>
          ))}
        </ul>
        <button type="button" onClick={() => mutate({ text: "Hello" })}>
          Add
        </button>
      </main>
    </AgentSidebar>
  );
}
