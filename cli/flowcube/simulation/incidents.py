"""The incidents that the change cube must diagnose. Each sets up a network, plays a fault, and says what it did."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from functools import partial

from flowcube.simulation.network import TARGET, Document, Network, tight_budget
from flowcube.simulation.noise import schedule_noise
from flowcube.simulation.pipeline import Simulation
from flowcube.simulation.switch import Quirk
from flowcube.simulation.traffic import SESSIONS, WEB, Surge
from flowcube_cube.change import Change
from flowcube_dashboards.installation import Installation

START = 1_767_268_800
"""A noon in January 2026."""
TICK = 60
FAULTY_RELEASE = "5.0.0"
_EDGE = {"role": "edge"}


@dataclass
class Incident:
    """A simulation that has run up to the moment before its fault, and the truth about that fault."""

    simulation: Simulation
    time: int
    end: int
    """By then the operator has noticed, and asks why."""
    devices: Sequence[str] = ()
    changesets: list[str] = field(default_factory=list)
    """If the cause is an edit, its changeset, once it is applied."""
    verdict: str = "the measurement"

    def is_cause(self, change: Change | None) -> bool:
        """None stands for "the traffic"."""
        if change is None or self.verdict == "the network":
            return change is None and self.verdict == "the network"
        if self.changesets:
            return change.changeset in self.changesets
        return change.device in self.devices and (change.property, change.after) == ("os_version", FAULTY_RELEASE)


def _at(tick: int) -> int:
    return START + tick * TICK


def _fabric(seed: int, leaves: int, spines: int) -> Network:
    """Leaves and spines that are polled, and one edge router that also counts its traffic."""
    network = Network(seed, START)
    tiers = [
        [
            network.add(f"{role}-{n + 1}", role, ("ams", "fra", "lon")[n % 3], ("acme", "borealis")[n % 2])
            for n in range(count)
        ]
        for role, count in (("leaf", leaves), ("spine", spines))
    ]
    network.wire(*tiers)
    network.add("edge-1", "edge", "ams", "acme")
    network.carry("edge-1", 2e9, flows=48, visitors=150)
    network.declare("errors", {"counter": "in_errors", "unit": "packets", "every": "1m"})
    network.declare("traffic", {"total": "bytes", "every": "1m"}, scope=_EDGE)
    network.declare("web", {"total": "packets", "every": "1m"}, scope=_EDGE, filter={"dst_port": 443})
    return network


def _staged(installation: Installation, network: Network, fault: int, end: int, culprits: Sequence[str]) -> Incident:
    simulation = Simulation(installation, network, TICK, TICK)
    quiet = [_at(fault + offset) for offset in (-1, 0, 1)]
    schedule_noise(simulation, [_at(tick) for tick in range(2, end)], culprits, quiet, "web")
    return Incident(simulation, _at(fault), _at(end), culprits)


def _upgrade(incident: Incident, device: str, time: int, *quirks: Quirk) -> None:
    incident.simulation.at(time, partial(incident.simulation.network.switches[device].upgrade, FAULTY_RELEASE, *quirks))


def _edit(incident: Incident, intent: str, fields: dict[str, object], reason: str) -> None:
    def apply() -> None:
        incident.simulation.network.intents[intent] |= fields
        incident.changesets.append(incident.simulation.apply(reason))

    incident.simulation.at(incident.time, apply)


def _surge(incident: Incident, surge: Surge, delay: int) -> None:
    incident.verdict = "the network"
    surges = incident.simulation.network.traffic["edge-1"].surges
    incident.simulation.at(incident.time + delay * TICK, partial(surges.append, surge))


def vanishing_links(installation: Installation, seed: int) -> Incident:
    """An upgrade turns an integer into a string on 4 of 24 switches, and their links vanish."""
    network = _fabric(seed, leaves=20, spines=4)
    culprits = network.random.sample([f"leaf-{n}" for n in range(1, 21, 2)], 4)
    incident = _staged(installation, network, 10, 18, culprits)
    for device in culprits:
        _upgrade(incident, device, incident.time, Quirk.PORTS_AS_TEXT)
    return incident


def slow_rollout(installation: Installation, seed: int) -> Incident:
    """A release empties one counter on one vendor's devices, some polls after each gets it.

    The first three share a site. The other vendor has a sound release of the same number, which goes out meanwhile.
    """
    network = Network(seed, START)
    for n in range(1000):
        network.add(
            f"switch-{n + 1}", ("leaf", "spine")[n % 7 == 0], f"site-{n // 25 + 1}", ("acme", "borealis")[n % 2]
        )
    network.declare("errors", {"counter": "in_errors", "unit": "packets", "every": "1m"})
    network.add("edge-1", "edge", "site-1", "acme")
    network.carry("edge-1", 2e9, flows=16, visitors=10)
    network.declare("web", {"total": "packets", "every": "1m"}, scope=_EDGE, filter={"dst_port": 443})
    first_site, *others = network.random.sample(range(40), 8)

    def pick(site: int, vendor: str, count: int) -> list[str]:
        fitting = [s.name for s in network.switches.values() if (s.site, s.vendor) == (f"site-{site + 1}", vendor)]
        return network.random.sample(sorted(set(fitting) - {"edge-1"}), count)

    order = pick(first_site, "acme", 3) + [name for site in others[:4] for name in pick(site, "acme", 1)]
    simulation = Simulation(installation, network, TICK, TICK)
    schedule_noise(simulation, [_at(tick) for tick in range(1, 5)], order[:5], [_at(tick) for tick in range(6)], "web")
    incident = Incident(simulation, _at(1), _at(5), order[:5])
    for device, tick in zip(order, (1, 1, 2, 2, 3, 4, 4), strict=True):
        _upgrade(incident, device, _at(tick))
        simulation.at(_at(tick + 1), partial(network.switches[device].quirks.add, Quirk.NO_ERROR_COUNTERS))
    for device in [name for site in others for name in pick(site, "borealis", 3)]:
        _upgrade(incident, device, _at(network.random.randrange(1, 5)))
    return incident


def _with_cpu(seed: int) -> Network:
    network = _fabric(seed, leaves=6, spines=2)
    busy = {"name": "busy", "above": "85%", "clear": "70%"}
    network.declare("cpu", {"counter": "cpu", "unit": "percent", "every": "1m"}, alerts=[busy])
    return network


def averaged_cpu(installation: Installation, seed: int) -> Incident:
    """A CPU figure becomes the mean over sub-switches, which only its behaviour shows.

    A spike follows at `end`.
    """
    network = _with_cpu(seed)
    culprit = f"leaf-{network.random.randrange(1, 7)}"
    incident = _staged(installation, network, 36, 62, [culprit])
    _upgrade(incident, culprit, incident.time, Quirk.MEAN_CPU)
    incident.simulation.at(incident.end, partial(setattr, network.switches[culprit], "load", 100))
    return incident


def _with_check(network: Network) -> Network:
    checks = [{"against": "traffic", "tolerance": "2%"}]
    network.declare("octets", {"counter": "in_bytes", "unit": "bytes", "every": "1m"}, scope=_EDGE, checks=checks)
    return network


def kibibytes(installation: Installation, seed: int) -> Incident:
    """After an upgrade, a counter of bytes counts KiB."""
    incident = _staged(installation, _with_check(_fabric(seed, leaves=10, spines=2)), 12, 20, ["edge-1"])
    _upgrade(incident, "edge-1", incident.time, Quirk.KIBIBYTES)
    return incident


def _with_target(network: Network, budget: Document) -> Network:
    network.declare("talkers", {"top": 10, "every": "1m"}, scope=_EDGE, accuracy=TARGET, budget=budget)
    return network


def memory_cut(installation: Installation, seed: int) -> Incident:
    """Accuracy falls because an edit takes memory from a sketch."""
    network = _with_target(_fabric(seed, leaves=10, spines=2), {"reserve": "4MiB"})
    network.traffic["edge-1"].surges.append(SESSIONS)
    incident = _staged(installation, network, 12, 20, ["edge-1"])
    _edit(incident, "talkers", {"budget": tight_budget()}, "Free memory on the edge")
    return incident


def more_flows(installation: Installation, seed: int) -> Incident:
    """Accuracy falls because there are many more flows, just as an edit gives the sketch a little more memory."""
    network = _with_target(_fabric(seed, leaves=10, spines=2), tight_budget())
    incident = _staged(installation, network, 12, 20, ["edge-1"])
    _edit(incident, "talkers", {"budget": tight_budget(spare=8192)}, "Round the budget up")
    _surge(incident, SESSIONS, seed % 2)
    return incident


def _with_fan_in(network: Network) -> Network:
    measure = {"distinct": "src_ip", "per": "dst_ip", "top": 5, "every": "1m"}
    network.declare("fan-in", measure, scope=_EDGE, alerts=[{"name": "crowded", "above": 400, "severity": "critical"}])
    return network


def flood(installation: Installation, seed: int) -> Incident:
    """A fan-in alert fires for a real flood, in the very window of a harmless edit to its intent or the next."""
    incident = _staged(installation, _with_fan_in(_fabric(seed, leaves=10, spines=2)), 12, 20, ["edge-1"])
    _edit(incident, "fan-in", {"keep": "90d", "budget": {"reserve": "256KiB"}}, "Keep fan-in longer")
    _surge(incident, Surge(2000, 3e9, WEB.ipv4), seed % 2)
    return incident


def widened_window(installation: Installation, seed: int) -> Incident:
    """The same alert fires because its window became four or five times as long."""
    network = _with_fan_in(_fabric(seed, leaves=10, spines=2))
    incident = _staged(installation, network, 12, 23, ["edge-1"])
    _edit(
        incident,
        "fan-in",
        {"measure": network.intents["fan-in"]["measure"] | {"every": f"{4 + seed % 2}m"}},
        "Store fewer windows",
    )
    return incident


def no_fault(installation: Installation, seed: int) -> Incident:
    """All the intents and all the noise, and nothing wrong."""
    network = _with_fan_in(_with_target(_with_check(_with_cpu(seed)), tight_budget()))
    incident = _staged(installation, network, 36, 62, ["edge-1"])
    incident.verdict = "cannot tell"
    return incident


Scenario = Callable[[Installation, int], Incident]
