"""Bounds hold over any range, for any filter and grouping, from reports and from rollups that drop keys."""

from collections import Counter

import numpy as np
import pytest

from flowcube_collector.rollups import roll_up
from tests.support.reports import NOW, START, answer, bounds, put, top_report

KEY = ("src_ip", "protocol", "dst_port")
FIELDS = {name: place for place, name in enumerate(KEY)}
FILTERS = {
    (): lambda key: True,
    ("dst_port=3-9",): lambda key: 3 <= key[2] <= 9,
    ("src_ip!=10.0.0.0/30", "protocol=udp"): lambda key: key[0] not in ("10.0.0.1", "10.0.0.2") and key[1] == 17,
    ("src_ip=2001:db8::1", "protocol=6,17"): lambda key: key[0] == "2001:db8::1",
    ("src_ip=10.0.0.1", "protocol=6", "dst_port=1"): lambda key: key == ("10.0.0.1", 6, 1),
}


def random_windows(rng):
    """The true counts of a few devices' windows, in bursts spread over two days."""
    sources = ["10.0.0.1", "10.0.0.2", "10.0.0.77", "2001:db8::1"]
    keys = [(source, protocol, port) for source in sources for protocol in (6, 17) for port in range(12)]
    starts = START + 10 * (rng.integers(0, 2 * 8640, 6)[:, None] + rng.integers(0, 400, (6, 25))).ravel()
    return {
        (device, int(window)): {keys[k]: int(1 + rng.pareto(1) * 1000 / (1 + k)) for k in rng.choice(len(keys), 30)}
        for window in starts
        for device in rng.choice(["a", "b", "c"], 2).tolist()
    }


def true_counts(windows, start, end, devices, passes, per):
    counts = Counter()
    for (device, window), truth in windows.items():
        if start <= window < end and device in (devices or "abc"):
            for key, count in truth.items():
                counts[tuple(key[FIELDS[name]] for name in per or KEY)] += count * passes(key)
    return counts


@pytest.mark.parametrize("seed", range(2))
def test_the_truth_lies_within_the_bounds(store, eager_rollups, seed):
    rng = np.random.default_rng(seed)
    windows = random_windows(rng)
    reports = [top_report(truth, w, KEY, rows=6, error=20, device=device) for (device, w), truth in windows.items()]
    late = reports[::9]
    put(store, [report for n, report in enumerate(reports) if n % 9])
    assert roll_up(store, "talkers", NOW) > 50
    put(store, late[::2] + reports[:20])
    roll_up(store, "talkers", NOW)
    put(store, late[1::2])

    for _ in range(25):
        start, end = START + 10 * int(rng.integers(-5000, 5000)), START + 10 * int(rng.integers(10_000, 22_000))
        where, devices = list(FILTERS)[rng.integers(len(FILTERS))], [[], [], ["a"], ["b", "c"]][rng.integers(4)]
        per = [[], [], ["dst_port"], ["src_ip", "dst_port"]][rng.integers(4)]
        step = [None, 300, 3600, 86400][rng.integers(4)]
        found = answer(store, start=start, end=end, device=devices, where=where, per=per, step=step, limit=4, series=2)
        if step:
            start, end = start // step * step, -(-end // step) * step
        truth = true_counts(windows, start, end, devices, FILTERS[where], per)

        assert found.totals.bytes == true_counts(windows, start, end, devices, FILTERS[()], per).total()
        assert found.value.lower <= truth.total() <= found.value.upper
        for flow in found.flows:
            assert flow.lower <= truth.pop(tuple(flow.key.values())) <= flow.upper
            assert flow.lower <= flow.estimate <= flow.upper
        assert max(truth.values(), default=0) <= found.floor
        for point, time in enumerate(found.timeline.times if step else []):
            if found.value.series.estimate[point] is not None:
                truth = true_counts(windows, time.timestamp(), time.timestamp() + step, devices, FILTERS[where], per)
                for flow in found.flows[:2]:
                    assert (
                        flow.series.lower[point] <= truth.pop(tuple(flow.key.values()), 0) <= flow.series.upper[point]
                    )
                assert found.other.lower[point] <= truth.total() <= found.other.upper[point]


def test_a_key_that_a_window_does_not_list_gains_that_window_s_floor(store):
    put(store, [top_report({80: 100, 443: 9, 53: 7}, rows=1), top_report({443: 200, 80: 4, 22: 3}, START + 10, rows=1)])
    found = answer(store)
    assert [(flow.key["dst_port"], *bounds(flow)) for flow in found.flows] == [
        (443, 200, 200, 209),
        (80, 100, 100, 104),
    ]
    assert (found.floor, found.totals.bytes, found.guaranteed) == (13, 323, True)
    assert answer(store, limit=1).floor == 104
    assert bounds(answer(store, where=["dst_port=53"]).value) == (0, 0, 13)


def test_part_of_a_key_gains_all_that_is_not_listed(store):
    truth = {(6, 443): 100, (17, 443): 50} | {(protocol, 443): 1 for protocol in range(20, 60)}
    put(store, [top_report(truth, key=("protocol", "dst_port"), rows=2)])
    (flow,) = answer(store, per=["dst_port"]).flows
    assert (flow.key, flow.lower, flow.upper) == ({"dst_port": 443}, 150, 190)


def test_groups_are_exact_when_every_key_is_listed(store):
    put(store, [top_report({("10.0.0.1", 80): 5, ("::1", 80): 7, ("::1", 22): 1}, key=("src_ip", "dst_port"))])
    found = answer(store, per=["dst_port"])
    assert ([bounds(flow) for flow in found.flows], found.floor) == ([(12, 12, 12), (1, 1, 1)], 0)


def test_what_was_dropped_widens_every_upper_bound(store):
    put(store, [top_report({80: 100}, slack=3000, lost={"kernel_drop": 2})])
    found = answer(store)
    assert (bounds(found.flows[0]), bounds(found.value)) == ((100, 100, 3100), (100, 100, 3100))
    assert (found.floor, found.lost) == (3000, {"kernel_drop": 2})
