import { Link } from "wouter";
import { useGet } from "../../api/client";
import { Loaded } from "../../parts/Loaded";
import { Drawer, Facts } from "../../parts/layout";
import { Badge, When } from "../../parts/marks";
import { href } from "../../state/view";
import { CauseGraph } from "./CauseGraph";
import { type Change, ChangeTable, headline } from "./changes";
import { Explanation } from "./Explanation";

export function ChangeDrawer({ id }: { id: string }) {
  return (
    <Drawer title="Change" parameters={["change"]}>
      <Loaded query={useGet("/api/changes/graph", { id })}>
        {(graph) => (
          <>
            <Details change={graph.change} />
            {graph.causes.length + graph.impact.length > 0 && <CauseGraph graph={graph} />}
            {graph.truncated && <p className="notice warn">Only the nearest causes and effects are shown.</p>}
            <h3>Causes</h3>
            <ChangeTable changes={graph.causes} empty="It follows from no recorded change." />
            <h3>Impact</h3>
            <ChangeTable changes={graph.impact} empty="No recorded change follows from it." />
            {graph.change.origin === "observed" && <Why id={id} />}
          </>
        )}
      </Loaded>
    </Drawer>
  );
}

function Details({ change }: { change: Change }) {
  const { changeset, intent, device } = change;
  return (
    <>
      <h1 className="change">{headline(change)}</h1>
      <div className="columns layers">
        {(["before", "after"] as const).map((side) => (
          <div key={side} className="stack">
            <h3>{side === "before" ? "Before" : "After"}</h3>
            <pre className="listing">{change[side] ?? "(none)"}</pre>
          </div>
        ))}
      </div>
      <Facts
        facts={{
          Time: <When time={change.time} />,
          Layer: change.layer,
          Origin: <Badge word={change.origin} />,
          Class: <Badge word={change.class} />,
          Actor: change.actor,
          Reason: change.reason,
          Changeset: changeset && <Link href={href("/changes", { where: `changeset=${changeset}` })}>{changeset}</Link>,
          Intent: intent && <Link href={href("/intents", { intent })}>{intent}</Link>,
          Device: device && <Link href={href("/devices", { device })}>{device}</Link>,
          "Job version": change.version && <code>{change.version}</code>,
          ...change.attributes,
        }}
      />
    </>
  );
}

function Why({ id }: { id: string }) {
  return (
    <>
      <h3>Why</h3>
      <Loaded query={useGet("/api/why", { id })}>{(explanation) => <Explanation explanation={explanation} />}</Loaded>
    </>
  );
}
