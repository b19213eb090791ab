/** Small inline pieces that many pages share. */
import type { ReactNode } from "react";
import { Link } from "wouter";
import { ago, clock, iso, type Time, zoneName } from "../text/time";

export type Tone = "good" | "warn" | "bad" | "info" | "plain";

const TONES: Record<Exclude<Tone, "plain">, string[]> = {
  good: ["additive", "healthy", "ok", "up", "resolved", "met", "current"],
  warn: ["accuracy", "warning", "one_sided", "imprecise", "discarding", "behind", "observed", "the measurement"],
  bad: [
    "breaking",
    "critical",
    "firing",
    "down",
    "missing",
    "silent",
    "suspect",
    "not_comparable",
    "missed",
    "problem",
    "unreadable",
  ],
  info: ["convertible", "declared", "info", "the network"],
};

export const toneOf = (word: string) =>
  (Object.entries(TONES).find(([, words]) => words.includes(word))?.[0] ?? "plain") as Tone;

export const spoken = (word: string) => word.replaceAll("_", " ");

export function Badge({ word, tone = toneOf(word) }: { word: string; tone?: Tone }) {
  return <span className={`badge ${tone}`}>{spoken(word)}</span>;
}

export function When({ time, relative }: { time: Time; relative?: boolean }) {
  return (
    <time dateTime={iso(time)} title={relative ? `${clock(time)} ${zoneName()}` : `${zoneName()}, ${ago(time)}`}>
      {relative ? ago(time) : clock(time)}
    </time>
  );
}

export function BeforeAfter({ before, after }: { before?: string | null; after?: string | null }) {
  return (
    <span className="change">
      {before != null && <del>{before}</del>}
      {before != null && after != null && " → "}
      {after != null && <ins>{after}</ins>}
    </span>
  );
}

export function Share({ fraction, children }: { fraction: number; children: ReactNode }) {
  return (
    <span className="share">
      {children}
      <span className="track">
        <span style={{ width: `${100 * Math.min(1, fraction)}%` }} />
      </span>
    </span>
  );
}

/** An active filter. Following it takes the filter away. */
export function Chip({ text, without }: { text: string; without: string }) {
  return (
    <Link className="chip" href={without} aria-label={`Remove ${text}`}>
      {text} ×
    </Link>
  );
}
