import os
import shutil

import pytest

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
