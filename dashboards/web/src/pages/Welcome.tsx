import { Card } from "../parts/layout";

/** What to do next, while nothing is stored. */
export function Welcome() {
  return (
    <div className="welcome">
      <Card title="Nothing has been measured yet" note="Run these in the workspace. This page fills by itself.">
        <p>1. Apply the intents in the folder intents/.</p>
        <pre className="listing">flowcube apply</pre>
        <p>2. Give them traffic. Either read a capture file:</p>
        <pre className="listing">flowcube ingest FILE.pcap --device local</pre>
        <p>or name an interface, a flow exporter or a P4 switch in inventory.yaml, and apply again:</p>
        <pre className="listing">{"devices:\n  local:\n    capture: {interfaces: [eth0]}"}</pre>
        <p className="muted">
          To look around first, <code>flowcube demo</code> shows a simulated network.
        </p>
      </Card>
    </div>
  );
}
