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


def _pareto_sessions(random, packets):
    """Flows of Pareto sizes, each alive for a tenth of the window."""
    flows = np.repeat(np.arange(packets), np.minimum(random.pareto(1.05, packets) + 1, packets // 30).astype(int))
    flows = flows[:packets]
    return flows[np.argsort(random.random(packets)[flows] + random.random(packets) / 10)]


def _flood_in_the_middle(random, packets):
    shares = random.weibull(0.2, 50_000)
    flows = random.choice(len(shares), packets, p=shares / shares.sum())
    flows[packets // 3 : packets * 2 // 3] = len(shares) + np.arange(packets * 2 // 3 - packets // 3)
    return flows


def _plateau(random, packets):
    """Hundreds of equal flows near the threshold, and as much again in small ones."""
    return np.where(random.random(packets) < 0.5, random.integers(0, 400, packets), random.integers(0, 2**18, packets))


def _window_of(flows):
    rows = traffic(packets=1_000_000, flows=1, seconds=9, start=START // 10 * 10)
    rows["src_ip"] = map_ipv4(0x0A000000 + flows(np.random.default_rng(11), len(rows)).astype(np.uint32))
    return Batch(rows)


def _accuracy(batch, **intents):
    return {each.intent: each.accuracy for each in replay(deployed(LOCAL, **intents).jobs(["local"]), [batch], seed=3)}


@pytest.mark.parametrize("flows", [_pareto_sessions, _flood_in_the_middle, _plateau])
def test_compiled_sizes_meet_their_targets_on_traffic_they_were_not_tuned_to(flows):
    intents = {
        f"{number}-{index}": f"measure: {{top: 20, {measure}}}\naccuracy: {{for_flows_above: {share}, error: {error}}}"
        for number, measure in enumerate(["by: bytes", "by: packets, per: src_ip"])
        for index, (share, error) in enumerate([("0.1%", "2%"), ("1%", "1%"), ("0.05%", "10%")])
    }
    reached = _accuracy(_window_of(flows), **intents, sources="measure: {cardinality: src_ip}\naccuracy: {error: 3%}")
    assert len(reached) == 7
    assert {name: accuracy.reached for name, accuracy in reached.items() if not accuracy.met} == {}


def test_a_breach_comes_with_the_size_that_restores_the_target():
    batch, intent = _window_of(_pareto_sessions), "measure: {top: 20}\naccuracy: {for_flows_above: 0.1%, error: 5%}\n"
    breach = _accuracy(batch, a=intent + "budget: {memory: 512KiB}")["a"]
    assert not breach.met
    needed = breach.memory_needed
    assert _accuracy(batch, a=intent + f"budget: {{memory: {needed}, reserve: {needed}}}")["a"].met
