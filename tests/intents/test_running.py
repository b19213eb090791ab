"""Compiled intents on traffic: every measure gives its answer, sizes meet targets, and applies lose nothing."""

from collections import Counter
from datetime import UTC, datetime

import numpy as np
import pytest

from flowcube_agent.batch import Batch, map_ipv4
from flowcube_agent.meter import Meter
from flowcube_agent.replay import replay
from flowcube_cube.applying import apply
from flowcube_cube.state import AppliedState
from tests.support.definitions import deployed
from tests.support.packets import START
from tests.support.traffic import traffic

LOCAL = {"inventory.yaml": "devices: {local: {}}"}


def test_a_hundred_applies_under_steady_traffic_leave_totals_exact(tmp_path):
    state, meter = AppliedState(tmp_path / "state.sqlite"), Meter(seed=1, now=START)
    rows, random, reports = traffic(packets=60_000, seconds=300), np.random.default_rng(5), []
    for step, chunk in enumerate(np.split(rows, 400)):
        now = START + 0.75 * step
        if step % 4 == 0:
            every, key = random.choice([1, 2, 5, 7, 10]), random.choice(["src_ip", "[src_ip, dst_port]"])
            changing = f"measure: {{top: {step + 1}, per: {key}, every: {every}s}}\nbudget: {{memory: 64KiB}}"
            deployment = deployed(LOCAL, changing=changing, untouched="measure: {top: 10}")
            assert apply(state, deployment, actor="", reason="", now=datetime.fromtimestamp(now, UTC))
            meter.set_jobs(state.current().jobs(["local"]), now)
        meter.feed("local", "software", Batch(chunk))
        reports += meter.advance(now + 0.75)
    reports += meter.flush(START + 300)
    assert state.head() == 100
    assert len({report.identity for report in reports}) == len(reports)
    for name in ("changing", "untouched"):
        own = [report for report in reports if report.intent == name]
        assert (sum(r.packets for r in own), sum(r.bytes for r in own)) == (len(rows), rows["bytes"].sum())
        assert all(report.window % report.every == 0 for report in own)
    assert set(Counter(report.window for report in own).values()) == {1}
    assert len({report.job for report in own}) == 1


def _lognormal(random, packets):
    shares = random.lognormal(0, 2.6, 150_000)
    return random.choice(len(shares), packets, p=shares / shares.sum())


def _elephants_after_a_scan(random, packets):
    flows = np.arange(packets) + 1000
    late = random.choice(np.arange(packets // 2, packets), packets // 3, replace=False)
    flows[late] = random.integers(0, 150, len(late))
    return flows


def _shifting(random, packets):
    return random.zipf(1.25, packets) % 2**20 + 977 * (np.arange(packets) * 8 // packets)


@pytest.mark.parametrize("flows", [_lognormal, _elephants_after_a_scan, _shifting])
def test_compiled_sizes_meet_their_targets_on_traffic_that_is_not_zipf(flows):
    rows = traffic(packets=500_000, flows=1, seconds=9, start=START // 10 * 10)
    rows["src_ip"] = map_ipv4(0x0A000000 + flows(np.random.default_rng(11), len(rows)).astype(np.uint32))
    intents = {
        f"{by}-{number}": f"measure: {{top: 20, by: {by}, per: {per}}}\naccuracy: {{for_flows_above: {share}, error: {error}}}"
        for by, per in [("bytes", "[src_ip, dst_ip, protocol, src_port, dst_port]"), ("packets", "src_ip")]
        for number, (share, error) in enumerate([("0.1%", "2%"), ("1%", "1%"), ("0.05%", "10%"), ("0.2%", "0.5%")])
    }
    intents["sources"] = "measure: {cardinality: src_ip}\naccuracy: {error: 3%}"
    reports = list(replay(deployed(LOCAL, **intents).jobs(["local"]), [Batch(rows)], seed=3))
    assert len(reports) == len(intents)
    assert {report.intent: report.accuracy.reached for report in reports if not report.accuracy.met} == {}
