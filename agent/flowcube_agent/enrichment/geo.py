"""AS and country for every row of a batch, so that they can be keys and filters.

A library call per packet would cost more than all the rest of the agent. So a kernel walks the file's search tree,
and the library decodes only the records that traffic reaches, once each.
"""

from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from flowcube_agent.batch import Rows
from flowcube_agent.enrichment.databases import Database
from flowcube_intents.addresses import unpack_address
from flowcube_sketches.arrays import read_only
from flowcube_sketches.jit import inline, kernel

_UNREAD = -1


def _children(database: Database) -> NDArray[np.int64]:
    """Each node's two children. One below the node count is a node, and any other stands for a record."""
    nodes, bits = database.metadata.node_count, database.metadata.record_size
    raw = np.fromfile(database.path, np.uint8, nodes * bits // 4).reshape(nodes, -1)
    words = np.zeros((nodes, 2, 4), np.uint8)
    width = bits // 8
    words[:, 0, -width:], words[:, 1, -width:] = raw[:, :width], raw[:, -width:]
    if bits == 28:
        words[:, 0, 0], words[:, 1, 0] = raw[:, 3] >> 4, raw[:, 3] & 15
    return words.view(">u4").reshape(nodes, 2).astype(np.int64)


@inline(checked=True)
def _descend(children: Any, node: int, address: Any, first_bit: int) -> int:
    for bit in range(first_bit, 128):
        if node < 0:
            break
        node = children[node, (address[bit >> 3] >> (7 - (bit & 7))) & 1]
    return node


@kernel(checked=True)
def _find(children: Any, ipv4_starts: Any, ipv6_root: int, addresses: Any, records: Any) -> None:
    for row in range(len(records)):
        address = addresses[row]
        mapped = address[10] == 255 and address[11] == 255
        for byte in range(10):
            mapped &= address[byte] == 0
        if mapped:
            node = _descend(children, ipv4_starts[address[12] * 256 + address[13]], address, 112)
        else:
            node = _descend(children, ipv6_root, address, 0)
        records[row] = ~node if node < 0 else 0


class _Tree:
    """One file's search tree. A child `~n` is record `n`, and record 0 stands for no record."""

    def __init__(self, database: Database) -> None:
        self._database = database
        children = _children(database)
        leaves = children >= len(children)
        pointers, numbers = np.unique(np.append(len(children), children[leaves]), return_inverse=True)
        children[leaves] = ~numbers[1:]
        self._children = children.astype(np.int32)
        has_ipv6 = database.metadata.ip_version == 6
        self._ipv6_root = 0 if has_ipv6 else ~0
        # IPv4 lies 96 zero bits below the root. A table takes the place of those and of its own first 16 bits.
        starts = np.zeros(1, np.int32)
        for depth in range(-96 if has_ipv6 else 0, 16):
            below = np.where(starts[:, None] < 0, starts[:, None], self._children[np.maximum(starts, 0)])
            starts = below.ravel() if depth >= 0 else below[:, 0]
        self._ipv4_starts = starts
        self._origins = np.full(len(pointers), _UNREAD, np.int64)
        self._origins[0] = 0

    def origins(self, addresses: NDArray[np.uint8]) -> NDArray[np.int64]:
        """For each address, its AS number, with the country's two letters in the 16 bits above."""
        records = np.empty(len(addresses), np.int64)
        _find(self._children, self._ipv4_starts, self._ipv6_root, read_only(addresses), records)
        unread = np.flatnonzero(self._origins[records] == _UNREAD)
        for record, first in zip(*np.unique(records[unread], return_index=True), strict=True):
            origin = self._database.origin(unpack_address(addresses[unread[first]].tobytes()))
            self._origins[record] = origin.as_number | int.from_bytes(origin.country.encode(), "little") << 32
        return self._origins[records]


class Geo:
    """Any thread may use it."""

    def __init__(self, databases: Sequence[Database]) -> None:
        self._trees = [_Tree(database) for database in reversed(databases)]

    def fill(self, rows: Rows) -> None:
        """Set `src_as`, `dst_as` and `src_country`. Where no file knows the AS, the one from a flow export stays."""
        for tree in self._trees:
            source, destination = tree.origins(rows["src_ip"]), tree.origins(rows["dst_ip"])
            for column, values in (
                (rows["src_as"], source.astype(np.uint32)),
                (rows["dst_as"], destination.astype(np.uint32)),
                (rows["src_country"].view("<u2")[:, 0], (source >> 32).astype(np.uint16)),
            ):
                np.copyto(column, values, where=values != 0)
