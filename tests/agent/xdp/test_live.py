"""The XDP source on a veth pair between two network namespaces, fed by tcpreplay."""

import logging
import os
import socket
import subprocess
import time
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from threading import Event

import pytest

from flowcube_agent.meter import Meter
from flowcube_agent.xdp.program import compile_c
from flowcube_agent.xdp.source import XdpInterfaces
from flowcube_collector.report import STATUS_INTENT
from flowcube_intents.keys import parse_key
from tests.support.command import FLOWCUBE, flowcube, flowcube_json
from tests.support.namespaces import only
from tests.support.packets import UDP, ethernet, ipv4, ipv6, mpls, pcap, tcp, udp
from tests.support.processes import Process, eventually
from tests.support.traffic import capture_of, traffic, true_counts
from tests.support.xdp import needs_xdp, on_cpu, xdp_job

pytestmark = needs_xdp
ROWS = traffic(5000)
HOUR = 3600


@pytest.fixture
def capture(tmp_path):
    return capture_of(ROWS, tmp_path / "traffic.pcap", whole=True)


class Running:
    """The source in a thread, with all that it has reported."""

    def __init__(self, caplog):
        self.meter, self.caplog, self._reports = Meter(1, time.time()), caplog, []
        self.source = XdpInterfaces(self.meter, seed=1)

    def give(self, *jobs):
        self.caplog.clear()
        self.meter.set_jobs(jobs, time.time())
        self.source.set_jobs(jobs)
        eventually(lambda: f"XDP runs {len(jobs)} jobs" in self.caplog.text)

    def reports(self, intent="top-talkers"):
        self._reports += self.meter.flush(time.time())
        return [report for report in self._reports if report.intent == intent]

    def problems(self):
        return self.reports(STATUS_INTENT)[-1].payload.facts

    def next_window(self, **wanted):
        after = time.time()

        def fitting():
            return [r for r in self.reports() if r.window > after and all(getattr(r, k) == wanted[k] for k in wanted)]

        return eventually(fitting)[0]


@pytest.fixture
def running(wire, caplog):
    @contextmanager
    def start(*jobs):
        caplog.set_level(logging.INFO)
        agent, stop = Running(caplog), Event()
        with ThreadPoolExecutor(1) as thread:
            with wire.host.entered():
                done = thread.submit(agent.source.run, stop)
            try:
                agent.give(*jobs)
                yield agent
            finally:
                stop.set()
                done.result()

    return start


def attached(wire):
    return "prog/xdp" in subprocess.check_output([*wire.host.prefix, "ip", "link", "show", "tap"], text=True)


def test_bounds_hold_over_all_cpus_and_for_frames_that_user_space_parsed(wire, running, capture, tmp_path):
    frames = [ethernet(mpls(ipv4(udp(1024, 53), UDP, "10.0.0.0", "192.0.2.0")), 0x8847)] * 7
    (labelled := tmp_path / "mpls.pcap").write_bytes(pcap([*frames, ethernet(bytes(28), 0x0806)]))
    cpus = sorted(os.sched_getaffinity(0))[:3]
    with running(xdp_job(every=HOUR, memory=8192, rows=50)) as agent:
        for cpu in cpus:
            with on_cpu(cpu):
                wire.replay(capture)
        wire.replay(labelled)
    truth = Counter({key: count * len(cpus) for key, count in true_counts(ROWS).items()})
    truth[truth.most_common(1)[0][0]] += 7 * 28
    lower, upper, floor = Counter(), Counter(), 0
    for report in agent.reports():  # two, if the hour ends meanwhile
        top, floor = report.payload, floor + report.payload.floor
        for row, key in enumerate(top.keys[at : at + 37] for at in range(0, len(top.keys), 37)):
            lower[key] += int(top.lower[row])
            upper[key] += int(top.upper[row]) - top.floor
    assert all(lower[key] <= count <= upper[key] + floor for key, count in truth.items())
    assert all(lower[key] > 0.9 * count for key, count in truth.most_common(3))
    assert sum(report.bytes for report in agent.reports()) == truth.total()
    assert sum(report.lost.get("not_ip", 0) for report in agent.reports()) == 1
    assert not attached(wire)


