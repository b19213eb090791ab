import os
import shutil
from collections import Counter
from types import SimpleNamespace

import pytest

from tests.faults import answers
from tests.faults.deployment import Device
from tests.faults.run import run
from tests.faults.schedule import KINDS, draw


def test_a_seed_gives_the_same_faults_and_every_kind():
    assert draw(500, seed=1) == draw(500, seed=1) != draw(500, seed=2)
    assert {fault.kind for fault in draw(len(KINDS), seed=3)} == set(KINDS)


@pytest.mark.timeout(1200)
@pytest.mark.skipif(
    os.geteuid() != 0 or not shutil.which("nft"),
    reason="NO FAULT WAS INJECTED: that needs nftables, and root for network namespaces and mounts",
)
def test_one_fault_of_each_kind_loses_and_doubles_nothing(tmp_path):
    outcome = run(tmp_path, len(KINDS), seed=1)
    assert all(seconds["exact"] for seconds in outcome["seconds"].values())
    assert outcome["seconds"]["local"]["gap"]


@pytest.mark.parametrize(
    ("lower", "upper", "complaint"),
    [(200, 200, "counted twice"), (50, 50, "lost without a gap"), (50, None, "a gap while"), (50, 200, "not exact")],
)
def test_a_wrong_answer_is_noticed(monkeypatch, lower, upper, complaint):
    series = {"lower": [lower], "upper": [upper]}
    answer = {"value": {"series": series}, "timeline": {"gap": [upper is None]}, "lost": {}}
    monkeypatch.setattr(answers, "ask", lambda *_, **__: answer)
    device = Device("edge", SimpleNamespace(bytes={60: Counter({53: 100})}), None, None, outages=[(0, 50)])
    with pytest.raises(AssertionError, match=complaint):
        answers.check_answers(device, 60, 61)
