"""One test of conditional independence for discrete, numeric and mixed columns.

It is a generalised covariance measure (Shah and Peters). Each side is turned into a few features, from which what the
given variables explain is taken out: exactly within strata of discrete ones, and by splines in numeric ones. Under
independence every product of two residuals has mean 0, overall, within each stratum, and along each numeric variable.
The statistic is the largest standardised mean, and Bonferroni's bound gives its p-value. Each variance is the greater
of the robust one and the one that independence implies: with rare values each is too small where the other is not.
"""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from itertools import combinations
from typing import NamedTuple

import numpy as np
from scipy import sparse
from scipy.special import ndtr, ndtri

from causal_logic.estimation.hypotheses.trials import recorded_rows
from causal_logic.estimation.plugin.grouping import Axis, Grouping, axis
from causal_logic.estimation.tables.table import Table
from causal_logic.formula.arrays import Array, Index
from causal_logic.identification.bounds.design import FEW

_INDICATORS = 30  # the commonest levels of a variable that get a feature each
_UNITS_PER_TERM = 5
_UNITS_ALONE = 20  # a smaller stratum is not tested on its own


class Finding(NamedTuple):
    statistic: float
    p_value: float


class _Variable(NamedTuple):
    codes: Index
    features: Array  # by code; the first of a numeric variable is its normal score
    discrete: bool

    def at(self, rows: Index) -> Array:
        return self.features[self.codes[rows]]


@dataclass(frozen=True)
class Tester:
    table: Table
    _variables: dict[str, _Variable] = field(default_factory=dict)

    def test(self, left: str, right: str, given: Sequence[str]) -> Finding | None:
        """On the rows where all are recorded. None where nothing is left to vary once `given` is held fixed."""
        rows = recorded_rows(self.table, (left, right, *given))
        if not len(rows):
            return None
        x, y, *others = variables = [self._variable(name) for name in (left, right, *given)]
        sample, rows = self._sample(rows, variables)
        features = np.column_stack([x.at(rows), y.at(rows)])
        scores = [other.at(rows)[:, 0] for other in others if not other.discrete]
        marks = [mark for other in others if other.discrete and scores for mark in other.at(rows).T[:4]]
        residuals, kept = sample.residuals(features, scores, marks, leading=(0, x.features.shape[1]))
        return sample.judge(*np.hsplit(residuals, [x.features.shape[1]]), scores, kept) if kept > 0.5 else None

    def _sample(self, rows: Index, variables: list[_Variable]) -> tuple[_Sample, Index]:
        """Rows that agree on every variable, and on the cluster, become one."""
        table = self.table
        mass, units = table.mass[rows], np.ones(len(rows)) if table.counts is None else table.counts[rows]
        sums = np.column_stack([mass, mass**2 / units, units])
        if all(variable.discrete for variable in variables):
            keys = [variable.codes for variable in variables] + ([] if table.clusters is None else [table.clusters])
            same = _grouped([key[rows] for key in keys], len(rows))
            sums, rows = _totals(same.ids, np.ones(len(rows)), sums), rows[same.examples]
        strata = _grouped([variable.codes[rows] for variable in variables[2:] if variable.discrete], len(rows)).ids
        return _Sample(
            strata, sums[:, 0], sums[:, 1], sums[:, 2], None if table.clusters is None else table.clusters[rows]
        ), rows

    def _variable(self, name: str) -> _Variable:
        if name not in self._variables:
            column = self.table.column(name)
            values, codes = axis(column.values)
            shares = np.bincount(codes, self.table.mass) * ~np.isnan(values)
            shares /= shares.sum()
            count = np.count_nonzero(shares)
            discrete = bool(column.kind != "numeric" or count <= FEW)
            score = ndtri((np.cumsum(shares) - shares / 2).clip(1e-15, 1 - 1e-15))
            common = np.argsort(-shares, kind="stable")[: min(count, _INDICATORS) if count > 2 else 1]
            features = [np.arange(len(values)) == code for code in common] if discrete else [np.abs(score)]
            ordered = [score] if column.kind == "numeric" and count > 2 else []
            self._variables[name] = _Variable(codes, np.column_stack([*ordered, *features]).astype(float), discrete)
        return self._variables[name]


