"""Device counters

The devices are addresses on the loopback of a network namespace, all answered by one real snmpd, which shares the
machine with the poller. Each has 49 interfaces and 4 LLDP neighbours. Half speak v2c, and half v3 with SHA-256 and
AES. Dead ones never answer. One round polls bytes in, bytes out and errors of every interface, CPU, the OS version
and the neighbours, and builds the reports. Loopback has none of a real network's delay. It needs root.
"""

import json
import os
import socket
import subprocess
import sys
import tempfile
import time
from collections import Counter
from collections.abc import Iterator
from pathlib import Path
from threading import Event, Thread

from benchmarks.harness import Table
from flowcube_agent.meter import Meter
from flowcube_agent.snmp.source import PollSource
from flowcube_collector.report import Report
from flowcube_intents.jobs import Job
from flowcube_intents.workspace import Workspace

DEVICES = 1000
COUNTERS = {"in_bytes": "bytes", "out_bytes": "bytes", "in_errors": "packets", "cpu": "percent"}
DEAD_PORT = 162
CONFIG = "rocommunity benchmark\ncreateUser poller SHA-256 benchmark AES benchmark\nrouser poller priv\n" + "".join(
    f"override 1.0.8802.1.1.2.1.{column} octet_str name{port}\n"
    for port in range(1, 5)
    for column in (f"3.7.1.3.{port}", f"4.1.1.7.0.{port}.1", f"4.1.1.9.0.{port}.1")
)


def _jobs(dead: int) -> list[Job]:
    secret = {"env": "SNMP_SECRET"}
    versions: list[dict[str, object]] = [
        {"community": secret},
        {"user": "poller", "auth_password": secret, "privacy_password": secret},
    ]
    entries = (
        {"address": f"127.1.{n // 250}.{n % 250 + 1}", "port": DEAD_PORT if n < dead else 161, **versions[n % 2]}
        for n in range(DEVICES)
    )
    files = {"inventory.yaml": {"devices": {f"sw{n}": {"snmp": entry} for n, entry in enumerate(entries)}}}
    intents = {
        # A long window, so that there is exactly one round.
        f"intents/{name}.yaml": {"intent": name, "measure": {"counter": name, "unit": unit, "every": "1d"}}
        for name, unit in COUNTERS.items()
    }
    workspace = Workspace({file: json.dumps(data) for file, data in (files | intents).items()})
    return workspace.compile().jobs(f"sw{n}" for n in range(DEVICES))


def _round(dead: int, folder: Path) -> dict[str, object]:
    jobs, meter, stop = _jobs(dead), Meter(1, time.time()), Event()
    meter.set_jobs(jobs, time.time())
    source = PollSource(meter, folder)
    source.set_jobs(jobs)
    started, cpu = time.perf_counter(), time.process_time()
    reports: list[Report] = []
    (polling := Thread(target=source.run, args=[stop])).start()
    while len(reports) < (DEVICES - dead) * len(COUNTERS) and time.perf_counter() - started < 60:
        time.sleep(0.1)
        reports += meter.take()
    seconds, cpu = time.perf_counter() - started, time.process_time() - cpu
    stop.set()
    polling.join()
    complete = sum(count == len(COUNTERS) for count in Counter(report.device for report in reports).values())
    return {"devices": DEVICES, "dead": dead, "polled": complete, "seconds": seconds, "CPU seconds": cpu, "target": 30}


def _in_namespace(folder: Path) -> list[dict[str, object]]:
    links = "link set lo up\n" + "".join(f"link add a{n} type veth peer name b{n}\n" for n in range(24))
    subprocess.run(["ip", "-batch", "-"], input=links, text=True, check=True)
    (folder / "devices.conf").write_text(CONFIG + "dontLogTCPWrappersConnects yes\n[snmp] serverRecvBuf 4000000\n")
    command = ["/usr/sbin/snmpd", "-f", "-Lo", "-C", "-c", str(folder / "devices.conf"), "-I", "-smux", "udp:161"]
    os.environ.update(SNMP_SECRET="benchmark", MIBS="", SNMP_PERSISTENT_DIR=str(folder))
    with (
        subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as snmpd,
        socket.socket(type=socket.SOCK_DGRAM) as silent,
    ):
        try:
            silent.bind(("", DEAD_PORT))
            if not snmpd.stdout or not any(line.startswith("NET-SNMP version") for line in snmpd.stdout):
                raise RuntimeError("snmpd did not start")
            Thread(target=snmpd.stdout.read, daemon=True).start()
            return [_round(dead, folder) for dead in (0, DEVICES // 2)]
        finally:
            snmpd.kill()


def run() -> Iterator[Table]:
    with tempfile.TemporaryDirectory() as folder:
        command = ["unshare", "--net", sys.executable, "-m", __name__, folder]
        rows = json.loads(subprocess.run(command, stdout=subprocess.PIPE, check=True).stdout)
    yield Table("One round of polls", rows)


if __name__ == "__main__":
    print(json.dumps(_in_namespace(Path(sys.argv[1]))))
