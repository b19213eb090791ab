"""The change cube at 15 million changes

The store is embedded ClickHouse, and holds a month of generated changes on 10,000 devices: 15,000 changesets, each with
its compiled jobs and the switches to them, and changes to devices and links between. The demo's simulated day, with
its incidents, lies among them. Each call goes through the operation that the API and the command use, and its time is
the median of five, with the files in the page cache and ClickHouse's cache of conditions emptied. PCAT, which is not
public, reports under a second from memory and about 30 s from disk for a cube of this size.
"""

import statistics
from collections.abc import Callable, Iterator, Mapping
from functools import partial

from benchmarks import many_changes
from benchmarks.harness import Table, seconds
from flowcube_collector.store import Store
from flowcube_collector.times import moment
from flowcube_cube.presets import PRESETS
from flowcube_cube.why import Question
from flowcube_dashboards.installation import Installation
from flowcube_dashboards.operations import changes as api
from flowcube_dashboards.operations import explanations
from flowcube_dashboards.operations.changes import ChangeQuery, GroupQuery

Calls = Mapping[str, Callable[[], object]]


def _primitives(installation: Installation) -> Calls:
    cube = installation.watcher.catch_up()
    (edit,) = cube.slice(changeset="bulk-7000", kind="intent").fetch(1)
    (switch,) = cube.slice(changeset="bulk-7000", origin="observed").fetch(1)

    def listing(**fields: object) -> Callable[[], object]:
        return partial(api.list_changes.run, installation, ChangeQuery.model_validate(fields))

    def grouping(**fields: object) -> Callable[[], object]:
        return partial(api.group_changes.run, installation, GroupQuery.model_validate(fields))

    def slowest_preset() -> Callable[[], object]:
        return max((grouping(**preset.model_dump()) for preset in PRESETS.values()), key=seconds)

    busiest = cube.slice(origin="observed").split("site").rank().top(3)
    return {
        "Slice: the newest 100, and the count": listing(),
        "Slice: one device": listing(where=["device=switch-77"]),
        "Slice: vendor, layer and class": listing(where=["vendor=vendor-2", "layer=collection", "class=breaking"]),
        "Slice: a label of the inventory": listing(where=["rack=rack-7"]),
        "Slice: a word in the reason": listing(where=["reason~ticket 777"]),
        "Slice: a word in any field": listing(where=["text~switch-777"]),
        "Sort: by device, then time": listing(sort=["device", "-time"]),
        "Split: week and layer": grouping(split=["week", "layer"]),
        "Split: a label of the inventory": grouping(split=["rack"]),
        "Rank: devices by size": grouping(split=["device"], rank="size", limit=20),
        "Rank: vendor and OS by time span": grouping(split=["vendor", "os_version"], rank="span", limit=20),
        "Rank: sites by volatility": grouping(split=["site"], rank="volatility", limit=20),
        "Union: of two slices": lambda: cube.slice(device="switch-7").union(cube.slice(actor="team-3")).fetch(100),
        "Union: of the three busiest sites": lambda: busiest.union().fetch(100),
        "TraceUp: from a running job to its edit": listing(where=[f"id={switch.id}"], trace="up"),
        "TraceDown: from an edit to its 802 effects": listing(where=[f"id={edit.id}"], trace="down"),
        "TraceDown: from 600 edits, to the limit": listing(where=["actor=team-3", "kind=intent"], trace="down"),
        "The slowest stock query": slowest_preset(),
    }


def _questions(installation: Installation) -> Calls:
    cube = installation.watcher.catch_up().slice(device=installation.watcher.fleet().devices).sort("time")
    subjects = {
        "an alert from a flood": cube.slice(kind="alert", intent="services"),
        "an alert from a widened window": cube.slice(
            "entity~dst_ip", kind="alert", start=moment(many_changes.END - 18000)
        ),
        "a failed cross-check": cube.slice(kind="check"),
        "a vanished link": cube.slice(kind="link", after="gone", device="leaf-3"),
        "a missed accuracy target": cube.slice(kind="accuracy"),
    }
    questions = {name: Question(id=among.fetch(1)[0].id) for name, among in subjects.items()}
    questions["a fall in a series"] = Question(intent="uplink", time=moment(many_changes.END - 12 * 3600))
    return {name: partial(explanations.why.run, installation, question) for name, question in questions.items()}


def _timed(store: Store, subject: str, calls: Calls, target: int) -> list[dict[str, object]]:
    def afresh(call: Callable[[], object]) -> float:
        store.execute("SYSTEM DROP QUERY CONDITION CACHE")
        return seconds(call)

    rows: list[dict[str, object]] = []
    for name, call in calls.items():
        taken = 1000 * statistics.median([afresh(call) for _ in range(6)][1:])
        rows.append({subject: name, "ms": taken, "target, ms": target, "met": "yes" if taken < target else "NO"})
    return rows


def run() -> Iterator[Table]:
    with Installation(many_changes.workspace()) as installation:
        count = installation.watcher.catch_up().count()
        installation.watcher.begin(many_changes.END)  # As in a server, where a call does not step the watcher.
        yield Table(
            f"Primitives over {count:,} changes.", _timed(installation.store, "query", _primitives(installation), 300)
        )
        yield Table(
            "`why`, in the same store.", _timed(installation.store, "asked about", _questions(installation), 1000)
        )
