import math
from collections import Counter

import numpy as np
import pytest

from flowcube_agent.batch import SECOND, Batch, Skip, map_ipv4
from flowcube_agent.replay import replay
from flowcube_collector import wire
from flowcube_collector.layout import layout_of
from flowcube_intents.conditions import Condition
from flowcube_intents.data_model import Accuracy
from flowcube_sketches import registers
from flowcube_sketches.elastic import ElasticSketch
from tests.support.jobs import make_job
from tests.support.packets import START
from tests.support.traffic import traffic, true_counts

ROWS = traffic(60_000, flows=20_000, seconds=10)
TRUTH = true_counts(ROWS)


def reports_of(rows=ROWS, /, **job):
    """As a collector would get them."""
    return [wire.decode(wire.encode(report)) for report in replay([make_job(**job)], [Batch(rows)], seed=1)]


def keys_of(report):
    return layout_of(report.key).array(report.payload.keys).tolist()


@pytest.mark.parametrize("memory", [32 << 10, 1 << 20])
def test_top_keys_have_bounds_and_a_floor_that_hold(memory):
    (report,) = reports_of(memory=memory, rows=100)
    top = report.payload
    assert (report.window, report.packets, report.bytes) == (START, len(ROWS), ROWS["bytes"].sum())
    true = np.array([TRUTH[key] for key in keys_of(report)])
    assert (top.lower <= true).all()
    assert (true <= top.upper).all()
    assert max(count for key, count in TRUTH.items() if key not in set(keys_of(report))) <= top.floor
    assert keys_of(report)[:5] == [key for key, _ in TRUTH.most_common(5)]
    assert report.flows == pytest.approx(len(TRUTH), rel=0.2)


def test_totals_follow_the_filter_and_a_window_without_a_match_is_a_zero():
    rows = traffic(3000)
    rows["dst_port"][1000:2000] = 1
    reports = reports_of(rows, measure="total", key=(), filter=[Condition(fields=("dst_port",), values=("53",))])
    assert [r.bytes for r in reports] == [part["bytes"][part["dst_port"] == 53].sum() for part in np.split(rows, 3)]
    assert reports[1].packets == 0


def test_named_flows_are_exact():
    (report,) = reports_of(measure="flows", key="src_ip", flows=[("10.0.0.1",), ("2001:db8::a00:3",), ("1.1.1.1",)])
    truth = true_counts(ROWS, "src_ip")
    expected = [truth[key] for key in keys_of(report)]
    assert report.payload.lower.tolist() == report.payload.upper.tolist() == expected
    assert [bool(count) for count in expected] == [True, True, False]


def test_any_flow_can_be_looked_up_in_the_travelling_sketch():
    (report,) = reports_of(measure="any_flow", memory=128 << 10)
    sketch = ElasticSketch.from_bytes(report.payload.data)
    lower, upper = sketch.bounds(np.array([key + bytes(3) for key in TRUTH], sketch.key_dtype))
    assert (lower <= list(TRUTH.values())).all()
    assert (upper >= list(TRUTH.values())).all()


def test_the_travelling_sketch_does_not_give_away_the_seed():
    jobs = [make_job("top"), make_job("any", measure="any_flow")]
    sketches = [r.payload.data for r in replay(jobs, [Batch(ROWS[:100])], seed=1) if r.intent == "any"]
    assert [ElasticSketch.from_bytes(data).seed != 1 for data in sketches] == [True]


def test_heavy_changes_compare_with_the_window_before_even_if_it_was_idle():
    rows = traffic(9000)
    rows["src_ip"][3000:4000] = map_ipv4(np.array([1], np.uint32))
    rows["time"][6000:] += 10 * SECOND
    first, second, after_idle = reports_of(rows, measure="changes", key="src_ip", weight="packets", rows=3)
    assert not first.payload.keys
    assert layout_of(second.key).describe(second.payload.keys)[0] == {"src_ip": "0.0.0.1"}
    change = second.payload
    assert (change.before[0], change.after[0], change.lower[0], change.upper[0]) == (0, 1000, 1000, 1000)
    assert after_idle.payload.before.tolist() == [0, 0, 0]


