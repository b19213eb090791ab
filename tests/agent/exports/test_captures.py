"""`top --exports`: export datagrams in a capture."""

import json
import struct

import numpy as np
import pytest

from flowcube_agent.captures.reader import Capture
from flowcube_agent.exports.offline import ExportReader
from tests.support.command import flowcube_json
from tests.support.exports import FLOW, Result, data, described, flow, ipfix, netflow5, template
from tests.support.packets import UDP, ipv4, ipv6, pcap, tcp, udp


@pytest.fixture
def capture(tmp_path):
    def write(*packets, **options):
        (path := tmp_path / "exports.pcap").write_bytes(pcap(packets, link=101, **options))
        return path

    return write


def read_file(path):
    reader = ExportReader()
    return Result(reader.batches(Capture(path).frames())), reader.discards


def test_public_captures(shared):
    expected = json.loads((shared / "exports" / "expected.json").read_text())
    found = {path.name: read_file(path) for path in (shared / "exports").glob("*.pcap")}
    assert {name: {"bytes": sum(found[name][0]["bytes"])} for name in expected} == expected
    assert not {"malformed", "no_template", "bad_template"} & {reason for _, lost in found.values() for reason in lost}


def test_top_counts_the_flows_and_not_their_datagrams(capture):
    path = capture(
        ipv4(udp(payload=ipfix(data(256, FLOW, flow(500, 5)))), UDP),
        ipv6(udp(dst_port=6343, payload=netflow5(flow(10, 1, src="10.0.0.1"), interval=100)), UDP),
        ipv4(udp(payload=ipfix(template(256, FLOW), sequence=1)), UDP),
        ipv4(tcp()),
    )
    answer = flowcube_json("top", path, "--exports", "--per", "src_ip")
    assert (answer["totals"]["bytes"], answer["totals"]["packets"]) == (1500, 105)
    assert [(row["src_ip"], row["estimate"]) for row in answer["flows"]] == [("10.0.0.1", 1000), ("192.0.2.1", 500)]
    assert answer["sampling"]["interval"] == 100


def ipv4_fragment(payload, number, offset, more):
    packet = ipv4(payload, UDP, place=more << 13 | offset // 8)
    return packet[:4] + number.to_bytes(2) + packet[6:]


def ipv6_fragment(payload, number, offset, more):
    return ipv6(struct.pack("!BxHI", UDP, offset | more, number) + payload, 44)


@pytest.mark.parametrize("fragment", [ipv4_fragment, ipv6_fragment])
def test_fragments_are_joined_in_any_order(capture, fragment):
    whole = udp(payload=ipfix(described(FLOW, *[flow()] * 150)))
    order = [(7, 2400), (8, 0), (7, 0), (7, 1200)]
    result, discards = read_file(capture(*(fragment(whole[at : at + 1200], n, at, at < 2400) for n, at in order)))
    assert (sum(result["bytes"]), discards) == (150_000, {"cut_short": 1})


def test_what_cannot_be_read_is_counted(capture):
    long, orphan = udp(payload=netflow5(flow(), flow())), udp(payload=ipfix(data(256, FLOW, flow())))
    packets = [ipv4(each, UDP) for each in (long, orphan, struct.pack("!4H", 1, 2, 3, 0), b"1234")]
    result, discards = read_file(capture(*packets, snap=100))
    assert (result["bytes"], discards) == ([], {"cut_short": 2, "no_template": 1, "not_an_export": 1})


def test_damaged_packets_and_fragments(capture):
    random, whole = np.random.default_rng(1), udp(payload=netflow5(flow()))
    seeds = [make(whole[at : at + 48], 1, at, not at) for make in (ipv4_fragment, ipv6_fragment) for at in (0, 48)]
    packets = []
    for seed in [*seeds, ipv4(whole, UDP)] * 1000:
        damaged = bytearray(seed[: random.integers(20, 400)])
        damaged[random.integers(len(damaged))] = random.choice([0, 255, random.integers(256)])
        packets.append(bytes(damaged))
    result, discards = read_file(capture(*packets))
    assert result["bytes"].count(1000) > 500
    assert discards["cut_short"] > 100
