/** Charts of a whole range, rather than over time. */
import { Chart } from "../../charts/Chart";
import { look, seriesColour, tip } from "../../charts/look";
import { quantity } from "../../text/numbers";
import { type Answer, fieldText, scaleOf } from "./answer";

/** The listed flows as they pass from one field of the key to the next. */
export function Sankey({ answer, onField }: { answer: Answer; onField: (field: string, value: string) => void }) {
  const { unit } = scaleOf(answer);
  const nodes = new Map<string, { field: string; value: string; text: string }>();
  const links = new Map<string, { source: string; target: string; value: number }>();
  for (const { key, estimate } of answer.flows) {
    const path = Object.entries(key).map(([field, value]) => {
      const name = `${field} ${value}`;
      nodes.set(name, { field, value: String(value), text: fieldText(field, value) });
      return name;
    });
    path.slice(1).forEach((target, index) => {
      const source = path[index] as string;
      const name = `${source} → ${target}`;
      links.set(name, { source, target, value: (links.get(name)?.value ?? 0) + estimate });
    });
  }
  const fields = Object.keys(answer.flows[0]?.key ?? {});
  return (
    <div>
      <div className="heading muted">
        {fields.map((field) => (
          <span key={field}>{field}</span>
        ))}
      </div>
      <Chart
        label={`The ${answer.flows.length} largest flows, by ${fields.join(", ")}`}
        height={Math.max(360, 22 * Math.min(answer.flows.length, 40))}
        onPick={({ dataType, name }) => {
          const node = nodes.get(name);
          if (dataType === "node" && node) onField(node.field, node.value);
        }}
        option={{
          tooltip: {
            formatter: (found) => {
              const { name, value } = [found].flat()[0] ?? {};
              return tip(name ?? "", [{ text: "in the listed flows", value: quantity(Number(value), unit) }]);
            },
          },
          series: {
            type: "sankey",
            left: 0,
            right: 0,
            top: 8,
            bottom: 8,
            nodeWidth: 10,
            draggable: false,
            emphasis: { focus: "trajectory" },
            lineStyle: { color: "source", opacity: 0.3 },
            label: { color: look().text, fontSize: 11, formatter: ({ name }) => nodes.get(name)?.text ?? "" },
            data: [...nodes].map(([name, { field }], index) => ({
              name,
              itemStyle: { color: seriesColour(index) },
              label: { position: field === fields.at(-1) ? "left" : "right" },
            })),
            links: [...links.values()],
          },
        }}
      />
    </div>
  );
}

export function Sizes({ answer }: { answer: Answer }) {
  const { unit } = scaleOf(answer);
  // Bars on a logarithmic axis start from 1 unless told otherwise, and a mean can be less.
  const fewest = Math.min(1, ...answer.sizes.map(({ flows }) => flows || 1));
  return (
    <Chart
      label="How many flows there are of each size"
      option={{
        grid: { top: 36 },
        tooltip: { trigger: "axis", valueFormatter: (flows) => quantity(Number(flows), "flows") },
        xAxis: { type: "category", data: answer.sizes.map(({ size }) => `≥ ${quantity(size, unit)}`) },
        yAxis: {
          type: "log",
          startValue: 10 ** Math.floor(Math.log10(fewest / 2)),
          name: "flows per window",
          axisLabel: { formatter: (flows: number) => quantity(flows) },
        },
        series: { type: "bar", data: answer.sizes.map(({ flows }) => flows || null) },
      }}
    />
  );
}
