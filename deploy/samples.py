"""The samples: the demo's simulated network with its day of history, and a lab whose two devices count real packets."""

import io
import pickle
import socket
import sys
import time
from contextlib import suppress
from functools import partial
from pathlib import Path
from threading import Event

import numpy as np
import yaml

from flowcube.roles import run_roles, until_signalled
from flowcube.simulation.demo import build_demo, keep_running
from flowcube.simulation.network import Network
from flowcube.simulation.pipeline import Simulation
from flowcube.simulation.traffic import Traffic
from flowcube_agent.captures.writer import write_capture
from flowcube_collector.store import Store
from flowcube_dashboards.installation import Installation
from flowcube_dashboards.operations.plans import ApplyRequest, apply
from flowcube_intents.fields import as_yaml
from switch import FRAMES, P4RUNTIME

PACKETS_A_SECOND = 200
PCAP_HEADER, RECORD_HEADER, ETHERNET_HEADER = 24, 16, 14
VXLAN_PORT, VXLAN_HEADER = 4789, bytes.fromhex("0800000000000100")
DEVICES = {
    "lab-host": {"role": "lab", "agent": "local", "capture": {"interfaces": ["eth0"]}},
    "lab-switch": {"role": "lab", "p4": {"address": f"unix:{P4RUNTIME}", "flood": [1, 2]}},
}
MEASURE = {"top": 20, "per": ["src_ip", "dst_ip", "dst_port"], "every": "10s"}
INTENTS = {
    "host-talkers": {"description": "Mirrored to a software agent", "scope": {"device": "lab-host"}, "header": "inner"},
    "switch-talkers": {"description": "Counted by a P4 program in bmv2", "scope": {"device": "lab-switch"}},
}


class Resumed(Simulation):
    def apply(self, reason: str, actor: str = "netops") -> str:
        """By now the workspace is its user's, so nothing is written."""
        return str(self.installation.state.head())


def begin(installation: Installation, saved: Path) -> Simulation:
    """The server waits for `saved`, since only one watcher may follow the simulated day."""
    unfinished = saved.with_suffix(".unfinished")
    if unfinished.exists():
        with Store(installation.settings.store, installation.directory) as store:
            store.execute(f"DROP DATABASE `{store.settings.database}` SYNC")
        for file in [*installation.private.glob("state.sqlite*"), *installation.directory.glob("*/*.yaml")]:
            file.unlink()
    elif installation.state.head():
        sys.exit("this workspace is in use, so it gets no samples; was deploy/production.yml left out?")
    unfinished.touch()
    print("Simulating a day of a small network. The address to open comes next.", flush=True)
    simulation = build_demo(installation, time.time())
    add_lab(installation)
    unfinished.write_bytes(pickle.dumps(simulation.network))
    unfinished.replace(saved)
    return simulation


def resume(installation: Installation, saved: Path) -> Simulation:
    """The simulated devices come back as after a power cut."""
    network: Network = pickle.loads(saved.read_bytes())
    network.start = int(time.time()) // 60 * 60 + 60
    for switch in network.switches.values():
        switch.now = network.start
        switch.restart()
    for traffic in network.traffic.values():
        traffic.surges.clear()
    return Resumed(installation, network, tick=60, status_every=300)


def add_lab(installation: Installation) -> None:
    file = installation.directory / "inventory.yaml"
    inventory = yaml.safe_load(file.read_text())
    inventory["devices"] |= DEVICES
    file.write_text(as_yaml(inventory))
    for name, fields in INTENTS.items():
        intent = {"intent": name, "owner": "lab", **fields, "measure": MEASURE}
        (installation.directory / "intents" / f"{name}.yaml").write_text(as_yaml(intent))
    apply.run(installation, ApplyRequest(actor="lab", reason="Add a software agent and a P4 switch"))


def sample_frames(traffic: Traffic, random: np.random.Generator) -> list[bytes]:
    """A second's packets, drawn from a simulated router's flows."""
    flows = traffic.rows(int(time.time()), 1)
    rows = flows.take(random.choice(len(flows), PACKETS_A_SECOND, p=flows["packets"] / flows["packets"].sum()))
    rows["bytes"] = rows["packet_size"].clip(max=1400)  # Room for the tunnel's headers.
    write_capture(capture := io.BytesIO(), [rows], whole=True)
    capture.seek(PCAP_HEADER)
    return [capture.read(RECORD_HEADER + ETHERNET_HEADER + size)[RECORD_HEADER:] for size in rows["bytes"].tolist()]


def send_frames(stop: Event) -> None:
    """Each goes into the switch, and in VXLAN to the agent, as from a cloud's traffic mirror. Either may be away."""
    random = np.random.default_rng()
    traffic = Traffic(random, 1e9, flows=96, visitors=60)
    with socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM) as switch, socket.socket(type=socket.SOCK_DGRAM) as mirror:
        switch.setblocking(False)
        while not stop.is_set():
            agent = None
            with suppress(OSError):
                agent = socket.gethostbyname("agent")
            for frame in sample_frames(traffic, random):
                with suppress(OSError):
                    switch.sendto(frame, FRAMES)
                if agent:
                    mirror.sendto(VXLAN_HEADER + frame, (agent, VXLAN_PORT))
                time.sleep(1 / PACKETS_A_SECOND)


def main() -> None:
    with Installation(Path()) as installation:
        saved = installation.private / "samples.network"
        simulation = (resume if saved.exists() else begin)(installation, saved)
        run_roles({"simulation": partial(keep_running, simulation), "lab": send_frames}, until_signalled())


if __name__ == "__main__":
    main()
