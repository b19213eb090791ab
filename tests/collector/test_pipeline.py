"""From a capture to an answer, through the commands that users type."""

import csv
import io
import json
import signal
import sys

import pytest

from flowcube_collector.layout import Layout
from flowcube_collector.store import Store
from flowcube_intents.keys import FIVE_TUPLE
from tests.support.clickhouse import new_database
from tests.support.command import FLOWCUBE, flowcube, flowcube_json
from tests.support.processes import Process, eventually
from tests.support.traffic import capture_of, traffic, true_counts

LAYOUT = Layout(FIVE_TUPLE)


def workspace(folder, **sections):
    flowcube("init", folder)
    if sections:
        (folder / "flowcube.yaml").write_text(json.dumps(sections))
    flowcube("-C", folder, "apply", "--yes")
    return folder


def assert_true(result, rows):
    truth = true_counts(rows)
    assert result["totals"] == {"packets": len(rows), "bytes": truth.total()}
    assert LAYOUT.pack(result["flows"][0]) == truth.most_common(1)[0][0]
    for flow in result["flows"]:
        assert flow["lower"] <= truth.pop(LAYOUT.pack(flow)) <= flow["upper"] <= 1.02 * flow["lower"]
    assert max(truth.values()) <= result["floor"]


def test_a_collector_killed_midway_loses_and_doubles_nothing(kafka_settings, clickhouse_url, tmp_path):
    rows = traffic(packets=300_000, flows=3000, seconds=3000)
    capture = capture_of(rows, tmp_path / "traffic.pcap")
    with new_database(clickhouse_url) as settings, Store(settings, tmp_path) as store:
        folder = workspace(tmp_path / "workspace", store=settings.plain, kafka=kafka_settings.plain)
        published = flowcube_json("-C", folder, "ingest", capture, "--device", "local")["totals"]["reports"]

        def stored():
            return store.rows("SELECT count() FROM reports FINAL")[0][0]

        # It dies in the worst place: its first insert is in the store, and the offsets are not committed.
        dying = (
            "import os, signal; from flowcube import main; from flowcube_collector import collector, store;"
            "collector.BATCH_BYTES = 1 << 20; insert = store.Store.insert_packed;"
            "store.Store.insert_packed = lambda *a: (insert(*a), os.kill(os.getpid(), signal.SIGKILL)); main.run()"
        )
        with Process([sys.executable, "-c", dying, "-C", folder, "collect"], tmp_path / "first.log") as first:
            assert first.process.wait(120) == -signal.SIGKILL
        assert 0 < stored() < published
        with Process([FLOWCUBE, "-C", folder, "collect"], tmp_path / "second.log") as second:
            eventually(lambda: stored() == published)
            assert second.stop() == 0
        assert_true(flowcube_json("-C", folder, "query", "top-talkers", "-n", 5), rows)


@pytest.fixture(scope="module")
def ingested(tmp_path_factory):
    folder, rows = workspace(tmp_path_factory.mktemp("pipeline") / "workspace"), traffic(start=1_100_000_000)
    flowcube("-C", folder, "ingest", capture_of(rows, folder / "traffic.pcap"), "--device", "local")
    return folder, rows


def test_query_prints_json_with_bounds_that_hold(ingested):
    folder, rows = ingested
    result = flowcube_json("-C", folder, "query", "top-talkers")
    assert_true(result, rows)
    assert (len(result["flows"]), result["flows"][0]["dst_service"]) == (20, "domain")


def test_query_prints_a_table(ingested):
    folder, rows = ingested
    table = flowcube("-C", folder, "query", "top-talkers", "--per", "dst_port", "--where", "protocol=udp").stdout
    assert "top-talkers on local, 2004-11-09 11:33:20 to 2004-11-09 11:33:50 UTC" in table
    assert f"{rows['bytes'].sum():,} bytes" in table
    assert [line.split()[0] for line in table.splitlines() if line.endswith("domain")] == ["53"]


def test_query_prints_a_series_as_csv(ingested):
    folder, rows = ingested
    between = ["--from", "2004-11-09 11:33:30", "--to", "2004-11-09T12:33:50+01:00", "--step", "10s"]
    printed = flowcube("-C", folder, "query", "top-talkers", "-n", 1, *between, "--format", "csv").stdout
    points = list(csv.DictReader(io.StringIO(printed)))
    assert [point["time"] for point in points] == ["2004-11-09T11:33:30Z", "2004-11-09T11:33:40Z"]
    assert int(points[1]["upper"]) == max(true_counts(rows[rows["time"] >= 1_100_000_020 * 10**9]).values())


@pytest.mark.parametrize(
    ("arguments", "words"),
    [(["top-talker"], "did you mean top-talkers"), (["top-talkers", "--step", "0s"], "step: ")],
)
def test_query_names_what_is_wrong(ingested, arguments, words):
    assert words in flowcube("-C", ingested[0], "query", *arguments, expect=1).stderr


def test_query_reads_the_applied_meaning_and_warns_of_the_other(tmp_path):
    folder = workspace(tmp_path / "workspace")
    flowcube("-C", folder, "ingest", capture_of(traffic(100, start=1_200_000_000), tmp_path / "newer.pcap"))
    intent = folder / "intents" / "top-talkers.yaml"
    intent.write_text(intent.read_text().replace("every: 10s", "every: 30s"))
    flowcube("-C", folder, "apply", "--yes")
    flowcube("-C", folder, "ingest", capture_of(traffic(70, start=1_100_000_000), tmp_path / "older.pcap"))
    done = flowcube("-C", folder, "query", "top-talkers")
    assert "70 packets" in done.stdout
    assert "a breaking change" in done.stderr
    other = flowcube_json("-C", folder, "query", "top-talkers", "--meaning", done.stderr.split()[-1])
    assert other["totals"]["packets"] == 100
