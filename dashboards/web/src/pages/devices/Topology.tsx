import type { Reply } from "../../api/client";
import { Chart } from "../../charts/Chart";
import { look, tip } from "../../charts/look";
import { Empty } from "../../parts/Loaded";
import { Badge, spoken, toneOf, When } from "../../parts/marks";
import { Table } from "../../parts/Table";
import { useView } from "../../state/view";
import { ChangeLink } from "../cube/changes";

type Network = Reply<"/api/topology">;
const MOST_LABELLED = 16;

/** A row for each role, with the best connected between the others. */
function tiers({ nodes, links }: Network) {
  const degrees = new Map<string, number>();
  for (const { device } of links.flatMap(({ ends }) => ends)) degrees.set(device, (degrees.get(device) ?? 0) + 1);
  const roles = [...new Set(nodes.map(({ attributes }) => attributes.role))];
  const rows = roles.map((role) => nodes.filter(({ attributes }) => attributes.role === role));
  const mean = (row: typeof nodes) => row.reduce((sum, { name }) => sum + (degrees.get(name) ?? 0), 0) / row.length;
  const [hubs = [], above, ...below] = rows.sort((a, b) => mean(b) - mean(a));
  return above && below.length ? [above, hubs, ...below] : rows;
}

export function Topology({ topology }: { topology: Network }) {
  const view = useView();
  const { links } = topology;
  if (!links.length)
    return <Empty>No links are known. They come from LLDP, polled by SNMP, and from the inventory.</Empty>;
  const rows = tiers(topology);
  return (
    <>
      <Chart
        label="Devices and the links between them"
        height={Math.max(200, 120 * rows.length)}
        onPick={({ dataType, name }) => dataType === "node" && view.set({ device: name })}
        option={{
          tooltip: {},
          grid: { left: 0, right: 0, top: 0, bottom: 0 },
          xAxis: { show: false, min: 0, max: 1 },
          yAxis: { show: false, min: -0.3, max: rows.length - 0.7, inverse: true },
          series: {
            type: "graph",
            coordinateSystem: "cartesian2d",
            emphasis: { focus: "adjacency" },
            labelLayout: { hideOverlap: true },
            data: rows.flatMap((row, y) =>
              row.map(({ name, known, attributes }, x) => ({
                name,
                value: [(x + 0.5) / row.length, y],
                symbol: "roundRect",
                symbolSize: row.length > MOST_LABELLED ? 10 : [30, 18],
                itemStyle: { color: known ? look().info : look().other },
                label: { show: true, position: y ? "bottom" : "top", color: look().text, fontSize: 11 } as const,
                tooltip: {
                  formatter: () =>
                    tip(
                      name,
                      Object.entries(attributes).map(([text, value]) => ({ text, value })),
                    ),
                },
              })),
            ),
            links: links.map(({ name, ends, state }) => ({
              source: ends[0]?.device,
              target: ends[1]?.device,
              lineStyle:
                state === "up"
                  ? { color: look().other }
                  : { color: look()[toneOf(state)], type: "dashed", width: 2, opacity: 1 },
              tooltip: { formatter: () => tip(name, [{ text: spoken(state) }]) },
            })),
          },
        }}
      />
      <Table
        rows={links.filter(({ state, desired }) => state !== "up" || !desired)}
        empty="Every link is up, and as the inventory desires."
        columns={[
          {
            title: "Link",
            kind: "wide",
            cell: ({ name, change }) => (change ? <ChangeLink id={change}>{name}</ChangeLink> : name),
          },
          { title: "State", cell: ({ state }) => <Badge word={state} /> },
          { title: "In the inventory", cell: ({ desired }) => (desired ? "yes" : "no") },
          { title: "Since", cell: ({ since }) => since && <When time={since} /> },
        ]}
      />
    </>
  );
}
