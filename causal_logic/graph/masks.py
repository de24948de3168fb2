"""Sets of nodes as integers, and the plain walk over them.

A table has one mask for each node: its parents, say. It costs n² bits, so a graph of more than `DENSE_LIMIT` nodes
keeps lists of indices in a `SparseTable`, which makes a mask only when one is asked for.
"""

from __future__ import annotations

from collections.abc import Collection, Iterator, Sequence
from itertools import compress, count
from typing import TypeAlias

DENSE_LIMIT = 16_000
_FEW = 24  # up to this many members, shifting beats a pass over all the bits
_DIGIT_VALUES = bytes.maketrans(b"01", b"\0\1")
_DIGITS = bytes.maketrans(b"\0\1", b"01")
_MEMBERS: list[list[int]] = [[]]  # of every small mask
for _bit in range(11):
    _MEMBERS += [[*lower, _bit] for lower in _MEMBERS]
_SMALL = len(_MEMBERS)

Lists: TypeAlias = Sequence[Sequence[int]]


def flags(mask: int, size: int = 0) -> bytes:
    """One byte for each node, at least `size` in all: 1 for the members of `mask`."""
    return bin(mask)[:1:-1].encode().translate(_DIGIT_VALUES).ljust(size, b"\0")


def members(mask: int) -> list[int]:
    """The indices in `mask`, ascending."""
    if mask < _SMALL:
        return _MEMBERS[mask][:]
    if mask.bit_count() > _FEW:
        return list(compress(count(), flags(mask)))
    found = []
    while mask:
        found.append(top := mask.bit_length() - 1)
        mask ^= 1 << top
    found.reverse()
    return found


def mask_of(indices: Collection[int]) -> int:
    """The mask that holds these indices."""
    if len(indices) > _FEW:
        octets = bytearray(max(indices) // 8 + 1)
        for i in indices:
            octets[i >> 3] |= 1 << (i & 7)
        return int.from_bytes(octets, "little")
    mask = 0
    for i in indices:
        mask |= 1 << i
    return mask


class SparseTable:
    """Reads like a list of masks, in memory that grows only with the edges."""

    def __init__(self, lists: Lists) -> None:
        self.lists = lists

    def __len__(self) -> int:
        return len(self.lists)

    def __getitem__(self, node: int) -> int:
        return mask_of(self.lists[node])

    def __iter__(self) -> Iterator[int]:
        return map(mask_of, self.lists)


Table: TypeAlias = Sequence[int] | SparseTable


def table_of(lists: Lists) -> Table:
    return SparseTable(lists) if len(lists) > DENSE_LIMIT else [mask_of(row) for row in lists]


def lists_of(table: Table) -> Lists:
    return table.lists if isinstance(table, SparseTable) else [members(row) for row in table]


def step(table: Table, mask: int) -> int:
    """The nodes one step from a member of `mask`."""
    if isinstance(table, SparseTable):
        return mask_of([w for v in members(mask) for w in table.lists[v]])
    reached = 0
    for v in _MEMBERS[mask] if mask < _SMALL else members(mask):
        reached |= table[v]
    return reached


def walk(table: Table, mask: int, stop: int = 0) -> int:
    """`mask` and the nodes any number of steps from it. Members of `stop` are reached but not walked through."""
    if isinstance(table, SparseTable):
        lists, queue = table.lists, members(mask & ~stop)
        is_reached, is_stop = bytearray(flags(mask, len(lists))), flags(stop, len(lists))
        for v in queue:
            for w in lists[v]:
                if not is_reached[w]:
                    is_reached[w] = 1
                    if not is_stop[w]:
                        queue.append(w)
        return int(is_reached.translate(_DIGITS)[::-1], 2)
    unseen = ~(mask | stop)
    todo = mask & ~stop
    while todo:
        v = todo.bit_length() - 1
        mask |= (row := table[v])
        row &= unseen
        unseen ^= row
        todo ^= row | 1 << v
    return mask
