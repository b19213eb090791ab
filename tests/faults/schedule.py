"""Which faults a seed gives, and running them. Faults of one target follow each other; those of others overlap."""

import logging
import threading
import time
from collections import defaultdict
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from random import Random
from typing import NamedTuple

from tests.faults import faults
from tests.faults.deployment import EDGES

PACE = 1.4
"""Seconds from the start of one fault to that of the next, if its target is free."""
REST = 1.0
"""The least time between two faults of one target."""
COLLECTORS = ("collector-1", "collector-2")

log = logging.getLogger(__name__)


class Kind(NamedTuple):
    name: str
    weight: int
    targets: tuple[str, ...]
    inject: Callable
    takes_process: bool = False


KINDS = [
    Kind("kill an agent", 8, EDGES, faults.kill_service, True),
    Kind("restart an agent", 3, EDGES, faults.restart_service, True),
    Kind("freeze an agent", 3, EDGES, faults.freeze, True),
    Kind("cut off an agent", 7, EDGES, faults.cut_service, True),
    Kind("fill an agent's disk", 4, EDGES, faults.fill_agent_disk, True),
    Kind("kill a collector", 9, COLLECTORS, faults.kill_service, True),
    Kind("freeze a collector", 3, COLLECTORS, faults.freeze, True),
    Kind("cut off a collector", 4, COLLECTORS, faults.cut_service, True),
    Kind("kill the server", 3, ("server",), faults.kill_service, True),
    Kind("cut off the server", 2, ("server",), faults.cut_service, True),
    Kind("fill the server's disk", 1, ("server",), faults.fill_server_disk),
    Kind("interrupt an apply", 3, ("server",), faults.interrupt_apply),
    Kind("kill a broker", 2, ("kafka",), faults.kill_broker),
    Kind("cut off a broker", 1, ("kafka",), faults.cut_broker),
    Kind("kill the store", 2, ("store",), faults.kill_store),
    Kind("freeze the store", 1, ("store",), faults.freeze, True),
    Kind("cut off the store", 1, ("store",), faults.cut_store),
    Kind("fill the store's disk", 2, ("store",), faults.fill_store_disk),
    Kind("kill the embedded store", 4, ("solo",), faults.kill_service, True),
    Kind("fill the embedded store's disk", 3, ("solo",), faults.fill_agent_disk, True),
    Kind("rebalance the group", 3, ("guest",), faults.rebalance),
    Kind("replay the topic", 2, ("replay",), faults.replay),
    Kind("interrupt a migration", 2, ("migration",), faults.interrupt_migration),
    Kind("deliver reports late", 14, ("mail",), faults.deliver_late),
    Kind("send corrupt messages", 10, ("mail",), faults.send_corrupt),
    Kind("send oversized messages", 3, ("mail",), faults.send_oversized),
]


class Fault(NamedTuple):
    number: int
    kind: Kind
    target: str
    seed: int


def draw(count, seed):
    """Every kind once, as far as `count` goes, and the rest by weight."""
    random = Random(seed)
    kinds = KINDS + random.choices(KINDS, [kind.weight for kind in KINDS], k=max(count - len(KINDS), 0))
    random.shuffle(kinds)
    return [
        Fault(number, kind, random.choice(kind.targets), random.getrandbits(64))
        for number, kind in enumerate(kinds[:count], 1)
    ]


def inject(deployment, drawn):
    """If one fails, the others that have begun are finished, and it is raised."""
    processes = {service.name: service for service in deployment.services} | {"store": deployment.front}
    lanes, failed, began = defaultdict(list), threading.Event(), time.monotonic()
    for fault in drawn:
        lanes[fault.target].append(fault)

    def work(lane):
        for number, kind, target, seed in lane:
            if failed.wait(max(began + number * PACE - time.monotonic(), REST)):
                return
            log.info("fault %d begins: %s (%s)", number, kind.name, target)
            try:
                kind.inject(deployment, Random(seed), *([processes[target]] if kind.takes_process else []))
            except Exception as error:
                failed.set()
                error.add_note(f"in fault {number}: {kind.name} ({target})")
                raise
            log.info("fault %d is over", number)

    with ThreadPoolExecutor(len(lanes)) as threads:
        try:
            list(threads.map(work, lanes.values()))
        finally:
            failed.set()
