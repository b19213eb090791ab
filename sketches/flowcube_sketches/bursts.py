"""A small front table that sums bursts and frequent keys, so that slower counters get one update for many packets."""

from typing import NamedTuple

import numpy as np

from flowcube_sketches.arrays import Counts, Words
from flowcube_sketches.hashing import Secret, hash_rows, spread
from flowcube_sketches.jit import inline, kernel
from flowcube_sketches.key_rows import copy_key, same_key
from flowcube_sketches.vectors import scratch

BATCH = 256


class Rows(NamedTuple):
    keys: Words
    weights: Counts


@kernel
def gather(front: Rows, secret: Secret, words: Words, weights: Counts, out: Rows) -> int:
    """Sum each key in its slot of the front table, until another key needs the slot. Returns how many left it."""
    hashes, count = scratch(np.uint64, BATCH), np.uint64(0)
    for start in range(0, len(words), BATCH):
        size = min(BATCH, len(words) - start)
        hash_rows(words, start, size, secret, hashes)
        for offset in range(np.uint64(size)):
            row, slot = np.uint64(start) + offset, spread(hashes[offset], len(front.weights))
            if words.shape[1] == 1:  # A short key is cheaper to move than to branch on.
                key, held = words.flat[row], front.keys.flat[slot]
                out.keys.flat[count], front.keys.flat[slot] = held, key
                leaves = key != held
            else:
                leaves = not same_key(front.keys, slot, words, row)
                if leaves:
                    copy_key(out.keys, count, front.keys, slot)
                    copy_key(front.keys, slot, words, row)
            out.weights[count] = weight = front.weights[slot]
            front.weights[slot] = weights[row] + (0 if leaves else weight)
            count += np.uint64(leaves)
    return int(np.int64(count))


@inline
def pass_on(rows: Rows, row: np.uint64, weight: int, passed: np.uint64) -> np.uint64:
    """If a row has weight left, append it to the `passed` rows at the start. Returns their new number."""
    rows.weights[passed] = weight
    if rows.keys.shape[1] == 1:
        rows.keys.flat[passed] = rows.keys.flat[row]
    elif weight:
        copy_key(rows.keys, passed, rows.keys, row)
    return passed + np.uint64(weight > 0)
