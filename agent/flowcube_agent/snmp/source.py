"""The source of device counters: polls every device as its windows end, many at a time."""

import logging
import time
from collections.abc import Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from pathlib import Path
from threading import Event
from typing import cast

from flowcube_agent.snmp.poller import BAD_ANSWER, DevicePoller
from flowcube_agent.snmp.udp import UdpSession
from flowcube_agent.source import Sink, by_device
from flowcube_intents.jobs import Job
from flowcube_intents.targets.poll import SnmpSource

PARALLEL_POLLS = 256
"""A thread mostly waits for its device. This many get through 1,000 dead devices in 16 s, on 256 sockets."""

log = logging.getLogger(__name__)


class PollSource:
    """`directory` is the workspace, where files of secrets are looked for. `since` is when the agent started."""

    def __init__(self, sink: Sink, directory: Path, since: float = 0) -> None:
        self._sink = sink
        self._since = since
        self._directory = directory
        self._devices: dict[str, tuple[DevicePoller, list[Job]]] = {}

    def set_jobs(self, jobs: Sequence[Job]) -> None:
        pollers = {device: poller for device, (poller, _) in self._devices.items()}
        self._devices = {
            device: (pollers.get(device) or DevicePoller(device, self._sink, since=self._since), its_jobs)
            for device, its_jobs in by_device(jobs).items()
        }

    def run(self, stop: Event) -> None:
        running: dict[str, Future[None]] = {}
        with ThreadPoolExecutor(PARALLEL_POLLS, thread_name_prefix="snmp") as pool:
            while not stop.is_set():
                for device in [device for device, poll in running.items() if poll.done()]:
                    if error := running.pop(device).exception():
                        self._sink.discard(device, BAD_ANSWER)
                        log.error("cannot poll %s", device, exc_info=error)
                # Devices that did not answer go last, so that no other waits out their timeouts.
                for device, (poller, jobs) in sorted(self._devices.items(), key=lambda each: bool(each[1][0].failure)):
                    if device not in running and poller.due(jobs, time.time()):
                        running[device] = pool.submit(self._poll, poller, jobs, stop)
                # Windows end on whole seconds.
                stop.wait(1 - time.time() % 1)

    def _poll(self, poller: DevicePoller, jobs: list[Job], stop: Event) -> None:
        now = time.time()
        if due := poller.due(jobs, now):
            source = cast(SnmpSource, jobs[0].source)
            session = UdpSession(source, self._directory, max(job.every for job in due), stop)
            poller.poll(jobs, session, now)
