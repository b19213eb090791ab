import csv
import gzip
import json
import os
import pty
import subprocess

import pytest

from flowcube_agent.captures.reader import Capture
from flowcube_agent.top import TopCounter
from flowcube_intents.keys import FIVE_TUPLE
from flowcube_sketches.errors import InputError
from tests.support.command import FLOWCUBE, flowcube, flowcube_json
from tests.support.packets import ethernet, ipv4, ipv6, pcap, tcp, vxlan

FRAMES = [
    *[ethernet(ipv4(tcp()))] * 3,
    ethernet(ipv6(tcp(payload=bytes(940)))),
    ethernet(bytes(28), 0x0806),
]


@pytest.fixture
def capture(tmp_path):
    (path := tmp_path / "small.pcap").write_bytes(pcap(FRAMES))
    return path


def test_the_public_captures_give_their_expected_values(shared):
    for name, expected in json.loads((shared / "captures" / "expected.json").read_text()).items():
        counter = TopCounter(FIVE_TUPLE, "bytes", 2**20)
        try:
            for batch in Capture(shared / "captures" / name).batches():
                counter.feed(batch)
        except InputError as error:
            assert (expected["packets"], "link type" in str(error)) == (0, True)  # noqa: PT017
        result = counter.result(10_000)
        assert result["totals"] == {"packets": expected["packets"], "bytes": expected["bytes"]}, name
        assert len(result["flows"]) == expected["flows"], name
        assert [flow["estimate"] for flow in result["flows"][:10]] == [flow["bytes"] for flow in expected["top"]], name
        for flow in expected["top"]:
            assert flow | dict.fromkeys(("estimate", "lower", "upper"), flow["bytes"]) in [
                found | {"bytes": found["estimate"]} for found in result["flows"]
            ], name


def test_json(capture):
    result = flowcube_json("top", capture, "-n", "1")
    assert result["totals"] == {"packets": 4, "bytes": 1120}
    assert result["flows"] == [
        {"src_ip": "2001:db8::1", "dst_ip": "2001:db8::9", "protocol": 6, "src_port": 1234, "dst_port": 80}
        | {"estimate": 1000, "lower": 1000, "upper": 1000}
    ]
    assert (result["floor"], result["skipped"]) == (120, {"not_ip": 1})


def test_csv_of_several_files_and_stdin_by_packets(capture, tmp_path):
    (zipped := tmp_path / "zipped").write_bytes(gzip.compress(pcap([ethernet(vxlan(FRAMES[0]))])))
    with zipped.open("rb") as piped:
        options = "--per", "src_ip/24", "--by", "packets", "--inner", "--format", "csv"
        done = flowcube("top", capture, "-", *options, stdin=piped)
    assert list(csv.reader(done.stdout.splitlines())) == [
        ["src_ip", "estimate", "lower", "upper"],
        ["192.0.2.0/24", "4", "4", "4"],
        ["2001:db8::/48", "1", "1", "1"],
    ]


def test_a_cut_file_gives_a_table_and_a_warning_after_a_progress_bar(capture):
    capture.write_bytes(pcap([*FRAMES, FRAMES[0]])[:-5])
    ours, terminal = pty.openpty()
    environment = os.environ | {"TERM": "xterm"}
    done = subprocess.run(
        [FLOWCUBE, "top", capture], stdout=subprocess.PIPE, stderr=terminal, env=environment, text=True
    )
    shown = os.read(ours, 1 << 16).decode()
    assert done.returncode == 0
    assert "reading" in shown
    assert "ends in the middle of a record" in shown
    assert done.stdout.startswith("4 packets, 1,120 bytes\n")
    assert done.stdout.splitlines()[4].split()[-4:] == ["1,000", "1,000", "1,000", "89.3%"]
    assert "Skipped: 1 not_ip." in done.stdout


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        ([__file__], "is not a pcap or pcapng capture"),
        (["missing.pcap"], "cannot read missing.pcap: No such file"),
        ([], "name capture files"),
        ([__file__, "--per", "src"], "not a key field"),
        ([__file__, "--per", "src_as"], "--geoip"),
    ],
)
def test_bad_input_gets_one_line(arguments, cause):
    (line,) = flowcube("top", *arguments, expect=1).stderr.splitlines()
    assert cause in line
