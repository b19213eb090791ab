"""Playing an incident, asking `why` as an operator would, and judging the answer beside two simple guesses."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

from flowcube.simulation import incidents
from flowcube.simulation.incidents import Incident, Scenario
from flowcube_collector.times import moment
from flowcube_cube.change import Change
from flowcube_cube.explanation import Explanation
from flowcube_cube.explore import Changes
from flowcube_cube.why import Question, explain
from flowcube_dashboards.installation import Installation

SYMPTOMS: dict[Scenario, list[str]] = {
    incidents.vanishing_links: ["kind=link", "after=gone"],
    incidents.slow_rollout: ["kind=value", "after=absent"],
    incidents.averaged_cpu: ["kind=alert", "after=suspect"],
    incidents.kibibytes: ["kind=check", "class=breaking"],
    incidents.memory_cut: ["kind=accuracy", "class=accuracy"],
    incidents.more_flows: ["kind=accuracy", "class=accuracy"],
    incidents.flood: ["kind=alert", "after=firing"],
    incidents.widened_window: ["kind=alert", "after=firing"],
}
"""What the operator sees in each, and asks about."""


@dataclass(frozen=True)
class Outcome:
    symptom: Change | None
    explanation: Explanation | None
    right: bool
    """The verdict is right, and the true cause ranks first."""
    latest_right: bool = False
    latest_on_device_right: bool = False


@contextmanager
def fresh_installation(directory: Path) -> Iterator[Installation]:
    directory.mkdir(parents=True, exist_ok=True)
    (directory / "flowcube.yaml").write_text("# A simulated network. Nothing in this workspace is real.\n")
    with Installation(directory) as installation:
        yield installation


def asker(incident: Incident) -> tuple[Changes, Callable[[Question], Explanation]]:
    watcher = incident.simulation.installation.watcher
    cube = watcher.catch_up()
    return cube, lambda question: explain(cube, watcher.fleet(), question)


def judge(scenario: Scenario, incident: Incident) -> Outcome:
    """Run the incident to its end. An incident that was never noticed counts as a wrong answer."""
    incident.simulation.run(incident.end)
    cube, ask = asker(incident)
    noticed = cube.slice(*SYMPTOMS[scenario], device=incident.devices).fetch(1)
    if not noticed:
        return Outcome(None, None, False)
    (symptom,) = noticed
    explanation = ask(Question(id=symptom.id))
    chain = explanation.causes[0].chain if explanation.causes else []
    right = explanation.verdict == incident.verdict and incident.is_cause(chain[0] if chain else None)
    # The guesses get every advantage: they see only what can be a cause, and only up to the symptom.
    causes = cube.slice("property!=boot_time", "class!=additive", end=moment(symptom.time.timestamp() + 1))
    causes = (
        causes.slice(kind="device")
        .union(causes.slice(kind="job", origin="compiled"))
        .union(causes.slice(origin="declared"))
    )
    guesses = [next(iter(among.fetch(1)), None) for among in (causes, causes.slice(device=symptom.device))]
    return Outcome(symptom, explanation, right, *(guess is not None and incident.is_cause(guess) for guess in guesses))


def false_blame(incident: Incident) -> list[str]:
    """What a run without a fault held against the measurement: suspicions, alerts, and answers to idle questions."""
    simulation = incident.simulation
    simulation.run(incident.end)
    cube, ask = asker(incident)
    doubts = cube.slice("class!=operational", kind=["value", "check", "accuracy"]).union(cube.slice(kind="alert"))
    blamed = [change.summary() for change in doubts.fetch()]
    questions = [Question(id=change.id) for change in cube.slice(kind="link", after="gone").fetch(2)]
    for intent in ("cpu", "traffic", "octets", "fan-in"):
        time = moment(simulation.network.random.randrange(incident.time, incident.end))
        questions.append(Question(intent=intent, time=time, device=["edge-1"]))
    return blamed + [answer.causes[0].summary for answer in map(ask, questions) if answer.verdict == "the measurement"]
