"""d-separation, with bidirected edges, and an open path as the witness where it fails."""

from __future__ import annotations

from collections.abc import Iterable
from itertools import pairwise

from causal_logic.errors import SourceError
from causal_logic.graph.bits import Bits, Names
from causal_logic.graph.graph import Graph
from causal_logic.graph.masks import members
from causal_logic.graph.path import Path
from causal_logic.graph.reach import explore, relevant

__all__ = ["Path", "d_separated", "d_separated_many", "find_open_path", "open_path", "relevant", "separated"]


def d_separated(graph: Graph, x: Names, y: Names, given: Names = ()) -> bool:
    """Whether `given` closes every path between x and y. Each is a name or an iterable of names."""
    return separated(graph.bits, *disjoint_masks(graph.bits, x, y, given))


def d_separated_many(graph: Graph, queries: Iterable[tuple[Names, Names, Names]]) -> list[bool]:
    """`d_separated` for each (x, y, given)."""
    return [d_separated(graph, x, y, given) for x, y, given in queries]


def open_path(graph: Graph, x: Names, y: Names, given: Names = ()) -> Path | None:
    """A path from x to y that `given` leaves open, or None when they are separated."""
    return find_open_path(graph.bits, *disjoint_masks(graph.bits, x, y, given))


def disjoint_masks(bits: Bits, *groups: Names) -> list[int]:
    """The masks of groups of names that play different parts in one question."""
    masks, seen = [], 0
    for group in groups:
        masks.append(mask := bits.mask(group))
        if mask & seen:
            raise SourceError(f"{bits.names_of(mask & seen)[0]} stands in two places of the question; keep it in one")
        seen |= mask
    return masks


def separated(bits: Bits, x: int, y: int, given: int, cut: int = 0) -> bool:
    """`d_separated` on masks, without the edges out of `cut`. What is given is separated from everything."""
    x, y = x & ~given, y & ~given
    return not (x & y or relevant(bits, x, given | y, cut, y) & y)


def find_open_path(bits: Bits, x: int, y: int, given: int, cut: int = 0) -> Path | None:
    """`open_path` on masks, without the edges out of `cut`."""
    x, y = x & ~given, y & ~given
    came_from: dict[int, int] = {}
    ends = set(members(y))
    for state in explore(bits, x, given, bits.ancestors(x | y | given), cut, came_from):
        if state >> 1 in ends:
            states = [state]
            while came_from[states[-1]] != states[-1]:
                states.append(came_from[states[-1]])
            return _without_loops(bits, states[::-1], given | cut)
    return None


def _without_loops(bits: Bits, states: list[int], stop: int) -> Path:
    """The path left of an open walk. A loop ran to a given descendant and back, so its node is an open collider."""
    last_visit = {state >> 1: i for i, state in enumerate(states)}
    stopped = set(members(stop))
    nodes, arrows = [states[0] >> 1], []
    for i, (before, after) in enumerate(pairwise(states)):
        v, w = before >> 1, after >> 1
        if v == nodes[-1] and last_visit[v] == i:
            forward = v not in stopped and v in bits.parent_lists[w]
            nodes.append(w)
            arrows.append("<-" if not after & 1 else "->" if forward else "<->")
    return Path(tuple(bits.names[v] for v in nodes), tuple(arrows))
