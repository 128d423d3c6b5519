export type { Call, Part, Question } from "./chat/fold.ts";
export { type AgentChatMessage, sendToAgentChat, useSendToAgentChat } from "./chat/send.ts";
export { type ChatThreads, useChatThreads } from "./chat/threads.ts";
export { type AgentConfig, configureAgent } from "./config.ts";
export { type McpHost, mcpHost } from "./mcp/host.ts";
export { createAgUiChatRuntime } from "./runtimes/ag-ui.ts";
export { createClaudeAgentChatRuntime } from "./runtimes/claude-agent.ts";
export { createHttpAgentChatRuntime, type HttpRuntimeOptions } from "./runtimes/http.ts";
export { createOpenAIAgentsChatRuntime } from "./runtimes/openai-agents.ts";
export { createOpenAIResponsesChatRuntime } from "./runtimes/openai-responses.ts";
export type { AgentChatRuntime, RuntimeEvent, RuntimeRequest } from "./runtimes/runtime.ts";
export { createVercelAiChatRuntime } from "./runtimes/vercel-ai.ts";
export {
  type ActionInput,
  type ActionName,
  type ActionOutput,
  type CallOptions,
  callAction,
} from "./server/actions.ts";
export { resetAgent } from "./server/connection.ts";
export { AgentError } from "./server/http.ts";
export { useActionMutation, useActionQuery } from "./server/queries.ts";
export { type Screen, setClientAppState } from "./server/screen.ts";
export type { ChatEvent, Thread as ThreadSummary } from "./server/wire.ts";
export type { Strings } from "./strings.ts";
export { AgentChatSurface, type AgentChatSurfaceProps } from "./ui/AgentChatSurface.tsx";
export { AgentPanel, type AgentPanelProps } from "./ui/AgentPanel.tsx";
export { AgentSidebar, type AgentSidebarProps } from "./ui/AgentSidebar.tsx";
export { AgentToggleButton } from "./ui/AgentToggleButton.tsx";
export { AssistantChat, type AssistantChatProps } from "./ui/AssistantChat.tsx";
export { AgentMarkdown } from "./ui/Markdown.tsx";
export { RunsTray } from "./ui/RunsTray.tsx";
export type { DynamicSuggestions } from "./ui/suggestions.ts";
export { DataChart, DataTable } from "./widgets/DataWidget.tsx";
export type { ChartSpec, DataResult } from "./widgets/data.ts";
export { type RendererProps, registerResultRenderer } from "./widgets/renderers.tsx";
export { ChangePreview } from "./workspace/ChangePreview.tsx";

/**
 * The app's actions by name, each as `{ input, output, readOnly }`. The file that `switchboard types` writes fills this
 * in. While it is empty, any name is accepted.
 */
// biome-ignore lint/suspicious/noEmptyInterface: only an interface can be augmented
export interface ActionRegistry {}
