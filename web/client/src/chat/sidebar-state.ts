import { savedStore } from "../saved.ts";
import { Store } from "../store.ts";

/** What the person chose. Where they have not, the sidebar's props decide. */
export const sidebarChoice = savedStore<{ open?: boolean; width?: number; fullscreen?: boolean }>("sidebar", {});

/** Whether the sidebar shows now, and how many toggle buttons the page has. */
export const sidebarView = new Store({ open: false, toggles: 0 });
