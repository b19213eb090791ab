/** Plan first, then apply exactly what was shown. */
import { useState } from "react";
import { Link } from "wouter";
import { type Schemas, useGet, usePost } from "../../api/client";
import { Failure, Loaded } from "../../parts/Loaded";
import { Drawer, Facts } from "../../parts/layout";
import { Badge, BeforeAfter, spoken, toneOf } from "../../parts/marks";
import { Table } from "../../parts/Table";
import { href } from "../../state/view";
import { counted, memory } from "../../text/numbers";
import { ForAdmins } from "../SignIn";

type Request = Schemas["PlanRequest"];

const STARTER = "intent: top-ports\nmeasure:\n  top: 20\n  by: bytes\n  per: [protocol, dst_port]\n  every: 1m\n";

export function EditDrawer({ intent }: { intent: string }) {
  return (
    <Drawer title={`Edit ${intent}`} parameters={["edit"]}>
      <Loaded query={useGet("/api/intent/source", { intent })}>{(source) => <Editor {...source} />}</Loaded>
    </Drawer>
  );
}

export function NewDrawer() {
  return (
    <Drawer title="New intent" parameters={["new"]}>
      <Editor text={STARTER} />
    </Drawer>
  );
}

export function RevertDrawer({ changeset }: { changeset: number }) {
  return (
    <Drawer title={`Revert changeset #${changeset}`} parameters={["revert"]}>
      <p className="muted">A revert is a new changeset. The history stays.</p>
      <Proposal request={{ revert: changeset }} />
    </Drawer>
  );
}

export function WorkspaceDrawer() {
  return (
    <Drawer title="Apply the workspace's files" parameters={["workspace"]}>
      <p className="muted">This plans the files as they are on the server, as `flowcube plan` does.</p>
      <Proposal request={{}} />
    </Drawer>
  );
}

function Editor({ file, text }: { file?: string; text: string }) {
  const [draft, setDraft] = useState(text);
  const [only, setOnly] = useState("");
  const path = file ?? `intents/${/^intent:\s*["']?([\w.-]+)/m.exec(draft)?.[1] ?? "new"}.yaml`;
  const request = { edits: [{ file: path, text: draft, new: !file }], only: only.split(/[\s,]+/).filter(Boolean) };
  return (
    <>
      <label className="stack">
        <code>{path}</code>
        <textarea
          rows={Math.min(24, draft.split("\n").length + 1)}
          spellCheck={false}
          value={draft}
          onChange={(event) => setDraft(event.target.value)}
        />
      </label>
      <label className="field">
        Roll out first to
        <input placeholder="all devices" value={only} onChange={(event) => setOnly(event.target.value)} />
      </label>
      {/* Any edit makes the plan that was shown out of date, and so starts afresh. */}
      <Proposal key={draft + only} request={request} />
    </>
  );
}

function Proposal({ request }: { request: Request }) {
  const [plan, apply] = [usePost("/api/plan"), usePost("/api/apply")];
  const confirm = (form: FormData) =>
    apply.mutate({
      ...request,
      actor: "dashboard",
      reason: String(form.get("reason")),
      fingerprint: plan.data?.fingerprint,
      allow_deletion: form.has("delete"),
    });
  const replan = () => {
    apply.reset();
    plan.mutate(request);
  };
  if (apply.data?.changeset) {
    const { changeset } = apply.data;
    return (
      <div className="notice good" role="status">
        Applied as changeset #{changeset}.{" "}
        <Link href={href("/changes", { where: `changeset=${changeset}` })}>See its changes</Link>
      </div>
    );
  }
  return (
    <ForAdmins>
      <div className="row">
        <button type="button" className={plan.data ? "" : "primary"} disabled={plan.isPending} onClick={replan}>
          {plan.isPending ? "Planning…" : "Plan"}
        </button>
      </div>
      <Failure error={plan.error} />
      {plan.data && <PlanView plan={plan.data} />}
      {!!plan.data?.changes.length && (
        <form className="stack" action={confirm}>
          {plan.data.deletions.length > 0 && (
            <label className="notice bad">
              This deletes stored data: {plan.data.deletions.join("; ")}. I accept that.
              <input type="checkbox" name="delete" required />
            </label>
          )}
          <div className="row">
            <input name="reason" aria-label="Reason" placeholder="Why? It is kept with the change." size={48} />
            <button type="submit" className="primary" disabled={apply.isPending}>
              {apply.isPending ? "Applying…" : "Apply"}
            </button>
          </div>
          <Failure error={apply.error} />
        </form>
      )}
    </ForAdmins>
  );
}

function PlanView({ plan }: { plan: Schemas["Plan"] }) {
  const { verdict, gravest, changes, affected, cost_before, cost_after, uncovered, warnings } = plan;
  const notes = [
    ...warnings,
    ...Object.entries(uncovered).map(([intent, devices]) => `${intent} cannot run on ${devices.join(", ")}`),
  ];
  const cost = (kind: "memory" | "storage") => `${memory(cost_before[kind])} → ${memory(cost_after[kind])}`;
  return (
    <>
      <h2 className={`notice ${toneOf(gravest ?? "")}`}>{verdict}</h2>
      {notes.map((note) => (
        <p key={note} className="notice warn">
          {note}
        </p>
      ))}
      <Table
        rows={changes}
        columns={[
          { title: "Layer", cell: ({ layer }) => spoken(layer) },
          {
            title: "Change",
            kind: "wide",
            cell: ({ entity, property, before, after, devices }) => (
              <>
                {entity}: {property} <BeforeAfter before={before} after={after} />{" "}
                {devices.length > 0 && (
                  <span className="muted">
                    on {devices.length > 1 ? counted(devices.length, "device") : devices[0]}
                  </span>
                )}
              </>
            ),
          },
          { title: "Class", cell: (change) => <Badge word={change.class} /> },
        ]}
      />
      <Table
        rows={affected}
        columns={[
          {
            title: "Series affected",
            cell: ({ intent, through }) => (through ? `${intent}, through ${through}` : intent),
          },
          { title: "Owner", cell: ({ owner }) => owner },
          { title: "Alerts", kind: "wide", cell: ({ alerts }) => alerts.join(", ") },
          { title: "Class", cell: (impact) => <Badge word={impact.gravest} /> },
        ]}
      />
      {changes.length > 0 && (
        <Facts facts={{ "Memory, all devices": cost("memory"), "Storage, estimated": cost("storage") }} />
      )}
    </>
  );
}
