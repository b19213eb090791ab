export type Cell = string | number | null | undefined;

/** A spreadsheet would run text that starts like a formula, so such text gets a leading quote mark. */
function field(value: Cell): string {
  if (typeof value !== "string") return String(value ?? "");
  return `"${value.replace(/^[=+\-@\t\r]/, "'$&").replaceAll('"', '""')}"`;
}

export function csv(rows: Record<string, Cell>[]): string {
  const columns = [...new Set(rows.flatMap(Object.keys))];
  const lines = [columns, ...rows.map((row) => columns.map((column) => row[column]))];
  return lines.map((line) => `${line.map(field).join(",")}\r\n`).join("");
}

export function download(name: string, rows: Record<string, Cell>[]) {
  const url = URL.createObjectURL(new Blob([csv(rows)], { type: "text/csv" }));
  Object.assign(document.createElement("a"), { href: url, download: `${name}.csv` }).click();
  URL.revokeObjectURL(url);
}
