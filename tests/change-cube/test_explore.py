import threading

import pytest

from flowcube_collector.times import moment
from flowcube_cube import views
from flowcube_cube.explore import Changes
from flowcube_cube.presets import PRESETS
from flowcube_cube.record import feed, record, subscribe
from flowcube_cube.trace import MAX_CHANGES, MAX_HOPS
from flowcube_sketches.errors import InputError, NotFoundError
from tests.support.changes import change
from tests.support.reports import START

HOSTILE = "o'brien\\ {x:String} $1 %s \"é\n\t\0 -- ;"


def on(device, vendor, **labels):
    return {"device": device, "attributes": {"vendor": vendor, **labels}}


EDIT = change(0.001, property="measure.every", before="10s", after="1m", class_="breaking", reason=HOSTILE)
MODEL = change(0.001, kind="data_model", origin="compiled", causes=[EDIT])
JOBS = [change(1, kind="job", origin="compiled", causes=[MODEL], **on(d, "acme", rack="r1")) for d in ("a", "b", "c")]
FLAPS = [change(n * 86400, "a:1 -- z:1", "link", "lldp", "observed", after=str(n), **on("z", "zeta")) for n in (1, 9)]
ALL = [EDIT, MODEL, *JOBS, *FLAPS]


@pytest.fixture
def cube(store):
    record(store, ALL)
    return Changes(store)


def ids(changes):
    return {each.id for each in (changes.fetch(10_000) if isinstance(changes, Changes) else changes)}


def test_a_change_is_stored_whole_and_once(cube):
    assert record(cube.store, [*ALL, EDIT]) == []
    assert cube.sort("time").fetch() == ALL
    assert cube.get(JOBS[0].id) == JOBS[0]
    with pytest.raises(NotFoundError):
        cube.get(change(5).id)


def test_slices(cube):
    assert ids(cube.slice(layer="network")) == ids(FLAPS)
    assert ids(cube.slice("device=a", "device = b", "rack=r1")) == ids(JOBS[:2])
    assert ids(cube.slice("origin!=compiled", end=moment(START + 86400))) == {EDIT.id}
    assert ids(cube.slice(start=moment(START + 9 * 86400))) == {FLAPS[1].id}
    assert ids(cube.slice("text~O'BRIEN")) == ids(cube.slice(reason=HOSTILE)) == ids(cube.slice(class_="breaking"))
    assert cube.slice(reason=HOSTILE).count() == 1
    assert cube.slice("after!=1m").count() == len(ALL) - 1
    assert [cube.slice(f"reason~{text}").count() for text in ("n\\ {", "%S", "É", "o_b", "o%n")] == [1, 1, 1, 0, 0]
    assert cube.slice(device=[]).count() == 0


@pytest.mark.parametrize(
    ("condition", "message"),
    [
        ("laer=device", "did you mean layer"),
        ("layer=devise", "use one of"),
        ("vendor", "NAME=VALUE"),
        ("id=1", "not the id"),
    ],
)
def test_a_misspelt_condition_is_refused(cube, condition, message):
    with pytest.raises(InputError, match=message):
        cube.slice(condition)


def test_split_rank_and_union_compose(cube):
    by_vendor = cube.slice("vendor!=").split("vendor")
    assert [(g.key, g.size) for g in by_vendor.rank().groups()] == [(["acme"], 3), (["zeta"], 2)]
    assert [(g.key, g.score) for g in by_vendor.rank("span").groups()] == [(["zeta"], 8 * 86400), (["acme"], 0)]
    assert [g.score for g in by_vendor.rank("volatility").groups()] == [2, 1]
    assert [g.key for g in cube.split("week").groups()] == [["2023-11-13"], ["2023-11-20"]]
    busiest = by_vendor.rank().top(1).union()
    assert ids(busiest.trace_up().union(cube.slice(kind="link"))) == ids([EDIT, MODEL, *FLAPS])
    assert ids(cube.split("week", "rack").rank().top(1).union()) == ids([EDIT, MODEL, FLAPS[0]])
    assert [each.device for each in busiest.sort("-device").fetch(2, offset=1)] == ["b", "a"]


def test_traces(cube):
    edit = cube.with_ids([EDIT.id])
    assert ids(edit.trace_down()) == ids([MODEL, *JOBS])
    assert ids(edit.trace_down(hops=1)) == {MODEL.id}
    assert not edit.trace_down().truncated
    around = views.graph(cube, MODEL.id, 2)
    assert (around.causes, len(around.impact), around.truncated) == ([EDIT], 2, True)


def test_cycles_and_wide_or_deep_fans_end(store):
    first = change(1, "one", causes=[change(2, "two")])
    ring = [first, change(2, "two", causes=[first])]
    chain = [change(10, "root")]
    for hop in range(MAX_HOPS + 2):
        chain.append(change(11 + hop, "hop", causes=chain[-1:]))
    hub = change(50, "hub")
    record(store, [*ring, *chain, hub, *(change(51, f"leaf{n}", causes=[hub]) for n in range(MAX_CHANGES + 5))])
    cube = Changes(store)
    for start, count, truncated in (("one", 2, False), ("root", MAX_HOPS, True), ("hub", MAX_CHANGES, True)):
        impact = cube.slice(entity=start).trace_down()
        assert (impact.count(), impact.truncated) == (count, truncated)


def test_the_feed_misses_no_backdated_change(cube):
    first, cursor = feed(cube.store, 0, 3)
    rest, cursor = feed(cube.store, cursor)
    assert first + rest == ALL
    assert feed(cube.store, cursor) == ([], cursor)
    record(cube.store, [old := change(-999)])
    assert next(subscribe(cube.store, threading.Event(), cursor)) == old


def test_presets_timeline_and_pivot(cube):
    for preset in PRESETS.values():
        groups = cube.slice(*preset.where).split(*preset.split).rank(preset.rank or "size").groups()
        assert sum(group.size for group in groups) == cube.slice(*preset.where).count()
    line = views.timeline(cube, "layer", 10, None, None)
    assert (line.step, line.series["network"]) == (86400, [0, 1, 0, 0, 0, 0, 0, 0, 0, 1])
    table = views.pivot(cube, "origin", "vendor", 2)
    assert (table.rows, table.columns, table.counts) == (["compiled", "observed"], ["acme", ""], [[3, 1], [0, 0]])
