/** The time range of a view: `last=3600`, or `from` and `to`, or neither for all that is stored. */
import { useEffect, useState } from "react";
import { iso } from "../text/time";
import { useView } from "./view";

export const REFRESH = 10_000;

export interface Range {
  start?: string;
  end?: string;
  /** Seconds, if the range ends now. */
  last?: number;
  /** How often to read again, if the range is open at its end. */
  every?: number;
}

export function useRange(): Range {
  const view = useView();
  const last = Number(view.get("last")) || undefined;
  const live = view.get("live") !== "off";
  const now = useNow(live && last !== undefined);
  if (last) return { start: iso(Math.max(0, now - last * 1000)), end: iso(now), last };
  const end = view.get("to");
  return { start: view.get("from"), end, every: live && !end ? REFRESH : undefined };
}

export const between = (start: number, end: number) => ({ from: iso(start), to: iso(end), last: null });

/** The time in steps of one refresh, so that the parts of a page ask for the same range. */
export function useNow(ticking = true): number {
  const [now, setNow] = useState(lastTick);
  useEffect(() => {
    if (!ticking) return;
    setNow(lastTick());
    const timer = setInterval(() => setNow(lastTick()), 1000);
    return () => clearInterval(timer);
  }, [ticking]);
  return now;
}

const lastTick = () => Math.floor(Date.now() / REFRESH) * REFRESH;
