import { Link } from "wouter";
import { spoken } from "../../parts/marks";
import { href, useView } from "../../state/view";
import { count, counted } from "../../text/numbers";
import { clock } from "../../text/time";
import type { Answer } from "./answer";

/** All that a reader must know before believing the numbers. */
export function Caveats({ answer }: { answer: Answer }) {
  const view = useView();
  const { intent, sampling, lost, other_meanings, missed_target, reports } = answer;
  return (
    <>
      {other_meanings.map(({ meaning, start, end, key, every, unit }) => (
        <div key={meaning} className="notice warn">
          <p>
            A breaking change parts this from what was measured from {clock(start)} to {clock(end)} ({unit}
            {key.length > 0 && ` per ${key.join(", ")}`}, every {every} s).{" "}
            <Link href={view.link({ meaning, per: null, where: null })}>Show that instead</Link>
          </p>
        </div>
      ))}
      {answer.gap && (
        <p className="notice warn">Part of this range was not measured, so its sums have no upper bound.</p>
      )}
      {sampling && (
        <p className={`notice ${sampling.unscaled ? "warn" : "info"}`}>
          From traffic sampled at up to 1 in {count(sampling.interval)}: these figures are statistical.
          {sampling.unscaled && " Some records had no known rate and were counted once; set one in the inventory."}
        </p>
      )}
      {missed_target > 0 && (
        <div className="notice warn">
          <p>
            {count(missed_target)} of {counted(reports, "report")} missed the accuracy target. Their bounds hold, but
            are wider. <Link href={href("/intents", { intent })}>See the intent</Link>
          </p>
        </div>
      )}
      {Object.keys(lost).length > 0 && (
        <p className="muted">
          Not counted:{" "}
          {Object.entries(lost)
            .map(([reason, times]) => `${count(times)} ${spoken(reason)}`)
            .join(", ")}
          .
        </p>
      )}
    </>
  );
}

/** What a sum across these devices means. */
export function coverage({ devices, disjoint, additive }: Answer): string {
  if (devices.length === 1) return `On ${devices[0]}.`;
  const many = counted(devices.length, "device");
  if (!additive) return `Over ${many}.`;
  return disjoint
    ? `A true total over ${many}: no packet passes two of them.`
    : `Summed over ${many}: a packet that passes two of them counts twice.`;
}
