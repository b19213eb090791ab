import { useGet } from "../../api/client";
import { Loaded } from "../../parts/Loaded";
import { Drawer } from "../../parts/layout";
import { useView } from "../../state/view";
import { Explanation } from "../cube/Explanation";

/** Open once a point of the intent's chart was asked about. */
export function WhyDrawer({ intent }: { intent: string }) {
  const view = useView();
  const time = view.get("why");
  const question = {
    intent,
    time,
    step: Number(view.get("step")) || undefined,
    where: [...view.all("where"), ...view.all("key")],
    device: view.all(view.get("on") ? "on" : "device"),
  };
  const answer = useGet("/api/why", question, { enabled: time !== undefined });
  if (!time) return null;
  return (
    <Drawer title={`Why did ${intent} move?`} parameters={["why", "step", "key", "on"]}>
      <Loaded query={answer}>{(explanation) => <Explanation explanation={explanation} />}</Loaded>
    </Drawer>
  );
}
