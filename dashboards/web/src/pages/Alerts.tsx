import { Link } from "wouter";
import { type Schemas, useGet } from "../api/client";
import { Loaded } from "../parts/Loaded";
import { Card, Drawer, Facts, Page, Tabs } from "../parts/layout";
import { Badge, When } from "../parts/marks";
import { Table } from "../parts/Table";
import { TimePicker } from "../parts/TimePicker";
import { between, useRange } from "../state/range";
import { href, useView } from "../state/view";
import { quantity } from "../text/numbers";
import { duration, millis } from "../text/time";
import { ChangeLine, MarkTable } from "./cube/changes";
import { Explanation } from "./cube/Explanation";
import { keyText } from "./traffic/answer";

type Alert = Schemas["Alert"];
const STATES = ["all", "firing", "resolved"] as const;
const MOST = 200;

const about = ({ key, device }: Alert) => [keyText(key), device].filter(Boolean).join(" · ");

export function Alerts() {
  const view = useView();
  const { start, end, every } = useRange();
  const state = view.choice("state", STATES);
  const open = view.get("alert");
  const query = { start, end, state: state === "all" ? undefined : state, limit: MOST };
  return (
    <Page title="Alerts" note="A change annotates an alert, and never silences it." tools={<TimePicker />}>
      <Loaded query={useGet("/api/alerts", query, { every, hold: true })}>
        {({ alerts, flagged }) => (
          <>
            <Flagged flagged={flagged} />
            <Card title="History" tools={<Tabs parameter="state" choices={STATES} chosen={state} />}>
              <AlertTable alerts={alerts} empty="No alert in this range. Rules are written in an intent's `alerts`." />
              {alerts.length === MOST && <p className="muted">These are the newest. Narrow the range for others.</p>}
            </Card>
          </>
        )}
      </Loaded>
      {open && <AlertDrawer id={open} />}
    </Page>
  );
}

export function Flagged({ flagged }: { flagged: Schemas["FlaggedRule"][] }) {
  return flagged.map(({ intent, rule, change }) => (
    <div key={intent + rule + change.id} className="notice warn">
      <p>
        The rule <b>{rule}</b> of {intent} reads suspect data, and may miss something: <ChangeLine change={change} />
      </p>
    </div>
  ));
}

export function AlertTable({ alerts, empty, brief }: { alerts: Alert[]; empty: string; brief?: boolean }) {
  const lasted = ({ started, resolved }: Alert) => resolved && duration((millis(resolved) - millis(started)) / 1000);
  return (
    <Table
      rows={alerts}
      empty={empty}
      columns={[
        !brief && { title: "State", cell: (alert) => <Badge word={alert.resolved ? "resolved" : "firing"} /> },
        {
          title: "Rule",
          kind: "wide",
          cell: (alert) => (
            <>
              <Link href={href("/alerts", { alert: alert.id })}>{alert.rule}</Link>{" "}
              <span className="muted">{about(alert)}</span>
            </>
          ),
        },
        !brief && { title: "Intent", cell: (alert) => alert.intent },
        { title: "Severity", cell: (alert) => <Badge word={alert.severity} /> },
        { title: "Peak", kind: "number", cell: (alert) => quantity(alert.peak, alert.unit) },
        !brief && { title: "Threshold", kind: "number", cell: (alert) => quantity(alert.threshold, alert.unit) },
        { title: "Started", cell: (alert) => <When time={alert.started} relative={brief} /> },
        !brief && { title: "Lasted", kind: "number", cell: lasted },
      ]}
    />
  );
}

function AlertDrawer({ id }: { id: string }) {
  return (
    <Drawer title="Alert" parameters={["alert"]}>
      <Loaded query={useGet("/api/alert", { id })}>
        {({ alert, explanation }) => {
          const { intent, device, unit, started, resolved } = alert;
          const around = between(millis(started) - 3_600_000, millis(resolved ?? started) + 1_800_000);
          return (
            <>
              <h1 className="change">{alert.summary}</h1>
              <Facts
                facts={{
                  Intent: <Link href={href("/traffic", { intent, device, ...around })}>{intent}</Link>,
                  Rule: alert.rule,
                  About: about(alert),
                  Owner: alert.owner,
                  Started: <When time={started} />,
                  Resolved: resolved ? <When time={resolved} /> : <Badge word="firing" />,
                  "When it fired": `${quantity(alert.lower, unit)} to ${quantity(alert.upper, unit)}`,
                  Threshold: quantity(alert.threshold, unit),
                }}
              />
              <Explanation explanation={explanation} />
              <h3>Changes that reached this series in the hour before</h3>
              <MarkTable marks={alert.related} empty="None." />
            </>
          );
        }}
      </Loaded>
    </Drawer>
  );
}
