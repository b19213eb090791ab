import { expect, test } from "vitest";
import { csv } from "./csv";
import { memory, percent, quantity } from "./numbers";
import { ago, duration } from "./time";

test.each([
  [0, "bytes", "0 B"],
  [999_999, "bit/s", "1 Mbit/s"],
  [-1_250_000_000, "bytes", "-1.25 GB"],
  [0.5, "packets/s", "0.5 pkt/s"],
  [40_200, "sources", "40.2k sources"],
  [9180, "count", "9.18k"],
  [37.42, "percent", "37.4%"],
  [null, "bytes", "unknown"],
])("%s %s reads %s", (value, unit, text) => expect(quantity(value, unit)).toBe(text));

test("a tiny share is not shown as none", () => {
  expect([0, 0.00001, 0.0123, 0.5].map(percent)).toEqual(["0%", "<0.01%", "1.23%", "50%"]);
});

test("memory is in binary units", () => {
  expect([0, 1536, 2 ** 20].map(memory)).toEqual(["0 B", "1.5 KiB", "1 MiB"]);
});

test("spans take their largest unit", () => {
  expect([10, 300, 5400, 86_400 * 30].map(duration)).toEqual(["10 s", "5 min", "1.5 h", "30 d"]);
  expect(ago(0, 120_000)).toBe("2 min ago");
});

test("text stays text in a spreadsheet, and an unknown number stays empty", () => {
  const rows = [{ device: '=cmd("a,b")', change: -5, upper: null }];
  expect(csv(rows)).toBe('"device","change","upper"\r\n"\'=cmd(""a,b"")",-5,\r\n');
});
