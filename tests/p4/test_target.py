"""A switch's entry in the inventory, and what the compiler makes of intents for it."""

import re

import pytest
from hypothesis import given
from hypothesis import strategies as st
from pydantic import ValidationError

from flowcube_intents.conditions import Condition
from flowcube_intents.data_model import Accuracy
from flowcube_intents.jobs import Job
from flowcube_intents.keys import parse_key
from flowcube_intents.quantities import parse_duration, parse_size
from flowcube_intents.targets.p4 import P4Source
from flowcube_p4.build import PACKAGE, Pipeline, program_in
from flowcube_p4.filters import filter_entries, required_bits
from flowcube_p4.program import Program
from flowcube_sketches.errors import InputError
from tests.support.jobs import make_job

SOURCE = P4Source(address="127.0.0.1:9559")


@pytest.mark.parametrize(
    ("address", "secured"),
    [("127.0.0.1:1", False), ("[::1]:1", False), ("localhost:1", False), ("unix:/s", False), ("s1.example:1", True)],
)
def test_a_switch_on_another_machine_is_reached_over_tls_unless_told_otherwise(address, secured):
    assert bool(P4Source(address=address).secured_by) == secured
    assert P4Source(address=address, plaintext=True).secured_by is None


@pytest.mark.parametrize(
    ("entry", "message"),
    [
        ({"address": "s1"}, "HOST:PORT"),
        ({"address": "s1:70000"}, "HOST:PORT"),
        ({"flood": [1, 255]}, "cpu_port"),
        ({"macs": {"02:00": 1}}, "not a MAC address"),
        ({"tls": {"cert_file": "ours.crt"}}, "cert_file and key_file"),
        ({"tls": {}, "plaintext": True}, "contradict"),
        ({"attach": True, "flood": [1]}, "your own controller"),
        ({"attach": True, "address": "s1.example:9090"}, "has no TLS"),
    ],
)
def test_a_wrong_entry_says_what_is_wrong(entry, message):
    with pytest.raises(ValidationError, match=message):
        P4Source.model_validate(SOURCE.plain | entry)


def test_mac_addresses_read_in_any_usual_spelling():
    spellings = ["02:00:5E:00:53:01", "02-00-5e-00-53-01", "0200.5e00.5301"]
    assert len({SOURCE.replace(macs={spelling: 1}).hash for spelling in spellings}) == 1


@pytest.mark.parametrize(
    ("model", "message"),
    [
        ({"measure": "entropy"}, "but not entropy"),
        ({"header": "inner"}, "outer header"),
        ({"key": parse_key("src_as")}, "cannot look up src_as"),
        ({"filter": [Condition(fields=("src_country",), values=("NZ",))]}, "cannot look up src_country"),
        ({"memory": 4096}, "budget of 16"),
    ],
)
def test_what_a_switch_cannot_do_is_refused(model, message):
    with pytest.raises(InputError, match=message):
        make_job(source=SOURCE, **model)


@pytest.mark.parametrize("cold_filter", [None, 0.3])
def test_a_target_out_of_reach_names_the_budget_and_window_that_would_do(cold_filter):
    source, accuracy = SOURCE.replace(cold_filter=cold_filter), Accuracy(error=0.005)
    with pytest.raises(InputError) as refusal:
        make_job(source=source, accuracy=accuracy, memory=2**20, every=1)
    memory, every = re.search("budget of (.+) for its two banks and a window of (.+) to", str(refusal.value)).groups()
    job = make_job(source=source, accuracy=accuracy, memory=parse_size(memory), every=parse_duration(every))
    assert 0.99 * parse_size(memory) < job.collection.memory <= parse_size(memory)
    assert Job.model_validate_json(job.model_dump_json()).hash == job.hash


def test_the_usual_intent_fits_its_usual_budget():
    assert make_job(source=SOURCE, accuracy=Accuracy(), memory=2**20, rows=500).collection.memory <= 2**20


def test_a_pipeline_that_only_bears_our_name_is_foreign():
    pipeline = Pipeline()
    pipeline.p4info.pkg_info.name = PACKAGE
    assert program_in(pipeline) is None


def test_filter_window_and_forwarding_are_not_part_of_the_program():
    def program(source=SOURCE, **model):
        return Program.of(source, [make_job(source=source, **model)]).hash

    web = [Condition(fields=("dst_port",), values=("443",))]
    assert program() == program(filter=web) == program(every=60, keep=60) == program(SOURCE.replace(flood=[1, 2]))
    assert len({program(), program(weight="packets"), program(key=parse_key("src_ip")), program(memory=2**19)}) == 4


ranges = st.tuples(st.integers(0, 20), st.integers(0, 5)).map(lambda run: f"{run[0]}-{sum(run)}")
conditions = st.builds(
    Condition,
    fields=st.sampled_from([("src_port",), ("dst_port",), ("src_port", "dst_port")]),
    values=st.lists(ranges, min_size=1, max_size=4).map(tuple),
    negated=st.booleans(),
)


@given(st.lists(conditions, max_size=4))
def test_table_entries_pass_exactly_what_the_conditions_pass(conditions):
    entries = filter_entries(conditions)
    for packet in ({"src_port": src, "dst_port": dst} for src in range(27) for dst in range(0, 27, 3)):
        hits = [entry for entry in entries if entry.low <= packet[entry.field] <= entry.high]
        assert len({entry.field for entry in hits}) == len(hits)
        met = (hits[0].conditions | hits[-1].conditions) if hits else 0
        assert (met == required_bits(conditions)) == all(
            condition.negated != any(a <= packet[name] <= b for name in condition.fields for a, b in condition.ranges)
            for condition in conditions
        )
