// To build this after a change: npx vite build apps/mail/ui --base ./ --outDir ../dist --emptyOutDir

import { createRoot } from "react-dom/client";
import type { Registry } from "switchboard-agent/action";
import { AgentSidebar, configureAgent } from "switchboard-agent/client";
import type draftReply from "../actions/draft-reply.ts";
import type listMail from "../actions/list-mail.ts";
import type readMail from "../actions/read-mail.ts";
import type sendDraft from "../actions/send-draft.ts";
import { Inbox } from "./Inbox.tsx";
import "./style.css";

// The hooks take their types from the actions themselves.
declare module "switchboard-agent/client" {
  interface ActionRegistry
    extends Registry<{
      "list-mail": typeof listMail;
      "read-mail": typeof readMail;
      "draft-reply": typeof draftReply;
      "send-draft": typeof sendDraft;
    }> {
    "approve-dispatch-change": { input: { id: string }; output: unknown; readOnly: false };
    "reject-dispatch-change": { input: { id: string }; output: unknown; readOnly: false };
  }
}

// The page is served at /<the app's id>/.
configureAgent({ app: location.pathname.split("/")[1], onSignIn: () => location.assign("/") });

createRoot(document.getElementById("root") as HTMLElement).render(
  <AgentSidebar defaultOpen suggestions={["Draft a reply to the latest mail", "What needs an answer?"]}>
    <Inbox />
  </AgentSidebar>,
);