def test_flips_and_job_changes_lose_no_packet(wire, running, capture):
    steady, loops = xdp_job("volume", measure="total", key=(), every=2), Counter()
    versions = [xdp_job(every=2), xdp_job(every=3, key=parse_key("dst_ip")), xdp_job(every=2, measure="changes")]
    enough = Event()

    def send():
        while not enough.is_set():
            wire.replay(capture, 4, "--pps 20000 --pps-multi 100 --timer nano")
            loops["sent"] += 4

    with running(steady, versions[0]) as agent, ThreadPoolExecutor(1) as thread:
        sending = thread.submit(send)
        try:
            for job in versions:
                if job is not versions[0]:
                    agent.give(steady, job)
                agent.next_window(job=job.hash)
        finally:
            enough.set()
            sending.result()
    for reports in agent.reports(), agent.reports("volume"):
        assert not any(report.gap for report in reports)
        assert sum(report.packets for report in reports) == loops["sent"] * len(ROWS)
        assert sum(report.bytes for report in reports) == loops["sent"] * ROWS["bytes"].sum()
    assert not any(report.partial for report in agent.reports("volume")[1:-1])


def test_named_flows_on_an_interface_whose_driver_has_no_xdp(wire, running):
    job = xdp_job(interfaces=["lo"], every=HOUR, measure="flows", key=parse_key("dst_port"), flows=[["9"], ["10"]])
    with running(job) as agent, wire.host.entered(), socket.socket(type=socket.SOCK_DGRAM) as discard:
        discard.bind(("127.0.0.1", 9))
        discard.sendto(bytes(100), discard.getsockname())
        discard.recv(100)
    for bound in "lower", "upper":
        assert sum(getattr(report.payload, bound) for report in agent.reports()).tolist() == [128, 0]


def test_a_removed_job_finishes_its_window_and_the_program_goes(wire, running):
    with running(xdp_job(every=1)) as agent:
        agent.next_window(partial=False, packets=0)
        agent.give()
        eventually(lambda: not attached(wire))
    assert not agent.reports()[-1].partial


def test_the_window_in_which_an_interface_is_given_up_is_partial(running):
    both, one = xdp_job(every=1, interfaces=("lo", "tap")), xdp_job(every=1)
    with running(both) as agent:
        whole = agent.next_window(partial=False)
        agent.give(one)
        agent.next_window(job=one.hash)
    assert any(report.partial for report in agent.reports() if report.job == both.hash and report.window > whole.window)


@pytest.mark.parametrize("step", [-5 * HOUR, 5 * HOUR])
def test_a_clock_step_loses_nothing(wire, running, capture, monkeypatch, step):
    clock = time.time_ns
    with running(xdp_job(every=HOUR)) as agent:
        wire.replay(capture)
        monkeypatch.setattr(time, "time_ns", lambda: clock() + step * 10**9)
        eventually(lambda: sum(report.packets for report in agent.reports()) == len(ROWS))
        wire.replay(capture, 2)
    first, *_, last = agent.reports()
    assert sum(report.packets for report in agent.reports()) == 3 * len(ROWS)
    assert (first.partial, last.partial, last.window - first.window - step in (0, HOUR)) == (True, True, True)


def test_packets_that_come_while_the_agent_stands_still_are_counted_as_lost(wire, running, capture):
    with running(xdp_job(every=1)) as agent:
        with agent.meter._lock:  # The source waits for it at its next report.
            time.sleep(3.5)
            wire.replay(capture)
        eventually(lambda: any(report.lost.get("read_too_late") for report in agent.reports()))
    (late,) = [report for report in agent.reports() if report.lost.get("read_too_late")]
    assert late.gap
    assert late.lost["read_too_late"] + sum(report.packets for report in agent.reports()) == len(ROWS)


def test_an_interface_that_is_gone_is_a_gap_until_it_is_back(wire, running, capture):
    with running(xdp_job(every=1)) as agent:
        wire.host.run("ip link delete tap")
        agent.next_window(gap=True)
        assert "there is no interface 'tap'" in agent.problems()["problem.tap"]
        wire.connect()
        agent.next_window(gap=False)
        wire.replay(capture)
    assert (sum(report.packets for report in agent.reports()), agent.problems()) == (len(ROWS), {})


