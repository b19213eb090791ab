"""Real bmv2 switches and hosts, each in a network namespace of its own. Benchmarks use this too.

bmv2's Thrift server listens on every interface, so a switch never runs outside such a namespace. P4Runtime is reached
through a Unix socket.
"""

import os
import shutil
import socket
import struct
import subprocess
import tempfile
import time
from collections.abc import Sequence
from contextlib import ExitStack
from pathlib import Path

from tests.support.namespaces import MTU, Namespace

CPU_PORT = 255
THRIFT = "127.0.0.1:9090"
"""Inside a switch's namespace."""

_IN_FLIGHT = 16
"""The ring from which bmv2 reads a port holds about 30 frames."""
_TOOLS = ("p4c-bm2-ss", "simple_switch_grpc", "ip", "ethtool")
_ALL_PROTOCOLS, _SOL_PACKET, _PACKET_AUXDATA, _VLAN_VALID = 3, 263, 8, 1 << 4


def what_is_missing() -> str:
    """Empty if switches can be run here."""
    return ", ".join([tool for tool in _TOOLS if not shutil.which(tool)] + ["root"] * (os.geteuid() != 0))


class Bmv2:
    """A switch without a pipeline. Link its interfaces, `p1` for port 1 and so on, before `start`."""

    def __init__(self, cleanup: ExitStack, ports: int) -> None:
        self.namespace, self._ports = Namespace(cleanup), ports
        self._folder = Path(cleanup.enter_context(tempfile.TemporaryDirectory(prefix="bmv2-")))
        self._socket = self._folder / "p4runtime"
        self.address = f"unix:{self._socket}"
        self._process: subprocess.Popen[bytes] | None = None
        cleanup.callback(self.kill)

    def start(self, *options: str, cpu_port: int = CPU_PORT) -> None:
        """Start it afresh. `options` are those of simple_switch_grpc after `--`."""
        self.kill()
        ports = [word for port in range(1, self._ports + 1) for word in ("-i", f"{port}@p{port}")]
        target = ["--grpc-server-addr", self.address, "--cpu-port", str(cpu_port), *options]
        log = self._folder / "log"
        with log.open("wb") as output:
            command = [*self.namespace.prefix, "simple_switch_grpc", "--no-p4", *ports, "--", *target]
            self._process = process = subprocess.Popen(command, stdout=output, stderr=output)
        deadline = time.monotonic() + 60
        while not (self._socket.exists() and self._serves_thrift(process.pid)):
            if process.poll() is not None or time.monotonic() > deadline:
                raise RuntimeError(f"bmv2 did not start: {log.read_text()}")
            time.sleep(0.02)

    def kill(self) -> None:
        if self._process:
            self._process.kill()
            self._process.wait()
            self._socket.unlink(missing_ok=True)

    @staticmethod
    def _serves_thrift(pid: int) -> bool:
        """That is the last thing that it starts."""
        return any(":2382 " in table.read_text() for table in Path(f"/proc/{pid}/net").glob("tcp*"))


class Wire:
    """A two-port switch with a raw socket on each side."""

    def __init__(self, cleanup: ExitStack) -> None:
        self.switch = Bmv2(cleanup, ports=2)
        namespace, self._ends = self.switch.namespace, []
        for port in 1, 2:
            namespace.link(f"p{port}", namespace, f"end{port}")
            with namespace.entered():
                end = cleanup.enter_context(socket.socket(socket.AF_PACKET, socket.SOCK_RAW))
            end.bind((f"end{port}", _ALL_PROTOCOLS))
            end.setsockopt(_SOL_PACKET, _PACKET_AUXDATA, 1)
            end.settimeout(30)
            self._ends.append(end)
        self.switch.start()

    def send(self, frame: bytes) -> None:
        """Into port 1."""
        self._ends[0].send(frame)

    def receive(self) -> bytes:
        """Out of port 2. The kernel lifts the outer VLAN tag out of a frame, so put it back."""
        frame, notes, _, _ = self._ends[1].recvmsg(MTU + 100, 64)
        status, tag, kind = struct.unpack("=I12xHH", notes[0][2][:20])
        return frame[:12] + struct.pack(">HH", kind, tag) + frame[12:] if status & _VLAN_VALID else frame

    def carry(self, frames: Sequence[bytes]) -> list[bytes]:
        """Pass frames through the switch, so few at a time that no queue can overflow."""
        carried = []
        for number, frame in enumerate(frames):
            self.send(frame)
            if number >= _IN_FLIGHT:
                carried.append(self.receive())
        return carried + [self.receive() for _ in range(len(frames) - len(carried))]
