import { expect, test } from "vitest";
import { type Answer, keyText, largestMove, rates, stretches } from "./answer";

const times = [0, 10, 20, 30].map((seconds) => new Date(seconds * 1000).toISOString());
const timeline = { step: 10, times, seconds: [10, 10, 10, 5], gap: [], provisional: [], error: [] };
const bytes = { additive: true, meaning: { unit: "bytes" }, timeline } as unknown as Answer;

test("bytes become bits per second of each step's own length, and a gap stays a gap", () => {
  expect(rates(bytes, [100, null, 0, 100])).toEqual([80, null, 0, 160]);
});

test("values that do not add over time are left alone", () => {
  expect(rates({ ...bytes, additive: false }, [100, null])).toEqual([100, null]);
});

test("neighbouring flagged steps are one stretch", () => {
  expect(stretches(timeline, [true, true, false, true])).toEqual([
    [0, 20_000],
    [30_000, 40_000],
  ]);
});

test("the edge of a gap is no move", () => {
  expect(largestMove([90, null, 100, 120, 125])).toBe(3);
});

test.each([
  [
    { src_ip: "192.0.2.1", dst_ip: "2001:db8::1", protocol: 6, src_port: 1, dst_port: 2 },
    "192.0.2.1:1 → [2001:db8::1]:2 TCP",
  ],
  [{ protocol: 17, dst_port: 53 }, "port 53 UDP"],
  [{ vlan: 7 }, "vlan 7"],
])("a key reads as a conversation", (key, text) => expect(keyText(key)).toBe(text));
