import type { ReactNode } from "react";
import { Link } from "wouter";
import { type Schemas, useGet } from "../../api/client";
import { Chart } from "../../charts/Chart";
import { look } from "../../charts/look";
import { Loaded } from "../../parts/Loaded";
import { Card, Facts } from "../../parts/layout";
import { href } from "../../state/view";
import { counted, memory, percent } from "../../text/numbers";
import { duration, millis } from "../../text/time";
import { ChangeTable } from "../cube/changes";
import { AccuracyReached, Rollout } from "./progress";

const some = (devices: string[]) => devices.slice(0, 8).join(", ") + (devices.length > 8 ? ", …" : "");

export function Layers({ intent, at }: { intent: string; at?: string }) {
  const history = useGet("/api/changes", { where: ["kind=intent", `entity=${intent}`], limit: 20 });
  return (
    <Loaded query={useGet("/api/intent", { intent, at })}>
      {({ summary, changeset, definition, data_model, groups, uncovered, ...layers }) => (
        <>
          <Card
            title={summary.summary}
            note={summary.description}
            tools={<Link href={href("/traffic", { intent })}>See its data</Link>}
          >
            <Facts
              facts={{
                Owner: summary.owner,
                "As of changeset": `#${changeset}`,
                "Kept for": duration(summary.keep),
                Alerts: summary.alerts.join(", "),
                Accuracy: at ? null : <AccuracyReached summary={summary} />,
                Rollout: at ? null : <Rollout summary={summary} />,
              }}
            />
            {uncovered.length > 0 && (
              <p className="notice warn">In scope, but with no source or profile for it: {some(uncovered)}</p>
            )}
          </Card>
          <Card
            title="From intent to jobs"
            note="Each layer is compiled from the one before it, and named by its content."
          >
            <div className="columns layers">
              <Layer title="1 · Intent">
                <Listing hash={layers.intent.hash} text={definition} />
              </Layer>
              <Layer title="2 · Data model">{data_model && <Listing {...data_model} />}</Layer>
              <Layer title="3 · Collection models">
                {groups.map((group) => (
                  <Listing key={group.job.hash} {...group.collection_model} note={`${memory(group.memory)} a device`} />
                ))}
              </Layer>
              <Layer title="4 · Jobs">
                {groups.map(({ job, devices }) => (
                  <Listing key={job.hash} {...job} note={`${counted(devices.length, "device")}: ${some(devices)}`} />
                ))}
              </Layer>
            </div>
          </Card>
          {summary.accuracy?.error !== undefined && <AccuracyOverTime intent={intent} />}
          <Card title="History">
            <Loaded query={history}>{({ changes }) => <ChangeTable changes={changes} empty="None." />}</Loaded>
          </Card>
        </>
      )}
    </Loaded>
  );
}

function Layer({ title, children }: { title: string; children: ReactNode }) {
  return (
    <section className="stack">
      <h3>{title}</h3>
      {children}
    </section>
  );
}

function Listing({ hash, fields = {}, text, note }: Partial<Schemas["Artefact"]> & { text?: string; note?: string }) {
  const lines = Object.entries(fields).map((pair) => pair.join(": "));
  return (
    <div className="listing">
      <code className="muted">{hash}</code>
      <pre>{text ?? lines.join("\n")}</pre>
      {note && <p className="muted">{note}</p>}
    </div>
  );
}

function AccuracyOverTime({ intent }: { intent: string }) {
  const timeline = useGet("/api/traffic", { intent, points: 200, limit: 1, series: 0 }).data?.timeline;
  const target = useGet("/api/traffic/stored").data?.intents.find((each) => each.intent === intent)?.accuracy?.target;
  if (!timeline || target === undefined) return null;
  return (
    <Card title="Accuracy reached" note="The worst error of any window in each step.">
      <Chart
        label="Error over time, against the target"
        height={180}
        option={{
          tooltip: { trigger: "axis", valueFormatter: (error) => (error == null ? "unknown" : percent(Number(error))) },
          xAxis: { type: "time" },
          yAxis: {
            splitNumber: 3,
            max: ({ max }) => 1.2 * Math.max(max, target),
            axisLabel: { formatter: percent, showMaxLabel: false },
          },
          series: {
            type: "line",
            showSymbol: timeline.times.length < 3,
            data: timeline.times.map((time, index) => [millis(time), timeline.error[index] ?? null]),
            markLine: {
              symbol: "none",
              precision: 9,
              silent: true,
              lineStyle: { color: look().warn },
              label: { formatter: "target", position: "insideEndTop", color: look().warn },
              data: [{ yAxis: target }],
            },
          },
        }}
      />
    </Card>
  );
}
