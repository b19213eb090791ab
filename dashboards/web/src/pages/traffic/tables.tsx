import { Link } from "wouter";
import { seriesColour } from "../../charts/look";
import { Share, When } from "../../parts/marks";
import { type Column, Table } from "../../parts/Table";
import { useView } from "../../state/view";
import { count, percent, quantity } from "../../text/numbers";
import { type Answer, type Flow, fieldText, keyText, largestMove, rates, scaleOf } from "./answer";

/** The changes to the view that keep only keys with this value. */
export const drilled = (where: string[], field: string, value: string | number) =>
  field === "device" ? { device: value } : { where: [...new Set([...where, `${field}=${value}`])] };

/** What the inventory, the service list and the GeoIP files know of a value. */
function alsoKnownAs({ names }: Flow, field: string): string {
  const [side, part] = field.split("_");
  const wanted = { ip: ["name", "as_name", "country"], port: ["service"], as: ["as_name"] }[part ?? ""] ?? [];
  return wanted.flatMap((name) => names[`${side}_${name}`] ?? []).join(", ");
}

function Bounds({ of: { lower, upper }, unit }: { of: Pick<Flow, "lower" | "upper">; unit: string }) {
  const exact = (bound: number | null) => (bound === null ? "unknown" : count(bound));
  const width = lower && upper ? Math.abs(upper / lower - 1) : Number.POSITIVE_INFINITY;
  // Bounds this close would read the same at three digits.
  const text = width < 0.01 ? `${percent(width)} apart` : `${quantity(lower, unit)} to ${quantity(upper, unit)}`;
  return (
    <span className="muted" title={`${exact(lower)} to ${exact(upper)}`}>
      {lower !== null && lower === upper ? "exact" : text}
    </span>
  );
}

export function FlowTable({ answer, previous }: { answer: Answer; previous?: Answer }) {
  const view = useView();
  const { flows, timeline } = answer;
  const { unit, rateUnit, factor } = scaleOf(answer);
  const earlier = new Map(previous?.flows.map((flow) => [keyText(flow.key), flow.estimate]));
  const any = (field: keyof Flow) => flows.some((flow) => flow[field] !== null);
  const largest = Math.max(...flows.map(({ estimate }) => estimate));
  const keys = Object.keys(flows[0]?.key ?? {}).map(
    (field, position): Column<Flow> => ({
      title: field,
      cell: (flow, rank) => (
        <>
          {position === 0 && <i className="dot" style={{ background: flow.series ? seriesColour(rank) : "none" }} />}
          <Link href={view.link(drilled(view.all("where"), field, flow.key[field] ?? ""))}>
            {fieldText(field, flow.key[field] ?? "")}
          </Link>{" "}
          <span className="muted">{alsoKnownAs(flow, field)}</span>
        </>
      ),
    }),
  );
  const growth = ({ key, estimate }: Flow) => {
    const before = earlier.get(keyText(key));
    return before ? `${estimate > before ? "+" : ""}${percent(estimate / before - 1)}` : "not listed";
  };
  const why = ({ key, series }: Flow) => {
    if (!series || !timeline) return null;
    const time = timeline.times[largestMove(rates(answer, series.estimate))];
    const { device, ...fields } = key;
    const about = Object.entries(fields).map((pair) => pair.join("="));
    return <Link href={view.link({ why: time, step: timeline.step, key: about, on: device })}>why?</Link>;
  };
  return (
    <Table
      rows={flows}
      columns={[
        ...keys,
        { title: "Estimate", kind: "number", cell: ({ estimate }) => <b>{quantity(estimate, unit)}</b> },
        any("lower") && {
          title: answer.guaranteed ? "Bounds" : "Interval",
          kind: "number",
          cell: (flow) => <Bounds of={flow} unit={unit} />,
        },
        any("sampled") && {
          title: "Before sampling (95%)",
          kind: "number",
          cell: ({ sampled }) => sampled && <Bounds of={sampled} unit={unit} />,
        },
        any("p95") && {
          title: "p95",
          kind: "number",
          cell: ({ p95 }) => p95 !== null && quantity(p95 * factor, rateUnit),
        },
        previous !== undefined && { title: "Against before", kind: "number", cell: growth },
        any("share") && {
          title: "Share",
          kind: "number",
          cell: ({ share, estimate }) => <Share fraction={estimate / largest}>{percent(share ?? 0)}</Share>,
        },
        any("series") && { title: "Largest move", kind: "number", cell: why },
      ]}
    />
  );
}

export function MoveTable({ answer }: { answer: Answer }) {
  const view = useView();
  const { unit } = scaleOf(answer);
  const largest = Math.max(...answer.moves.map(({ before, after }) => Math.abs(after - before)));
  return (
    <Table
      rows={answer.moves}
      empty="No key moved enough to be listed."
      columns={[
        { title: "Window", cell: ({ time }) => <Link href={view.link({ why: time })}>{<When time={time} />}</Link> },
        { title: "Device", cell: ({ device }) => device },
        { title: "Key", cell: ({ key }) => keyText(key) },
        { title: "Before", kind: "number", cell: ({ before }) => quantity(before, unit) },
        { title: "After", kind: "number", cell: ({ after }) => quantity(after, unit) },
        { title: "Bounds of the change", kind: "number", cell: (move) => <Bounds of={move} unit={unit} /> },
        {
          title: "Change",
          kind: "number",
          cell: ({ before, after }) => (
            <Share fraction={Math.abs(after - before) / largest}>
              {after > before ? "▲" : "▼"} {quantity(Math.abs(after - before), unit)}
            </Share>
          ),
        },
      ]}
    />
  );
}

/** The rows of the answer's table, or else its one series. */
export function exportRows({ flows, moves, sizes, value, timeline }: Answer) {
  const rows = [
    flows.map(({ key, names, estimate, lower, upper, share, p95 }) => ({
      ...key,
      estimate,
      lower,
      upper,
      share,
      p95,
      ...names,
    })),
    moves.map(({ key, time, device, ...rest }) => ({ time, device, ...key, ...rest })),
    sizes,
    timeline?.times.map((time, at) => {
      const { estimate, lower, upper } = value?.series ?? {};
      return { time, estimate: estimate?.[at], lower: lower?.[at], upper: upper?.[at] };
    }),
  ];
  return rows.find((candidate) => candidate?.length) ?? [];
}
