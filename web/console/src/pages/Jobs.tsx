import { CalendarClock, Plus } from "lucide-react";
import type { ReactNode } from "react";
import { type ActionOutput, callAction, useActionMutation, useActionQuery } from "switchboard-agent/client";
import { Link } from "wouter";
import { useMe } from "../auth/session.ts";
import {
  Badge,
  Button,
  DialogButton,
  Empty,
  Field,
  Form,
  Page,
  PagedTable,
  Select,
  sentence,
  TextArea,
  Time,
  toast,
  useCursor,
} from "../ui/index.ts";
import { useAppOptions } from "./resources/apps.ts";
import { hrefOf } from "./resources/scopes.tsx";
import { Status } from "./runs/labels.tsx";
import "./jobs.css";

type Job = ActionOutput<"list-jobs">["jobs"][number];

const nameOf = ({ path }: Job): string => path.slice("jobs/".length, -".md".length);

function NewJob(): ReactNode {
  const save = ({ name, app, schedule, timezone, prompt }: Record<string, string>): Promise<unknown> => {
    const content = `---\nschedule: ${JSON.stringify(schedule)}\ntimezone: ${JSON.stringify(timezone)}\nenabled: true\n---\n${prompt}\n`;
    const path = `jobs/${name?.trim().replace(/\s+/g, "-")}.md`;
    return callAction("resource-write", { path, content, scope: "personal", version: 0 }, { app });
  };
  return (
    <Form submit="Create" done="Job created" onSubmit={save}>
      <Field label="Name" name="name" required placeholder="morning-digest" />
      <TextArea label="Prompt" name="prompt" required hint="It runs as you, in a new conversation each time." />
      <Select label="App" name="app" required options={useAppOptions()} />
      <Field
        label="Schedule"
        name="schedule"
        required
        className="mono"
        defaultValue="0 9 * * 1-5"
        hint="Minute, hour, day of the month, month, day of the week."
      />
      <Field
        label="Time zone"
        name="timezone"
        required
        defaultValue={Intl.DateTimeFormat().resolvedOptions().timeZone}
      />
    </Form>
  );
}

function Controls({ job }: { job: Job }): ReactNode {
  const me = useMe();
  const [run, enable] = [useActionMutation("run-job"), useActionMutation("set-job-enabled")];
  const { id, enabled } = job;
  const pause = (
    <Button
      label={`${enabled ? "Pause" : "Resume"} ${nameOf(job)}`}
      onClick={() => enable.mutateAsync({ id, enabled: !enabled })}
    >
      {enabled ? "Pause" : "Resume"}
    </Button>
  );
  if (job.creator !== me.email) return me.isAdmin && enabled && pause;
  return (
    <>
      {pause}
      <Button
        label={`Run now: ${nameOf(job)}`}
        onClick={() => run.mutateAsync({ id }).then(() => toast("Job started"))}
      >
        Run now
      </Button>
    </>
  );
}

export function Jobs(): ReactNode {
  const { email } = useMe();
  const query = useActionQuery("list-jobs", { cursor: useCursor() }, { refetchInterval: 5000 });
  const add = (
    <DialogButton button="New job" icon={Plus} variant="primary" title="New job">
      <NewJob />
    </DialogButton>
  );
  return (
    <Page
      title="Jobs"
      actions={add}
      screen={{ jobs: query.data?.jobs.slice(0, 20).map(({ path, inWords }) => ({ path, inWords })) }}
    >
      <PagedTable
        label="Jobs"
        query={query}
        rows={(page) => page.jobs}
        empty={
          <Empty icon={CalendarClock} title="No jobs yet">
            Add one here, or ask the agent: “Every weekday at nine, sum up yesterday’s sign-ups.”
          </Empty>
        }
        columns={[
          {
            title: "Job",
            cell: (job) => (
              <>
                {job.scope === "personal" && job.creator !== email ? (
                  nameOf(job)
                ) : (
                  <Link href={hrefOf(job)}>{nameOf(job)}</Link>
                )}
                <p className="muted small">
                  {job.app}, as {job.creator === email ? "you" : job.creator}
                </p>
              </>
            ),
          },
          {
            title: "Schedule",
            kind: "main",
            cell: ({ inWords, schedule, lastError }) => (
              <div className="verbatim">
                <p title={schedule}>{inWords}</p>
                {lastError && <p className="small job-error">{sentence(lastError)}</p>}
              </div>
            ),
          },
          { title: "Next run", cell: ({ nextRunAt }) => (nextRunAt ? <Time at={nextRunAt} /> : <Badge>Paused</Badge>) },
          {
            title: "Last run",
            cell: ({ lastRun }) =>
              lastRun ? (
                <Link className="row job-run" href={`/runs/${lastRun.id}`}>
                  <Status status={lastRun.status} /> <Time at={lastRun.at} />
                </Link>
              ) : (
                <span className="muted">Never</span>
              ),
          },
          { title: "Control", kind: "actions", cell: (job) => <Controls job={job} /> },
        ]}
      />
    </Page>
  );
}
