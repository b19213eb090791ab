"""The interfaces that a device's program is attached to."""

import ctypes
import fcntl
import socket
import struct
from collections.abc import Collection
from contextlib import suppress

from flowcube_agent.sources.netlink import interface_index
from flowcube_agent.sources.ring import HARDWARE_ETHERNET, HARDWARE_LOOPBACK
from flowcube_agent.xdp import libbpf
from flowcube_sketches.errors import FlowcubeError, UnavailableError

# From linux/sockios.h and ethtool.h.
GET_HARDWARE_ADDRESS, ETHTOOL, GET_FLAGS, RX_VLAN = 0x8927, 0x8946, 0x25, 1 << 8


class Links:
    """The kernel detaches a link when its descriptor is closed, so none outlives this process."""

    def __init__(self) -> None:
        self._links: dict[str, tuple[libbpf.Descriptor, libbpf.Descriptor]] = {}
        """By interface, the link and its program."""

    def __contains__(self, interface: str) -> bool:
        return interface in self._links

    def keep(self, interface: str, program: libbpf.Descriptor) -> None:
        """Have the program run on the interface. Raises if it does not, or has not ever since the last call."""
        try:
            index = interface_index(interface)
            if interface in self._links:
                link, running = self._links[interface]
                if libbpf.linked_index(link) != index:
                    raise UnavailableError(f"{interface} was replaced, or someone detached the XDP program from it")
                if running is not program:
                    libbpf.replace(link, program)
            else:
                _check_ethernet(interface)
                link = libbpf.attach(program, index, interface)
        except FlowcubeError:
            self.keep_only(self._links.keys() - {interface})
            raise
        self._links[interface] = link, program

    def keep_only(self, interfaces: Collection[str]) -> None:
        for interface in self._links.keys() - interfaces:
            self._links.pop(interface)[0].close()


def strips_tags(interface: str) -> bool:
    """Whether the card takes VLAN tags out of frames before XDP sees them."""
    question = (ctypes.c_uint32 * 2)(GET_FLAGS, 0)
    with suppress(UnavailableError):  # It is gone, which `Links.keep` reports.
        _ask(interface, ETHTOOL, ctypes.addressof(question))
    return bool(question[1] & RX_VLAN)


def _check_ethernet(interface: str) -> None:
    (hardware,) = struct.unpack_from("H", _ask(interface, GET_HARDWARE_ADDRESS), 16)
    if hardware not in (HARDWARE_ETHERNET, HARDWARE_LOOPBACK):
        raise UnavailableError(f"XDP reads Ethernet frames, and {interface} has none; use `capture` for it")


def _ask(interface: str, request: int, address: int = 0) -> bytes:
    try:
        with socket.socket(type=socket.SOCK_DGRAM) as kernel:
            return fcntl.ioctl(kernel, request, struct.pack("16sP16x", interface.encode(), address))
    except OSError as error:
        raise UnavailableError(f"cannot ask about {interface}: {error.strerror}") from None
