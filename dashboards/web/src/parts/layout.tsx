import { type ReactNode, useEffect, useRef } from "react";
import { Link } from "wouter";
import { useView } from "../state/view";

interface Titled {
  title: ReactNode;
  note?: ReactNode;
  tools?: ReactNode;
  children: ReactNode;
}

function Heading({ level: Level, title, note, tools }: Omit<Titled, "children"> & { level: "h1" | "h2" }) {
  return (
    <header className="heading">
      <div>
        <Level>{title}</Level>
        {note && <p className="muted">{note}</p>}
      </div>
      <div className="row">{tools}</div>
    </header>
  );
}

export function Page({ children, ...heading }: Titled & { title: string }) {
  return (
    <>
      <title>{`${heading.title} · flowcube`}</title>
      <Heading level="h1" {...heading} />
      {children}
    </>
  );
}

export function Card({ children, ...heading }: Titled) {
  return (
    <section className="card">
      <Heading level="h2" {...heading} />
      {children}
    </section>
  );
}

/** A panel over the page, open for as long as the view has any of `parameters`. */
export function Drawer({ title, parameters, children }: { title: string; parameters: string[]; children: ReactNode }) {
  const view = useView();
  const dialog = useRef<HTMLDialogElement>(null);
  useEffect(() => dialog.current?.showModal(), []);
  const close = () => view.set(Object.fromEntries(parameters.map((name) => [name, null])));
  return (
    <dialog ref={dialog} className="drawer" aria-label={title} closedby="any" onClose={close}>
      <header className="heading">
        <h2>{title}</h2>
        <button type="button" onClick={close}>
          Close
        </button>
      </header>
      {children}
    </dialog>
  );
}

/** Links that set one parameter of the view. */
export function Tabs(props: { parameter: string; choices: readonly string[]; chosen: string }) {
  const view = useView();
  return (
    <nav className="tabs" aria-label={props.parameter}>
      {props.choices.map((choice) => (
        <Link key={choice} href={view.link({ [props.parameter]: choice })} aria-current={choice === props.chosen}>
          {choice}
        </Link>
      ))}
    </nav>
  );
}

/** A menu that sets one parameter of the view. */
export function Choose(props: { label: string; parameter: string; choices: readonly string[]; chosen: string }) {
  const view = useView();
  return (
    <label className="field">
      {props.label}
      <select value={props.chosen} onChange={(event) => view.set({ [props.parameter]: event.target.value })}>
        {[...new Set([...props.choices, props.chosen])].map((choice) => (
          <option key={choice}>{choice}</option>
        ))}
      </select>
    </label>
  );
}

export function Facts({ facts }: { facts: Record<string, ReactNode> }) {
  return (
    <dl className="facts">
      {Object.entries(facts).map(([name, value]) =>
        value == null || value === "" ? null : (
          <div key={name}>
            <dt>{name}</dt>
            <dd>{value}</dd>
          </div>
        ),
      )}
    </dl>
  );
}
