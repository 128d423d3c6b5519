import { type KeyboardEvent, type PointerEvent, type ReactNode, useLayoutEffect, useRef, useState } from "react";
import { useText } from "../config.ts";
import { type ChartSpec, cellText, type Rows, toNumber } from "./data.ts";
import { axisTicks } from "./scale.ts";

const COLORS = 6;
const CHARACTER_WIDTH = 6.5;
const MARGIN = { top: 8, right: 8, bottom: 24 };
const compact = new Intl.NumberFormat(undefined, { notation: "compact", maximumSignificantDigits: 3 });

const day = new Intl.DateTimeFormat(undefined, { month: "short", day: "numeric", timeZone: "UTC" });

/** Days of one year's span are labelled without the year. */
function axisLabels(labels: string[]): string[] {
  const days = labels.map((label) => (/^\d{4}-\d\d-\d\d$/.test(label) ? Date.parse(label) : Number.NaN));
  const isOneYear = days.every((time) => Math.abs(time - (days[0] ?? 0)) < 365 * 86_400_000);
  return isOneYear ? days.map((time) => day.format(time)) : labels;
}

const shorten = (label: string, length: number): string =>
  label.length > length ? `${label.slice(0, length - 1)}…` : label;

export default function Chart({
  columns,
  rows,
  chart,
  height = 220,
}: Rows & { chart: ChartSpec; height?: number }): ReactNode {
  const t = useText();
  const box = useRef<HTMLDivElement>(null);
  const [width, setWidth] = useState(0);
  const [pointed, setPointed] = useState<number>();
  useLayoutEffect(() => {
    const observer = new ResizeObserver(([entry]) => setWidth(entry?.contentRect.width ?? 0));
    if (box.current) observer.observe(box.current);
    return () => observer.disconnect();
  }, []);

  const labels = rows.map((row) => cellText(row[columns.indexOf(chart.x)]));
  const series = chart.y.map((name, index) => {
    const cells = rows.map((row) => row[columns.indexOf(name)]);
    return { name, cells, values: cells.map(toNumber), className: `series-${index % COLORS}` };
  });
  const ticks = axisTicks(series.flatMap(({ values }) => values.filter((value) => value !== undefined)));
  const [low, high] = [ticks[0] ?? 0, ticks.at(-1) ?? 1];
  const left = Math.max(...ticks.map((tick) => compact.format(tick).length)) * CHARACTER_WIDTH + 12;
  const band = Math.max(width - left - MARGIN.right, 1) / Math.max(rows.length, 1);
  const x = (index: number): number => left + band * (index + 0.5);
  const y = (value: number): number =>
    MARGIN.top + ((high - value) / (high - low)) * (height - MARGIN.top - MARGIN.bottom);

  // Few bars each keep a label, cut to fit. Otherwise labels are skipped until the rest have room.
  const axis = axisLabels(labels);
  const longest = axis.reduce((most, label) => Math.max(most, Math.min(label.length, 16)), 1);
  const isSequence = labels.every((label) => /^\d/.test(label));
  const every = !isSequence && band >= 40 ? 1 : Math.ceil(((longest + 2) * CHARACTER_WIDTH) / band);
  const room = Math.floor((band * every) / CHARACTER_WIDTH);

  const barWidth = Math.min((band * 0.72) / series.length, 44);
  const bars = (values: (number | undefined)[], nth: number): string =>
    values
      .map((value, index) => {
        const start = x(index) + (nth - series.length / 2) * barWidth;
        return value ? `M${start} ${y(0)}V${y(value)}h${barWidth * 0.92}V${y(0)}z` : "";
      })
      .join("");
  // A missing value leaves a gap. The `h0` draws a point that has no neighbour.
  const line = (values: (number | undefined)[]): string =>
    values
      .map((value, index) =>
        value === undefined ? "" : `${values[index - 1] === undefined ? "M" : "L"}${x(index)} ${y(value)}h0`,
      )
      .join("");

  const point = (index: number): void =>
    setPointed(rows.length ? Math.max(0, Math.min(rows.length - 1, index)) : undefined);
  const onPointer = (event: PointerEvent): void =>
    point(Math.floor((event.clientX - event.currentTarget.getBoundingClientRect().left - left) / band));
  const onKey = ({ key }: KeyboardEvent): void => {
    if (key === "ArrowRight" || key === "ArrowLeft") point((pointed ?? -1) + (key === "ArrowRight" ? 1 : -1));
  };

  return (
    <div className="chart" ref={box} dir="ltr">
      <svg
        width={width}
        height={height}
        role="img"
        aria-label={t("chartOf", { x: chart.x, y: chart.y.join(", ") })}
        // biome-ignore lint/a11y/noNoninteractiveTabindex: the arrow keys read out its values
        tabIndex={0}
        onKeyDown={onKey}
        onPointerMove={onPointer}
        onPointerDown={onPointer}
        onPointerLeave={() => setPointed(undefined)}
        onBlur={() => setPointed(undefined)}
      >
        {pointed !== undefined && (
          <rect x={x(pointed) - band / 2} width={Math.max(band, 1)} y={y(high)} height={y(low) - y(high)} />
        )}
        {ticks.map((tick) => (
          <g key={tick}>
            <line x1={left} x2={width} y1={y(tick)} y2={y(tick)} />
            <text x={left - 8} y={y(tick) + 4} textAnchor="end">
              {compact.format(tick)}
            </text>
          </g>
        ))}
        {axis.map(
          (label, index) =>
            index % every === Math.floor((every - 1) / 2) && (
              <text
                key={x(index)}
                x={Math.min(x(index), width - (Math.min(label.length, room) * CHARACTER_WIDTH) / 2)}
                y={height - 6}
                textAnchor="middle"
              >
                {shorten(label, room)}
              </text>
            ),
        )}
        {series.map(({ name, values, className }, nth) => (
          <path
            key={name}
            className={`${className} ${chart.kind === "line" ? "stroked" : "filled"}`}
            d={chart.kind === "line" ? line(values) : bars(values, nth)}
          />
        ))}
      </svg>
      <div className="legend" aria-live="polite">
        {pointed !== undefined && <b>{labels[pointed]}</b>}
        {series.map(({ name, cells, className }) => (
          <span key={name}>
            <i className={className} />
            {name} {pointed !== undefined && <b>{cellText(cells[pointed])}</b>}
          </span>
        ))}
      </div>
    </div>
  );
}
