import { type LucideIcon, MessageSquare, Plug } from "lucide-react";
import type { ComponentType } from "react";
import { Agents } from "./pages/Agents.tsx";
import { Chat } from "./pages/Chat.tsx";
import { Connect } from "./pages/Connect.tsx";

export interface PageEntry {
  /** Below `/console`. Optional parameters, as in `/runs/:id?`, reach the page through wouter's `useParams`. */
  path: string;
  title: string;
  component: ComponentType;
  /** Without one, the page is not in the navigation. */
  icon?: LucideIcon;
  group?: "Workspace" | "Settings";
  /** An action. The page exists for those who may call it, on a server that has it. */
  needs?: string;
  /** `full` has no agent beside it, and `bare` no navigation either. */
  frame?: "full" | "bare";
}

/** Every page, in the order of the navigation. To add one, add a line. */
export const PAGES: PageEntry[] = [
  { path: "/chat/:id?", title: "Chat", component: Chat, icon: MessageSquare, frame: "full" },
  { path: "/agents", title: "Agents", component: Agents, icon: Plug, group: "Workspace" },
  { path: "/connect", title: "Connect a client", component: Connect, frame: "bare" },
];
