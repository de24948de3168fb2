"""Who follows a regime at one step, and with what weights, measured in one pass over the table."""

from __future__ import annotations

from collections.abc import Sequence
from functools import partial, reduce
from typing import NamedTuple

import numpy as np

from causal_logic.estimation.equations.nodes import MASS, ONE, Quantity
from causal_logic.estimation.equations.reductions import units
from causal_logic.estimation.equations.run import Run
from causal_logic.estimation.models.scope import Scope
from causal_logic.estimation.sequential.weights import Weights
from causal_logic.formula.arrays import Array

BIN_SHIFT = 51  # what is left of a float is its exponent and first bit: bins begin at 1, 1.5, 2, 3, 4, 6 and so on


class Spread(NamedTuple):
    """The weights that are above 0."""

    least: float
    most: float
    sums: Array  # of the units, and with sampling weights: of the weights, of their squares, and of the units
    bins: Array

    @property
    def units(self) -> int:
        return round(float(self.sums[0]))

    @property
    def effective_size(self) -> float:
        return float(self.sums[1] ** 2 / self.sums[2]) if self.units else 0.0

    def joined(self, other: Spread) -> Spread:
        least, most = min(self.least, other.least), max(self.most, other.most)
        return Spread(least, most, self.sums + other.sums, self.bins + other.bins)


class Following(NamedTuple):
    reached: int
    least_chance: float  # of an assigned value; above 1 if there is none
    weights: Spread

    def joined(self, other: Following) -> Following:
        least = min(self.least_chance, other.least_chance)
        return Following(self.reached + other.reached, least, self.weights.joined(other.weights))


def following(weights: Weights, step: int) -> Following:
    course, scope, visit = weights.course, weights.course.scope, weights.course.visits[step]
    reached, after = weights.reached(step), weights.following(step)

    def measure() -> Following:
        chances = [(reached, ONE)] if visit.is_moot else []
        if not chances and (law := course.law(visit)).levels:
            chances = [(reached * scope.data(chance), law.chance(value)) for chance, value in visit.branches]
        needs = [reached, after, MASS, *(node for pair in chances for node in pair)]
        found = reduce(Following.joined, scope.run.map(partial(_following, reached, chances, after), needs))
        scope.once(("spread", after), lambda: found.weights)
        return found

    return scope.once(("following", visit.rule, reached, after), measure)


def spread_of(scope: Scope, weight: Quantity) -> Spread:
    def measure() -> Spread:
        return reduce(Spread.joined, scope.run.map(partial(_spread, weight), [weight, MASS]))

    return scope.once(("spread", weight), measure)


def _following(
    reached: Quantity, chances: Sequence[tuple[Quantity, Quantity]], after: Quantity, part: Run
) -> Following:
    lows = (part[chance] if rows is ONE else part[chance] + 2.0 * (part[rows] == 0) for rows, chance in chances)
    least = min((float(low.min()) for low in lows), default=2.0)
    count = part.table.n if reached is ONE else units(part, part.rows(reached) > 0)
    return Following(count, least, _spread(after, part))


def _spread(weight: Quantity, part: Run) -> Spread:
    table, weights = part.table, part.rows(weight)
    bits = np.abs(weights).view(np.uint64)
    bins = np.bincount((bits >> np.uint64(BIN_SHIFT)).view(np.int64), table.counts, 4096).astype(float)
    bins[0] = 0
    bits -= np.uint64(1)  # now 0 comes last
    least = float((bits.min(keepdims=True) + np.uint64(1)).view(float)[0]) or np.inf
    full = weights if table.weights is None else weights * table.weights
    counted, count = full if table.counts is None else full * table.counts, bins.sum()
    mass = count if table.weights is None else part[MASS] @ np.sign(weights)
    return Spread(least, float(weights.max()), np.array([count, counted.sum(), counted @ full, mass]), bins)
