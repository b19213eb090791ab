import { Link } from "wouter";
import { useGet } from "../../api/client";
import { Ask } from "../../parts/Ask";
import { Loaded } from "../../parts/Loaded";
import { spoken } from "../../parts/marks";
import { toggled, useView } from "../../state/view";
import { count } from "../../text/numbers";
import { DIMENSIONS, useSelection } from "./selection";

const USUAL = ["layer", "origin", "class", "kind", "intent", "device"];

export function Facets() {
  const view = useView();
  const { selection, options } = useSelection();
  const added = view.all("facet");
  const dimensions = [...new Set([...added, ...USUAL])];
  return (
    <aside className="card" aria-label="Facets">
      <Ask
        label="Add a facet"
        suggestions={DIMENSIONS.filter((name) => !dimensions.includes(name))}
        onAnswer={(name) => name && view.set({ facet: [name, ...added] })}
      />
      <Loaded query={useGet("/api/changes/facets", { ...selection, dimensions, limit: 6 }, options)}>
        {({ facets }) =>
          Object.entries(facets).map(
            ([name, groups]) =>
              groups.length > 0 && (
                <nav key={name} aria-label={name}>
                  <h3>{spoken(name)}</h3>
                  {groups.map(({ key: [value], size }) => (
                    <Link
                      key={value}
                      className="facet"
                      aria-current={selection.where.includes(`${name}=${value}`)}
                      href={view.link({ where: toggled(selection.where, `${name}=${value}`), offset: null })}
                    >
                      {value} <span className="muted">{count(size)}</span>
                    </Link>
                  ))}
                </nav>
              ),
          )
        }
      </Loaded>
    </aside>
  );
}
