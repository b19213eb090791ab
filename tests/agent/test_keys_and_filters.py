from ipaddress import IPv6Address, ip_network

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from flowcube_agent.batch import ROW
from flowcube_agent.running.filters import Filter
from flowcube_agent.running.packing import unpadded
from flowcube_agent.running.selection import select
from flowcube_collector.layout import Layout
from flowcube_intents.conditions import Condition
from flowcube_intents.keys import FIELDS, key_width, parse_key
from tests.support.traffic import packed, traffic


@given(st.sets(st.sampled_from(list(FIELDS)), min_size=1))
def test_any_fields_pack_as_reports_spell_them(names):
    rows = np.random.default_rng(1).integers(256, size=20 * ROW.itemsize, dtype=np.uint8).view(ROW)
    rows["skipped"] = 0
    key = parse_key(names)
    keys = select(rows, True).keys(key)
    assert keys.tolist() == [k.ljust(keys.itemsize, b"\0") for k in packed(rows, *(field.name for field in key))]
    assert len(unpadded(key, keys)) == 20 * key_width(key)


@pytest.mark.parametrize(
    ("field", "expected"),
    [("src_ip/8/32", {"10.0.0.0/8", "2001:db8::/32"}), ("src_ip/0/0", {"0.0.0.0/0", "::/0"})],
)
def test_each_family_is_cut_to_its_own_prefix_length(field, expected):
    key = parse_key(field)
    keys = select(traffic(200), True).keys(key)
    assert {found["src_ip"] for found in Layout(key).describe(unpadded(key, keys))} == expected


def within(address, *prefixes):
    address = IPv6Address(address.tobytes())
    return any((address.ipv4_mapped or address) in ip_network(prefix) for prefix in prefixes)


FILTERS = [
    ([Condition(fields=("dst_port",), values=("53",))], lambda row: row["dst_port"] == 53),
    (
        [Condition(fields=("src_port", "dst_port"), values=("443", "1024-1030"), negated=True)],
        lambda row: row["dst_port"] != 443 and row["src_port"] > 1030,
    ),
    (
        [Condition(fields=("src_ip",), values=("10.0.0.0/30", "10.0.1.0/24", "2001:db8::a00:0/124"))],
        lambda row: within(row["src_ip"], "10.0.0.0/30", "10.0.1.0/24", "2001:db8::a00:0/124"),
    ),
    (
        [Condition(fields=("dst_ip",), values=("::/0",)), Condition(fields=("protocol",), values=("6",))],
        lambda row: within(row["dst_ip"], "::/0") and row["protocol"] == 6,
    ),
    ([Condition(fields=("src_country",), values=("NL",))], lambda row: row["src_country"].tobytes() == b"NL"),
]


@pytest.mark.parametrize(("conditions", "passes"), FILTERS)
def test_filters(conditions, passes):
    rows = traffic(500)
    rows["src_country"][::2], rows["src_country"][1::2] = list(b"NL"), list(b"LN")
    expected = [bool(passes(row)) for row in rows]
    assert 0 < sum(expected) < len(rows)
    assert Filter(tuple(conditions)).passes(rows).tolist() == expected
