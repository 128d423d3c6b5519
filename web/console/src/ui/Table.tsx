import { ChevronLeft, ChevronRight } from "lucide-react";
import { type ReactNode, useState } from "react";
import { Link } from "wouter";
import { useParam } from "./address.ts";
import { Button } from "./Button.tsx";
import { Loaded, type Query } from "./states.tsx";

export interface Column<Row> {
  title: string;
  cell: (row: Row) => ReactNode;
  /** `main` takes the spare width and is cut to fit, `number` aligns to the end, and `actions` also hides its title. */
  kind?: "main" | "number" | "actions";
  /** Left out where the table is narrow. */
  minor?: boolean;
}

interface TableProps<Row> {
  /** Names it for a screen reader. */
  label: string;
  columns: (Column<Row> | false)[];
  /** Default: the row's `id`. */
  rowKey?: (row: Row) => string | number;
  /** Makes each row a link. */
  href?: (row: Row) => string;
  /** Shown when there are no rows: an `Empty`. */
  empty?: ReactNode;
}

export function Table<Row>({ rows, ...props }: TableProps<Row> & { rows: readonly Row[] }): ReactNode {
  const { label, href, empty, rowKey = (row) => (row as { id: string }).id } = props;
  const columns = props.columns.filter((column) => column !== false);
  if (!rows.length) return empty;
  return (
    // biome-ignore lint/a11y/noNoninteractiveTabindex: the keyboard must be able to scroll it
    <div className="table" tabIndex={0}>
      <table aria-label={label}>
        <thead>
          <tr>
            {columns.map(({ title, kind, minor }) => (
              <th key={title} data-kind={kind} data-minor={minor}>
                <span className={kind === "actions" ? "unseen" : undefined}>{title}</span>
              </th>
            ))}
          </tr>
        </thead>
        <tbody>
          {rows.map((row) => (
            <tr key={rowKey(row)}>
              {columns.map(({ title, kind, minor, cell }, index) => (
                <td key={title} data-title={title} data-kind={kind} data-minor={minor}>
                  {href && index === 0 ? (
                    <Link className="row-link" href={href(row)}>
                      {cell(row)}
                    </Link>
                  ) : (
                    cell(row)
                  )}
                </td>
              ))}
            </tr>
          ))}
        </tbody>
      </table>
    </div>
  );
}

interface PagedTableProps<Data, Row> extends TableProps<Row> {
  /** Of an action that takes `cursor: useCursor()` and returns `nextCursor`. */
  query: Query<Data>;
  rows: (data: Data) => readonly Row[];
  /** The name that `useCursor` was given. */
  cursor?: string;
}

/** A list that the server pages, with its loading, empty and error states. */
export function PagedTable<Data extends { nextCursor?: string | null }, Row>(
  props: PagedTableProps<Data, Row>,
): ReactNode {
  const { query, rows, cursor: name = "cursor", ...table } = props;
  const [cursor, setCursor] = useParam(name);
  // Which page led to which. From a shared address, Previous leads to the first.
  const [earlier] = useState(() => new Map<string, string | undefined>());
  const next = query.data?.nextCursor;
  const forward = (to: string): void => {
    earlier.set(to, cursor);
    setCursor(to);
  };
  return (
    <div className="stack tight">
      <Loaded query={query}>{(data) => <Table {...table} rows={rows(data)} />}</Loaded>
      {(cursor || next) && (
        <div className="row end">
          <Button icon={ChevronLeft} disabled={!cursor} onClick={() => cursor && setCursor(earlier.get(cursor))}>
            Previous
          </Button>
          <Button disabled={!next} onClick={() => next && forward(next)}>
            Next <ChevronRight />
          </Button>
        </div>
      )}
    </div>
  );
}
