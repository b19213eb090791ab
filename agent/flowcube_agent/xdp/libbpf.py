"""The few calls into libbpf that XDP needs. Whatever they make in the kernel ends with its last file descriptor."""

import ctypes
import errno
import os
import re
import struct
import weakref
from collections.abc import Mapping
from functools import cache
from pathlib import Path
from typing import Any

from flowcube_sketches.errors import DeniedError, UnavailableError

# From linux/bpf.h and capability.h.
ARRAY, ARRAY_OF_MAPS, RING_BUFFER = 2, 12, 27
MAPPABLE, ATTACH_XDP = 1 << 10, 37
NET_ADMIN, SYS_ADMIN, PERFMON, BPF = 1 << 12, 1 << 21, 1 << 38, 1 << 39

MAP_OPTIONS = struct.Struct("N16xII")
"""The start of `bpf_map_create_opts`: its size, the inner map and the flags."""
LOG_BYTES = 1 << 20
NEEDS_PRIVILEGES = (
    "XDP needs CAP_BPF, CAP_PERFMON and CAP_NET_ADMIN outside any user namespace; run as root, or give the service "
    "those three (systemd: AmbientCapabilities=CAP_BPF CAP_PERFMON CAP_NET_ADMIN)"
)


class Descriptor:
    """Of a map, a program or a link. It is closed by `close`, or once nothing refers to it."""

    def __init__(self, number: int) -> None:
        self.number, self.close = number, weakref.finalize(self, os.close, number)


class Fence:
    """Waits for every eBPF program that is running to end, as the kernel does when a map of maps is written."""

    def __init__(self) -> None:
        self._inner = create_map(ARRAY, 4, 1)
        self._outer = create_map(ARRAY_OF_MAPS, 4, 1, inner=self._inner)

    def wait(self) -> None:
        key, value = ctypes.byref(ctypes.c_int(0)), ctypes.byref(ctypes.c_int(self._inner.number))
        _checked(library().bpf_map_update_elem(self._outer.number, key, value, ctypes.c_uint64(0)), "write a map")


@cache
def library() -> Any:
    try:
        libbpf = ctypes.CDLL("libbpf.so.1")
    except OSError:
        raise UnavailableError("XDP needs Linux and libbpf 1.0 or later (Debian: apt install libbpf-dev)") from None
    for name in ("open_mem", "find_map_by_name", "find_program_by_name"):
        getattr(libbpf, f"bpf_object__{name}").restype = ctypes.c_void_p
    libbpf.libbpf_set_print(None)
    return libbpf


def check_privileges() -> None:
    """Without CAP_PERFMON, the kernel would only say that the program is unsafe."""
    held = int(re.findall(r"CapEff:\s*(\w+)", Path("/proc/thread-self/status").read_text())[0], 16)
    if not all(held & (needed | SYS_ADMIN) for needed in (NET_ADMIN, PERFMON, BPF)):
        raise DeniedError(NEEDS_PRIVILEGES)


def create_map(
    kind: int, value_bytes: int, entries: int, *, flags: int = 0, inner: Descriptor | None = None
) -> Descriptor:
    options = MAP_OPTIONS.pack(MAP_OPTIONS.size, inner.number if inner else 0, flags)
    result = library().bpf_map_create(kind, b"flowcube", 4 if value_bytes else 0, value_bytes, entries, options)
    return Descriptor(_checked(result, f"make a map of {max(1, value_bytes) * entries:,} bytes"))


def load(elf: bytes, maps: Mapping[str, Descriptor]) -> Descriptor:
    """The program `flowcube` of an object file, working on these maps."""
    libbpf, log = library(), ctypes.create_string_buffer(LOG_BYTES)
    handle = ctypes.c_void_p(libbpf.bpf_object__open_mem(elf, ctypes.c_size_t(len(elf)), None))
    if not handle:
        raise UnavailableError("libbpf cannot read what clang made of the XDP program; it may be too old for it")
    try:
        for name, descriptor in maps.items():
            declared = ctypes.c_void_p(libbpf.bpf_object__find_map_by_name(handle, name.encode()))
            _checked(libbpf.bpf_map__reuse_fd(declared, descriptor.number), "share a map")
        program = ctypes.c_void_p(libbpf.bpf_object__find_program_by_name(handle, b"flowcube"))
        libbpf.bpf_program__set_log_buf(program, log, ctypes.c_size_t(LOG_BYTES))
        result = libbpf.bpf_object__load(handle)
        verdict = log.value.decode(errors="replace").splitlines()[-3:]
        _checked(result, "load the XDP program, which needs Linux 6.0 or later", *verdict)
        return Descriptor(os.dup(libbpf.bpf_program__fd(program)))
    finally:
        libbpf.bpf_object__close(handle)


def attach(program: Descriptor, index: int, interface: str) -> Descriptor:
    """A link. The kernel lets it replace no other program, and lets no other program replace it."""
    result = library().bpf_link_create(program.number, index, ATTACH_XDP, None)
    if -result in (errno.EBUSY, errno.EEXIST):
        raise UnavailableError(f"{interface} has another XDP program, which stays; use `capture` to count beside it")
    return Descriptor(_checked(result, f"attach to {interface}"))


def replace(link: Descriptor, program: Descriptor) -> None:
    """Each packet meets either the link's old program or the new one."""
    _checked(library().bpf_link_update(link.number, program.number, None), "replace the XDP program")


def linked_index(link: Descriptor) -> int:
    """The index of the link's interface. 0 once that is gone, or someone has detached the link."""
    return int(re.findall(r"ifindex:\s*(\d+)", Path(f"/proc/self/fdinfo/{link.number}").read_text())[0])


def _checked(result: int, action: str, *details: str) -> int:
    if result == -errno.EPERM:
        raise DeniedError(NEEDS_PRIVILEGES)
    if result < 0:
        raise UnavailableError("; ".join([f"cannot {action}: {os.strerror(-result)}", *details]))
    return result
