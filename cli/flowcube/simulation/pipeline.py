"""Drives a simulated network through the real poller, runner, report encoding, collector and watcher."""

import heapq
import itertools
import math
from collections import defaultdict
from collections.abc import Callable

from flowcube.simulation.network import Network
from flowcube_agent.batch import Batch
from flowcube_agent.meter import Meter
from flowcube_agent.snmp.poller import DevicePoller
from flowcube_collector.collector import Collector
from flowcube_collector.times import moment
from flowcube_cube.applying import apply
from flowcube_dashboards.installation import Installation
from flowcube_intents.jobs import Job
from flowcube_intents.workspace import Workspace


class Simulation:
    """Time moves in ticks. What is scheduled happens at the start of a tick, and polls come at its end."""

    def __init__(self, installation: Installation, network: Network, tick: int, status_every: int) -> None:
        self.installation, self.network, self.tick, self.now = installation, network, tick, network.start
        self._meter = Meter(network.seed, self.now, "simulation", status_every=status_every)
        self._collector = Collector(installation.store, clock=lambda: self.now)
        self._pollers = {name: DevicePoller(name, self._meter, lambda: self.now) for name in network.switches}
        self._polls: dict[str, list[Job]] = {}
        self._agenda: list[tuple[float, int, Callable[[], object]]] = []
        self._order = itertools.count()
        self._inventory = network.inventory()
        self._written: dict[str, str] = {}
        self._head = 0
        installation.watcher.begin(self.now)
        self.apply("Start measuring")

    def at(self, time: float, action: Callable[[], object]) -> None:
        heapq.heappush(self._agenda, (time, next(self._order), action))

    def apply(self, reason: str, actor: str = "netops") -> str:
        """Write the network's definitions to the workspace and apply them. Gives the changeset."""
        files = {"inventory.yaml": self._inventory, **self.network.definitions()}
        for name, text in files.items() - self._written.items():
            (path := self.installation.directory / name).parent.mkdir(exist_ok=True)
            path.write_text(text)
        self._written = files
        state, deployment = self.installation.state, Workspace(files).compile()
        apply(state, deployment, actor=actor, reason=reason, now=moment(self.now), files=files)
        return str(state.head())

    def run(self, until: float) -> None:
        """Play every tick that ends by then, store the reports, and let the watcher see them."""
        self.play(until)
        self.installation.watcher.step(self.now)

    def play(self, until: float) -> None:
        while self.now + self.tick <= until:
            while self._agenda and self._agenda[0][0] <= self.now:
                heapq.heappop(self._agenda)[2]()
            self._follow_applies()
            self._carry_traffic()
            self.now += self.tick
            for name, switch in self.network.switches.items():
                switch.now = self.now
                self._pollers[name].poll(self._polls.get(name, []), switch, self.now)
            self._collector.publish(self._meter.advance(self.now))
        self._collector.flush()

    def _follow_applies(self) -> None:
        """Whoever applied: in the demo, that may be its visitor."""
        state = self.installation.state
        if (head := state.head_at(moment(self.now))) != self._head:
            self._head, deployment = head, state.deployment(head)
            jobs = deployment.jobs(deployment.inventory.devices.keys() & self.network.switches.keys())
            self._meter.set_jobs(jobs, self.now - 0.001)  # Just before the boundary, so that they switch on it.
            self.tick = math.gcd(self.tick, *(job.every for job in jobs))
            self._polls = defaultdict(list)
            for job in jobs:
                if job.target == "poll":
                    self._polls[job.device].append(job)

    def _carry_traffic(self) -> None:
        for name, traffic in self.network.traffic.items():
            rows = traffic.rows(self.now, self.tick)
            self.network.switches[name].octets += int(rows["bytes"].sum())
            self._meter.feed(name, "software", Batch(rows))
