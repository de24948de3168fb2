"""Newton's method for a generalised linear model, given a way to sum its score and information over the data."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from causal_logic.formula.arrays import Array, Mask

ALIASED = 1e-10  # a column is collinear when the earlier ones leave less than this share of it unexplained


class Frame(NamedTuple):
    """Where the columns lie. Fits are made on centred columns, and steps are measured against their spread."""

    centre: Array
    spread: Array  # for each coefficient
    uncentre: Array  # takes coefficients of the centred columns to those of the columns as given

    @staticmethod
    def around(head: Array, equations: int, *, centred: bool) -> Frame:
        """From some rows of each column. Only with an intercept, which comes first, can columns be `centred`."""
        low, high = head.min(axis=1), head.max(axis=1)
        centre = head[:, 0] * ((low > 0) | (high < 0)) * centred  # a column that spans 0 stays as it is
        centre[0] = 0
        uncentre = np.eye(equations * len(centre))
        for first in range(0, len(uncentre), len(centre)):
            uncentre[first, first + 1 : first + len(centre)] = -centre[1:]
        return Frame(centre, np.concatenate([np.where(high > low, high - low, 1.0)] * equations), uncentre)


@dataclass(frozen=True)
class Optimum:
    """Coefficients run through the columns of each equation in turn."""

    coefficients: Array
    inverse: Array  # of the information; 0 for a collinear column
    aliases: dict[int, Array]  # for each collinear column, a combination with earlier ones that is 0 in the data
    runaway: Array | None = None  # under separation, the direction in which the coefficients grow without end
    converged: bool = True

    @property
    def regular(self) -> bool:
        return self.converged and not self.aliases and self.runaway is None


def maximize(
    moments: Callable[[Array], Array], start: Array, spread: Array, tolerance: float, *, linear: bool
) -> Optimum:
    """`moments(coefficients)` gives the information matrix with the score as a last column."""
    coefficients, step, gain = start, np.zeros(len(start)), 0.0
    aliases: dict[int, Array] | None = None
    for _ in range(200):
        sums = moments(coefficients)
        information, score = sums[:, :-1], sums[:, -1]
        if not score @ step >= -0.9 * gain:  # it went far past the top, or overflowed
            step, gain = step / 2, gain / 2
            coefficients = coefficients - step
            continue
        if aliases is None:
            aliases, size = dict(_aliases(information)), information.diagonal().max(where=spread == 1, initial=0)
            kept = np.ones(len(start), bool)
            kept[list(aliases)] = False
        inverse = _inverse(information, kept if aliases else None)
        step = inverse @ score
        coefficients, gain, length = coefficients + step, float(score @ step), np.abs(step * spread).max()
        if linear or length < tolerance:
            return Optimum(coefficients, inverse, aliases)
        if length > 0.3 and gain < 1e-11 * size:  # the steps stay long, yet gain nothing
            return Optimum(coefficients, inverse, aliases, runaway=step)
    return Optimum(coefficients, np.zeros((len(start), len(start))), {}, converged=False)


def _inverse(information: Array, kept: Mask | None) -> Array:
    if kept is not None:
        inverse = np.zeros_like(information)
        inverse[np.ix_(kept, kept)] = _inverse(information[np.ix_(kept, kept)], None)
        return inverse
    try:
        return np.asarray(np.linalg.inv(information), dtype=float)
    except np.linalg.LinAlgError:
        return np.full_like(information, np.nan)


def _aliases(information: Array) -> Iterator[tuple[int, Array]]:
    """Each column that the earlier ones determine, found by elimination."""
    diagonal = information.diagonal()
    try:
        if (np.linalg.cholesky(information).diagonal() ** 2 > ALIASED * diagonal).all():
            return
    except np.linalg.LinAlgError:
        pass
    left, combinations = information.copy(), np.eye(len(information))
    for j in range(len(left)):
        if left[j, j] <= ALIASED * diagonal[j]:
            yield j, combinations[j]
        else:
            shares = left[j + 1 :, j : j + 1] / left[j, j]
            left[j + 1 :] -= shares * left[j]
            combinations[j + 1 :] -= shares * combinations[j]
