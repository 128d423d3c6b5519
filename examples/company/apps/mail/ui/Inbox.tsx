import { type ReactNode, useEffect, useState } from "react";
import { AgentToggleButton, setClientAppState, useActionQuery } from "switchboard-agent/client";
import type { Mail } from "../mailbox.ts";
import { Reader } from "./Reader.tsx";

const FOLDERS = { inbox: "Inbox", drafts: "Drafts", sent: "Sent" } as const;

export function Inbox(): ReactNode {
  const [{ folder, id }, show] = useState<{ folder: Mail["folder"]; id?: number }>({ folder: "inbox" });
  // This is read again after every write, so what the agent does shows at once.
  const { data, error } = useActionQuery("list-mail", { folder });

  // So that "this mail" means something to the agent.
  useEffect(() => setClientAppState("selection", id === undefined ? null : { mailId: id }), [id]);
  useEffect(() => setClientAppState("navigation", { folder }), [folder]);

  return (
    <div className="app">
      <header>
        <h1>Mail</h1>
        <nav aria-label="Folders">
          {(Object.keys(FOLDERS) as Mail["folder"][]).map((name) => (
            <button key={name} type="button" aria-current={name === folder} onClick={() => show({ folder: name })}>
              {FOLDERS[name]}
            </button>
          ))}
        </nav>
        <AgentToggleButton />
      </header>
      <main>
        <section className="list" aria-label={FOLDERS[folder]}>
          {error && <p role="alert">{error.status === 401 ? <a href="/">Sign in</a> : error.message}</p>}
          {data?.mails.length === 0 && <p className="quiet">Nothing here.</p>}
          {data?.mails.map((mail) => (
            <button
              key={mail.id}
              type="button"
              aria-current={mail.id === id}
              onClick={() => show({ folder, id: mail.id })}
            >
              <span className="quiet">{mail.with}</span>
              <strong>{mail.subject}</strong>
              <span className="quiet">{mail.preview}</span>
            </button>
          ))}
        </section>
        {id === undefined ? <p className="quiet">Choose a mail.</p> : <Reader key={id} id={id} onDraft={show} />}
      </main>
    </div>
  );
}
