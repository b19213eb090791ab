"""The work behind `flowcube ingest`."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack
from pathlib import Path
from typing import Any

from flowcube.gateway import Gateway
from flowcube_agent.captures.reader import Capture, captures
from flowcube_agent.enrich import NEEDS_GEOIP, enricher, needs_geoip
from flowcube_agent.enrichment.databases import open_databases
from flowcube_agent.ingest import check_usable, ingest, rereadable, stream_of
from flowcube_agent.replay import can_replay
from flowcube_agent.running.groups import fields_of
from flowcube_dashboards.operations.agents import MAX_CAPTURES, CaptureWork, IngestRequest, IngestWork, begin_ingest
from flowcube_intents.jobs import Job
from flowcube_sketches.errors import InputError, NotFoundError


class Ingestion:
    """`notes` gathers what the user should be told beside the results."""

    def __init__(self, gateway: Gateway, device: str) -> None:
        self._gateway, self._device = gateway, device
        installation = gateway.installation
        self._enrich = enricher(open_databases(installation.settings.geoip, installation.directory))
        self.notes: list[str] = []

    def run(self, paths: Sequence[Path], progress: Callable[[int], object]) -> list[dict[str, Any]]:
        """One row for each capture. If any file is no capture, nothing is stored."""
        self._begin([])
        with ExitStack() as cleanup:
            distinct: dict[str, Capture] = {}
            for capture in captures(paths, progress):
                capture = rereadable(capture, self._gateway.installation.private, cleanup)
                check_usable(capture)
                if (first := distinct.setdefault(stream_of(capture), capture)) is not capture:
                    self.notes.append(f"{capture.name} is skipped: it has the same content as {first.name}")
            return list(self._read(distinct))

    def _read(self, distinct: dict[str, Capture]) -> Iterator[dict[str, Any]]:
        publisher, streams = self._gateway.publisher(), list(distinct)
        for start in range(0, len(streams), MAX_CAPTURES):
            work = self._begin(streams[start : start + MAX_CAPTURES])
            for stream, task in work.captures.items():
                capture = distinct[stream]
                jobs = self._jobs(capture, work, task)
                stored = {(intent, window, part) for intent, _, window, part in task.stored}
                outcome = ingest(capture, stream, jobs, stored, int(work.seed), publisher, self._enrich)
                if capture.warning:
                    self.notes.append(capture.warning)
                yield {
                    "file": capture.name,
                    "packets": outcome.traffic.packets,
                    "bytes": outcome.traffic.bytes,
                    "skipped": dict(outcome.traffic.lost),
                    "reports": outcome.published,
                    "already_stored": outcome.already_stored,
                }
            publisher.flush()

    def _begin(self, streams: list[str]) -> IngestWork:
        work = self._gateway.call(begin_ingest, IngestRequest(device=self._device, streams=streams))
        if not work.current:
            raise NotFoundError(f"no applied intent has {self._device} in its scope; see `flowcube plan`")
        return work

    def _jobs(self, capture: Capture, work: IngestWork, task: CaptureWork) -> list[Job]:
        jobs = [job for job in work.jobs if job.hash in task.jobs and job.target != "poll"]
        if not jobs:
            raise InputError(f"{self._device} has only polled counters, which a capture cannot answer")
        foreign = {intent for intent, version, _, _ in task.stored if version not in task.jobs}
        for job in jobs:
            if job.intent in foreign:
                self.notes.append(f"{capture.name}: {job.intent} is skipped: another workspace has stored it")
        jobs = [job for job in jobs if job.intent not in foreign]
        for job in jobs:
            if not can_replay(job):
                raise InputError(f"{job.intent} is compiled for {job.target}; ingest as a device that reads captures")
            if needs_geoip(fields_of(job), exported=False) and not self._enrich:
                raise InputError(f"{job.intent} cannot run: {NEEDS_GEOIP}")
            if job.hash not in work.current:
                self.notes.append(f"{capture.name}: {job.intent} stays at {job.hash}, the version that first read it")
        return jobs
