import { StrictMode } from "react";
import { createRoot } from "react-dom/client";
import { configureAgent } from "switchboard-agent/client";
import { Router } from "wouter";
import { App } from "./App.tsx";
import { loadSession } from "./auth/session.ts";
import { applyTheme } from "./shell/theme.ts";
import { BASE } from "./ui/address.ts";

// `/` and `/setup` are short ways in. Pages live below the base, where no app's id can collide with them.
if (!location.pathname.startsWith(BASE))
  history.replaceState(null, "", BASE + location.pathname.replace(/\/$/, "") + location.search + location.hash);

applyTheme();
configureAgent({ onSignIn: loadSession });
void loadSession();

createRoot(document.getElementById("root") as HTMLElement).render(
  <StrictMode>
    <Router base={BASE}>
      <App />
    </Router>
  </StrictMode>,
);
