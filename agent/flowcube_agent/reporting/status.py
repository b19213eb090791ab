"""The status of each device: what it runs, what it discarded and what is known about it."""

from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from importlib.metadata import version

from flowcube_agent.reporting.reporter import Reporter
from flowcube_collector.payloads import DeviceStatus
from flowcube_collector.report import STATUS_INTENT, Report
from flowcube_intents.jobs import Job

STATUS_SECONDS = 30
STATUS_KEEP = 30 * 86400
VERSION = version("flowcube")


@dataclass
class Status:
    discards: Counter[str] = field(default_factory=Counter)
    """Since the last report."""
    facts: dict[str, str] = field(default_factory=dict)

    def observe(self, facts: Mapping[str, str | None]) -> None:
        self.facts = {name: value for name, value in {**self.facts, **facts}.items() if value is not None}

    def report(self, reporter: Reporter, device: str, window: int, every: int, jobs: Sequence[Job]) -> Report:
        lost, self.discards = dict(self.discards), Counter()
        return Report(
            intent=STATUS_INTENT,
            device=device,
            stream=reporter.stream,
            window=window,
            part=reporter.next_part(STATUS_INTENT, device, window),
            every=every,
            job=STATUS_INTENT,
            meaning=STATUS_INTENT,
            keep=STATUS_KEEP,
            lost=lost,
            live=True,
            payload=DeviceStatus(jobs={job.intent: job.hash for job in jobs}, version=VERSION, facts=self.facts),
        )
