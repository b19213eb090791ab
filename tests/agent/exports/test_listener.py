"""From datagrams to reports: on a clock of our own, and on loopback from real probes."""

import socket
import subprocess
import time
from collections import Counter
from contextlib import contextmanager
from pathlib import Path
from threading import Event, Thread

import pytest

from flowcube_agent.exports import receiver
from flowcube_agent.exports.source import ExportListener
from flowcube_agent.meter import Meter
from flowcube_collector.layout import Layout
from flowcube_intents.inventory import Inventory
from flowcube_intents.keys import parse_key
from flowcube_intents.loading import parse_all
from flowcube_intents.targets.export import ExportSource
from flowcube_sketches.errors import UnavailableError
from tests.support import exports as build
from tests.support.exports import FLOW, NOW, UPTIME, datagrams, flow, ipfix, netflow5
from tests.support.jobs import make_job
from tests.support.packets import UDP, ethernet, ipv4, ipv6, pcap, udp
from tests.support.processes import Process, eventually


class Agent:
    def __init__(self, folder, now, endpoints=(), address="192.0.2.250", **entry):
        jobs = [make_job(device="router", source=ExportSource(address=address, **entry), key=["src_ip"])]
        self.meter = Meter(1, now)
        self.meter.set_jobs(jobs, now)
        self.listener = ExportListener(self.meter, endpoints, folder)
        self.listener.set_jobs(jobs)

    def receive(self, now, *payloads, **sender):
        self.listener.read(datagrams(*payloads, now=now, **sender), now)
        self.listener.review(now)

    def finish(self, now):
        reports = self.meter.flush(now)
        self.statuses = {report.device: report for report in reports if report.intent == "_status"}
        self.reports = [report for report in reports if report.intent != "_status"]
        self.bytes = sum(report.bytes for report in self.reports)
        return self


def test_a_long_flow_fills_provisional_windows(tmp_path):
    agent = Agent(tmp_path, NOW - 500, lateness="90s")
    agent.receive(NOW, netflow5(flow(3000, 30), interval=10, first=UPTIME - 35_000, last=UPTIME - 5000))
    counted = {report.window - NOW: report for report in agent.finish(NOW).reports if report.bytes}
    assert {at: report.bytes for at, report in counted.items()} == pytest.approx(
        {-40: 5000, -30: 10_000, -20: 10_000, -10: 5000}, rel=0.1
    )
    assert all(report.provisional_until == report.window + 100 and not report.gap for report in counted.values())
    assert (counted[-30].sampling.interval, counted[-30].sampling.quantum) == (10, 1000)
    assert agent.statuses["router"].payload.facts["sampling_rate"] == "10"


def test_an_unknown_exporter_is_listed_with_its_entry_and_not_counted(tmp_path):
    agent = Agent(tmp_path, NOW - 500)
    agent.receive(NOW, netflow5(flow()), address="2001:db8::")
    status = agent.finish(NOW).statuses["_unknown"]
    assert (agent.bytes, status.lost) == (0, {"unknown_exporter": 1})
    entry = status.payload.facts["unknown_exporter.2001:db8::"]
    (inventory,) = parse_all(Inventory, f"devices:\n  {entry}", "inventory.yaml", [])
    assert [str(device.export.address[0]) for device in inventory.content.devices.values()] == ["2001:db8::"]


def test_templates_and_rates_outlast_a_restart(tmp_path):
    Agent(tmp_path, NOW).receive(NOW, ipfix(build.template(256, FLOW), build.options([(149, 4), (34, 4)], [0, 7])))
    agent = Agent(tmp_path, NOW)
    agent.receive(NOW, ipfix(build.data(256, FLOW, flow())))
    assert agent.finish(NOW).bytes == 7000


def test_a_damaged_file_of_templates_stops_nothing(tmp_path):
    Agent(tmp_path, NOW).receive(NOW, ipfix(build.template(256, FLOW)))
    (saved,) = tmp_path.iterdir()
    saved.write_bytes(saved.read_bytes()[:-9])
    agent = Agent(tmp_path, NOW)
    agent.receive(NOW, ipfix(build.described(FLOW, flow())))
    assert agent.finish(NOW).bytes == 1000


def test_lost_datagrams_take_away_the_upper_bounds_that_they_could_break(tmp_path):
    agent = Agent(tmp_path, NOW - 500, lateness="30s")
    agent.receive(NOW + 1, netflow5(flow()))
    agent.receive(NOW + 2, netflow5(flow(), sequence=31))
    assert [report.window - NOW for report in agent.finish(NOW + 2).reports if report.gap] == [-30, -20, -10, 0]
    assert agent.statuses["router"].lost == {"sequence_gap": 30}


