import {
  Activity,
  Blocks,
  CalendarClock,
  Cpu,
  FileText,
  Gauge,
  KeyRound,
  LayoutGrid,
  Link2,
  type LucideIcon,
  MailWarning,
  MessageSquare,
  MessagesSquare,
  MoonStar,
  Plug,
  ScrollText,
  Send,
  ShieldCheck,
  Users,
} from "lucide-react";
import type { ComponentType } from "react";
import { Agents } from "./pages/Agents.tsx";
import { Approvals } from "./pages/Approvals.tsx";
import { Audit } from "./pages/Audit.tsx";
import { Apps } from "./pages/apps/Apps.tsx";
import { Budgets } from "./pages/Budgets.tsx";
import { Chat } from "./pages/Chat.tsx";
import { Connect } from "./pages/Connect.tsx";
import { Dreams } from "./pages/dreams/Dreams.tsx";
import { Jobs } from "./pages/Jobs.tsx";
import { FirstModel, Model } from "./pages/Model.tsx";
import { Deliveries } from "./pages/messaging/Deliveries.tsx";
import { Destinations } from "./pages/messaging/Destinations.tsx";
import { Links } from "./pages/messaging/Links.tsx";
import { Messaging } from "./pages/messaging/Messaging.tsx";
import { Overview } from "./pages/overview/Overview.tsx";
import { Account } from "./pages/people/Account.tsx";
import { People } from "./pages/people/People.tsx";
import { Resources } from "./pages/resources/Resources.tsx";
import { Runs } from "./pages/runs/Runs.tsx";
import { Vault } from "./pages/vault/Vault.tsx";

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
  { path: "/", title: "Overview", component: Overview, icon: LayoutGrid },
  { path: "/chat/:id?", title: "Chat", component: Chat, icon: MessageSquare, frame: "full" },
  { path: "/runs/:id?", title: "Runs", component: Runs, icon: Activity },
  { path: "/approvals", title: "Approvals", component: Approvals, icon: ShieldCheck },
  { path: "/apps/:id?", title: "Apps", component: Apps, icon: Blocks, group: "Workspace" },
  { path: "/resources/:scope?", title: "Resources", component: Resources, icon: FileText, group: "Workspace" },
  { path: "/jobs", title: "Jobs", component: Jobs, icon: CalendarClock, group: "Workspace" },
  { path: "/vault", title: "Vault", component: Vault, icon: KeyRound, group: "Workspace" },
  { path: "/agents", title: "Agents", component: Agents, icon: Plug, group: "Workspace" },
  { path: "/dreams/:id?", title: "Dreams", component: Dreams, icon: MoonStar, group: "Workspace", needs: "get-dream" },
  {
    path: "/destinations",
    title: "Destinations",
    component: Destinations,
    icon: Send,
    group: "Workspace",
    needs: "upsert-destination",
  },
  {
    path: "/deliveries",
    title: "Deliveries",
    component: Deliveries,
    icon: MailWarning,
    group: "Workspace",
    needs: "list-deliveries",
  },
  { path: "/model", title: "Model", component: Model, icon: Cpu, group: "Settings", needs: "connect-model" },
  {
    path: "/messaging",
    title: "Messaging",
    component: Messaging,
    icon: MessagesSquare,
    group: "Settings",
    needs: "save-messaging-settings",
  },
  { path: "/links", title: "Linked accounts", component: Links, icon: Link2, group: "Settings" },
  { path: "/people", title: "People", component: People, icon: Users, group: "Settings", needs: "list-people" },
  { path: "/budgets", title: "Budgets", component: Budgets, icon: Gauge, group: "Settings", needs: "set-budget" },
  {
    path: "/audit",
    title: "Audit log",
    component: Audit,
    icon: ScrollText,
    group: "Settings",
    needs: "list-audit-log",
  },
  { path: "/account", title: "Your account", component: Account },
  { path: "/setup", title: "Connect a model", component: FirstModel, frame: "bare", needs: "connect-model" },
  { path: "/connect", title: "Connect a client", component: Connect, frame: "bare" },
];
