import type { Schemas } from "../../api/client";
import { Chart } from "../../charts/Chart";
import { look, tip } from "../../charts/look";
import { spoken, toneOf } from "../../parts/marks";
import { useView } from "../../state/view";
import { type Change, headline } from "./changes";

const TALLEST = 12;

/** Changes in columns, each to the right of all its causes. A cycle is cut where it closes. */
function columnsOf(changes: Change[]): Change[][] {
  const byId = new Map(changes.map((change) => [change.id, change]));
  const depths = new Map<string, number>();
  const depth = (id: string): number => {
    if (!depths.has(id)) {
      depths.set(id, 0);
      const causes = byId.get(id)?.dependencies.filter(({ cause }) => byId.has(cause)) ?? [];
      depths.set(id, Math.max(-1, ...causes.map(({ cause }) => depth(cause))) + 1);
    }
    return depths.get(id) ?? 0;
  };
  const levels = [...new Set(changes.map(({ id }) => depth(id)))].sort((a, b) => a - b);
  return levels.map((level) => [...byId.values()].filter(({ id }) => depth(id) === level));
}

export function CauseGraph({ graph }: { graph: Schemas["Graph"] }) {
  const view = useView();
  const all = columnsOf([graph.change, ...graph.causes, ...graph.impact]);
  const columns = all.map((column) => column.slice(0, TALLEST));
  const hidden = all.flat().length - columns.flat().length;
  const height = 46 * Math.max(...columns.map((column) => column.length));
  const shown = new Set(columns.flat().map(({ id }) => id));
  const nodes = columns.flatMap((column, x) =>
    column.map((change, y) => ({
      name: change.id,
      value: [x, (y + 0.5) / column.length],
      symbolSize: change.id === graph.change.id ? 20 : 12,
      itemStyle: { color: look()[toneOf(change.origin)] },
      label: { formatter: () => `${spoken(change.kind)}\n${change.device || change.entity}` },
      tooltip: { formatter: () => tip(headline(change), [{ text: change.origin, value: change.after ?? "" }]) },
    })),
  );
  const links = columns.flat().flatMap(({ id, dependencies }) =>
    dependencies
      .filter(({ cause }) => shown.has(cause))
      .map(({ cause, relation, evidence, detail, score }) => ({
        source: cause,
        target: id,
        lineStyle: { type: relation === "derivation" ? ("solid" as const) : ("dashed" as const) },
        tooltip: { formatter: () => tip(`${relation}: ${evidence}`, [{ text: detail, value: score.toFixed(2) }]) },
      })),
  );
  return (
    <div>
      <Chart
        label="Causes on the left lead to their impact on the right"
        height={height + 44}
        onPick={({ dataType, name }) => dataType === "node" && view.set({ change: name })}
        option={{
          tooltip: {},
          grid: { left: 0, right: 0, top: 0, bottom: 24 },
          xAxis: { show: false, min: -0.5, max: columns.length - 0.5 },
          yAxis: { show: false, min: 0, max: 1, inverse: true },
          series: {
            type: "graph",
            coordinateSystem: "cartesian2d",
            edgeSymbol: ["none", "arrow"],
            edgeSymbolSize: 7,
            label: {
              show: true,
              position: "bottom",
              color: look().text,
              fontSize: 11,
              width: 130,
              overflow: "truncate",
            },
            lineStyle: { color: look().plain },
            data: nodes,
            links,
          },
        }}
      />
      <p className="muted">
        A solid arrow is a derivation, a dashed one a correlation. {hidden > 0 && `${hidden} more are listed below.`}
      </p>
    </div>
  );
}
