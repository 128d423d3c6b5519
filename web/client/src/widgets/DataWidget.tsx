import { createElement, lazy, type ReactNode, Suspense, useState } from "react";
import { useText } from "../config.ts";
import { Button, Guard, Scroller } from "../ui/controls.tsx";
import { Isolated } from "../ui/Isolated.tsx";
import { type ChartSpec, cellText, type DataResult, type Rows, toNumber } from "./data.ts";

const Chart = lazy(() => import("./Chart.tsx"));

const ROWS_AT_ONCE = 100;

/** Draws rows as a bar or line chart, anywhere in a page. The code for it loads on first use. */
export function DataChart({
  className,
  ...props
}: Rows & { chart: ChartSpec; height?: number; className?: string }): ReactNode {
  return (
    <Isolated layout="block" className={className}>
      <Guard>
        <Suspense fallback={<div style={{ height: (props.height ?? 220) + 26 }} />}>
          <Chart {...props} />
        </Suspense>
      </Guard>
    </Isolated>
  );
}

/** Draws rows as a table, anywhere in a page. */
export function DataTable({ columns, rows, className }: Rows & { className?: string }): ReactNode {
  const t = useText();
  const [count, setCount] = useState(ROWS_AT_ONCE);
  const shown = rows.slice(0, count);
  const isNumeric = columns.map((_, at) => shown.every((row) => row[at] === null || toNumber(row[at]) !== undefined));
  const row = (tag: string, cells: unknown[]): ReactNode =>
    createElement(
      "tr",
      null,
      ...cells.map((cell, at) => createElement(tag, { className: isNumeric[at] ? "end" : undefined }, cellText(cell))),
    );
  return (
    <Isolated layout="block" className={className}>
      <Scroller className="data-table">
        <table>
          <thead>{row("th", columns)}</thead>
          {createElement("tbody", null, ...shown.map((cells) => row("td", cells)))}
        </table>
        {count < rows.length && (
          <Button className="quiet" onClick={() => setCount(count * 4)}>
            {t("showMore")}
          </Button>
        )}
      </Scroller>
    </Isolated>
  );
}

/** A table or chart result in the chat. A chart can be turned over to its rows. */
export function DataWidget({ data }: { data: DataResult }): ReactNode {
  const t = useText();
  const { columns, rows, truncated, note } = data;
  const drawable = data.chart?.y?.length && [data.chart.x, ...data.chart.y].every((name) => columns.includes(name));
  const chart = drawable && rows.length ? data.chart : undefined;
  const [asChart, setAsChart] = useState(data.type === "data-chart");
  return (
    <div className="frame data">
      {chart && asChart ? (
        <DataChart columns={columns} rows={rows} chart={chart} />
      ) : (
        <DataTable columns={columns} rows={rows} />
      )}
      <div className="bar">
        <span className="grow">
          {[t("rows", { count: rows.length }), note ?? (truncated && t("truncated"))].filter(Boolean).join(" · ")}
        </span>
        {chart && (
          <Button className="quiet" onClick={() => setAsChart(!asChart)}>
            {t(asChart ? "table" : "chart")}
          </Button>
        )}
      </div>
    </div>
  );
}
