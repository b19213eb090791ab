const PREFIXES = ["", "k", "M", "G", "T", "P", "E"];
const SYMBOLS: Record<string, string> = {
  bytes: "B",
  "bytes/s": "B/s",
  "bit/s": "bit/s",
  packets: "pkt",
  "packets/s": "pkt/s",
};

/** Three digits and an SI prefix: `1.25 Gbit/s`, `40.2k sources`. Null is unknown, never zero. */
export function quantity(value: number | null | undefined, unit = ""): string {
  if (value == null) return "unknown";
  const rounded = Number(value.toPrecision(3));
  const power = Math.max(0, Math.min(PREFIXES.length - 1, Math.floor(Math.log10(Math.abs(rounded)) / 3)));
  const digits = Number((rounded / 1000 ** power).toPrecision(3));
  if (unit === "percent") return `${rounded}%`;
  const symbol = SYMBOLS[unit];
  return symbol
    ? `${digits} ${PREFIXES[power]}${symbol}`
    : `${digits}${PREFIXES[power]} ${unit.replace(/^count/, "")}`.trimEnd();
}

export const count = (value: number) => value.toLocaleString("en");
export const counted = (value: number, noun: string) => `${count(value)} ${noun}${value === 1 ? "" : "s"}`;

export function percent(fraction: number): string {
  if (fraction > 0 && fraction < 0.0001) return "<0.01%";
  return `${Number((fraction * 100).toFixed(Math.abs(fraction) < 0.1 ? 2 : 1))}%`;
}

export function memory(bytes: number): string {
  const power = Math.max(0, Math.min(4, Math.floor(Math.log2(Math.abs(bytes)) / 10)));
  return `${Number((bytes / 1024 ** power).toFixed(1))} ${["B", "KiB", "MiB", "GiB", "TiB"][power]}`;
}
