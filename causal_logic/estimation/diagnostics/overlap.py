"""How far the treated and the untreated resemble each other, before and after weighting."""

from __future__ import annotations

from functools import partial
from typing import NamedTuple

import numpy as np

from causal_logic.estimation.diagnostics.records import Balance, Histogram, Overlap
from causal_logic.estimation.equations.nodes import MASS, ONE, ZERO, AnyNode, Quantity, Rows, operation, quotient
from causal_logic.estimation.equations.reductions import mean
from causal_logic.estimation.equations.regression import Sample
from causal_logic.estimation.equations.run import Run
from causal_logic.estimation.models.laws import Law
from causal_logic.estimation.models.scope import Scope
from causal_logic.formula.arrays import Array
from causal_logic.formula.expressions import Level, Var

BINS = 20
EDGES = tuple(j / BINS for j in range(BINS + 1))


class _Split(NamedTuple):
    """The units on one side of a treatment, with each unit's chance of being there."""

    level: Level
    has: Quantity
    chance: Quantity
    weight: Quantity | None = None  # by default one over the chance of the unit's own side


def overlap_and_balance(scope: Scope, law: Law) -> tuple[list[Overlap], list[Balance]]:
    """Each side against the others. Those who are not lost stand for all at risk, and are compared with all."""
    sample, treatment, overlaps, balances = law.model.sample, law.variable, [], []
    is_loss = treatment in scope.table.study.losses
    for split in _splits(scope, law, is_loss):
        needs: list[AnyNode] = [sample.design, sample.weight, split.has, split.chance, split.weight or ONE, MASS]
        counts, ranges, parts = zip(*scope.run.map(partial(_measure, sample, split), needs), strict=True)
        others, having = (Histogram(EDGES, tuple(row)) for row in sum(counts[1:], counts[0]).tolist())
        if any(others.counts) and any(having.counts):
            (lows, highs), sums = zip(*ranges, strict=True), sum(parts[1:], parts[0])
            overlaps.append(Overlap(treatment, split.level, min(lows), max(highs), having, others))
            sums[::2] = sums[[0, 0, 4]] if is_loss else sums[::2] - sums[1::2]
            triples = zip(law.model.labels, *_differences(sums).tolist(), strict=True)
            balances += [Balance(treatment, split.level, *triple) for triple in triples if abs(triple[1]) < np.inf]
    return overlaps, balances


def _splits(scope: Scope, law: Law, is_loss: bool) -> list[_Split]:
    """One for each level; of two levels, for one only. A dose is split at its mean, and has stabilised weights."""
    own = Var(law.variable)
    if law.variance is None:
        pairs = zip(law.levels, law.chances(), strict=True)
        splits = [_Split(level, scope.equals(own, level), chance) for level, chance in pairs]
        return splits[:1] if is_loss else splits[len(splits) == 2 :]
    among = law.model.sample.weight
    centre = mean(scope.data(own), among)
    gap = scope.data(own) - centre
    density = operation("exp", gap * gap / (-2 * mean(gap * gap, among)))
    score = (law.mean() - centre) / operation("sqrt", law.variance)
    chance, weight = (
        Rows(partial(_normal_share, score), score),
        quotient(density * operation(">", among, ZERO), law.chance(own)),
    )
    return [_Split(f"above {scope.run[centre]:.4g}", operation(">", gap, ZERO), chance, weight)]


def _normal_share(score: Quantity, part: Run) -> Array:
    from scipy.special import ndtr

    return np.asarray(np.nan_to_num(ndtr(part[score])))


def _measure(sample: Sample, split: _Split, part: Run) -> tuple[Array, tuple[float, float], Array]:
    """A histogram of the chance on each side, its range, and sums of the columns: plain, weighted and squared.

    Each sum is taken over all units, and then over those with the level.
    """
    arm, chances, counts, mass = part[split.has], part.rows(split.chance), part.table.counts, part[MASS]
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
            seen, kept = seen.compress(used[rows] > 0), np.sign(used[rows]) * (1 if kept is None else kept)
        weights[2] = weights[0] * part[split.weight][rows] if split.weight else weights[0] / (own + (own == 0))
        np.multiply(weights[::2], arm[rows], out=weights[1::2])
        histogram += np.bincount(bins, kept, 2 * BINS)
        low, high = min(low, seen.min(initial=np.inf)), max(high, seen.max(initial=-np.inf))
        sums[:4] += weights @ block.T
        sums[4:] += weights[:2] @ (block * block).T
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
