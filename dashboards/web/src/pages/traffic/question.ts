import { type Query, useGet } from "../../api/client";
import { useRange } from "../../state/range";
import { iso, millis } from "../../text/time";
import type { Answer } from "./answer";

type Question = Query<"/api/traffic">;

/** The first and the last moment of an answer's timeline. */
function extent(answer?: Answer): [number, number] | undefined {
  const { times = [], step = 0 } = answer?.timeline ?? {};
  return times[0] ? [millis(times[0]), millis(times.at(-1) ?? 0) + step * 1000] : undefined;
}

/** An answer over the view's range, with the changes that reach it and, if wanted, the period before it. */
export function useTraffic(asked: Question, compare = false) {
  const { start, end, every } = useRange();
  const question = { points: 300, series: 8, start, end, ...asked };
  const answer = useGet("/api/traffic", question, { every, hold: true });
  const known = answer.isPlaceholderData ? undefined : extent(answer.data);
  const [from, to] = extent(answer.data) ?? [0, 0];
  const stretch = { intent: asked.intent, device: asked.device, start: iso(from), end: iso(to) };
  const annotations = useGet("/api/annotations", stretch, { enabled: known !== undefined, every, hold: true });
  const earlier = {
    ...question,
    start: iso(2 * from - to),
    end: iso(from),
    step: answer.data?.timeline?.step,
    meaning: answer.data?.meaning?.meaning,
    limit: 200,
    series: 0,
  };
  const previous = useGet("/api/traffic", earlier, { enabled: compare && known !== undefined, hold: true });
  return {
    question,
    answer,
    annotations,
    previous: compare && previous.data ? { answer: previous.data, shift: to - from } : undefined,
  };
}

export type Earlier = NonNullable<ReturnType<typeof useTraffic>["previous"]>;
