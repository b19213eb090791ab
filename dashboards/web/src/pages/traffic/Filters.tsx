import { useDeferredValue, useState } from "react";
import { Link } from "wouter";
import { type Query, useGet } from "../../api/client";
import { Ask } from "../../parts/Ask";
import { Chip } from "../../parts/marks";
import { toggled, useView } from "../../state/view";

interface Props {
  question: Query<"/api/traffic">;
  fields: string[];
  regroups?: boolean;
}

/** Filters on devices and key fields, completed from what is stored, and the fields to group by. */
export function Filters({ question, fields, regroups }: Props) {
  const view = useView();
  const [text, setText] = useState("");
  const [, field = "", operator = "", typed = ""] = /^(.*?)(!?=)(.*)$/.exec(useDeferredValue(text)) ?? [];
  const names = ["device", ...fields];
  const { intent, start, end } = question;
  const values = useGet(
    "/api/traffic/values",
    { intent, start, end, field, typed },
    { enabled: names.includes(field) },
  );
  const [where, devices, per] = [view.all("where"), view.all("device"), view.all("per")];
  const add = (condition: string) => {
    setText("");
    if (condition.startsWith("device=")) view.set({ device: [...devices, condition.slice("device=".length)] });
    else if (condition) view.set({ where: [...where, condition] });
  };
  return (
    <div className="heading">
      <div className="row">
        <Ask
          label={`Filter: ${names.at(-1)}=…`}
          openers={operator ? [] : names.map((name) => `${name}=`)}
          suggestions={values.data?.values.map((value) => field + operator + value)}
          onType={setText}
          onAnswer={add}
        />
        {devices.map((device) => (
          <Chip key={device} text={`device=${device}`} without={view.link({ device: toggled(devices, device) })} />
        ))}
        {where.map((condition) => (
          <Chip key={condition} text={condition} without={view.link({ where: toggled(where, condition) })} />
        ))}
      </div>
      {regroups && fields.length > 1 && (
        <div className="row">
          <span className="muted">Group by</span>
          <nav className="tabs" aria-label="Group by">
            <Link href={view.link({ per: null })} aria-current={!per.length}>
              whole key
            </Link>
            {fields.map((name) => (
              <Link key={name} href={view.link({ per: toggled(per, name) })} aria-current={per.includes(name)}>
                {name}
              </Link>
            ))}
          </nav>
        </div>
      )}
    </div>
  );
}
