"""Queries: the API's time to answer with 100 million stored rows, and ingestion while ten users ask.

Four devices report 1,000 5-tuples every 10 s for three days, into the embedded store. Each hour repeats the first, but
for the keys below rank 200, which are new every hour. A request asks for the top 20 with their series and a timeline of
up to 200 steps, as the Traffic page does, over a range that starts at a random second. An HTTP client times it.

The ten users each ask again about a second after their last reply. Meanwhile four more devices deliver a window four
times a second, which is 40 times their real rate.
"""

import base64
import hashlib
import random
import shutil
import tempfile
import threading
import time
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from pathlib import Path
from typing import Any

import httpx
import numpy as np
from msgspec.structs import replace

from benchmarks.fleet import EVERY, INTENT, ROWS, Fleet, serving
from benchmarks.harness import FLOWCUBE, INPUTS, Table, process_cost, seconds
from flowcube_collector import migrate, wire
from flowcube_collector.collector import Collector
from flowcube_collector.rollups import roll_up
from flowcube_collector.settings import StoreSettings
from flowcube_collector.store import Store
from flowcube_dashboards.installation import Installation

HOUR = 3600
DEVICES, HOURS = 4, 72
START = 1_700_006_400
RANGES = {"1 hour": 1, "6 hours": 6, "1 day": 24, "2 days": 48, "all": HOURS}
VIEWS: dict[str, dict[str, Any]] = {
    "top 20": {},
    "one device": {"device": "edge-1"},
    "filtered": {"where": "dst_port=443"},
    "regrouped": {"per": "dst_port"},
}
REQUESTS = 20
USERS = 10


def run() -> Iterator[Table]:
    with tempfile.TemporaryDirectory(dir=_filled().parent) as scratch:
        workspace = Path(shutil.copytree(_filled(), scratch, symlinks=True, dirs_exist_ok=True))
        size = sum(file.stat().st_size for file in (workspace / ".flowcube" / "store" / "store").rglob("*"))
        stored = DEVICES * HOURS * HOUR // EVERY * ROWS
        yield Table("The store, rollups included.", [{"rows": stored, "MB": size / 1e6, "bytes a row": size / stored}])
        with serving(workspace, {}) as (client, _):
            first = _ask(client, 1, {}, random.Random(0))
            yield Table("The first request after a start, which loads the query code.", [{"milliseconds": first}])
            yield _latencies(client)
            yield _ingestion(client, process_cost(FLOWCUBE, "-C", workspace, "token").output.strip())


def _filled() -> Path:
    """A workspace with the store. It is kept, and a build that was cut short goes on where it stopped."""
    schema = hashlib.sha256(b"".join(map(Path.read_bytes, sorted(migrate.MIGRATIONS.glob("0*.sql"))))).hexdigest()
    workspace = INPUTS / f"store-{schema[:8]}"
    if (workspace / "complete").exists():
        return workspace
    with Store(StoreSettings(), workspace) as store:
        hours = store.rows("SELECT uniqExact(intDiv(window, 3600)) FROM reports")[0][0]
        if not hours:
            fleet, collector = Fleet(), Collector(store, clock=lambda: START)
            collector.publish(fleet.report(d, START + w) for w in range(0, HOUR, EVERY) for d in range(DEVICES))
            collector.flush()
        for hour in range(max(hours, 1), HOURS):
            renamed = f"(key, rank) -> if(rank > 200, overlay(key, char({hour}), 13), key), keys, arrayEnumerate(keys)"
            store.execute(
                f"INSERT INTO reports SELECT * REPLACE (window + {hour * HOUR} AS window, "
                f"stored_at + {hour * HOUR} AS stored_at, toUInt64({time.time_ns()}) AS batch, "
                f"arrayMap({renamed}) AS keys) "
                f"FROM (SELECT * FROM reports WHERE window < {START + HOUR})"
            )
        roll_up(store, INTENT, time.time())
        while store.rows("SELECT 1 FROM system.merges UNION ALL SELECT 1 FROM system.parts WHERE NOT active"):
            time.sleep(1)
    (workspace / "flowcube.yaml").write_text("{}")
    with Installation(workspace) as installation:
        installation.watcher.catch_up()
    (workspace / "complete").touch()
    return workspace


def _ask(client: httpx.Client, hours: int, view: dict[str, Any], chance: random.Random) -> float:
    start = START + chance.randint(0, (HOURS - hours) * HOUR)
    question: dict[str, Any] = {"intent": INTENT, "start": start, "end": start + hours * HOUR, "points": 200} | view
    return 1000 * seconds(lambda: client.get("/api/traffic", params=question).raise_for_status())


def _latencies(client: httpx.Client) -> Table:
    chance, rows = random.Random(1), []
    for name, hours in RANGES.items():
        times = {view: [_ask(client, hours, VIEWS[view], chance) for _ in range(REQUESTS)] for view in VIEWS}
        rows.append({"range": name} | {view: float(np.percentile(times[view], 95)) for view in VIEWS} | {"target": 200})
    return Table("Milliseconds at p95.", rows)


def _ingestion(client: httpx.Client, token: str) -> Table:
    fleet, windows = Fleet(2), iter(range(START, 2 * START, EVERY))

    def deliver() -> float:
        time.sleep(0.25)
        window = next(windows)
        reports = (replace(fleet.report(device, window), intent="more") for device in range(DEVICES))
        body = {"reports": [base64.b64encode(wire.encode(report)).decode() for report in reports]}
        post = partial(client.post, "/api/reports", json=body, headers={"Authorization": f"Bearer {token}"})
        return 1000 * seconds(lambda: post().raise_for_status())

    def browse(stop: threading.Event, chance: random.Random) -> list[float]:
        times = []
        while not stop.wait(chance.uniform(0.5, 1.5)):
            times.append(_ask(client, chance.choice(list(RANGES.values())), {}, chance))
        return times

    rows = []
    for users in (0, USERS):
        stop = threading.Event()
        with ThreadPoolExecutor(USERS) as pool:
            browsing = [pool.submit(browse, stop, random.Random(user)) for user in range(users)]
            deliveries = [deliver() for _ in range(40)]
            stop.set()
        row = {"users": users, "delivery, median": float(np.median(deliveries)), "delivery, worst": max(deliveries)}
        queries = [elapsed for user in browsing for elapsed in user.result()]
        rows.append(row | ({"query, p95": float(np.percentile(queries, 95))} if queries else {}))
    return Table("Milliseconds to store a delivery durably.", rows)
