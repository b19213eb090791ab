/** How an intent is doing, against what it asks for. */
import { type Schemas, useGet } from "../../api/client";
import { Badge, Share } from "../../parts/marks";
import { REFRESH } from "../../state/range";
import { memory, percent } from "../../text/numbers";

type Props = { summary: Schemas["IntentSummary"] };

export function AccuracyReached({ summary }: Props) {
  const stored = useGet("/api/traffic/stored", {}, { every: REFRESH }).data;
  const reached = stored?.intents.find(({ intent }) => intent === summary.intent)?.accuracy;
  if (!reached) return <span className="muted">{summary.accuracy ? "not measured yet" : "no target"}</span>;
  return (
    <>
      <Badge word={reached.met ? "met" : "missed"} /> {percent(reached.reached)}{" "}
      <span className="muted">
        against {percent(reached.target)}
        {reached.memory_needed > 0 && `; ${reached.device} needs ${memory(reached.memory_needed)}`}
      </span>
    </>
  );
}

/** Devices that run the version that is desired of them. Those that a staged rollout holds back are not yet done. */
export function Rollout({ summary }: Props) {
  const devices = useGet("/api/devices", { limit: 10_000 }, { every: 3 * REFRESH }).data?.devices;
  if (!devices || !summary.devices) return null;
  const jobs = devices.flatMap(({ jobs }) => jobs.filter(({ intent }) => intent === summary.intent));
  const done = Math.max(0, jobs.filter(({ desired, running }) => desired === running).length - summary.pending);
  return (
    <Share fraction={done / summary.devices}>
      {done} of {summary.devices} running{summary.pending > 0 && `, ${summary.pending} held back`}
    </Share>
  );
}