def test_a_silent_exporter_is_a_gap_and_not_a_zero(tmp_path):
    agent = Agent(tmp_path, NOW - 500, lateness="0s")
    agent.receive(NOW, netflow5(flow()))
    for now in range(NOW + 1, NOW + 200):
        agent.receive(now)
    agent.finish(NOW + 200)
    windows = {report.window for report in agent.reports}
    assert {report.window for report in agent.reports if report.gap} >= windows
    assert max(windows) == NOW + 60
    assert agent.statuses["router"].payload.facts["exports"] == "silent"


def test_jobs_without_a_listener_say_so(tmp_path):
    with pytest.raises(UnavailableError, match="listens for none"):
        Agent(tmp_path, NOW).listener.run(Event())


@contextmanager
def listening(folder, host="127.0.0.1"):
    with socket.socket(socket.AF_INET6 if ":" in host else socket.AF_INET, socket.SOCK_DGRAM) as free:
        free.bind((host, 0))
        port = free.getsockname()[1]
    agent, stop = Agent(folder, time.time() - 500, [(host, port)], host), Event()
    (running := Thread(target=agent.listener.run, args=[stop])).start()
    try:
        eventually(lambda: f":{port:04X} " in Path("/proc/net/udp6" if ":" in host else "/proc/net/udp").read_text())
        yield agent, port
    finally:
        stop.set()
        running.join()
    agent.finish(time.time())


@pytest.mark.parametrize("host", ["127.0.0.1", "::1"])
def test_datagrams_of_any_size_arrive(tmp_path, host):
    with listening(tmp_path, host) as (agent, port), socket.socket(socket.getaddrinfo(host, 0)[0][0], 2) as sender:
        for payload in b"", ipfix(build.described(FLOW, *[flow()] * 3000)):
            sender.sendto(payload, (host, port))
    assert agent.bytes == 3_000_000


def test_every_datagram_is_counted_or_known_to_be_dropped(tmp_path, monkeypatch):
    monkeypatch.setattr(receiver, "SOCKET_BUFFER", 4096)
    with listening(tmp_path) as (agent, port), socket.socket(type=socket.SOCK_DGRAM) as sender:
        for number in range(3000):
            sender.sendto(netflow5(flow(1), sequence=number), ("127.0.0.1", port))
    dropped = sum(status.lost["socket_full"] for status in agent.statuses.values())
    assert agent.bytes + dropped == 3000
    assert any(report.gap for report in agent.reports)


TALKERS = {"10.0.0.1": 40, "10.0.0.2": 24, "2001:db8::1": 16}
"""Packets of 500 bytes each. The first two talk with each other."""


@pytest.fixture
def traffic(tmp_path):
    packets = [
        *[ipv4(udp(1000, 2000, bytes(472)), UDP, "10.0.0.1", "10.0.0.2")] * 40,
        *[ipv4(udp(2000, 1000, bytes(472)), UDP, "10.0.0.2", "10.0.0.1")] * 24,
        *[ipv6(udp(2000, 1000, bytes(452)), UDP)] * 16,
    ]
    (path := tmp_path / "traffic.pcap").write_bytes(pcap([*map(ethernet, packets)], times=[time.time()] * len(packets)))
    return path


def talkers(agent):
    found = Counter()
    for report in agent.reports:
        for key, lower in zip(
            Layout(parse_key(report.key)).describe(report.payload.keys), report.payload.lower, strict=True
        ):
            found[key["src_ip"]] += int(lower) / 500
    return found


@pytest.mark.parametrize(
    "options", ["-v 5", "-v 9", "-v 9 -s 4", "-v 10", "-v 10 -s 4", "-v 10 -b", "-v 10 -A nano", "-v psamp"]
)
def test_softflowd(tmp_path, traffic, options):
    with listening(tmp_path) as (agent, port):
        command = ["/usr/sbin/softflowd", "-d", "-r", traffic, "-n", f"127.0.0.1:{port}", *options.split()]
        subprocess.run([*command, "-p", "pid", "-c", "none"], cwd=tmp_path, check=True, capture_output=True)
    assert talkers(agent) == {name: size for name, size in TALKERS.items() if options != "-v 5" or "." in name}
    assert not any(report.gap for report in agent.reports)


@pytest.mark.parametrize("plugin", ["sfprobe", "nfprobe"])
def test_pmacct(tmp_path, traffic, plugin):
    with listening(tmp_path) as (agent, port):
        settings = {"pcap_savefile": traffic, "plugins": plugin, f"{plugin}_receiver": f"127.0.0.1:{port}"}
        settings |= {"nfprobe_version": 10, "sampling_rate": 1, "pcap_savefile_delay": 1, "snaplen": 256}
        (tmp_path / "pmacct.conf").write_text("".join(f"{name}: {value}\n" for name, value in settings.items()))
        with Process(["/usr/sbin/pmacctd", "-f", tmp_path / "pmacct.conf"], tmp_path / "log") as probe:
            probe.process.wait(120)
    assert talkers(agent) == TALKERS
    assert not any(report.gap for report in agent.reports)
