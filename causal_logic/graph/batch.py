"""Many d-separation questions on a small graph, answered in one search.

Here the roles are swapped: each node holds an integer with one byte for each question. One operation on two such
integers takes a step along an edge for all the questions at once.
"""

from __future__ import annotations

from collections.abc import Sequence
from typing import TypeAlias

from causal_logic.graph.bits import Bits, Names, bad_names, named_twice

Question: TypeAlias = tuple[Names, Names, Names]

SMALL = 300  # nodes and edges in all; on a larger graph, one question at a time is faster


def separated_together(bits: Bits, questions: Sequence[Question]) -> list[bool]:
    starts, ends, given = _columns(bits, questions)
    parents, spouses = bits.parent_lists, bits.spouse_lists
    # The questions in which an open walk may leave each node along an arrow into it, and those in which one has
    # reached it at an arrowhead.
    rising, struck = starts, [0] * len(starts)
    touched, before = list(starts), None
    while before != (state := rising + struck):
        before = state
        for v in reversed(range(len(starts))):
            if going := rising[v]:
                for parent in parents[v]:
                    rising[parent] |= going & ~given[parent]
                for spouse in spouses[v]:
                    struck[spouse] |= going
        for v in range(len(starts)):
            coming = struck[v]
            for parent in parents[v]:
                coming |= touched[parent]
            struck[v] = coming
            rising[v] |= coming & given[v]
            touched[v] = (rising[v] | coming) & ~given[v]
    met = 0
    for reached, end in zip(touched, ends, strict=True):
        met |= reached & end
    return [not byte for byte in met.to_bytes(len(questions), "little")]


def _columns(bits: Bits, questions: Sequence[Question]) -> list[list[int]]:
    """For each of the three places and each node, the questions that put the node there."""
    starts, ends, given = places = [{name: bytearray(len(questions)) for name in bits.names} for _ in range(3)]
    try:
        for i, (x, y, z) in enumerate(questions):
            for name in (x,) if isinstance(x, str) else x:
                starts[name][i] = 1
            for name in (y,) if isinstance(y, str) else y:
                ends[name][i] = 1
            for name in (z,) if isinstance(z, str) else z:
                given[name][i] = 1
    except (KeyError, TypeError) as error:
        raise bad_names(error, bits.names) from None
    columns = [[int.from_bytes(column, "little") for column in place.values()] for place in places]
    for name, start, end, held in zip(bits.names, *columns, strict=True):
        if start & end or (start | end) & held:
            raise named_twice(name)
    return columns
