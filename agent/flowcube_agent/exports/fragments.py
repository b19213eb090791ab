"""Joins the IP fragments of export datagrams in a capture, as the kernel does for a listener."""

import struct

import numpy as np
from numpy.typing import NDArray

from flowcube_agent.batch import Rows
from flowcube_agent.frames import FRAME, Frames
from flowcube_intents.addresses import MAPPED_PREFIX

MAX_PENDING = 256
MAX_FRAGMENTS = 128
"""Of one datagram."""


class Reassembly:
    def __init__(self) -> None:
        self._pending: dict[tuple[bytes, bytes, int], dict[int, tuple[bytes, bool]]] = {}
        self._given_up = 0

    def add(self, frames: Frames, rows: Rows, places: NDArray[np.intp]) -> tuple[Frames, Rows]:
        """The datagrams that these fragments complete, as frames that start at the UDP header."""
        datagrams, lasts = [], []
        for place in places:
            start, row = frames.index[place]["start"], rows[place]
            frame = frames.data[start : start + frames.index[place]["captured"]].tobytes()
            if datagram := self._add(frame[: row["transport"]], frame[row["transport"] :], row):
                datagrams.append(datagram)
                lasts.append(place)
        index, joined = np.zeros(len(lasts), FRAME), rows[lasts]
        index["captured"] = [len(datagram) for datagram in datagrams]
        index["start"] = np.cumsum(index["captured"]) - index["captured"]
        joined["transport"], joined["src_port"] = 0, [int.from_bytes(datagram[:2]) for datagram in datagrams]
        return Frames(np.frombuffer(b"".join(datagrams), np.uint8), index), joined

    def abandon(self) -> int:
        """How many datagrams were never completed."""
        return self._given_up + len(self._pending)

    def _add(self, headers: bytes, payload: bytes, row: np.void) -> bytes | None:
        """Exporters send no IP options and no other extension headers, so the fields lie at fixed distances."""
        source = row["src_ip"].tobytes()
        if source.startswith(MAPPED_PREFIX):
            number, place = struct.unpack("!HH", headers[-16:-12])
            offset, more, size = (place & 0x1FFF) * 8, bool(place & 0x2000), row["bytes"] - 20
        else:
            place, number = struct.unpack("!HI", headers[-6:])
            offset, more, size = place & 0xFFF8, bool(place & 1), row["bytes"] - 48
        key = source, row["dst_ip"].tobytes(), number
        pieces = self._pending.setdefault(key, {})
        if 0 < size <= len(payload) and len(pieces) < MAX_FRAGMENTS:
            pieces[offset] = payload[:size], more
        datagram, more = b"", True
        while more and len(datagram) in pieces:
            piece, more = pieces[len(datagram)]
            datagram += piece
        if not more:
            del self._pending[key]
            return datagram
        if len(self._pending) > MAX_PENDING:
            del self._pending[next(iter(self._pending))]
            self._given_up += 1
        return None
