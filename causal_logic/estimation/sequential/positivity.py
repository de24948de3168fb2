"""Positivity: each value that a regime assigns must occur in each stratum that the regime reaches."""

from __future__ import annotations

import math
from collections.abc import Sequence
from functools import partial

import numpy as np

from causal_logic.errors import DataError
from causal_logic.estimation.equations.nodes import MASS, Quantity, Rows
from causal_logic.estimation.equations.reductions import Guard
from causal_logic.estimation.equations.run import Run
from causal_logic.estimation.models.laws import Law
from causal_logic.estimation.models.scope import Scope
from causal_logic.estimation.models.working import Flexible, Parametric
from causal_logic.estimation.tables.table import stratum_name
from causal_logic.formula.arrays import Array, level_at
from causal_logic.formula.expressions import Expr, Level, Var, variables
from causal_logic.formula.names import spell_level

FEW_STRATA = 64  # with more, strata are tiny, as with a continuous variable
TELLING = 10  # a tiny stratum counts as empty where the model expects this many units with the value, and has none
MOST_STRATA = 2**16


class Unsupported(DataError):
    """Positivity fails."""

    def __init__(self, fact: str, advice: str = "but the question needs that") -> None:
        super().__init__(fact, advice)
        self.fact, self.advice = fact, advice

    def __str__(self) -> str:
        return f"positivity fails: {self.fact}, {self.advice}"


def require_chance(scope: Scope, law: Law, value: Expr, reached: Quantity) -> None:
    """The law must give `value` a chance above 0, and not merely a limit of 0, in each row of `reached`."""
    model, chance = law.model, law.chance(value)
    treatment, previous = law.variable, law.previous

    def impossible(part: Run) -> Array | float:
        least = 1e-3 * model.separated(part) if isinstance(model, Parametric) else 0.0
        bad = part[chance] <= least
        return bad * part[reached] if bad.any() else 0.0

    def needed(run: Run) -> bool:
        return run.resample is None or not isinstance(model, Parametric) or not run[model.fit].centred.regular

    def explain(part: Run, row: int) -> DataError:
        names = (*model.variables, *filter(None, [previous]))
        if previous and part.table.column(previous).values[row] == 1:
            names = (previous,)
        elif isinstance(model, Parametric):
            fit = part[model.fit]
            columns = [] if fit.centred.runaway is None else model.fit.involved(fit.centred.runaway, fit.frame)
            names = variables(*(model.columns[j] for j in columns))
        level = level_at(part.table.evaluate(value), row)
        if isinstance(model, Flexible):
            fact = f"the learner gives {treatment}={spell_level(level or 0)} no chance at {part.table.row_name(row)}"
            return Unsupported(fact, "but the question needs that; use a learner whose chances are smoother")
        return Unsupported(_nobody(treatment, level, part.table.stratum(names, row)))

    scope.require(Guard(Rows(impossible, chance, reached, model.fit), explain, needed, [model.fit]))


def _nobody(treatment: str, level: Level | None, stratum: str) -> str:
    where = f" where {stratum}" if stratum else ""
    return f"no unit has {treatment}={spell_level(level or 0)}{where}"


def require_strata(scope: Scope, law: Law, assigned: Sequence[tuple[Quantity, Expr]]) -> int:
    """Refuse a stratum of the law's discrete variables in which nobody has a value that is assigned there.

    `assigned` pairs each value with the rows that get it. Returns how many tiny empty strata the models bridge.
    """
    names = law.model.variables
    discrete = {name: levels for name in names if (levels := scope.levels(name))}
    size = math.prod(map(len, discrete.values()))
    if not discrete or size > MOST_STRATA or scope.choices.bridge:
        return 0
    codes = scope.once(("strata", *discrete), lambda: Rows(partial(_codes, discrete)))
    known = scope.known(law.variable, *names) * scope.at_risk(law.variable)
    pooled = len(law.model.fit.samples) > 1
    strict = not pooled and all(scope.table.coding(name).levels for name in names)
    bridged = 0
    for level, chance in zip(law.levels, law.chances(), strict=True):
        wanted = [rows * scope.equals(value, level) for rows, value in assigned]
        holders = scope.equals(Var(law.variable), level)
        sums = partial(_by_stratum, codes, size, [known, known * holders, known * chance, *wanted])
        units, having, expected, *wanting = scope.run.total(sums, [codes, known, holders, chance, *wanted, MASS])
        empty = (having == 0) & np.any(wanting, axis=0)
        faults = empty if strict and np.count_nonzero(units) <= FEW_STRATA else empty & (expected >= TELLING)
        if faults.any():
            cell = np.unravel_index(faults.argmax(), [len(levels) for levels in discrete.values()])
            stratum = stratum_name((name, discrete[name][code]) for name, code in zip(discrete, cell, strict=True))
            advice = "but the question needs that; `with strata=bridged` lets the working models bridge such strata"
            raise Unsupported(_nobody(law.variable, level, stratum), advice)
        bridged += np.count_nonzero(empty)
    return int(bridged)


def _codes(discrete: dict[str, tuple[Level, ...]], part: Run) -> Array:
    codes = np.zeros(part.table.size)
    for name, levels in discrete.items():
        column = part.table.column(name)
        is_position = column.coding.is_text or levels == tuple(range(len(levels)))
        codes = codes * len(levels) + (column.values if is_position else np.searchsorted(levels, column.values))
    return np.minimum(np.nan_to_num(codes), math.prod(map(len, discrete.values())) - 1)


def _by_stratum(codes: Quantity, size: int, quantities: Sequence[Quantity], part: Run) -> Array:
    strata, counts = part[codes].astype(np.intp), part.table.counts
    rows = (part.rows(each) if counts is None else part[each] * counts for each in quantities)
    return np.array([np.bincount(strata, each, size) for each in rows], dtype=float)
