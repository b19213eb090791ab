"""`top --exports`: export datagrams in a capture."""

import json
import struct

import pytest

from flowcube_agent.captures.reader import Capture
from flowcube_agent.exports.offline import ExportReader
from tests.support.command import flowcube_json
from tests.support.exports import (
    FLOW,
    Result,
    data,
    described,
    flow,
    ip_packet,
    ipfix,
    netflow5,
    template,
    udp,
    write_pcap,
)


def read_file(path):
    reader = ExportReader()
    return Result(reader.batches(Capture(path).frames())), reader.discards


def test_public_captures(shared):
    expected = json.loads((shared / "exports" / "expected.json").read_text())
    found = {path.name: read_file(path) for path in (shared / "exports").glob("*.pcap")}
    assert {name: {"bytes": sum(found[name][0]["bytes"])} for name in expected} == expected
    assert not {"malformed", "no_template", "bad_template"} & {reason for _, lost in found.values() for reason in lost}


def test_top_counts_the_flows_and_not_their_datagrams(tmp_path):
    path = write_pcap(
        tmp_path / "exports.pcap",
        ip_packet(udp(ipfix(data(256, FLOW, flow(500, 5))), 53)),
        ip_packet(udp(netflow5(flow(10, 1, src="10.0.0.1"), interval=100), 6343), src="2001:db8::1", dst="2001:db8::2"),
        ip_packet(udp(ipfix(template(256, FLOW), sequence=1), 53)),
        ip_packet(bytes(20), protocol=6),
    )
    answer = flowcube_json("top", path, "--exports", "--per", "src_ip")
    assert (answer["totals"]["bytes"], answer["totals"]["packets"]) == (1500, 105)
    assert [(row["src_ip"], row["estimate"]) for row in answer["flows"]] == [("10.0.0.1", 1000), ("192.0.2.1", 500)]
    assert answer["sampling"]["interval"] == 100


@pytest.mark.parametrize("ends", [{}, {"src": "2001:db8::1", "dst": "2001:db8::2"}])
def test_fragments_are_joined_in_any_order(tmp_path, ends):
    whole = udp(ipfix(described(FLOW, *[flow()] * 150)), 4739)
    pieces = [
        ip_packet(whole[at : at + 1200], fragment=(number, at, at + 1200 < len(whole)), **ends)
        for number, at in [(7, 2400), (8, 0), (7, 0), (7, 1200)]
    ]
    result, discards = read_file(write_pcap(tmp_path / "fragments.pcap", *pieces))
    assert (sum(result["bytes"]), discards) == (150_000, {"cut_short": 1})


def test_what_cannot_be_read_is_counted(tmp_path):
    cut = ip_packet(udp(netflow5(flow(), flow()), 2055))[:-10]
    orphan = ip_packet(udp(ipfix(data(256, FLOW, flow())), 2055))
    too_short = ip_packet(struct.pack("!4H", 1, 2, 3, 0))
    result, discards = read_file(write_pcap(tmp_path / "bad.pcap", cut, orphan, too_short, cut[:24]))
    assert (result["bytes"], discards) == ([], {"cut_short": 2, "no_template": 1, "not_an_export": 1})
