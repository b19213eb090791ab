import { Link } from "wouter";
import { type Schemas, useGet } from "../../api/client";
import { Ask } from "../../parts/Ask";
import { Empty, Loaded } from "../../parts/Loaded";
import { Card, Drawer, Facts, Page } from "../../parts/layout";
import { Badge, spoken, When } from "../../parts/marks";
import { Table } from "../../parts/Table";
import { TimeInput } from "../../parts/TimePicker";
import { REFRESH } from "../../state/range";
import { href, useView } from "../../state/view";
import { count, counted } from "../../text/numbers";
import { iso, millis } from "../../text/time";
import { ChangeTable } from "../cube/changes";
import { Topology } from "./Topology";

type Health = Schemas["Health"];
const LIVE = { every: REFRESH, hold: true };

const problems = ({ facts }: Health) =>
  Object.entries(facts).flatMap(([name, text]) => (name.startsWith("problem.") ? [text] : []));

const troubles = (device: Health) => [
  ...problems(device),
  ...Object.entries(device.discards).map(([reason, times]) => `${count(times)} ${spoken(reason)}`),
];

export function Devices() {
  const view = useView();
  const [search, at, open] = [view.get("search"), view.get("at"), view.get("device")];
  const devices = useGet("/api/devices", { search }, LIVE);
  const states = Object.entries(devices.data?.states ?? {}).map(
    ([state, number]) => `${count(number)} ${spoken(state)}`,
  );
  return (
    <Page title="Devices" note={states.join(" · ")}>
      <Card
        title="Health"
        tools={<Ask label="Name or attribute" initial={search} onAnswer={(text) => view.set({ search: text })} />}
      >
        <Loaded query={devices}>
          {({ devices, total }) => (
            <>
              <Table
                rows={devices}
                empty="No device matches. Devices come from inventory.yaml, once it is applied."
                columns={[
                  { title: "Device", cell: ({ name }) => <Link href={view.link({ device: name })}>{name}</Link> },
                  { title: "State", cell: ({ state }) => <Badge word={state} /> },
                  { title: "Role", cell: ({ attributes }) => attributes.role },
                  { title: "Site", cell: ({ attributes }) => attributes.site },
                  {
                    title: "System",
                    cell: ({ attributes }) => `${attributes.vendor ?? ""} ${attributes.os_version ?? ""}`,
                  },
                  {
                    title: "Jobs at the desired version",
                    kind: "number",
                    cell: ({ jobs }) => `${jobs.filter((job) => job.desired === job.running).length} of ${jobs.length}`,
                  },
                  { title: "Last seen", cell: ({ last_seen }) => last_seen && <When time={last_seen} relative /> },
                  {
                    title: "Not counted in the last hour",
                    kind: "wide",
                    cell: (device) => troubles(device).join("; "),
                  },
                ]}
              />
              {total > devices.length && (
                <p className="muted">
                  The first {devices.length} of {counted(total, "device")}.
                </p>
              )}
            </>
          )}
        </Loaded>
      </Card>
      <DeadLetters />
      <Card
        title="Topology"
        note="Derived from LLDP, and set against the inventory."
        tools={
          <>
            <span className="muted">As of</span>
            <TimeInput
              label="As of"
              time={at ? millis(at) : undefined}
              onTime={(time) => view.set({ at: iso(time) })}
            />
            {at && <Link href={view.link({ at: null })}>Now</Link>}
          </>
        }
      >
        <Loaded query={useGet("/api/topology", { at }, LIVE)}>{(topology) => <Topology topology={topology} />}</Loaded>
      </Card>
      {open && <DeviceDrawer name={open} />}
    </Page>
  );
}

function DeadLetters() {
  const { data } = useGet("/api/reports/dead-letters", {}, LIVE);
  if (!data?.total) return null;
  return (
    <Card title={`${counted(data.total, "message")} set aside`} note="Collectors could not read them.">
      <Table
        rows={data.latest}
        columns={[
          { title: "Time", cell: ({ time }) => <When time={time} /> },
          { title: "From", cell: ({ origin }) => origin },
          { title: "Reason", kind: "wide", cell: ({ reason }) => reason },
        ]}
      />
    </Card>
  );
}

function DeviceDrawer({ name }: { name: string }) {
  const where = [`device=${name}`];
  const changes = useGet("/api/changes", { where, limit: 10 });
  return (
    <Drawer title={name} parameters={["device"]}>
      <Loaded query={useGet("/api/devices", { search: name, limit: 2000 }, { every: REFRESH })}>
        {({ devices }) => {
          const device = devices.find((each) => each.name === name);
          return device ? <Details device={device} /> : <Empty>It is not in the inventory.</Empty>;
        }}
      </Loaded>
      <h3>
        Latest changes · <Link href={href("/changes", { where })}>all</Link>
      </h3>
      <Loaded query={changes}>{({ changes }) => <ChangeTable changes={changes} empty="None." />}</Loaded>
    </Drawer>
  );
}

function Details({ device }: { device: Health }) {
  const { name, state, last_seen, agent_version, attributes, jobs, discards, facts } = device;
  const seen = last_seen ? <When time={last_seen} /> : "never";
  return (
    <>
      <Facts facts={{ State: <Badge word={state} />, "Last seen": seen, Agent: agent_version, ...attributes }} />
      {problems(device).map((text) => (
        <p key={text} className="notice bad">
          {text}
        </p>
      ))}
      <Table
        rows={jobs}
        empty="No intent's scope includes it."
        columns={[
          {
            title: "Job",
            cell: ({ intent }) => <Link href={href("/traffic", { intent, device: name })}>{intent}</Link>,
          },
          { title: "Desired", cell: ({ desired }) => <code>{desired ?? "none"}</code> },
          { title: "Running", cell: ({ running }) => <code>{running ?? "none"}</code> },
          { title: "State", cell: (job) => <Badge word={job.desired === job.running ? "current" : "behind"} /> },
        ]}
      />
      <Table
        rows={Object.entries(discards)}
        columns={[
          { title: "Not counted in the last hour", kind: "wide", cell: ([reason]) => spoken(reason) },
          { title: "Times", kind: "number", cell: ([, times]) => count(times) },
        ]}
      />
      <Table
        rows={Object.entries(facts)}
        columns={[
          { title: "What it reports", cell: ([fact]) => fact },
          { title: "Value", kind: "wide", cell: ([, value]) => <pre>{value}</pre> },
        ]}
      />
    </>
  );
}
