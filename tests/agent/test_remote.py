"""An agent on another machine: jobs from the server, reports through real Kafka."""

import json
import socket
import time

import pytest

from tests.support.command import FLOWCUBE, flowcube, flowcube_json
from tests.support.exports import flow, netflow5
from tests.support.kafka import kafka_cluster
from tests.support.processes import Process, eventually, free_ports


@pytest.fixture
def own_kafka(tmp_path):
    with kafka_cluster(tmp_path) as cluster:
        yield cluster


def test_reports_wait_on_disk_while_kafka_is_down_and_then_count_once(own_kafka, tmp_path):
    (broker,), (port, exports) = own_kafka.brokers, free_ports(2)
    kafka = {"brokers": own_kafka.plain, "partitions": 1}
    flowcube("init", center := tmp_path / "center")
    (center / "flowcube.yaml").write_text(json.dumps({"kafka": kafka}))
    devices = {"router": {"agent": "edge", "export": {"address": "127.0.0.1"}}, "elsewhere": {}}
    (center / "inventory.yaml").write_text(json.dumps({"devices": devices}))
    (center / "intents" / "top-talkers.yaml").write_text("{intent: top-talkers, measure: {top: 10, every: 1s}}")
    flowcube("-C", center, "apply", "--yes")

    (edge := tmp_path / "edge").mkdir()
    (edge / "token").write_text(flowcube("-C", center, "token", "agent").stdout)
    remote = {"url": f"http://127.0.0.1:{port}", "token": {"file": "token"}}
    settings = {"kafka": kafka, "remote": remote, "agent": {"name": "edge", "exports": f"127.0.0.1:{exports}"}}
    (edge / "flowcube.yaml").write_text(json.dumps(settings))
    server = Process([FLOWCUBE, "-C", center, "serve", "--no-agent", "--port", port], tmp_path / "serve.log")
    agent = Process([FLOWCUBE, "-C", edge, "agent"], tmp_path / "agent.log")

    def listening():
        with socket.socket(type=socket.SOCK_DGRAM) as probe:
            probe.connect(("127.0.0.1", exports))
            probe.settimeout(0.2)
            probe.send(b"")
            try:
                probe.recv(1)
            except OSError as error:
                return isinstance(error, TimeoutError)

    broker.kill()
    with server, agent, socket.socket(type=socket.SOCK_DGRAM) as router:
        eventually(lambda: "running 1 jobs on 1 devices" in agent.log.read_text() and listening())
        for sequence in range(5):
            router.sendto(netflow5(flow(), sequence=sequence, time=int(time.time())), ("127.0.0.1", exports))
        eventually(lambda: any((edge / ".flowcube" / "agent" / "spool").iterdir()))
        broker.start().wait_until_listening()
        eventually(lambda: flowcube_json("-C", center, "query", "top-talkers")["totals"]["packets"] >= 50)
        assert agent.stop() == 0
        assert flowcube_json("-C", center, "query", "top-talkers")["totals"] == {"packets": 50, "bytes": 5000}
