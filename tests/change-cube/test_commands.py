"""`changes`, `alerts` and `why` as a user runs them, with no server."""

import csv
import io
import json
import subprocess

import numpy as np
import pytest

from flowcube.simulation.traffic import WEB, Surge, Traffic
from flowcube_agent.captures.writer import write_capture
from tests.support.command import FLOWCUBE, flowcube, flowcube_json

ALERT = (
    "intent: victims\nmeasure: {top: 5, per: dst_ip, by: packets}\nalerts: [{name: flooded, above: 100 packets/s}]\n"
)


@pytest.fixture(scope="module")
def workspace(tmp_path_factory):
    directory = tmp_path_factory.mktemp("commands") / "workspace"
    flowcube("init", directory)
    (directory / "intents" / "victims.yaml").write_text(ALERT)
    flowcube("-C", directory, "apply", "--yes")
    intent = directory / "intents" / "top-talkers.yaml"
    intent.write_text(intent.read_text().replace("every: 10s", "every: 30s"))
    flowcube("-C", directory, "apply", "--yes", "-m", "=calmer charts")
    return "-C", directory


def test_an_apply_can_be_explored_at_once(workspace):
    (edit,) = flowcube_json(*workspace, "changes", "-n", 1)["changes"]
    assert (
        edit.items() >= {"entity": "top-talkers", "property": "measure.every", "before": "10s", "after": "30s"}.items()
    )
    assert (edit["class"], edit["reason"]) == ("breaking", "=calmer charts")
    impact = flowcube(*workspace, "changes", "--where", f"id={edit['id']}", "--trace", "down", "--format", "csv").stdout
    assert {(row["kind"], row["reason"]) for row in csv.DictReader(io.StringIO(impact))} == {
        ("data_model", "'=calmer charts"),
        ("job", "'=calmer charts"),
    }
    assert "job top-talkers on local: every 10s -> 30s" in flowcube(*workspace, "changes", "show", edit["id"]).stdout
    groups = flowcube_json(*workspace, "changes", "--preset", "models")["groups"]
    assert {"kind": "job", "class": "breaking", "changes": 1} in groups


def test_a_note_reaches_the_feed(workspace):
    (note,) = flowcube_json(*workspace, "changes", "add", "new optic", "--device", "local", "--at", "1h")["changes"]
    command = [FLOWCUBE, *workspace, "changes", "follow", "--after", "0"]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as following:
        seen = next(change for change in map(json.loads, following.stdout) if change["kind"] == "note")
        following.terminate()
    assert seen == note


def test_a_capture_gets_its_alert_and_an_explanation(workspace, tmp_path):
    traffic = Traffic(np.random.default_rng(1), 1e3, flows=40, visitors=60)
    windows = []
    for number in range(8):
        traffic.surges = [Surge(12_000, 1e3, WEB.ipv4)] if number == 6 else []
        windows.append(traffic.rows(1_700_000_000 + 10 * number, 10))
    with (tmp_path / "flood.pcap").open("wb") as file:
        write_capture(file, windows)
    flowcube(*workspace, "ingest", tmp_path / "flood.pcap", "--device", "local")
    (alert,) = flowcube_json(*workspace, "alerts")["alerts"]
    assert (alert["key"], alert["resolved"]) == ({"dst_ip": WEB.ipv4}, "2023-11-14T22:14:30Z")
    assert "Verdict: the network" in flowcube(*workspace, "why").stdout
    assert flowcube_json(*workspace, "why", "victims", "--at", "2023-11-14T22:14:25")["onset"] == alert["started"]


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["changes", "--rank", "size"], "--split"),
        (["changes", "--preset", "vendor"], "did you mean vendors"),
        (["changes", "add", "x", "--device", "locl"], "did you mean local"),
        (["changes", "recompute", "victims"], "only device counters"),
        (["why", "victim", "--at", "now"], "did you mean victims"),
    ],
)
def test_mistakes_are_named(workspace, arguments, message):
    assert message in flowcube(*workspace, *arguments, expect=1).stderr
