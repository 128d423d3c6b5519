import { Blocks } from "lucide-react";
import type { ReactNode } from "react";
import { type ActionOutput, AgentMarkdown, useActionQuery } from "switchboard-agent/client";
import { Link, useParams } from "wouter";
import {
  Badge,
  count,
  DialogButton,
  duration,
  Empty,
  Loaded,
  Notice,
  Page,
  Section,
  sentence,
  Table,
} from "../../ui/index.ts";
import { AppContext } from "../resources/AppContext.tsx";
import { TryAction } from "./TryAction.tsx";
import "./apps.css";

type App = ActionOutput<"list-app-cards">["apps"][number];

const LOOK_AGAIN = { refetchInterval: 5000 };
const NAMES_SHOWN = 4;

export function Apps(): ReactNode {
  const { id } = useParams();
  return id ? <AppPage key={id} id={id} /> : <AppCards />;
}

function Health({ app }: { app: App }): ReactNode {
  if (app.problem) return <Badge tone="danger">Unhealthy</Badge>;
  return app.isStarting ? <Badge tone="warning">Starting</Badge> : <Badge tone="success">Healthy</Badge>;
}

function AppCards(): ReactNode {
  const query = useActionQuery("list-app-cards", {}, LOOK_AGAIN);
  const usage = useActionQuery("get-usage", { days: 1 }, { staleTime: "static", gcTime: 0 }).data;
  const activity = (app: App): string => {
    const { runs = 0, failed, medianLatency } = usage?.apps.find(({ name }) => name === app.id) ?? {};
    const parts = [`${count(runs)} ${runs === 1 ? "run" : "runs"} in 24 hours`, failed && `${count(failed)} failed`];
    return [...parts, medianLatency && `median ${duration(medianLatency)}`].filter(Boolean).join(" · ");
  };
  return (
    <Page title="Apps" screen={{ apps: query.data?.apps.map(({ id, problem }) => ({ id, problem })) }}>
      <Loaded query={query}>
        {({ apps }) => (
          <div className="grid">
            {apps.map((app) => (
              <article key={app.id} className="panel app-card">
                <div className="row">
                  <span className="app-mark" aria-hidden>
                    {[...app.name][0]}
                  </span>
                  <h2 className="grow clip">
                    <Link className="row-link" href={`/apps/${app.id}`}>
                      {app.name}
                    </Link>
                  </h2>
                  <Health app={app} />
                </div>
                <p className="muted grow">{app.problem ? sentence(app.problem) : app.description}</p>
                <div className="row wrap">
                  {app.actions.slice(0, NAMES_SHOWN).map((name) => (
                    <code key={name}>{name}</code>
                  ))}
                  {app.actions.length > NAMES_SHOWN && (
                    <span className="muted small">and {app.actions.length - NAMES_SHOWN} more</span>
                  )}
                </div>
                <footer className="muted small">{usage ? activity(app) : "…"}</footer>
              </article>
            ))}
          </div>
        )}
      </Loaded>
    </Page>
  );
}

function AppPage({ id }: { id: string }): ReactNode {
  const query = useActionQuery("describe-app", { id }, LOOK_AGAIN);
  const app = query.data?.app;
  const header = app && (
    <>
      <Health app={app} />
      <Link className="button" href={`/runs?app=${id}`}>
        Runs
      </Link>
    </>
  );
  return (
    <Page
      title={app?.name ?? id}
      parent={{ title: "Apps", href: "/apps" }}
      description={app?.description}
      actions={header}
      screen={{ app: id, problem: app?.problem, actions: app?.actions.slice(0, 30) }}
    >
      <Loaded query={query}>
        {({ app, actions, instructions }) => (
          <>
            {app.problem && <Notice tone="danger">{sentence(app.problem)}</Notice>}
            <Section title="Actions" description="What its agent can do for you.">
              <Table
                label="Actions"
                rows={actions}
                rowKey={({ name }) => name}
                empty={<Empty icon={Blocks} title="No actions" />}
                columns={[
                  { title: "Name", cell: ({ name }) => <code>{name}</code> },
                  {
                    title: "Kind",
                    cell: ({ readOnly }) => (
                      <Badge tone={readOnly ? undefined : "accent"}>{readOnly ? "Read" : "Write"}</Badge>
                    ),
                  },
                  { title: "Description", kind: "main", cell: ({ description }) => description },
                  {
                    title: "Try",
                    kind: "actions",
                    cell: (action) => (
                      <DialogButton
                        button="Try"
                        label={`Try ${action.name}`}
                        title={action.name}
                        description={action.description}
                        wide
                      >
                        <TryAction app={id} action={action} />
                      </DialogButton>
                    ),
                  },
                ]}
              />
            </Section>
            <Section title="Instructions" description="The app’s own.">
              {instructions ? (
                <div className="panel">
                  <AgentMarkdown text={instructions} />
                </div>
              ) : (
                <Empty title="No instructions">Write them in AGENTS.md, in the app's folder.</Empty>
              )}
            </Section>
            <AppContext app={id} />
          </>
        )}
      </Loaded>
    </Page>
  );
}