@pytest.mark.parametrize("mode", ["xdpdrv", "xdpgeneric"])
def test_another_program_stays(wire, running, tmp_path, mode):
    (other := tmp_path / "other.o").write_bytes(compile_c('__attribute__((section("xdp"))) int other() { return 2; }'))
    wire.sender.run("ip link set out mtu 1500")
    wire.host.run(f"ip link set tap mtu 1500 {mode} obj {other} sec xdp")
    with running(xdp_job(every=1)) as agent:
        assert "tap has another XDP program" in agent.problems()["problem.tap"]
        assert eventually(agent.reports)[0].gap
    assert attached(wire)


def test_hidden_vlan_tags_and_interfaces_without_ethernet_are_named(wire, running, tmp_path):
    (tagged := tmp_path / "tagged.pcap").write_bytes(pcap([ethernet(ipv4(tcp()), tags=[(0x8100, 10)])]))
    wire.host.run("ip tuntap add tunnel mode tun")
    with running(xdp_job(every=1, key=parse_key("vlan"), interfaces=("tap", "tunnel"))) as agent:
        wire.replay(tagged)
        eventually(lambda: any(report.lost.get("vlan_stripped") for report in agent.reports()))
        assert "ethtool -K tap rxvlan off" in agent.problems()["problem.xdp.vlan"]
        assert "tunnel has none" in agent.problems()["problem.tunnel"]
        wire.host.run("ethtool -K tap rxvlan off")
        eventually(lambda: "problem.xdp.vlan" not in agent.problems())
        agent.next_window()
        wire.replay(tagged)
    assert [report.payload.keys for report in agent.reports() if report.packets] == [(10).to_bytes(2)]


def workspace_with(entry, folder):
    flowcube("init", folder)
    (folder / "inventory.yaml").write_text(f"devices: {{local: {{{entry}: {{interfaces: tap}}}}}}")
    (folder / "intents" / "top-talkers.yaml").write_text("{intent: top-talkers, measure: {top: 10, every: 1h}}")
    flowcube("-C", folder, "apply", "--yes")
    return folder


def test_live_xdp_and_file_give_the_same_totals_and_flows(wire, capture, tmp_path):
    frames = [
        ethernet(ipv4(tcp(payload=bytes(8000))), tags=[(0x8100, 10)]),
        ethernet(ipv6(udp(), UDP), tags=[(0x88A8, 20), (0x8100, 30)]),
        ethernet(mpls(ipv4(udp(payload=bytes(8000)), UDP), 2), 0x8847),
        ethernet(ipv4(tcp(), options=bytes(4))),
        ethernet(bytes(28), 0x0806),
    ]
    (odd := tmp_path / "odd.pcap").write_bytes(pcap(frames * 20))
    live, kernel = workspace_with("capture", tmp_path / "live"), workspace_with("xdp", tmp_path / "kernel")
    serve = ["serve", "--port", 0]
    with (
        Process([*wire.host.prefix, FLOWCUBE, "-C", live, *serve], tmp_path / "live.log") as capturing,
        Process([*wire.host.prefix, FLOWCUBE, "-C", kernel, *serve], tmp_path / "kernel.log") as counting,
    ):
        eventually(lambda: "capturing tap" in capturing.log.read_text())
        eventually(lambda: "XDP runs 1 jobs on tap" in counting.log.read_text())
        wire.replay(capture)
        wire.replay(odd)
        assert (capturing.stop(), counting.stop()) == (0, 0)
    answers = [
        flowcube_json("top", capture, odd, "-n", 10),
        *(flowcube_json("-C", workspace, "query", "top-talkers", "-n", 10) for workspace in (live, kernel)),
    ]
    file, *others = [
        (answer["totals"], [(flow["src_ip"], flow["lower"], flow["upper"]) for flow in answer["flows"]])
        for answer in answers
    ]
    assert others == [file, file]


def test_three_capabilities_suffice_and_the_program_ends_with_the_agent(wire, tmp_path):
    command = [FLOWCUBE, "-C", workspace_with("xdp", tmp_path / "workspace"), "agent"]
    with Process([*wire.host.prefix, *only(",+bpf,+net_admin"), *command], tmp_path / "denied.log") as agent:
        eventually(lambda: "XDP needs CAP_BPF, CAP_PERFMON and CAP_NET_ADMIN" in agent.log.read_text())
    with Process([*wire.host.prefix, *only(",+bpf,+net_admin,+perfmon"), *command], tmp_path / "agent.log") as agent:
        eventually(lambda: attached(wire))
        agent.kill()
        eventually(lambda: not attached(wire))
