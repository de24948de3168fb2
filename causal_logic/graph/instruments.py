"""Conditional instruments.

Z is an instrument given W when neither descends from the treatment, Z is connected to the treatment given W, and Z is
separated from the outcome given W once the edges out of the treatment are removed.

For one Z, whether some W among the ancestors will do is settled by the separator nearest to the outcome, and if any
instrument exists then one of that kind does (van der Zander, Textor and Liśkiewicz 2015). Other instruments are tied to
the treatment only by given colliders. Finding those is NP-hard, so they come last.
"""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterator

from causal_logic.graph.bits import Bits
from causal_logic.graph.listing import Spend, unlimited
from causal_logic.graph.masks import members, step
from causal_logic.graph.separation import separated
from causal_logic.graph.separators import Separation


def nearest_instruments(
    bits: Bits, x: int, y: int, must: int = 0, never: int = 0, spend: Spend = unlimited
) -> Iterator[tuple[int, int]]:
    """(index of Z, mask of W): one minimal W for each Z that has one among the ancestors, latest Z first."""
    usable = _usable(bits, x, y, never)
    if not must & ~usable:
        for z, _, given in _candidates(Separation(bits, y, 0, usable, must, x), x, spend):
            yield z, given


def list_instruments(
    bits: Bits, x: int, y: int, must: int = 0, never: int = 0, spend: Spend = unlimited
) -> Iterator[tuple[int, int]]:
    """(index of Z, mask of W) for every instrument and every minimal W that holds `must`."""
    usable = _usable(bits, x, y, never)
    if must & ~usable:
        return
    found: defaultdict[int, list[int]] = defaultdict(list)
    pending: set[tuple[int, int, int]] = set()
    # A chain is the given nodes that open the colliders on a path from x, and the last of them. Each is itself an
    # instrument given those before it. All sets of n nodes are known once the chains of n nodes have been followed.
    chains = {(must, x | must): None}
    while chains:
        longer: dict[tuple[int, int], None] = {}
        for opened, last in chains:
            tasks = []
            for z, task, given in _candidates(Separation(bits, y, 0, usable, opened, x), last, spend):
                longer[opened | 1 << z, 1 << z] = None
                if opened == must:
                    found[z].append(given)
                    yield z, given
                tasks.append((z, task))
            for z, task in tasks:
                for given in _further_sets(task, found[z], spend):
                    if opened == must:
                        found[z].append(given)
                        yield z, given
                    else:
                        pending.add((given.bit_count(), z, given))
        chains = longer
        known = next(iter(chains))[0].bit_count() if chains else len(bits.names)
        for entry in sorted(entry for entry in pending if entry[0] <= known):
            pending.remove(entry)
            _, z, given = entry
            if all(smaller & ~given for smaller in found[z]):
                found[z].append(given)
                yield z, given


def _usable(bits: Bits, x: int, y: int, never: int) -> int:
    return bits.everything & ~(bits.descendants(x) | bits.latent | y | never)


def _candidates(base: Separation, last: int, spend: Spend) -> Iterator[tuple[int, Separation, int]]:
    """The instruments that share a cause with `last`, each with its task and the nearest set that serves it."""
    bits, stop = base.bits, base.must | base.cut
    causes = bits.ancestors(last, stop & ~last) & ~stop | last
    related = bits.descendants(causes | step(bits.spouses, causes), stop)
    for z in reversed(members(related & base.allowed & ~stop)):
        task = base._replace(y=1 << z, allowed=base.allowed & ~(1 << z))
        spend(task.work())
        if (given := task.nearest()) is not None and not separated(bits, base.cut, task.y, given):
            yield z, task, given


def _further_sets(task: Separation, known: list[int], spend: Spend) -> Iterator[int]:
    """The task's minimal separators that leave the instrument connected and contain no set already known."""
    if all(smaller & ~task.must for smaller in known):
        for given in task.minimal(spend):
            if all(smaller & ~given for smaller in known) and not separated(task.bits, task.cut, task.y, given):
                yield given
