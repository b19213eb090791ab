"""The one packet parser: frames from files, rings and sFlow samples become rows."""

import functools
from collections.abc import Callable

import numpy as np

from flowcube_agent.batch import ROW, ROW_BYTES, Batch, Fragment, Rows, Skip
from flowcube_agent.frames import Bytes, Frames, Index
from flowcube_agent.headers.ip import read_ip
from flowcube_agent.headers.links import CUT, LINK_SLL, LINK_SLL2, cooked_origin, enter_link, find_ip
from flowcube_agent.headers.tunnels import enter_tunnel
from flowcube_sketches.arrays import read_only
from flowcube_sketches.jit import kernel
from flowcube_sketches.vectors import store64

MAX_TUNNELS = 4
"""Tunnels within one another that are opened."""

# glibc gives freed memory back to the kernel, so each batch would fault its pages in anew, which is slow.
# It stops doing so for anything smaller than the largest block that it has seen freed.
np.empty(24 << 20, np.uint8)


def parse(frames: Frames, inner: bool = False) -> Rows:
    """One row for each frame, from its outermost IP header or from the innermost that can be read."""
    rows = np.empty(len(frames.index), ROW)
    _parser(inner)(read_only(frames.data), frames.index, rows, rows.view(np.uint8))
    return rows


def parse_batch(frames: Frames, overloaded: bool = False) -> Batch:
    """It is valid for as long as the frames are."""
    return Batch(parse(frames), functools.cache(lambda: parse(frames, inner=True)), overloaded=overloaded)


@functools.cache
def _parser(inner: bool) -> Callable[[Bytes, Index, Rows, Bytes], None]:
    """Two kernels from one source, so that the usual one holds no code for tunnels."""

    @kernel
    def parse_frames(data: Bytes, index: Index, rows: Rows, cells: Bytes) -> None:
        for number in range(len(index)):
            frame, row, cell = index[number], rows[number], number * ROW_BYTES
            for word in range(0, ROW_BYTES, 8):
                store64(cells, cell + word, 0)
            start, link = frame.start, frame.link
            end, wire_end = start + frame.captured, start + max(frame.captured, frame.wire)

            kind, at = enter_link(data, start, end, link)
            egress, interface = frame.egress != 0, frame.interface
            if (link == LINK_SLL) | (link == LINK_SLL2) and kind != CUT:
                egress, interface = cooked_origin(data, start, link)
            row.time, row.packets = frame.time, 1
            row.in_interface, row.out_interface = (0, interface) if egress else (interface, 0)

            skip, at, vlan = find_ip(data, at, end, kind)
            if not skip:
                skip, at, end = read_ip(data, at, end, wire_end, row, cells, cell)
            if skip:
                row.skipped, row.bytes = skip, wire_end - start
                continue
            row.vlan, row.transport = frame.vlan or vlan, at - start

            if inner:
                for _ in range(MAX_TUNNELS):
                    # Only the first fragment shows the inner header, whose length covers the later ones as well.
                    if row.fragment != Fragment.WHOLE.value:
                        break
                    kind, at = enter_tunnel(data, at, end, row.protocol)
                    skip, at, vlan = find_ip(data, at, end, kind)
                    if not skip:
                        skip, at, end = read_ip(data, at, end, wire_end, row, cells, cell)
                    if skip != Skip.NONE.value:
                        break
                    row.vlan, row.transport = vlan or row.vlan, at - start

    return parse_frames
