import type { LineSeriesOption } from "echarts";
import type { Reply } from "../../api/client";
import { Chart } from "../../charts/Chart";
import { look, seriesColour, tip } from "../../charts/look";
import { spoken, toneOf } from "../../parts/marks";
import { between } from "../../state/range";
import { useView } from "../../state/view";
import { counted, quantity } from "../../text/numbers";
import { clock, iso, millis, zoneName } from "../../text/time";
import { headline } from "../cube/changes";
import { type Answer, keyText, rates, type Series, scaleOf, stretches } from "./answer";
import type { Earlier } from "./question";

type Annotations = Reply<"/api/annotations">;

interface Props {
  answer: Answer;
  stacked: boolean;
  previous?: Earlier;
  annotations?: Annotations;
  height?: number;
}

interface Line extends Series {
  name: string;
  colour: string;
  stacked: boolean;
}

/** How much of the chart's width a label needs. */
const LABEL_ROOM = 0.08;

function linesOf(answer: Answer, stacked: boolean): Line[] {
  const line = (name: string, colour: string, series: Series | null | undefined, inStack: boolean) => {
    if (!series) return [];
    const [estimate, lower, upper] = [series.estimate, series.lower, series.upper].map((values) =>
      rates(answer, values),
    );
    return [{ name, colour, stacked: inStack, estimate, lower, upper } as Line];
  };
  const flows = answer.flows.flatMap((flow, index) =>
    line(keyText(flow.key), seriesColour(index), flow.series, stacked),
  );
  if (!flows.length) return line(answer.intent, seriesColour(0), answer.value?.series, stacked);
  return [...flows, ...line("other", look().other, answer.other, stacked)];
}

/** The earlier period's total at each of this period's steps. */
function shifted({ answer, shift }: Earlier, starts: number[]) {
  const values = rates(answer, answer.value?.series?.estimate ?? []);
  const byTime = new Map(answer.timeline?.times.map((time, index) => [millis(time) + shift, values[index]]));
  return starts.map((start) => byTime.get(start) ?? null);
}

/** Shading for gaps, for steps that may still grow, and for what the change cube does not trust. */
function shading({ timeline }: Answer, annotations: Annotations | undefined, first: number, last: number) {
  if (!timeline) return [];
  const area = (name: string, colour: string, [start, end]: [number, number]) => [
    {
      name,
      xAxis: Math.max(start, first),
      itemStyle: { color: `${colour}1c` },
      label: { color: colour, show: Math.min(end, last) - Math.max(start, first) > LABEL_ROOM * (last - first) },
    },
    { xAxis: Math.min(end, last) },
  ];
  const untrusted = new Map(
    annotations?.intervals.map(({ status, start, end }) => [
      `${status} ${start} ${end}`,
      area(spoken(status), look()[toneOf(status)], [millis(start), end ? millis(end) : last]),
    ]),
  );
  return [
    ...stretches(timeline, timeline.gap).map((span) => area("gap", look().plain, span)),
    ...stretches(timeline, timeline.provisional).map((span) => area("provisional", look().info, span)),
    ...untrusted.values(),
  ];
}

