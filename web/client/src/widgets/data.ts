export interface ChartSpec {
  kind: "bar" | "line";
  /** The column along the bottom. */
  x: string;
  /** A column for each series. */
  y: string[];
}

export interface Rows {
  columns: string[];
  rows: unknown[][];
}

/** A result that the chat draws as a table or a chart. */
export interface DataResult extends Rows {
  type: "data-table" | "data-chart";
  truncated?: boolean;
  note?: string;
  chart?: ChartSpec;
}

export function isDataResult(value: unknown): value is DataResult {
  const { type, columns, rows } = (value ?? {}) as Partial<DataResult>;
  const isData = type === "data-table" || type === "data-chart";
  return isData && Array.isArray(columns) && Array.isArray(rows) && rows.every(Array.isArray);
}

/** A cell as a number. Databases send decimals and large integers as text. */
export function toNumber(cell: unknown): number | undefined {
  const number = typeof cell === "number" || (typeof cell === "string" && cell.trim()) ? Number(cell) : Number.NaN;
  return Number.isFinite(number) ? number : undefined;
}

/** Numbers are shown as they are: a separator would spoil an id or a year. */
export const cellText = (cell: unknown): string =>
  cell === null || cell === undefined ? "–" : typeof cell === "object" ? JSON.stringify(cell) : `${cell}`;
