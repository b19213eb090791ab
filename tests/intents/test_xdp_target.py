"""What a plan makes of an intent for a device with XDP."""

import pytest

from flowcube_intents.data_model import Accuracy
from flowcube_intents.keys import parse_key
from flowcube_intents.targets.xdp import XdpSource
from flowcube_sketches.errors import InputError
from tests.support.xdp import xdp_job


def test_the_starter_intent_fits_its_budget():
    assert 2**19 < xdp_job(accuracy=Accuracy(), memory=2**20).collection.memory <= 2**20


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"measure": "entropy"}, "XDP measures top, total, changes, flows, but not entropy"),
        ({"header": "inner"}, "only the outer header"),
        ({"key": parse_key("src_as")}, "cannot look up src_as"),
        ({"key": parse_key("out_interface")}, "knows no out_interface"),
        ({"accuracy": Accuracy(), "memory": 2**16}, "needs a budget of 547KiB, not 64KiB"),
        ({"accuracy": Accuracy(for_flows_above=1e-6), "memory": None}, "at most 128MiB"),
    ],
)
def test_what_the_program_cannot_measure_is_refused(options, message):
    with pytest.raises(InputError, match=message):
        xdp_job(**options)


def test_interfaces_must_be_named():
    with pytest.raises(ValueError, match="name each interface"):
        XdpSource(interfaces=["any"])
