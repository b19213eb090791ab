import { between, useRange } from "../state/range";
import { useView } from "../state/view";
import { clock, duration, fromClock, millis, zoneName } from "../text/time";

const SPANS = [300, 900, 3600, 6 * 3600, 86_400, 7 * 86_400, 30 * 86_400];

export function TimePicker() {
  const view = useView();
  const { start, end, last } = useRange();
  const fixed = !last && Number.isFinite(millis(start ?? "") + millis(end ?? ""));
  const [from, to] = fixed ? [millis(start ?? ""), millis(end ?? "")] : [0, 0];
  const choose = (choice: string) =>
    view.set(
      choice === "between"
        ? between(start ? millis(start) : Date.now() - 3_600_000, Date.now())
        : { last: choice, from: null, to: null },
    );
  const live = view.get("live") !== "off";
  return (
    <>
      <select aria-label="Time range" value={fixed ? "between" : (last ?? "")} onChange={(e) => choose(e.target.value)}>
        <option value="">All that is stored</option>
        {[...new Set([...SPANS, last ?? 300])].map((seconds) => (
          <option key={seconds} value={seconds}>
            Last {duration(seconds)}
          </option>
        ))}
        <option value="between">Between…</option>
      </select>
      {fixed ? (
        <>
          <TimeInput label="From" time={from} onTime={(time) => view.set(between(time, to))} />
          <TimeInput label="To" time={to} onTime={(time) => view.set(between(from, time))} />
          <button type="button" onClick={() => view.set(between(Math.max(0, 2 * from - to), 2 * to - from))}>
            Zoom out
          </button>
        </>
      ) : (
        <button
          type="button"
          className="live"
          aria-pressed={live}
          onClick={() => view.set({ live: live ? "off" : null })}
        >
          {live ? "Live" : "Paused"}
        </button>
      )}
    </>
  );
}

/** It reports a time only once the user has finished typing it. */
export function TimeInput({ label, time, onTime }: { label: string; time?: number; onTime: (time: number) => void }) {
  const shown = time === undefined ? "" : clock(time).replace(" ", "T");
  const commit = ({ value }: HTMLInputElement) =>
    value && fromClock(value) !== fromClock(shown) && onTime(fromClock(value));
  return (
    <input
      key={shown}
      type="datetime-local"
      step={1}
      aria-label={`${label} (${zoneName()})`}
      defaultValue={shown}
      onBlur={(event) => commit(event.target)}
      onKeyDown={(event) => event.key === "Enter" && commit(event.currentTarget)}
    />
  );
}