export function SeriesChart({ answer, stacked, previous, annotations, height = 360 }: Props) {
  const view = useView();
  const { timeline } = answer;
  if (!timeline) return null;
  const unit = scaleOf(answer).rateUnit;
  const step = timeline.step * 1000;
  const starts = timeline.times.map(millis);
  const [first, last] = [starts[0] ?? 0, (starts.at(-1) ?? 0) + step];
  const lines = linesOf(answer, stacked);
  const marks = annotations?.marks ?? [];
  const before = previous && shifted(previous, starts);
  const total = answer.value?.series && rates(answer, answer.value.series.estimate);

  // A value is drawn at the middle of its step. One with a gap on both sides has no line, and so gets a dot.
  const points = (values: (number | null)[]) => values.map((value, index) => [(starts[index] ?? 0) + step / 2, value]);
  const plain = { type: "line", symbol: "none", silent: true, emphasis: { disabled: true } } as const;
  const drawn = lines.flatMap(({ colour, estimate, lower, upper, ...line }, rank): LineSeriesOption[] => {
    const main: LineSeriesOption = {
      ...plain,
      color: colour,
      stack: line.stacked ? "all" : undefined,
      areaStyle: line.stacked ? { opacity: lines.length > 1 ? 0.72 : 0.2 } : undefined,
      lineStyle: { width: line.stacked && lines.length > 1 ? 0.5 : 1.5 },
      showAllSymbol: true,
      data: points(estimate).map((value, index) =>
        (estimate[index - 1] ?? estimate[index + 1]) == null ? { value, symbol: "circle", symbolSize: 7 } : value,
      ),
    };
    if (line.stacked && lines.length > 1) return [main];
    const band = { ...plain, stack: `band ${rank}`, stackStrategy: "all", lineStyle: { width: 0 } } as const;
    const widths = upper.map((high, index) => (high === null || lower[index] == null ? null : high - lower[index]));
    const area = { color: colour, opacity: 0.2 };
    return [{ ...band, data: points(lower) }, { ...band, areaStyle: area, data: points(widths) }, main];
  });
  const comparison: LineSeriesOption[] = before
    ? [
        { ...plain, color: look().text, lineStyle: { type: "dashed", width: 1.2 }, data: points(before) },
        { ...plain, color: look().text, lineStyle: { width: 1.2 }, data: points(total ?? []) },
      ]
    : [];

  const describe = (index: number) => {
    const bounded = ({ estimate, lower, upper }: Line) =>
      lower[index] === upper[index] || estimate[index] === null
        ? quantity(estimate[index], unit)
        : `${quantity(lower[index], unit)} to ${quantity(upper[index], unit)}`;
    const start = starts[index] ?? 0;
    const here = marks.filter(({ time }) => millis(time) >= start && millis(time) < start + step);
    return tip(`${clock(start)} ${zoneName()}`, [
      ...lines.map((line) => ({ colour: line.colour, text: line.name, value: bounded(line) })),
      ...(before ? [{ text: "all, in the period before", value: quantity(before[index], unit) }] : []),
      ...here.map(({ change }) => ({ text: `◆ ${headline(change)}` })),
    ]);
  };
  const near = (one: string, other: string) => Math.abs(millis(one) - millis(other)) < LABEL_ROOM * (last - first);
  const stepAt = (time: number) => Math.max(0, Math.min(starts.length - 1, Math.floor((time - first) / step)));

  return (
    <Chart
      label={`${answer.intent} over time, in ${unit}`}
      height={height}
      onSpan={(start, end) => view.set(between(start, end))}
      onTime={(time) => view.set({ why: iso(starts[stepAt(time)] ?? time), step: timeline.step })}
      onPick={({ componentType, dataIndex }) =>
        componentType === "markLine" && view.set({ change: marks[dataIndex]?.change.id })
      }
      option={{
        grid: { top: 30 },
        tooltip: { trigger: "axis", formatter: (found) => describe([found].flat()[0]?.dataIndex ?? 0) },
        xAxis: { type: "time", min: first, max: last },
        yAxis: { splitNumber: 4, axisLabel: { formatter: (value: number) => quantity(value, unit) } },
        series: [
          ...drawn,
          ...comparison,
          {
            type: "line",
            z: 5,
            markArea: {
              silent: true,
              label: { position: "insideTopLeft", fontSize: 11 },
              data: shading(answer, annotations, first, last) as never,
            },
            markLine: {
              symbol: ["none", "diamond"],
              symbolSize: 11,
              data: marks.map(({ time, change, severity, count }) => ({
                xAxis: millis(time),
                lineStyle: {
                  color: look()[toneOf(severity)],
                  type: "dashed",
                  opacity: severity === "operational" ? 0.35 : 1,
                },
                label: {
                  show: marks.every((other) => other.change === change || !near(other.time, time)),
                  color: look()[toneOf(severity)],
                  fontSize: 11,
                  formatter: () => change.property,
                },
                tooltip: {
                  trigger: "item",
                  formatter: () => tip(headline(change), [{ text: counted(count, "change") }]),
                },
              })),
            },
          },
        ],
      }}
    />
  );
}
