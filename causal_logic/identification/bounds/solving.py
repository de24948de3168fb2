"""The program's value at a law."""

from __future__ import annotations

import math
from typing import NamedTuple

import numpy as np
from scipy import sparse
from scipy.optimize import linprog, nnls

from causal_logic.errors import DataError
from causal_logic.formula.arrays import Array, Index
from causal_logic.identification.bounds.program import Costs, Program

TINY = 1e-11
_BATCH = 4_000  # unknowns in one call of the solver: small programs share a call
_OPTIONS = {"primal_feasibility_tolerance": 1e-10, "dual_feasibility_tolerance": 1e-10, "presolve": False}


class Law(NamedTuple):
    """The observed law. An arm that a stratum lacks has share 0, and constrains nothing there."""

    named: Index  # by stratum: the level of the named strata
    shares: Array  # by stratum and arm: their joint probability
    cells: Array  # by stratum, arm and cell: the probability of the cell given the two


class Optimum(NamedTuple):
    """The least value of a quotient. There the mean of `slack`, which is top - value * bottom, is at its least, 0."""

    value: float
    mixture: Array  # by stratum and type: shares that attain it
    slack: Array  # by stratum, arm and type
    bottom: float


def nearest(program: Program, cells: Array, units: Array) -> tuple[Array, float, int]:
    """The closest cell probabilities that a mixture of types can show in one stratum, with `units` in each arm.

    With them come their chi-squared distance, which is close to the likelihood ratio, and the number of constraints
    that bind there. Cox and Shi's conditional test compares the first with a chi-squared law on the second.
    """
    sizes = np.repeat(units, cells.shape[1])
    matrix, seen, sizes = program.matrix[sizes > 0], cells.ravel()[sizes > 0], sizes[sizes > 0]
    mixture, missed = nnls(matrix, seen, maxiter=100 * len(seen))
    distance, binding = 0.0, 0
    for _ in range(3 if missed > TINY else 0):
        weights = np.sqrt(sizes / np.maximum((seen + 2 * matrix @ mixture) / 3, 0.25 / sizes))
        mixture, _ = nnls(matrix * (weights / weights.max())[:, None], seen * weights / weights.max())
        mixture /= mixture.sum()
        distance = float(np.sum((weights * (matrix @ mixture - seen)) ** 2))
        binding = max(1, int(np.linalg.matrix_rank(matrix @ matrix.T)) - np.count_nonzero(mixture > TINY))
    return (program.matrix @ mixture).reshape(cells.shape) * (units > 0)[:, None], distance, binding


def cheapest(program: Program, cells: Array, prices: Array) -> tuple[Array, Array]:
    """For each law of cells and its price for each type: the mixture of least price, and the dual solution."""
    matrix = sparse.csr_array(program.matrix)
    present = np.broadcast_to(cells.sum(-1, keepdims=True) > 0, cells.shape).reshape(len(cells), -1)
    mixtures, duals = np.zeros(prices.shape), np.zeros(present.shape)
    scale = np.abs(prices).max() or 1.0
    step = max(1, _BATCH // prices.shape[1])
    for start in range(0, len(cells), step):
        part = slice(start, start + step)
        rows = present[part].ravel()
        blocks = sparse.kron(sparse.eye_array(len(cells[part])), matrix, format="csr")[rows]
        found = linprog(prices[part].ravel() / scale, A_eq=blocks, b_eq=cells[part].ravel()[rows], options=_OPTIONS)
        if not found.success:
            raise DataError(f"no mixture of response types gives this law: {found.message}")
        mixtures[part] = found.x.reshape(-1, prices.shape[1])
        duals[part][present[part]] = found.eqlin.marginals * scale
    return mixtures, duals


def per_unit(law: Law, costs: Array) -> Array:
    """By stratum and type: the costs averaged over the stratum's arms."""
    return np.asarray(np.einsum("sa,sat->st", law.shares / law.shares.sum(axis=1, keepdims=True), costs))


def least(program: Program, costs: Costs, law: Law) -> Optimum:
    """The least value of a quotient. Dinkelbach's iteration reaches it in a few linear programs."""
    top, bottom = costs.top[law.named], costs.bottom[law.named]

    def solved(objective: Array) -> tuple[Array, float, float]:
        mixture, _ = cheapest(program, law.cells, per_unit(law, objective))
        above, below = (float(np.einsum("sa,sat,st->", law.shares, part, mixture)) for part in (top, bottom))
        return mixture, above, below

    mixture, above, below = solved(top)
    if below <= TINY:
        mixture, above, below = solved(-bottom)
    if below <= TINY:
        raise DataError("the estimand is not defined: its condition, or its denominator, is 0 in these data")
    while np.ptp(bottom):
        better, new_above, new_below = solved(top - above / below * bottom)
        if new_above - above / below * new_below >= -TINY * max(1.0, np.abs(top).max()):
            break
        if new_below <= TINY:
            return Optimum(-math.inf, better, top, 0.0)
        mixture, above, below = better, new_above, new_below
    return Optimum(above / below, mixture, top - above / below * bottom, below)
