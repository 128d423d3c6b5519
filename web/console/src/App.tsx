import type { ReactNode } from "react";
import { Route, Switch } from "wouter";
import { Join, Reset, Setup } from "./auth/Register.tsx";
import { Continue, SignIn } from "./auth/SignIn.tsx";
import { loadSession, useSession } from "./auth/session.ts";
import { Shell } from "./shell/Shell.tsx";
import { Card, Problem, Toasts } from "./ui/index.ts";

/** Any address shows the sign-in form until there is a session, and then its own page. */
export function App(): ReactNode {
  const session = useSession();
  if (session.state === "loading") return null;
  if (session.state === "unreachable")
    return (
      <Card title="Switchboard">
        <Problem error={session.error} onRetry={loadSession} />
      </Card>
    );
  const isIn = session.state === "in";
  return (
    <>
      <Switch>
        <Route path="/join" component={Join} />
        <Route path="/reset" component={Reset} />
        {isIn && <Route path="/sign-in" component={Continue} />}
        <Route>
          {isIn ? <Shell /> : session.options.needsSetup ? <Setup /> : <SignIn options={session.options} />}
        </Route>
      </Switch>
      <Toasts />
    </>
  );
}
