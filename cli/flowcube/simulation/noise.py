"""Changes that have nothing to do with any incident: a network's ordinary churn, much condensed."""

from collections.abc import Collection, Sequence
from functools import partial

from flowcube.simulation.pipeline import Simulation
from flowcube.simulation.switch import Switch

EVENTS = 200
_EDITS = 4


def patch(switch: Switch) -> None:
    """A harmless release. It keeps whatever quirks the one before had."""
    release, _, number = switch.os_version.rpartition(".")
    switch.upgrade(f"{release}.{int(number) + 1}")


def reconfigure(switch: Switch) -> None:
    switch.revision += 1


def schedule_noise(
    simulation: Simulation, ticks: Sequence[int], culprits: Sequence[str], quiet: Collection[int], edited: str
) -> None:
    """`EVENTS` changes at random ones of `ticks`. One in five is on a culprit, as is one just after the cause.

    In the `quiet` ticks no culprit restarts, since a restart costs a poll, and a second upgrade between two polls
    would hide the first from any observer. Edits go to the intent that is `edited`.
    """
    network, random = simulation.network, simulation.network.random
    names = list(network.switches)
    taken = {(name, min(quiet) + 2 * simulation.tick) for name in culprits}
    for name, time in sorted(taken):
        simulation.at(time, partial(reconfigure, network.switches[name]))
    for number in range(_EDITS):
        simulation.at(random.choice(ticks), partial(_edit, simulation, edited, number))
    spare = [link for link, ends in enumerate(network.links) if all(name not in culprits for name, _ in ends)]
    flaps = random.sample(spare, min(len(spare), 10))
    for link in flaps:
        simulation.at(time := random.choice(ticks), partial(network.plug, link, False))
        simulation.at(time + 2 * simulation.tick, partial(network.plug, link, True))
    while len(taken) < EVENTS - _EDITS - len(flaps):
        name, time = random.choice(culprits if culprits and random.random() < 0.2 else names), random.choice(ticks)
        (action,) = random.choices([reconfigure, Switch.restart, patch], [80, 10, 10])
        if (name, time) not in taken and (action is reconfigure or name not in culprits or time not in quiet):
            taken.add((name, time))
            simulation.at(time, partial(action, network.switches[name]))


def _edit(simulation: Simulation, name: str, number: int) -> None:
    """Owners and retention change everywhere. What changes meaning is done only to the intent that is there for it."""
    intents, random = simulation.network.intents, simulation.network.random
    if number % 2:
        intents[name]["filter"] = {"dst_port": [443, 8000 + number]}
        simulation.apply("Watch another port")
    else:
        intents[random.choice(sorted(intents))] |= {"owner": f"team-{number}", "keep": f"{40 + number}d"}
        simulation.apply("Hand over to another team")
