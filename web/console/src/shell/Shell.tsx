import { Compass } from "lucide-react";
import { Component, type ReactNode } from "react";
import { AgentSidebar } from "switchboard-agent/client";
import { Link, matchRoute, Route, useLocation, useRouter } from "wouter";
import { useMe } from "../auth/session.ts";
import { PAGES } from "../pages.ts";
import { Empty, Page, Problem } from "../ui/index.ts";
import { HasAgent } from "../ui/Page.tsx";
import { Navigation } from "./Navigation.tsx";
import { useSuggestions } from "./suggestions.ts";

/** The navigation, the page that the address names, and the agent beside it. */
export function Shell(): ReactNode {
  const me = useMe();
  const [path] = useLocation();
  const { parser } = useRouter();
  const suggestions = useSuggestions();
  const pages = PAGES.filter(({ needs }) => !needs || me.can(needs));
  const current = pages.find((page) => matchRoute(parser, page.path, path)[0]);

  const content = (
    <Contained key={current?.path}>
      {current ? <Route path={current.path} component={current.component} /> : <NotFound />}
    </Contained>
  );
  if (current?.frame === "bare") return content;
  return (
    <div className="shell">
      <button type="button" className="skip button" onClick={() => document.querySelector("main")?.focus()}>
        Skip to content
      </button>
      <Navigation pages={pages} current={current} />
      {current?.frame === "full" ? (
        content
      ) : (
        <HasAgent value={true}>
          <AgentSidebar suggestions={suggestions} defaultSidebarWidth={400}>
            {content}
          </AgentSidebar>
        </HasAgent>
      )}
    </div>
  );
}

function NotFound(): ReactNode {
  return (
    <Page title="Not found">
      <Empty icon={Compass} title="There is no such page" action={<Link href="/">Go to the start</Link>}>
        The address may be wrong, or the page may be for admins only.
      </Empty>
    </Page>
  );
}

/** A page that throws takes only itself down. */
class Contained extends Component<{ children: ReactNode }, { error?: Error }> {
  override state: { error?: Error } = {};

  static getDerivedStateFromError(error: Error): { error: Error } {
    return { error };
  }

  override render(): ReactNode {
    const { error } = this.state;
    if (!error) return this.props.children;
    return (
      <Page title="Something went wrong">
        <Problem error={error} onRetry={() => location.reload()} />
      </Page>
    );
  }
}
