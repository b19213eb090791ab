import { useRange } from "../../state/range";
import { useView } from "../../state/view";

export const DIMENSIONS = [
  ..."layer origin class kind entity property intent device vendor os_version role site actor reason".split(" "),
  "changeset",
];
export const PERIODS = ["hour", "day", "week", "month"];

/** The slice of the cube that the view names, as every route of the cube takes it. */
export function useSelection() {
  const view = useView();
  const { start, end, every } = useRange();
  const where = view.all("where");
  const trace = view.choice("trace", ["these", "causes", "impact"]);
  return {
    selection: { where, start, end, trace: ({ these: undefined, causes: "up", impact: "down" } as const)[trace] },
    trace,
    options: { every, hold: true },
    /** The changes to the view that narrow it to these values, and list what is left. */
    narrowed: (names: string[], values: string[]) => {
      const conditions = names.flatMap((name, index) => (PERIODS.includes(name) ? [] : [`${name}=${values[index]}`]));
      return { where: [...new Set([...where, ...conditions])], view: null, offset: null };
    },
  };
}
