import type { ReactNode } from "react";
import { type DataResult, DataTable } from "switchboard-agent/client";
import { Code } from "./display.tsx";

/** An action's result: as a table if it is one, and otherwise as it is. */
export function Result({ value }: { value: unknown }): ReactNode {
  const { columns, rows } = (value ?? {}) as Partial<DataResult>;
  if (!Array.isArray(columns) || !Array.isArray(rows) || !rows.every(Array.isArray)) return <Code value={value} />;
  return (
    <div className="table">
      <DataTable columns={columns} rows={rows} />
    </div>
  );
}
