/** From the API's answer to what is drawn. Nothing here turns an unknown value into a number. */
import type { Schemas } from "../../api/client";
import { millis } from "../../text/time";

export type Answer = Schemas["Answer"];
export type Flow = Schemas["Flow"];
export type Series = Schemas["Series"];
type Values = (number | null)[];

const PROTOCOLS: Record<string, string> = {
  1: "ICMP",
  6: "TCP",
  17: "UDP",
  47: "GRE",
  50: "ESP",
  58: "ICMPv6",
  132: "SCTP",
};

export const fieldText = (field: string, value: string | number) =>
  (field === "protocol" && PROTOCOLS[value]) || String(value);

/** `192.0.2.1:443 → [2001:db8::1]:5000 TCP`, or as much of that as the key has. */
export function keyText(key: Flow["key"]): string {
  const { src_ip, src_port, dst_ip, dst_port, protocol, ...rest } = key;
  const end = (address?: string | number, port?: string | number) => {
    if (address === undefined) return port === undefined ? "" : `port ${port}`;
    return port ? `${String(address).includes(":") ? `[${address}]` : address}:${port}` : String(address);
  };
  const path = [end(src_ip, src_port), end(dst_ip, dst_port)].filter(Boolean).join(" → ");
  const others = Object.entries(rest).map(([field, value]) =>
    typeof value === "string" ? value : `${field} ${value}`,
  );
  return [path, protocol === undefined ? "" : fieldText("protocol", protocol), ...others].filter(Boolean).join(" ");
}

/** Sums are drawn as rates, and bytes as bits, which is how links are sized. */
export function scaleOf({ additive, meaning }: Answer) {
  const unit = meaning?.unit ?? "";
  if (!additive) return { unit, rateUnit: unit, factor: 1 };
  return unit === "bytes" ? { unit, rateUnit: "bit/s", factor: 8 } : { unit, rateUnit: `${unit}/s`, factor: 1 };
}

export function rates(answer: Answer, values: Values): Values {
  if (!answer.additive) return values;
  const { factor } = scaleOf(answer);
  return values.map((value, index) => {
    const seconds = answer.timeline?.seconds[index];
    return value === null || !seconds ? null : (value * factor) / seconds;
  });
}

/** The stretches of the timeline over which a flag is set. */
export function stretches({ times, step }: NonNullable<Answer["timeline"]>, flags: boolean[]): [number, number][] {
  const found: [number, number][] = [];
  times.forEach((time, index) => {
    if (!flags[index]) return;
    const start = flags[index - 1] ? found.pop()?.[0] : undefined;
    found.push([start ?? millis(time), millis(time) + step * 1000]);
  });
  return found;
}

/** The index of the step at which the values move most. */
export function largestMove(values: Values): number {
  const moves = values.map((value, index) => Math.abs((value ?? Number.NaN) - (values[index - 1] ?? Number.NaN)) || 0);
  return moves.indexOf(Math.max(...moves));
}
