"""Spreads each flow over the windows that it lasted through, so that none shows more than its link can carry."""

from collections.abc import Iterator

import numpy as np
from numpy.typing import NDArray

from flowcube_agent.batch import ROW, Rows
from flowcube_sketches.jit import kernel

PIECES = 4096
"""The least room for pieces. One flow has at most one for each second of the greatest lateness."""
MILLISECOND = 10**6


def spread(rows: Rows, durations: NDArray[np.int64], step: int) -> Iterator[Rows]:
    """Take out of each row, and yield, what lies before its last multiple of `step` milliseconds.

    A row's time is its flow's end. Packets are taken to be evenly spaced and equally large, and totals stay exact.
    """
    done, pieces = 0, np.empty(max(len(rows), PIECES), ROW)
    while done < len(rows):
        done, count = _cut(rows, durations, step, done, pieces)
        if count:
            yield pieces[:count]


@kernel(checked=True)
def _cut(rows: Rows, durations: NDArray[np.int64], step: int, first: int, pieces: Rows) -> tuple[int, int]:
    count = 0
    for number in range(first, len(rows)):
        row, duration = rows[number], durations[number]
        if not duration:
            continue
        if duration > (len(pieces) - count - 2) * step:
            return number, count
        end = row.time // MILLISECOND
        start, packets, octets = end - duration, row.packets, row.bytes
        # Some firewalls count only bytes.
        units = packets or octets
        pace, size, units_taken, bytes_taken = (units - 1) / duration, octets / max(units, 1), 0, 0
        for edge in range(start - start % step + step, end + 1, step):
            units_before = min(int(np.ceil((edge - start) * pace)), units - 1)
            if units_before > units_taken:
                bytes_before = int(units_before * size)
                pieces[count] = row
                piece = pieces[count]
                piece.time, piece.bytes = (edge - 1) * MILLISECOND, bytes_before - bytes_taken
                piece.packets = units_before - units_taken if packets else 0
                units_taken, bytes_taken, count = units_before, bytes_before, count + 1
        row.packets, row.bytes = packets - units_taken if packets else 0, octets - bytes_taken
    return len(rows), count
