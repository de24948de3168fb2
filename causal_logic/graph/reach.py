"""The reachability core: which members of a set do the open paths from x run into?

A path is open given Z when each collider on it is in Z or has a descendant there, and no other node on it is in Z.
Every criterion in the package is a few calls of `relevant`; `explore` also keeps the way back, for a witness.

In both, `cut` holds nodes whose outgoing directed edges are vetoed, which spares a copy of the graph.
"""

from __future__ import annotations

from collections.abc import Iterator

from causal_logic.graph.bits import FEW_STOPS, Bits
from causal_logic.graph.masks import flags, mask_of, members, step


def relevant(bits: Bits, x: int, given: int, cut: int = 0, until: int = 0) -> int:
    """The least subset of `given` that separates x from the rest of `given`.

    The search may end early, with part of the answer, once it has found a member of `until`.
    """
    given &= ~x
    if not bits.dense or given.bit_count() > FEW_STOPS:
        return connected(bits, x, given, bits.ancestors(x | given), cut) & given
    # A node's block is its ancestors, stopping at `given`. Open paths join exactly the blocks that overlap.
    stop, lineage, confounded = given | cut, bits.lineage, bits.confounded
    reached = bits.ancestors(x, stop & ~x)
    found, side = reached & ~cut, reached & ~stop | x
    waiting, blocks = members(given), {}
    grown = side
    while grown and not found & until:
        if grown & confounded:
            grown |= step(bits.spouses, grown & confounded)
        rim, grown = grown, 0
        for z in waiting:
            if lineage[z] & rim and not side >> z & 1:
                if z not in blocks:
                    blocks[z] = bits.ancestors(1 << z, stop ^ 1 << z)
                block = blocks[z] & ~stop | 1 << z
                if block & rim:
                    found |= blocks[z] & ~cut | block
                    grown |= block & ~side
                    side |= block
    return found & given


def connected(bits: Bits, x: int, given: int, within: int, cut: int = 0) -> int:
    """x, and the nodes that an open walk from x reaches while it stays `within` a set closed under ancestors."""
    return mask_of({state >> 1 for state in explore(bits, x, given, within, cut, {})})


def explore(bits: Bits, x: int, given: int, within: int, cut: int, came_from: dict[int, int]) -> Iterator[int]:
    """Follow the open walks from x that stay `within` a set of nodes, shortest first.

    A state is twice a node, plus one if the walk came in at an arrowhead. `came_from` gains each state's predecessor.
    """
    size = len(bits.names)
    parents, children, spouses = bits.parent_lists, bits.child_lists, bits.spouse_lists
    is_given, is_inside, is_cut = flags(given, size), flags(within, size), flags(cut, size)
    queue = [2 * v for v in members(x)]
    came_from.update(zip(queue, queue, strict=True))
    for state in queue:
        yield state
        v = state >> 1
        onward = [] if is_given[v] or is_cut[v] else [2 * w + 1 for w in children[v] if is_inside[w]]
        if state & 1 == is_given[v]:  # a collider that is given, or a non-collider that is not
            onward += [2 * w for w in parents[v] if not is_cut[w]]
            onward += [2 * w + 1 for w in spouses[v] if is_inside[w]]
        for following in onward:
            if following not in came_from:
                came_from[following] = state
                queue.append(following)
