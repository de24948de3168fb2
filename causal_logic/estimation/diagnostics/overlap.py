"""How far the treated and the untreated resemble each other, before and after weighting."""

from __future__ import annotations

from functools import partial

import numpy as np

from causal_logic.estimation.diagnostics.records import Balance, Histogram, Overlap
from causal_logic.estimation.equations.nodes import MASS, ONE, Quantity
from causal_logic.estimation.equations.regression import Sample
from causal_logic.estimation.equations.run import Run
from causal_logic.estimation.models.laws import Law
from causal_logic.estimation.models.scope import Scope
from causal_logic.formula.arrays import Array
from causal_logic.formula.expressions import Var

BINS = 20
EDGES = tuple(j / BINS for j in range(BINS + 1))


def overlap_and_balance(scope: Scope, law: Law) -> tuple[list[Overlap], list[Balance]]:
    """For each level against the others; of a binary variable, for the second only."""
    sample, treatment, overlaps, balances = law.model.sample, law.variable, [], []
    for level, chance in list(zip(law.levels, law.chances(), strict=True))[len(law.levels) == 2 :]:
        has = scope.equals(Var(treatment), level)
        needs = [sample.design, sample.weight, has, chance, MASS]
        counts, ranges, sums = zip(*scope.run.map(partial(_measure, sample, has, chance), needs), strict=True)
        others, having = (Histogram(EDGES, tuple(row)) for row in sum(counts[1:], counts[0]).tolist())
        if any(others.counts) and any(having.counts):
            lows, highs = zip(*ranges, strict=True)
            overlaps.append(Overlap(treatment, level, min(lows), max(highs), having, others))
            triples = zip(law.model.labels, *_differences(sum(sums[1:], sums[0])).tolist(), strict=True)
            balances += [Balance(treatment, level, *triple) for triple in triples if abs(triple[1]) < np.inf]
    return overlaps, balances


def _measure(sample: Sample, has: Quantity, chance: Quantity, part: Run) -> tuple[Array, tuple[float, float], Array]:
    """A histogram of the chance in each arm, its range, and in each arm the sums of the columns and their squares."""
    arm, chances, counts, mass = part[has], part.rows(chance), part.table.counts, part[MASS]
    used = part.rows(sample.weight)
    histogram, sums = np.zeros(2 * BINS), np.zeros((6, len(sample.design.columns)))
    low, high = np.inf, -np.inf
    for rows, block in part[sample.design].blocks():
        seen, kept = chances[rows], None if counts is None else counts[rows]
        bins = (np.minimum(np.abs(seen), 1 - 1e-9) * BINS + arm[rows] * BINS).astype(np.intp)
        weights = np.empty((4, block.shape[1]))
        weights[0], own = mass[rows], np.abs(1 - arm[rows] - seen)
        if sample.weight is not ONE:
            weights[0] *= used[rows]
            seen, kept = seen[used[rows] > 0], np.sign(used[rows]) * (1 if kept is None else kept)
        np.divide(weights[0], own + (own == 0), out=weights[2])
        np.multiply(weights[::2], arm[rows], out=weights[1::2])
        histogram += np.bincount(bins, kept, 2 * BINS)
        low, high = min(low, seen.min(initial=np.inf)), max(high, seen.max(initial=-np.inf))
        sums[:4] += weights @ block.T
        sums[4:] += weights[:2] @ (block * block).T
    sums[::2] -= sums[1::2]  # all units less those with the level
    return histogram.reshape(2, BINS), (float(low), float(high)), sums


def _differences(sums: Array) -> Array:
    """Standardised differences before and after weighting; NaN for a column that does not vary."""
    with np.errstate(all="ignore"):
        means = sums[:4] / sums[:4, :1]
        squares = sums[4:] / sums[:2, :1]
        variance = (squares - means[:2] ** 2).sum(axis=0) / 2
        return np.asarray(
            (means[1::2] - means[::2]) / np.sqrt(np.where(variance > 1e-13 * squares[0], variance, np.nan))
        )
