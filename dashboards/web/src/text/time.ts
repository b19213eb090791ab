import { zone } from "../state/preferences";

export type Time = string | number;

export const millis = (time: Time) => new Date(time).getTime();
export const iso = (time: Time) => new Date(time).toISOString().replace(".000Z", "Z");
export const zoneName = () => (zone.get() === "utc" ? "UTC" : Intl.DateTimeFormat().resolvedOptions().timeZone);

/** `2027-01-02 13:04:05` in the chosen zone. */
export function clock(time: Time): string {
  const offset = zone.get() === "utc" ? 0 : new Date(time).getTimezoneOffset() * 60_000;
  return iso(millis(time) - offset)
    .slice(0, 19)
    .replace("T", " ");
}

/** The inverse of `clock`, for what a datetime-local input holds. */
export const fromClock = (text: string) => millis(text.replace(" ", "T") + (zone.get() === "utc" ? "Z" : ""));

const SPANS = [
  ["y", 31_536_000],
  ["d", 86_400],
  ["h", 3600],
  ["min", 60],
] as const;

export function duration(seconds: number): string {
  const [name, size] = SPANS.find(([, size]) => seconds >= size) ?? ["s", 1];
  return `${Number((seconds / size).toFixed(seconds < 10 * size ? 1 : 0))} ${name}`;
}

export function ago(time: Time, now = Date.now()): string {
  const seconds = Math.round((now - millis(time)) / 1000);
  return seconds < 0 ? `in ${duration(-seconds)}` : `${duration(seconds)} ago`;
}
