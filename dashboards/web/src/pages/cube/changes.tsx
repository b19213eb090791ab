/** How changes are shown, on whichever page. Each leads to its drawer. */
import type { ReactNode } from "react";
import { Link } from "wouter";
import type { Schemas } from "../../api/client";
import { Badge, BeforeAfter, spoken, When } from "../../parts/marks";
import { Table } from "../../parts/Table";
import { useView } from "../../state/view";
import { counted } from "../../text/numbers";

export type Change = Schemas["Change"];

export const subject = ({ kind, entity, device }: Change) =>
  `${spoken(kind)} ${entity}${device && !entity.includes(device) ? ` on ${device}` : ""}`;

export const headline = (change: Change) => `${subject(change)}: ${change.property}`;

export function ChangeLink({ id, children }: { id: string; children: ReactNode }) {
  return <Link href={useView().link({ change: id })}>{children}</Link>;
}

const brief = (text: string | null) => (text && text.length > 90 ? `${text.slice(0, 90)}…` : text);

export function ChangeLine({ change }: { change: Change }) {
  return (
    <>
      <ChangeLink id={change.id}>{headline(change)}</ChangeLink>{" "}
      <BeforeAfter before={brief(change.before)} after={brief(change.after)} />
      {change.reason && change.origin === "declared" && <span className="muted"> “{change.reason}”</span>}
    </>
  );
}

export function ChangeTable({ changes, empty }: { changes: Change[]; empty?: string }) {
  return (
    <Table
      rows={changes}
      empty={empty}
      columns={[
        { title: "Time", cell: (change) => <When time={change.time} /> },
        { title: "Change", kind: "wide", cell: (change) => <ChangeLine change={change} /> },
        { title: "Origin", cell: (change) => <Badge word={change.origin} /> },
        { title: "Class", cell: (change) => <Badge word={change.class} /> },
      ]}
    />
  );
}

export function MarkTable({ marks, empty }: { marks: Schemas["Mark"][]; empty?: string }) {
  return (
    <Table
      rows={marks}
      empty={empty}
      columns={[
        { title: "Time", cell: (mark) => <When time={mark.time} /> },
        { title: "Change", kind: "wide", cell: (mark) => <ChangeLine change={mark.change} /> },
        { title: "Size", kind: "number", cell: (mark) => counted(mark.count, "change") },
        { title: "Class", cell: (mark) => <Badge word={mark.severity} /> },
      ]}
    />
  );
}
