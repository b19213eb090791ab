import { Link, useLocation } from "wouter";
import { type Schemas, useGet } from "../../api/client";
import { Empty, Failure, Loaded } from "../../parts/Loaded";
import { Card, Choose, Page, Tabs } from "../../parts/layout";
import { Badge, When } from "../../parts/marks";
import { Table } from "../../parts/Table";
import { TimePicker } from "../../parts/TimePicker";
import { REFRESH } from "../../state/range";
import { href, useView } from "../../state/view";
import { download } from "../../text/csv";
import { quantity } from "../../text/numbers";
import { duration } from "../../text/time";
import { ChangeLine, MarkTable } from "../cube/changes";
import { Welcome } from "../Welcome";
import { type Answer, largestMove, rates, scaleOf } from "./answer";
import { Caveats, coverage } from "./Caveats";
import { Filters } from "./Filters";
import { useTraffic } from "./question";
import { SeriesChart } from "./SeriesChart";
import { Sankey, Sizes } from "./shapes";
import { drilled, exportRows, FlowTable, MoveTable } from "./tables";
import { WhyDrawer } from "./WhyDrawer";

const TITLES: Record<string, string> = {
  changes: "Heavy changes",
  distinct: "Keys with the most distinct values",
  counters: "Mean of each counter's polls",
};
/** The kinds whose reports list keys, or can look one up. */
const KEYED = ["top", "flows", "sketch", "changes", "distinct"];

type Reading = ReturnType<typeof useTraffic>;

/** The intents that can be drawn, those that list top keys first. */
export function useDrawable() {
  const stored = useGet("/api/traffic/stored", {}, { every: REFRESH });
  const applied = useGet("/api/intents");
  const width = ({ meanings: [current] }: Schemas["StoredIntent"]) =>
    current?.kind === "top" ? current.key.length : 0;
  const measured = stored.data?.intents.toSorted((a, b) => width(b) - width(a)).map(({ intent }) => intent) ?? [];
  const derived = applied.data?.intents.filter(({ measure }) => measure === "derive").map(({ intent }) => intent) ?? [];
  return { stored, names: measured.length ? [...measured, ...derived] : [] };
}

export function Traffic() {
  const view = useView();
  const [, navigate] = useLocation();
  const { stored, names } = useDrawable();
  const intent = view.get("intent") ?? names[0];
  // The range carries over to another intent. Filters name fields that it may not have.
  const turnTo = (name: string) =>
    navigate(href("/traffic", { intent: name, last: view.get("last"), from: view.get("from"), to: view.get("to") }));
  const tools = intent && (
    <>
      <select aria-label="Intent" value={intent} onChange={(event) => turnTo(event.target.value)}>
        {[...new Set([intent, ...names])].sort().map((name) => (
          <option key={name}>{name}</option>
        ))}
      </select>
      <TimePicker />
    </>
  );
  return (
    <Page title="Traffic" tools={tools}>
      <Loaded query={stored}>{() => (intent ? <Results key={intent} intent={intent} /> : <Welcome />)}</Loaded>
    </Page>
  );
}

function Results({ intent }: { intent: string }) {
  const view = useView();
  const [device, where, per] = [view.all("device"), view.all("where"), view.all("per")];
  const limit = Number(view.get("rows")) || 20;
  const reading = useTraffic(
    { intent, device, where, per, limit, meaning: view.get("meaning") },
    !!view.get("compare"),
  );
  const { kind = "", key = [] } = reading.answer.data?.meaning ?? {};
  const fields = KEYED.includes(kind) ? key.map((field) => field.replace(/\/.*/, "")) : [];
  return (
    <>
      <Filters question={reading.question} fields={fields} regroups={kind === "top"} />
      <Loaded query={reading.answer}>
        {(answer) =>
          answer.meaning ? (
            <>
              <Caveats answer={answer} />
              <Picture answer={answer} reading={reading} />
              <Rows answer={answer} previous={reading.previous?.answer} limit={limit} />
              <Trust reading={reading} />
            </>
          ) : (
            <Empty>
              Nothing is stored for this range and these devices.{" "}
              <Link href={href("/traffic", { intent })}>Show all that is stored</Link>
            </Empty>
          )
        }
      </Loaded>
      <WhyDrawer intent={intent} />
    </>
  );
}