def test_distinct_counts_find_the_victim():
    rows = ROWS.copy()
    rows["src_ip"][:5000] = map_ipv4(np.arange(5000, dtype=np.uint32))
    rows["dst_ip"][:5000] = map_ipv4(np.array([7], np.uint32))
    (report,) = reports_of(rows, measure="distinct", key="dst_ip", distinct="src_ip", unit="count", rows=10)
    assert layout_of(report.key).describe(report.payload.keys)[0] == {"dst_ip": "0.0.0.7"}
    counts = registers.count(np.frombuffer(report.payload.registers, np.uint8).reshape(10, -1))
    assert counts.estimate[0] == pytest.approx(5000, rel=0.1)


def test_cardinality_entropy_and_distribution():
    sizes = np.array(list(true_counts(ROWS, by="packets").values()))
    (cardinality,) = reports_of(measure="cardinality", unit="count", memory=1 << 14)
    estimate = registers.count(np.frombuffer(cardinality.payload.registers, np.uint8)).estimate
    assert estimate == pytest.approx(len(sizes), rel=0.05)
    (entropy,) = reports_of(measure="entropy", weight="packets", unit="bits")
    shares = sizes / sizes.sum()
    assert entropy.payload.estimate == pytest.approx(-(shares * np.log2(shares)).sum(), rel=0.02)
    (distribution,) = reports_of(measure="distribution", weight="packets")
    classes = Counter(2 ** int(math.log2(size)) for size in sizes)
    assert distribution.payload.sizes[:4].tolist() == [1, 2, 4, 8]
    assert distribution.payload.flows[:4] == pytest.approx([classes[size] for size in (1, 2, 4, 8)], rel=0.1)


def test_frames_that_may_have_been_ip_widen_the_bounds_and_others_do_not():
    rows = traffic(4, seconds=1)
    rows["skipped"], rows["bytes"] = [0, Skip.NOT_IP, Skip.CUT_SHORT, Skip.CUT_SHORT], 100
    (report,) = reports_of(rows)
    assert (report.packets, report.lost, report.slack) == (1, {"not_ip": 1, "cut_short": 2}, 200)


@pytest.mark.parametrize(("skew", "memory"), [(0.9, 32 << 10), (1.1, 32 << 10), (0.8, 64 << 10)])
def test_a_missed_target_comes_with_the_memory_that_meets_it(skew, memory):
    rows, target = traffic(300_000, flows=100_000, seconds=10, skew=skew), Accuracy(for_flows_above=0.001, error=0.02)
    job = make_job(accuracy=target)
    small = job.replace(collection=job.collection.replace(sketch=job.sketch.replace(memory=memory)))
    (missed,) = replay([small], [Batch(rows)], seed=1)
    assert not missed.accuracy.met
    needed = missed.accuracy.memory_needed
    assert memory < needed <= 16 << 20
    larger = job.replace(collection=job.collection.replace(sketch=job.sketch.replace(memory=needed)))
    (met,) = replay([larger], [Batch(rows)], seed=1)
    assert (met.accuracy.met, met.accuracy.memory_needed) == (True, 0)


def test_no_size_is_named_where_a_cold_filter_is_the_cause():
    (report,) = reports_of(weight="packets", accuracy=Accuracy(under_flood=True), memory=8 << 20)
    assert (report.accuracy.met, report.accuracy.memory_needed) == (False, 0)


def test_distinct_counts_meet_their_target_where_no_key_stands_out():
    rows, random = traffic(60_000, seconds=10), np.random.default_rng(5)
    rows["src_ip"] = map_ipv4(random.integers(0, 2**32, len(rows), np.uint32))
    rows["dst_ip"] = map_ipv4(random.integers(0, 500, len(rows), np.uint32))
    target = Accuracy(error=0.1)
    job = make_job(measure="distinct", key="dst_ip", distinct="src_ip", unit="count", rows=40, accuracy=target)

    def accuracy_with(memory):
        sized = job.replace(collection=job.collection.replace(sketch=job.sketch.replace(memory=memory)))
        return next(iter(replay([sized], [Batch(rows)], seed=1))).accuracy

    assert accuracy_with(job.sketch.memory).met
    needed = accuracy_with(80 << 10).memory_needed
    assert 80 << 10 < needed <= 32 << 20
    assert accuracy_with(needed).met
