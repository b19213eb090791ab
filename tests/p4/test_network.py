"""Three switches between real hosts, read by the agent through Kafka into ClickHouse."""

import json
import random
import socket
import subprocess
import time
from collections import Counter
from datetime import UTC, datetime

from tests.p4.workspace import apply_intent, new_workspace
from tests.support.bmv2 import Bmv2
from tests.support.command import FLOWCUBE, flowcube_json
from tests.support.namespaces import Namespace
from tests.support.processes import Process, eventually

SWITCHES = ("s1", "s2", "s3")
EVERY = 3
UDP_AND_IP_HEADERS = 28


def next_window():
    return (int(time.time()) // EVERY + 1) * EVERY


def iso(seconds):
    return datetime.fromtimestamp(seconds, UTC).isoformat()


def udp_socket(host, port):
    with host.entered():
        opened = socket.socket(socket.AF_INET, socket.SOCK_DGRAM)
    opened.bind(("", port))
    opened.settimeout(30)
    return opened


class Network:
    """sender - s1 - s2 - s3 - receiver. The hosts find each other by ARP, which the switches flood."""

    def __init__(self, cleanup):
        self.switches = {name: Bmv2(cleanup, ports=2) for name in SWITCHES}
        self._sender, receiver = Namespace(cleanup), Namespace(cleanup)
        chain = [switch.namespace for switch in self.switches.values()]
        self._sender.link("eth0", chain[0], "p1")
        chain[0].link("p2", chain[1], "p1")
        chain[1].link("p2", chain[2], "p1")
        chain[2].link("p2", receiver, "eth0")
        self._sender.run("ip address add 192.0.2.1/24 dev eth0")
        receiver.run("ip address add 192.0.2.2/24 dev eth0")
        self._sink = cleanup.enter_context(udp_socket(receiver, 9))
        for switch in self.switches.values():
            switch.start()

    def talk(self, packets, seconds):
        """The bytes that arrived from each source port."""
        draw, truth = random.Random(packets).random, Counter()
        for _ in range(packets):
            port, payload = 19_999 + int(800 ** draw()), bytes(int(1400 * draw()))
            with udp_socket(self._sender, port) as source:
                source.sendto(payload, ("192.0.2.2", 9))
                assert self._sink.recvfrom(2000) == (payload, ("192.0.2.1", port))
            truth[port] += UDP_AND_IP_HEADERS + len(payload)
            time.sleep(seconds / packets)
        return truth


def test_three_switches_report_exact_totals_and_follow_an_edit(cleanup, kafka_settings, tmp_path):
    network = Network(cleanup)
    entries = {name: {"address": switch.address, "flood": [1, 2]} for name, switch in network.switches.items()}
    workspace = new_workspace(tmp_path / "net", entries, {"kafka": kafka_settings.plain}, every=f"{EVERY}s")

    def p4(command):
        return flowcube_json("-C", workspace, "p4", command)["switches"]

    def query(*options):
        done = subprocess.run(
            [FLOWCUBE, "-C", workspace, "query", "talkers", "--format=json", *options], capture_output=True
        )
        return json.loads(done.stdout) if done.returncode == 0 else {}

    def wait_for_reports(since):
        eventually(lambda: time.sleep(1) or len(query("--from", iso(since)).get("devices", ())) == 3)

    def check(packets, tries=2):
        """Talk across a boundary between windows. Every switch must then have seen all of it, once."""
        start = next_window()
        time.sleep(start + EVERY / 2 - time.time())
        truth = network.talk(packets, seconds=EVERY / 2)
        wait_for_reports(since=(end := next_window()))
        span = "--from", iso(start), "--to", iso(end), "-n", "50"
        if tries and query(*span)["gap"]:
            return check(packets, tries - 1)  # A machine that stalls for a whole window makes an honest gap.
        for name in SWITCHES:
            answer = query(*span, "--device", name)
            assert (answer["totals"]["packets"], answer["totals"]["bytes"]) == (packets, truth.total())
            assert all(flow["lower"] <= truth[flow["src_port"]] <= flow["upper"] for flow in answer["flows"])
            assert {port for port, _ in truth.most_common(10)} <= {flow["src_port"] for flow in answer["flows"]}
        return answer["flows"][0]

    deployed = p4("deploy")
    assert [switch["state"] for switch in deployed] == ["deployed"] * 3
    server = cleanup.enter_context(Process([FLOWCUBE, "-C", workspace, "serve", "--port", "0"], tmp_path / "serve.log"))
    wait_for_reports(since=0)
    assert {switch["state"] for switch in p4("deploy")} == {"current"}
    assert check(1200)["dst_ip"] == "192.0.2.2"

    before = deployed[0]["program"]
    changes = flowcube_json("-C", workspace, "changes", "-n", "100")["changes"]
    assert sum(change["after"] == before and change["property"] == "program" for change in changes) == 3
    apply_intent(workspace, per="[src_port]", every=f"{EVERY}s")
    eventually(lambda: all(switch["state"] == "current" and switch["running"] != before for switch in p4("status")))
    assert "dst_ip" not in check(500)
    assert server.stop() == 0
