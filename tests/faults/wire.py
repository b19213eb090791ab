"""Steady traffic for one device, and the truth about it."""

import random
import socket
import struct
import threading
from collections import Counter, defaultdict

from tests.support.packets import UDP, ethernet, ipv4, udp

PORTS = range(1, 901)
"""Few enough that no report or rollup has to leave one out."""
BURST, PAUSE = 4, 0.04
_ALL_PROTOCOLS, _SO_TIMESTAMPNS = 3, 35


class Wire:
    """Sends frames from the namespace `outside` to the interface `name` in `inside`, where an agent captures them.

    A socket beside the agent's reads the kernel's time stamp of each, so the truth is exact for every second.
    """

    def __init__(self, name, inside, outside, seed):
        self.bytes = defaultdict(Counter)
        """By second and port."""
        self._random, self._stop = random.Random(f"{seed} {name}"), threading.Event()
        inside.link(name, outside, name)
        self._witness, self._sender = _raw_socket(inside, name), _raw_socket(outside, name)
        self._witness.setsockopt(socket.SOL_SOCKET, _SO_TIMESTAMPNS, 1)
        self._thread = threading.Thread(target=self._send, name=name)

    def __enter__(self):
        self._thread.start()
        return self

    def __exit__(self, *_):
        self._stop.set()
        self._thread.join()
        self._witness.close()
        self._sender.close()

    def _send(self):
        while not self._stop.wait(PAUSE):
            for _ in range(BURST):
                port = self._random.choice(PORTS)
                packet = ipv4(udp(dst_port=port, payload=bytes(self._random.randrange(40, 1400))), UDP)
                self._sender.send(ethernet(packet))
                ((_, _, stamp),) = self._witness.recvmsg(1, 64)[1]
                self.bytes[struct.unpack("ll", stamp)[0]][port] += len(packet)


def _raw_socket(namespace, interface):
    with namespace.entered():
        raw = socket.socket(socket.AF_PACKET, socket.SOCK_RAW, 0)
    raw.bind((interface, _ALL_PROTOCOLS))
    return raw