function Picture({ answer, reading }: { answer: Answer; reading: Reading }) {
  const view = useView();
  const { flows, value, timeline, additive } = answer;
  if (answer.meaning?.kind === "distribution") {
    return (
      <Card title="Flow sizes" note={`${coverage(answer)} These are estimates.`}>
        <Sizes answer={answer} />
      </Card>
    );
  }
  if (!timeline || !(value?.series || flows.length)) return null;
  const sankey = Object.keys(flows[0]?.key ?? {}).length > 1 ? (["sankey"] as const) : [];
  const charts = additive ? (["stacked", "lines", ...sankey] as const) : (["lines"] as const);
  const chart = view.choice("chart", charts);
  const compare = view.get("compare");
  const main = rates(answer, (value?.series ?? flows[0]?.series)?.estimate ?? []);
  const sum = value && ` ${additive ? "In all" : "Over the range"}: ${quantity(value.estimate, scaleOf(answer).unit)}.`;
  return (
    <Card
      title={answer.intent}
      note={`${coverage(answer)}${sum ?? ""} Steps of ${duration(timeline.step)}.`}
      tools={
        <>
          <label className="field">
            Previous period
            <input type="checkbox" checked={!!compare} onChange={() => view.set({ compare: compare ? null : "on" })} />
          </label>
          {charts.length > 1 && <Tabs parameter="chart" choices={charts} chosen={chart} />}
        </>
      }
    >
      {chart === "sankey" ? (
        <Sankey answer={answer} onField={(field, text) => view.set(drilled(view.all("where"), field, text))} />
      ) : (
        <SeriesChart
          answer={answer}
          stacked={chart === "stacked"}
          previous={reading.previous}
          annotations={reading.annotations.data}
        />
      )}
      {chart !== "sankey" && (
        <p className="muted">
          Drag to zoom. Click a point to ask why, or ask about{" "}
          <Link href={view.link({ why: timeline.times[largestMove(main)], step: timeline.step })}>
            the largest move
          </Link>
          . A diamond is a change that reaches this series.
        </p>
      )}
      {reading.previous && !reading.previous.answer.meaning && (
        <p className="muted">Nothing is stored for the period before.</p>
      )}
    </Card>
  );
}

function Rows({ answer, previous, limit }: { answer: Answer; previous?: Answer; limit: number }) {
  const { floor, flows, meaning, guaranteed } = answer;
  const moves = meaning?.kind === "changes";
  const exporter = (
    <button type="button" onClick={() => download(answer.intent, exportRows(answer))}>
      Export CSV
    </button>
  );
  if (!moves && !flows.length) return <div className="row">{exporter}</div>;
  const promise = guaranteed ? "Each true count lies within its bounds." : "";
  const rest = floor
    ? `No unlisted key has more than ${guaranteed ? "" : "about "}${quantity(floor, scaleOf(answer).unit)}.`
    : "";
  return (
    <Card
      title={TITLES[meaning?.kind ?? "top"] ?? "Largest keys"}
      note={`${promise} ${rest}`}
      tools={
        <>
          <Choose label="Rows" parameter="rows" choices={["10", "20", "50", "100", "1000"]} chosen={String(limit)} />
          {exporter}
        </>
      }
    >
      {moves ? <MoveTable answer={answer} /> : <FlowTable answer={answer} previous={previous} />}
    </Card>
  );
}

function Trust({ reading }: { reading: Reading }) {
  const { marks = [], intervals = [] } = reading.annotations.data ?? {};
  return (
    <>
      <Failure error={reading.annotations.error} />
      {intervals.length > 0 && (
        <Card title="Intervals not to trust">
          <Table
            rows={intervals.slice(0, 100)}
            columns={[
              { title: "Status", cell: ({ status }) => <Badge word={status} /> },
              { title: "Device", cell: ({ device }) => device || "all" },
              { title: "From", cell: ({ start }) => <When time={start} /> },
              { title: "To", cell: ({ end }) => (end ? <When time={end} /> : "now") },
              { title: "Because of", kind: "wide", cell: ({ change }) => <ChangeLine change={change} /> },
            ]}
          />
        </Card>
      )}
      {marks.length > 0 && (
        <Card title="Changes that reach this series">
          <MarkTable marks={marks} />
        </Card>
      )}
    </>
  );
}
