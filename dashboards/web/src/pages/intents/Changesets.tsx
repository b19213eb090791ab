import { Link } from "wouter";
import type { Schemas } from "../../api/client";
import { Badge, When } from "../../parts/marks";
import { Table } from "../../parts/Table";
import { href } from "../../state/view";

export function ChangesetTable({ changesets }: { changesets: Schemas["ChangesetSummary"][] }) {
  return (
    <Table
      rows={changesets}
      empty="Nothing has been applied."
      columns={[
        {
          title: "Changeset",
          cell: ({ id }) => <Link href={href("/changes", { where: `changeset=${id}` })}>#{id}</Link>,
        },
        { title: "Time", cell: ({ time }) => <When time={time} /> },
        { title: "Class", cell: ({ gravest }) => <Badge word={gravest} /> },
        {
          title: "Reason",
          kind: "wide",
          cell: ({ reason, reverts }) => (reverts ? `Reverts #${reverts}. ${reason}` : reason),
        },
        {
          title: "Intents",
          kind: "wide",
          cell: ({ intents }) => (intents.length > 3 ? `${intents.length} intents` : intents.join(", ")),
        },
        { title: "By", cell: ({ actor }) => actor },
        {
          title: "Undo",
          cell: ({ id }) => (
            <Link href={href("/intents", { revert: id })} aria-label={`Revert changeset ${id}`}>
              Revert…
            </Link>
          ),
        },
      ]}
    />
  );
}