class _Sample(NamedTuple):
    strata: Index
    mass: Array
    squares: Array  # the sum of the squared weights of a row's units
    units: Array
    clusters: Index | None

    def centred(self, columns: Array) -> Array:
        means = _totals(self.strata, self.mass, columns) / np.bincount(self.strata, self.mass)[:, None]
        return np.asarray(columns - means[self.strata])

    def residuals(
        self, features: Array, scores: list[Array], marks: list[Array], leading: tuple[int, int]
    ) -> tuple[Array, float]:
        """The features less their fits, and the share of the degrees of freedom that the fits leave.

        A second fit adds splines in the first fits of the leading features, for what depends on a sum of variables.
        """
        centred, free = self.centred(features), self.units.sum() - self.strata.max() - 1
        if not scores or free < _UNITS_PER_TERM:
            return centred, float(free >= _UNITS_PER_TERM)
        knots = int(min(free, len(centred)) ** 0.25)
        terms = [*scores, *(term for score in scores for term in _spline(score, knots))]
        terms += [a * b for a, b in combinations(scores, 2)] + [a * b for a in marks for b in scores]
        terms = terms[: max(len(scores), int(free / _UNITS_PER_TERM / 2))]
        residuals = self._regressed(centred, terms)
        if len(scores) + len(marks) > 1:
            for fitted in (features - residuals)[:, leading].T:
                standard = (fitted - fitted.mean()) / (fitted.std() or 1)
                terms += _spline(standard, knots // 2)
            residuals = self._regressed(centred, terms)
        return residuals, 1 - len(terms) / free

    def _regressed(self, centred: Array, terms: list[Array]) -> Array:
        design = self.centred(np.column_stack(terms))
        weighted = design.T * self.mass
        return np.asarray(centred - design @ np.linalg.lstsq(weighted @ design, weighted @ centred, rcond=1e-12)[0])

    def judge(self, x: Array, y: Array, scores: list[Array], kept: float) -> Finding | None:
        """Half of the test's size goes to the overall means, and half to those that let the dependence vary."""
        everyone = np.zeros_like(self.strata)
        overall, varying = (
            self._standardised(everyone, x, y),
            [self._standardised(everyone, x * s[:, None], y) for s in scores],
        )
        if self.strata.any():
            varying.append(self._standardised(self.strata, x, y))
        families = [z * np.sqrt(kept) for z in (overall, np.concatenate([[], *varying])) if z.size]
        if not families:
            return None
        least = min(2 * float(ndtr(-z.max())) * z.size for z in families)
        return Finding(max(float(z.max()) for z in families), min(1.0, least * len(families)))

    def _standardised(self, groups: Index, x: Array, y: Array) -> Array:
        """In each group, the size of each product's sum over its standard error, where it has one."""
        products = _products(x, y)
        if self.clusters is None:
            robust = _totals(groups, self.squares, products**2)
        else:
            cells = _grouped([groups, self.clusters], len(groups)).ids
            robust = _totals(_labels(cells, groups), np.ones(cells.max() + 1), _totals(cells, self.mass, products) ** 2)
        mass, squares, units = (np.bincount(self.strata, part) for part in (self.mass, self.squares, self.units))
        spreads = _products(*(_totals(self.strata, self.mass, side**2) / mass[:, None] for side in (x, y)))
        implied = _totals(_labels(self.strata, groups), squares * units / np.maximum(units - 1, 1), spreads)
        informative = implied > 1e-18 * np.bincount(groups, self.squares)[:, None]
        if groups.any():
            informative &= np.bincount(groups, self.units)[:, None] >= _UNITS_ALONE
        sums = np.abs(_totals(groups, self.mass, products))
        return np.asarray(sums[informative] / np.sqrt(np.maximum(robust, implied)[informative]))


def _grouped(codes: list[Index], size: int) -> Grouping:
    return Grouping((Axis(np.arange(column.max() + 1.0), column) for column in codes), size)


def _totals(groups: Index, weights: Array, rows: Array) -> Array:
    """The weighted sum of each group's rows."""
    size = len(groups)
    return np.asarray(sparse.csc_array((weights, groups, np.arange(size + 1)), (groups.max() + 1, size)) @ rows)


def _products(x: Array, y: Array) -> Array:
    return (x[:, :, None] * y[:, None, :]).reshape(len(x), -1)


def _labels(fine: Index, coarse: Index) -> Index:
    """For each fine group, the coarse one that holds it."""
    labels = np.zeros(fine.max() + 1, np.intp)
    labels[fine] = coarse
    return labels


def _spline(score: Array, knots: int) -> Iterator[Array]:
    yield from (score * score, score * score * score)
    for knot in ndtri(np.arange(1, knots + 1) / (knots + 1)):
        yield np.maximum(score - knot, 0)
