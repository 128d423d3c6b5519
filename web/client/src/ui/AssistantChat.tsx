import { type DragEvent, type ReactNode, useEffect } from "react";
import type { Conversation } from "../chat/conversation.ts";
import { RuntimeConversation } from "../chat/runtime-conversation.ts";
import { mount, type OtherAgent, type Session, sessionFor } from "../chat/session.ts";
import { useText } from "../config.ts";
import type { AgentChatRuntime } from "../runtimes/runtime.ts";
import { screen, shareScreen } from "../server/screen.ts";
import { useSelected, useStore } from "../store.ts";
import { Composer } from "./Composer.tsx";
import { Button } from "./controls.tsx";
import { Icon } from "./Icon.tsx";
import { FromApp, Isolated, useBrowserLayoutEffect } from "./Isolated.tsx";
import { Problem } from "./Problem.tsx";
import { type DynamicSuggestions, suggest } from "./suggestions.ts";
import { Transcript } from "./Transcript.tsx";

/** What every component that holds a chat takes. */
export interface ChatProps {
  /** Default: "How can I help you?" */
  emptyStateText?: string;
  suggestions?: string[];
  /** Suggestions made from what is on screen. Default: true. */
  dynamicSuggestions?: boolean | DynamicSuggestions;
  /** Chats with different keys keep separate tabs and drafts. */
  storageKey?: string;
}

export interface AssistantChatProps extends ChatProps {
  className?: string;
  header?: ReactNode;
  /** Replaces the greeting and the suggestions. */
  emptyState?: ReactNode;
  /** An agent built elsewhere, in place of the Switchboard server. */
  runtime?: AgentChatRuntime;
}

/** Makes a session the target of `sendToAgentChat`, and keeps it in touch with the server. */
export function useSession(storageKey?: string, other?: OtherAgent): Session {
  const session = sessionFor(storageKey, other);
  useBrowserLayoutEffect(() => mount(session), [session]);
  useEffect(() => (session.runtime ? undefined : shareScreen()), [session]);
  return session;
}

/** `useSession`, for a component that can open the CLI tab. */
export function usePanelSession(storageKey?: string): Session {
  const session = useSession(storageKey);
  useBrowserLayoutEffect(() => {
    session.panels++;
    return () => void session.panels--;
  }, [session]);
  return session;
}

/** The transcript and the composer, with no tabs around them. */
export function AssistantChat({ className, header, ...props }: AssistantChatProps): ReactNode {
  const { storageKey, runtime } = props;
  const session = useSession(storageKey, runtime && { runtime, Conversation: RuntimeConversation });
  return (
    <Isolated layout="fill" className={className}>
      <div className="pane">
        {header && <FromApp>{header}</FromApp>}
        <ActiveChat session={session} {...props} />
      </div>
    </Isolated>
  );
}

type Props = Omit<AssistantChatProps, "className" | "header"> & { session: Session };

export function ActiveChat(props: Props): ReactNode {
  const id = useSelected(props.session.tabs, (tabs) => tabs.active);
  return <Chat key={id} conversation={props.session.conversation(id)} {...props} />;
}

function Chat({ conversation, ...props }: Props & { conversation: Conversation }): ReactNode {
  const t = useText();
  const hasTurns = useSelected(conversation.state, ({ turns }) => turns.length > 0);
  const loading = useSelected(conversation.state, (state) => state.loading);
  useEffect(() => conversation.watch?.(), [conversation]);
  const onFiles = (event: DragEvent): void => {
    if (!event.dataTransfer.types.includes("Files")) return;
    event.preventDefault();
    if (event.type === "drop") void conversation.attach([...event.dataTransfer.files]);
  };
  return (
    // biome-ignore lint/a11y/noStaticElementInteractions: a drop target; the attach button does the same by keyboard
    <div className="pane chat" onDragOver={onFiles} onDrop={onFiles}>
      {hasTurns ? (
        <Transcript conversation={conversation} />
      ) : (
        <div className="empty column">
          {loading ? <Icon name="spinner" label={t("loading")} /> : <Greeting conversation={conversation} {...props} />}
        </div>
      )}
      <div className="dock column">
        <Problem conversation={conversation} usesServer={!props.runtime} />
        <Composer conversation={conversation} session={props.session} />
      </div>
    </div>
  );
}

function Greeting({ conversation, session, ...props }: Props & { conversation: Conversation }): ReactNode {
  const t = useText();
  const suggestions = suggest(useStore(screen), props.suggestions, props.dynamicSuggestions);
  if (props.emptyState) return <FromApp>{props.emptyState}</FromApp>;
  const ask = (text: string): void => {
    void conversation.send({ text, quote: conversation.draft.get().quote, files: [] });
    conversation.draft.patch({ quote: undefined });
    session.focus();
  };
  return (
    <>
      <h2>{props.emptyStateText ?? t("emptyState")}</h2>
      <div className="suggestions">
        {suggestions.map((suggestion) => (
          <Button key={suggestion} dir="auto" onClick={() => ask(suggestion)}>
            {suggestion}
          </Button>
        ))}
      </div>
    </>
  );
}
