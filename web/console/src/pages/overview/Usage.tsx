import { ChartColumn } from "lucide-react";
import type { ReactNode } from "react";
import { type ActionOutput, DataChart, useActionQuery } from "switchboard-agent/client";
import { useMe } from "../../auth/session.ts";
import {
  count,
  duration,
  Empty,
  Loaded,
  Meter,
  Person,
  type Query,
  Section,
  Table,
  Tabs,
  useParam,
} from "../../ui/index.ts";

type Data = ActionOutput<"get-usage">;
type Share = Data["apps"][number];
type Tally = Data["total"];

const SHARES = 8;

export function useUsage(): { days: number; query: Query<Data> } {
  const days = Number(useParam("days")[0] ?? 7);
  const query = useActionQuery(
    "get-usage",
    { days, utcOffset: -new Date().getTimezoneOffset() },
    // It reads every run of the period, which is too much to do again after each write.
    { staleTime: "static", gcTime: 0, refetchInterval: 30_000, placeholderData: (earlier) => earlier },
  );
  return { days, query };
}

const latency = (milliseconds: number | null): string => (milliseconds === null ? "–" : duration(milliseconds));
const seconds = (milliseconds: number | null): number | null => milliseconds && Math.round(milliseconds / 10) / 100;

export function Usage({ days, query }: { days: number; query: Query<Data> }): ReactNode {
  const { isAdmin } = useMe();
  const periods: [string, string][] = [
    ["1", "24 hours"],
    ["7", "7 days"],
    ["30", "30 days"],
  ];
  const none = <Empty icon={ChartColumn} title={`No runs in the last ${days === 1 ? "24 hours" : `${days} days`}`} />;
  return (
    <Section title={isAdmin ? "Activity" : "Your activity"} actions={<Tabs name="days" tabs={periods} usual="7" />}>
      <Loaded query={query}>
        {(data) =>
          data.total.runs === 0 ? (
            none
          ) : (
            <>
              <Charts {...data} />
              <div className="shares">
                <Shares by="App" rows={data.apps} />
                {isAdmin && <Shares by="Person" rows={data.people} />}
              </div>
            </>
          )
        }
      </Loaded>
    </Section>
  );
}

function Charts({ total, periods }: Data): ReactNode {
  const isHourly = periods.length === 24;
  // Swedish dates are YYYY-MM-DD, which the chart knows how to label.
  const format = new Intl.DateTimeFormat(isHourly ? undefined : "sv", isHourly ? { timeStyle: "short" } : {});
  const chart = (kind: "bar" | "line", series: Record<string, (tally: Tally) => number | null>): ReactNode => (
    <DataChart
      height={140}
      columns={["time", ...Object.keys(series)]}
      rows={periods.map((period) => [format.format(period.start), ...Object.values(series).map((of) => of(period))])}
      chart={{ kind, x: "time", y: Object.keys(series) }}
    />
  );
  return (
    <div className="charts">
      <Figure title="Runs" value={count(total.runs)} note={`${count(total.failed)} failed`}>
        {chart("bar", { Runs: (it) => it.runs, Failed: (it) => it.failed })}
      </Figure>
      <Figure title="Median latency" value={latency(total.medianLatency)} note={`p95 ${latency(total.p95Latency)}`}>
        {chart("line", { "Median (s)": (it) => seconds(it.medianLatency), "p95 (s)": (it) => seconds(it.p95Latency) })}
      </Figure>
      <Figure title="Tokens" value={count(total.tokens)} note={`${count(Math.round(total.tokens / total.runs))} a run`}>
        {chart("bar", { Tokens: (it) => it.tokens })}
      </Figure>
    </div>
  );
}

function Figure(props: { title: string; value: string; note: string; children: ReactNode }): ReactNode {
  return (
    <div className="panel figure">
      <h3>{props.title}</h3>
      <p>
        <strong>{props.value}</strong> {props.note}
      </p>
      {props.children}
    </div>
  );
}

function Shares({ by, rows }: { by: "App" | "Person"; rows: Share[] }): ReactNode {
  const bar = (title: string, of: (share: Share) => number | null, format: (value: number) => string) => {
    const most = Math.max(...rows.map((share) => of(share) ?? 0));
    const cell = (share: Share): ReactNode => {
      const value = of(share);
      return (
        <span className="share">
          {value === null ? "–" : format(value)}
          <Meter value={value ?? 0} of={most} />
        </span>
      );
    };
    return { title, cell };
  };
  return (
    <Table
      label={`Activity by ${by.toLowerCase()}`}
      rows={rows.slice(0, SHARES)}
      rowKey={({ name }) => name}
      href={({ name }) => `/runs?${new URLSearchParams({ [by.toLowerCase()]: name })}`}
      columns={[
        { title: by, kind: "main", cell: ({ name }) => (by === "App" ? name : <Person email={name} />) },
        bar("Runs", (share) => share.runs, count),
        bar("Latency", (share) => share.medianLatency, duration),
        bar("Tokens", (share) => share.tokens, count),
      ]}
    />
  );
}
