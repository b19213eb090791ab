import type { ReactNode } from "react";
import { Empty } from "./Loaded";

export interface Column<Row> {
  title: string;
  cell: (row: Row, index: number) => ReactNode;
  /** `number` aligns right; `wide` may wrap. */
  kind?: "number" | "wide";
}

interface Props<Row> {
  rows: readonly Row[];
  /** A false column is left out. */
  columns: (Column<Row> | false)[];
  empty?: ReactNode;
}

export function Table<Row>({ rows, columns, empty }: Props<Row>) {
  if (!rows.length) return empty ? <Empty>{empty}</Empty> : null;
  const shown = columns.filter((column) => column !== false);
  return (
    <div className="scroll">
      <table>
        <thead>
          <tr>
            {shown.map(({ title, kind }) => (
              <th key={title} className={kind} scope="col">
                {title}
              </th>
            ))}
          </tr>
        </thead>
        <tbody>
          {rows.map((row, index) => (
            // biome-ignore lint/suspicious/noArrayIndexKey: rows hold no state
            <tr key={index}>
              {shown.map(({ title, kind, cell }) => (
                <td key={title} className={kind}>
                  {cell(row, index)}
                </td>
              ))}
            </tr>
          ))}
        </tbody>
      </table>
    </div>
  );
}
