"""The parity construction for a hedge (Shpitser and Pearl 2006), with noise that makes the law positive.

Each variable is the parity of its parents. In the core the hidden causes join the hedge in a tree, and each is a fair
coin that two members read. So the hedge's law is even but for one thing: the parity of all its members and their
parents, which is the same if the edges between its inner and outer parts are cut. An intervention shows the cut.
"""

from __future__ import annotations

from collections.abc import Collection, Iterator
from dataclasses import replace

import numpy as np

from causal_logic.exact.mechanisms import Mechanism, Mechanisms, settle
from causal_logic.identification.counterexample.task import Pair, Task

TRIES = 8


def parity_pairs(task: Task, hedge: Collection[str], inner: Collection[str]) -> Iterator[Pair]:
    """Candidates, which differ in who reads across the cut and in which levels count as odd."""
    outer, blank = set(hedge) - set(inner), task.blank(2)
    entering = [(parent, name) for name in inner for parent in task.dag.pred[name]]
    arrows = {edge for edge in entering if edge[0] in outer}
    causes = {cause for cause, _ in entering if cause in task.hidden and outer & set(task.dag.succ[cause])}
    arcs = {edge for edge in entering if edge[0] in causes}
    exact = {*task.hidden, *hedge} - {max(inner, key=task.order.index)}  # one noisy member makes the hedge positive
    slip = 0.5 / max(5, len(task.order) - len(exact))
    random = np.random.default_rng(0)
    for attempt in range(TRIES):
        odd = {name: random.integers(len(blank[name].levels)) if attempt else -1 for name in task.order}
        for moved in (arrows, set(), {edge for edge in sorted(arrows) if random.random() < 0.5}):
            first, second = (
                {name: _parity(task, blank, name, odd, cut, 0 if name in exact else slip) for name in task.order}
                for cut in (moved, arcs | arrows - moved)
            )
            yield first, second


def _parity(
    task: Task, blank: Mechanisms, name: str, odd: dict[str, int], cut: set[tuple[str, str]], slip: float
) -> Mechanism:
    """One level of each variable is odd. The even ones are equally likely."""
    mechanism = blank[name]
    axes = (*mechanism.parents, name)
    *bits, own = np.ix_(*(np.eye(len(blank[axis].levels), dtype=int)[odd[axis]] for axis in axes))
    parity = sum(bit * ((parent, name) not in cut) for parent, bit in zip(mechanism.parents, bits, strict=True)) % 2
    chances = np.where(own == parity, 1 - slip, slip) if bits or name not in task.hidden else 0.5
    table = chances / np.where(own, 1, max(1, own.size - 1))
    return settle(task.study, name, replace(mechanism, table=table))
