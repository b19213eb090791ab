import type { Schemas } from "../../api/client";
import { Badge, Share, toneOf, When } from "../../parts/marks";
import { Table } from "../../parts/Table";
import { counted } from "../../text/numbers";
import { ChangeLine } from "./changes";

/** The answer to "why?": the verdict first, then each cause with its evidence. */
export function Explanation({ explanation }: { explanation: Schemas["Explanation"] }) {
  const { verdict, symptom, onset, causes, traits, dismissed } = explanation;
  return (
    <>
      <div className={`notice verdict ${toneOf(verdict)}`}>
        <p>
          <strong>{verdict === "cannot tell" ? "Cannot tell" : `It was ${verdict}`}</strong>
          {symptom}
        </p>
        {onset && <When time={onset} />}
      </div>
      {causes.map((cause, rank) => (
        <Cause key={cause.summary + cause.chain[0]?.id} cause={cause} rank={rank + 1} />
      ))}
      <Table
        rows={traits}
        columns={[
          {
            title: "What the affected devices share",
            kind: "wide",
            cell: (trait) =>
              Object.entries(trait.attributes)
                .map((pair) => pair.join(" = "))
                .join(", "),
          },
          { title: "Affected", kind: "number", cell: (trait) => `${trait.affected} of ${trait.matching}` },
          { title: "By chance", kind: "number", cell: (trait) => trait.chance.toExponential(0) },
        ]}
      />
      {dismissed.length > 0 && (
        <details>
          <summary>{counted(dismissed.length, "nearby change")} ruled out</summary>
          <Table
            rows={dismissed}
            columns={[
              { title: "Change", kind: "wide", cell: ({ change }) => <ChangeLine change={change} /> },
              { title: "Why not", kind: "wide", cell: ({ because }) => because },
            ]}
          />
        </details>
      )}
    </>
  );
}

function Cause({ cause, rank }: { cause: Schemas["Cause"]; rank: number }) {
  return (
    <section className="card" aria-label={`Cause ${rank}`}>
      <header className="heading">
        <Badge word={cause.side} />
        <Share fraction={cause.score}>
          <span className="muted">score {cause.score.toFixed(2)}</span>
        </Share>
      </header>
      <h2 className="change">{cause.summary}</h2>
      <ul>
        {cause.evidence.map((line) => (
          <li key={line}>{line}</li>
        ))}
      </ul>
      {cause.chain.length > 0 && (
        <ol className="chain" aria-label="From the cause to the symptom">
          {cause.chain.map((change) => (
            <li key={change.id}>
              <p className="muted">
                <When time={change.time} /> · {change.origin} {change.actor && `by ${change.actor}`}
              </p>
              <ChangeLine change={change} />
            </li>
          ))}
        </ol>
      )}
    </section>
  );
}
