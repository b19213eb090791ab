import { Link } from "wouter";
import { useGet } from "../../api/client";
import { Chart } from "../../charts/Chart";
import { seriesColour } from "../../charts/look";
import { Ask } from "../../parts/Ask";
import { Empty, Loaded } from "../../parts/Loaded";
import { Card, Choose, Page, Tabs } from "../../parts/layout";
import { Chip } from "../../parts/marks";
import { TimePicker } from "../../parts/TimePicker";
import { between } from "../../state/range";
import { useView } from "../../state/view";
import { count, counted } from "../../text/numbers";
import { duration, millis } from "../../text/time";
import { ChangeTable } from "./changes";
import { Facets } from "./Facets";
import { Groups, Pivot } from "./Splits";
import { DIMENSIONS, useSelection } from "./selection";

const VIEWS = ["list", "split", "pivot"] as const;
const PAGE = 50;

export function Cube() {
  const view = useView();
  const { selection, trace } = useSelection();
  const { where } = selection;
  const shown = view.choice("view", VIEWS);
  const add = (text: string) =>
    text && view.set({ where: [...where, /[=~]/.test(text) ? text : `text~${text}`], offset: null });
  return (
    <Page title="Change cube" note="Every change to the measurement, declared or not." tools={<TimePicker />}>
      <div className="row">
        <Ask label="Search, or NAME=VALUE" onAnswer={add} />
        <StockQueries />
        {where.map((condition) => (
          <Chip key={condition} text={condition} without={view.link({ where: where.filter((c) => c !== condition) })} />
        ))}
        {where.length > 0 && <Tabs parameter="trace" choices={["these", "causes", "impact"]} chosen={trace} />}
      </div>
      <div className="with-aside">
        <Facets />
        <div className="stack">
          <Timeline />
          <Card title="Changes" tools={<Tabs parameter="view" choices={VIEWS} chosen={shown} />}>
            {shown === "list" ? <List /> : shown === "split" ? <Groups /> : <Pivot />}
          </Card>
        </div>
      </div>
    </Page>
  );
}

function StockQueries() {
  const view = useView();
  const presets = useGet("/api/changes/presets").data?.presets ?? [];
  const run = (name: string) => {
    const { where, split = [], rank } = presets.find((preset) => preset.name === name) ?? {};
    view.set({ where, view: "split", split: split[0], within: split[1], rank: rank ?? "key", trace: null });
  };
  return (
    <select aria-label="Stock queries" value="" onChange={(event) => run(event.target.value)}>
      <option value="">Stock queries…</option>
      {presets.map(({ name, title }) => (
        <option key={name} value={name}>
          {title}
        </option>
      ))}
    </select>
  );
}

function Timeline() {
  const view = useView();
  const { selection, options } = useSelection();
  const by = view.get("by") ?? "layer";
  const timeline = useGet("/api/changes/timeline", { ...selection, by }, options);
  return (
    <Card
      title="Timeline"
      note={timeline.data && `Changes per ${duration(timeline.data.step)}. Drag to zoom.`}
      tools={<Choose label="By" parameter="by" choices={DIMENSIONS} chosen={by} />}
    >
      <Loaded query={timeline}>
        {({ times, series }) =>
          Object.keys(series).length ? (
            <Chart
              label={`Changes over time, by ${by}`}
              height={210}
              onSpan={(start, end) => view.set(between(start, end))}
              option={{
                legend: { type: "scroll", top: 0, left: 0 },
                grid: { top: 36 },
                tooltip: { trigger: "axis" },
                xAxis: { type: "time" },
                yAxis: { minInterval: 1, splitNumber: 3 },
                series: Object.entries(series).map(([name, counts], index) => ({
                  type: "bar",
                  name: name || "(none)",
                  stack: "all",
                  color: seriesColour(index),
                  barMaxWidth: 24,
                  data: times.map((time, at) => [millis(time), counts[at] ?? 0]),
                })),
              }}
            />
          ) : (
            <Empty>No change matches.</Empty>
          )
        }
      </Loaded>
    </Card>
  );
}

function List() {
  const view = useView();
  const { selection, options } = useSelection();
  const offset = Number(view.get("offset")) || 0;
  return (
    <Loaded query={useGet("/api/changes", { ...selection, limit: PAGE, offset }, options)}>
      {({ changes, total, truncated }) => (
        <>
          {truncated && <p className="notice warn">The trace stopped at its limit. Start from fewer changes.</p>}
          <ChangeTable changes={changes} empty="No change matches." />
          <p className="row">
            <span className="muted">
              {total > PAGE && `${count(offset + 1)} to ${count(offset + changes.length)} of `}
              {counted(total, "change")}
            </span>
            {offset > 0 && <Link href={view.link({ offset: Math.max(0, offset - PAGE) })}>Newer</Link>}
            {offset + PAGE < total && <Link href={view.link({ offset: offset + PAGE })}>Older</Link>}
          </p>
        </>
      )}
    </Loaded>
  );
}
