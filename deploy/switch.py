"""Runs in p4lang's image: a two-port bmv2 switch, and the compiler for the agent, whose image has none.

The container has no network. Frames, P4Runtime and programs reach it through Unix sockets in /lab.
`switch.py compile ARGUMENT...` is the agent's side: it acts as p4c-bm2-ss in the current folder.
"""

import fcntl
import os
import socket
import stat
import struct
import subprocess
import sys
import tempfile
import threading
from contextlib import suppress
from multiprocessing.connection import Client, Listener
from pathlib import Path

COMPILER, FRAMES, P4RUNTIME = "/lab/compiler", "/lab/frames", "/lab/p4runtime"
# From linux/if_tun.h, if.h and sockios.h.
TUNSETIFF, TAP_WITHOUT_PREFIX, SIOCSIFFLAGS, UP = 0x400454CA, 0x1002, 0x8914, 1


def read_files(folder: Path) -> dict[str, bytes]:
    return {str(path.relative_to(folder)): path.read_bytes() for path in folder.rglob("*") if path.is_file()}


def write_files(folder: Path, files: dict[str, bytes]) -> None:
    for name, content in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_bytes(content)


def ask_compiler(arguments: list[str]) -> int:
    with Client(COMPILER) as connection:
        connection.send((arguments, read_files(Path())))
        code, messages, files = connection.recv()
    write_files(Path(), files)
    sys.stderr.write(messages)
    return int(code)


def serve_compiler(listener: Listener) -> None:
    while True:
        with suppress(EOFError, ConnectionError), listener.accept() as agent, tempfile.TemporaryDirectory() as folder:
            arguments, files = agent.recv()
            write_files(Path(folder), files)
            done = subprocess.run(["p4c-bm2-ss", *arguments], cwd=folder, capture_output=True, text=True)
            agent.send((done.returncode, done.stderr, read_files(Path(folder))))


def open_tap(name: str) -> int:
    """A new interface. What is written to the descriptor arrives on it, and what it sends can be read."""
    with suppress(FileExistsError):
        os.mknod("/dev/tun", stat.S_IFCHR | 0o600, os.makedev(10, 200))
    tap = os.open("/dev/tun", os.O_RDWR)
    fcntl.ioctl(tap, TUNSETIFF, struct.pack("16sH22x", name.encode(), TAP_WITHOUT_PREFIX))
    with socket.socket() as control:
        fcntl.ioctl(control, SIOCSIFFLAGS, struct.pack("16sH22x", name.encode(), UP))
    return tap


def feed(tap: int) -> None:
    with socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM) as frames:
        frames.bind(FRAMES)
        while True:
            os.write(tap, frames.recv(65536))


def drain(tap: int) -> None:
    """The health check looks at when a sample last came out. The kernel's own frames are all multicast."""
    while frame := os.read(tap, 65536):
        if not frame[0] & 1:
            Path("/tmp/forwarded").touch()


def run_switch() -> int:
    os.umask(0)  # The agent and the samples connect as another user.
    for address in (COMPILER, FRAMES, P4RUNTIME):
        Path(address).unlink(missing_ok=True)
    for work, source in ((serve_compiler, Listener(COMPILER)), (feed, open_tap("port1")), (drain, open_tap("port2"))):
        threading.Thread(target=work, args=(source,), daemon=True).start()
    ports, target = "-i 1@port1 -i 2@port2", f"--grpc-server-addr unix:{P4RUNTIME} --cpu-port 255"
    return subprocess.call(f"simple_switch_grpc --no-p4 {ports} -- {target}".split())


if __name__ == "__main__":
    sys.exit(ask_compiler(sys.argv[2:]) if sys.argv[1:2] == ["compile"] else run_switch())
