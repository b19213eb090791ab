/** The chosen changes split by one or two dimensions: as a ranked table, or as a heat map. */
import { Link } from "wouter";
import { type Schemas, useGet } from "../../api/client";
import { Chart } from "../../charts/Chart";
import { look, tip } from "../../charts/look";
import { Empty, Loaded } from "../../parts/Loaded";
import { Choose } from "../../parts/layout";
import { Share } from "../../parts/marks";
import { type Column, Table } from "../../parts/Table";
import { useView } from "../../state/view";
import { count, counted } from "../../text/numbers";
import { duration } from "../../text/time";
import { DIMENSIONS, PERIODS, useSelection } from "./selection";

const CHOICES = [...DIMENSIONS, ...PERIODS];
const RANKS = ["size", "span", "volatility", "key"] as const;

export function Groups() {
  const view = useView();
  const { selection, options, narrowed } = useSelection();
  const [first, second] = [view.get("split") ?? "kind", view.get("within") ?? "nothing"];
  const split = second === "nothing" || second === first ? [first] : [first, second];
  const rank = view.choice("rank", RANKS);
  const query = { ...selection, split, rank: rank === "key" ? undefined : rank, limit: 200 };
  const keys = split.map(
    (name, index): Column<Schemas["Group"]> => ({
      title: name,
      kind: "wide",
      cell: ({ key }) => <Link href={view.link(narrowed(split, key))}>{key[index] || "(none)"}</Link>,
    }),
  );
  return (
    <>
      <div className="row">
        <Choose label="Split by" parameter="split" choices={CHOICES} chosen={first} />
        <Choose label="then by" parameter="within" choices={["nothing", ...CHOICES]} chosen={second} />
        <Choose label="Rank by" parameter="rank" choices={RANKS} chosen={rank} />
      </div>
      <Loaded query={useGet("/api/changes/groups", query, options)}>
        {({ groups, truncated }) => {
          const largest = Math.max(...groups.map(({ size }) => size));
          return (
            <>
              <Table
                rows={groups}
                empty="No change matches."
                columns={[
                  ...keys,
                  rank === "span" && { title: "Span", kind: "number", cell: ({ score }) => duration(score) },
                  rank === "volatility" && { title: "Per property", kind: "number", cell: (g) => g.score.toFixed(1) },
                  {
                    title: "Changes",
                    kind: "number",
                    cell: ({ size }) => <Share fraction={size / largest}>{count(size)}</Share>,
                  },
                ]}
              />
              {truncated && <p className="muted">There are more groups than these.</p>}
            </>
          );
        }}
      </Loaded>
    </>
  );
}

export function Pivot() {
  const view = useView();
  const { selection, options, narrowed } = useSelection();
  const axes = { rows: view.get("rows") ?? "kind", columns: view.get("columns") ?? "class" };
  return (
    <>
      <div className="row">
        <Choose label="Rows" parameter="rows" choices={CHOICES} chosen={axes.rows} />
        <Choose label="Columns" parameter="columns" choices={CHOICES} chosen={axes.columns} />
      </div>
      <Loaded query={useGet("/api/changes/pivot", { ...selection, ...axes }, options)}>
        {({ rows, columns, counts }) => {
          const cells = counts.flatMap((row, y) => row.flatMap((size, x) => (size ? [{ x, y, size }] : [])));
          const valuesAt = (index: number) => [rows[cells[index]?.y ?? 0] ?? "", columns[cells[index]?.x ?? 0] ?? ""];
          const axis = (values: string[]) => ({
            type: "category" as const,
            data: values.map((value) => value || "(none)"),
            axisLabel: { width: 160, overflow: "truncate" as const },
          });
          if (!cells.length) return <Empty>No change matches.</Empty>;
          return (
            <Chart
              label={`Changes by ${axes.rows} and ${axes.columns}. The split view has the same figures as a table.`}
              height={60 + 32 * rows.length}
              onPick={({ dataIndex }) => view.set(narrowed([axes.rows, axes.columns], valuesAt(dataIndex)))}
              option={{
                tooltip: {},
                xAxis: { ...axis(columns), position: "top" },
                yAxis: { ...axis(rows), inverse: true },
                // A logarithmic scale, so that one large changeset does not blank out the rest.
                visualMap: {
                  show: false,
                  min: 0,
                  max: Math.log1p(Math.max(...cells.map(({ size }) => size))),
                  inRange: { color: [`${look().info}11`, `${look().info}aa`] },
                },
                series: {
                  type: "heatmap",
                  itemStyle: { borderColor: look().surface, borderWidth: 3, borderRadius: 5 },
                  data: cells.map(({ x, y, size }, index) => ({
                    value: [x, y, Math.log1p(size)],
                    label: { show: true, color: look().text, formatter: count(size) },
                    tooltip: { formatter: () => tip(valuesAt(index).join(" · "), [{ text: counted(size, "change") }]) },
                  })),
                },
              }}
            />
          );
        }}
      </Loaded>
    </>
  );
}
