import { Link } from "wouter";
import { useGet } from "../../api/client";
import { Loaded } from "../../parts/Loaded";
import { Card, Page } from "../../parts/layout";
import { Table } from "../../parts/Table";
import { TimeInput } from "../../parts/TimePicker";
import { REFRESH } from "../../state/range";
import { useView } from "../../state/view";
import { iso, millis } from "../../text/time";
import { ChangesetTable } from "./Changesets";
import { Layers } from "./Layers";
import { EditDrawer, NewDrawer, RevertDrawer, WorkspaceDrawer } from "./Proposal";
import { AccuracyReached, Rollout } from "./progress";

const PAGE = 15;

export function Intents() {
  const view = useView();
  const [intent, at, revert] = [view.get("intent"), view.get("at"), Number(view.get("revert"))];
  const tools = (
    <>
      <span className="muted">As of</span>
      <TimeInput label="As of" time={at ? millis(at) : undefined} onTime={(time) => view.set({ at: iso(time) })} />
      {at && <Link href={view.link({ at: null })}>Now</Link>}
      {!intent && (
        <button type="button" onClick={() => view.set({ workspace: "plan" })}>
          Plan the files
        </button>
      )}
      <button type="button" className="primary" onClick={() => view.set(intent ? { edit: "yaml" } : { new: "intent" })}>
        {intent ? "Edit" : "New intent"}
      </button>
    </>
  );
  return (
    <Page
      title={intent ?? "Intents"}
      note={intent ? <Link href={view.link({ intent: null })}>All intents</Link> : "What is measured, and why."}
      tools={tools}
    >
      {intent ? <Layers intent={intent} at={at} /> : <List at={at} />}
      {intent && view.get("edit") && <EditDrawer intent={intent} />}
      {view.get("new") && <NewDrawer />}
      {view.get("workspace") && <WorkspaceDrawer />}
      {revert > 0 && <RevertDrawer changeset={revert} />}
    </Page>
  );
}

function List({ at }: { at?: string }) {
  const view = useView();
  const before = Number(view.get("before")) || undefined;
  return (
    <>
      <Card title="Applied">
        <Loaded query={useGet("/api/intents", { at }, { every: REFRESH })}>
          {({ intents }) => (
            <Table
              rows={intents}
              empty={
                at ? "Nothing was applied at that time." : "Nothing is applied. Plan the workspace's files to begin."
              }
              columns={[
                { title: "Intent", cell: ({ intent }) => <Link href={view.link({ intent })}>{intent}</Link> },
                { title: "Measure", kind: "wide", cell: ({ summary }) => summary },
                { title: "Owner", cell: ({ owner }) => owner },
                { title: "Runs in", cell: ({ targets }) => targets.join(", ") },
                !at && { title: "Accuracy", cell: (summary) => <AccuracyReached summary={summary} /> },
                !at && { title: "Rollout", kind: "number", cell: (summary) => <Rollout summary={summary} /> },
              ]}
            />
          )}
        </Loaded>
      </Card>
      <Card title="Changesets">
        <Loaded query={useGet("/api/changesets", { before, limit: PAGE }, { every: REFRESH, hold: true })}>
          {({ changesets }) => (
            <>
              <ChangesetTable changesets={changesets} />
              <p className="row">
                {before && <Link href={view.link({ before: null })}>Newest</Link>}
                {(changesets.at(-1)?.id ?? 0) > 1 && (
                  <Link href={view.link({ before: changesets.at(-1)?.id })}>Older</Link>
                )}
              </p>
            </>
          )}
        </Loaded>
      </Card>
    </>
  );
}
