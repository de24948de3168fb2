"""Positivity: each value that a regime assigns must occur in each stratum that the regime reaches."""

from __future__ import annotations

import math
from collections.abc import Sequence
from functools import partial
from typing import NamedTuple

import numpy as np

from causal_logic.errors import DataError
from causal_logic.estimation.equations.nodes import ZERO, Quantity, Rows, add, operation
from causal_logic.estimation.equations.reductions import Guard
from causal_logic.estimation.equations.run import Run
from causal_logic.estimation.models.laws import Law
from causal_logic.estimation.models.scope import Scope
from causal_logic.estimation.models.working import Flexible, Parametric
from causal_logic.estimation.tables.table import stratum_name
from causal_logic.formula.arrays import Array, Mask, level_at
from causal_logic.formula.expressions import Expr, Level, Var, variables
from causal_logic.formula.names import spell_level

TELLING = 10  # a tiny stratum counts as empty where the model expects this many units with the value, and has none
MOST_STRATA = 2**16  # past this, only the first variables make the strata
MOST_NAMED = 6  # variables of a stratum
NEGLIGIBLE = 1e-3  # in the rows on which a fit is separated, a smaller chance is on its way to 0


class Unsupported(DataError):
    """Positivity fails."""

    def __init__(self, fact: str, advice: str = "but the question needs that") -> None:
        super().__init__(fact, advice)
        self.fact, self.advice = fact, advice

    def __str__(self) -> str:
        return f"positivity fails: {self.fact}, {self.advice}"


def require_chance(scope: Scope, law: Law, value: Expr, reached: Quantity, least: float = 0) -> None:
    """The law must give `value` a chance above 0, and not merely a limit of 0, in each row of `reached`.

    `least` is the least such chance in the table as it is, where that is known.
    """
    model, chance = law.model, law.chance(value)
    treatment, previous = law.variable, law.previous

    def impossible(part: Run) -> Array | float:
        bad = part[chance] <= (NEGLIGIBLE * model.separated(part) if isinstance(model, Parametric) else 0.0)
        return bad * part[reached] if bad.any() else 0.0

    def needed(run: Run) -> bool:
        if run.resample is None:
            return least <= NEGLIGIBLE
        return not isinstance(model, Parametric) or not run[model.fit].centred.regular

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
        if len(names) > MOST_NAMED:
            fact = f"{model.name} is separated, and gives {treatment}={spell_level(level or 0)} no chance"
            advice = "but the question needs that; use fewer terms, or over time `with lags=1`"
            return Unsupported(f"{fact} at {part.table.row_name(row)}", advice)
        return Unsupported(_nobody(treatment, level, part.table.stratum(names, row)))

    scope.require(Guard(Rows(impossible, chance, reached, model.fit), explain, needed, [model.fit]))


def _nobody(treatment: str, level: Level | None, stratum: str) -> str:
    where = f" where {stratum}" if stratum else ""
    return f"no unit has {treatment}={spell_level(level or 0)}{where}"


def require_strata(scope: Scope, law: Law, assigned: Sequence[tuple[Quantity, Expr]]) -> int:
    """Refuse a stratum of the law's discrete variables in which nobody has a value that is assigned there.

    `assigned` pairs each value with the rows that get it. Returns how many tiny empty strata the models bridge.
    """
    strata = scope.once(("strata", law), lambda: [_strata(scope, law)])[0]
    if strata is None:
        return 0
    bridged = 0
    for level, lacking, telling in zip(law.levels, strata.lacking, strata.telling, strict=True):
        wanted = add(rows * scope.equals(value, level) for rows, value in assigned) if lacking.any() else ZERO
        if wanted is not ZERO:
            sums = partial(_by_stratum, strata.codes, len(lacking), [wanted])
            empty = lacking & (scope.run.total(sums, [strata.codes, wanted])[0] != 0)
            if (empty & telling).any():
                advice = "but the question needs that; `with strata=bridged` lets the working models bridge such strata"
                raise Unsupported(_nobody(law.variable, level, strata.name(int((empty & telling).argmax()))), advice)
            bridged += int(empty.sum())
    return bridged


class _Strata(NamedTuple):
    """For each level of a treatment, the strata in which nobody has it, and those in which that would be a failure."""

    discrete: dict[str, tuple[Level, ...]]
    codes: Quantity
    lacking: Mask
    telling: Mask

    def name(self, code: int) -> str:
        cell = np.unravel_index(code, [len(levels) for levels in self.discrete.values()])
        return stratum_name((name, levels[at]) for (name, levels), at in zip(self.discrete.items(), cell, strict=True))


def _strata(scope: Scope, law: Law) -> _Strata | None:
    names = law.model.variables
    discrete = {name: levels for name in names if (levels := scope.levels(name))}
    while (size := math.prod(map(len, discrete.values()))) > MOST_STRATA:
        discrete.popitem()
    if not discrete or scope.choices.bridge:
        return None
    codes, known = Rows(partial(_codes, discrete)), law.model.sample.weight
    if law.previous:  # those who have it already are not fitted, but they do have it
        known = scope.known(law.variable, *names) * scope.at_risk(law.variable)
    holders = [known * scope.equals(Var(law.variable), level) for level in law.levels]
    having = scope.run.total(partial(_by_stratum, codes, size, holders), [codes, *holders])
    lacking = (having == 0) & having.any(axis=0)
    is_exact = len(law.model.fit.samples) == 1 and all(scope.table.coding(name).levels for name in names)
    if not lacking.any() or is_exact:
        return _Strata(discrete, codes, lacking, lacking)
    chances = [operation(">", known, ZERO) * chance for chance in law.chances()]
    expected = scope.run.total(partial(_by_stratum, codes, size, chances), [codes, *chances])
    return _Strata(discrete, codes, lacking, expected >= TELLING)


def _codes(discrete: dict[str, tuple[Level, ...]], part: Run) -> Array:
    codes = np.zeros(part.table.size)
    for name, levels in discrete.items():
        column = part.table.column(name)
        is_position = column.coding.is_text or levels == tuple(range(len(levels)))
        codes = codes * len(levels) + (column.values if is_position else np.searchsorted(levels, column.values))
    return np.fmin(codes, math.prod(map(len, discrete.values())) - 1)  # a gap, whose row has no weight, goes last


def _by_stratum(codes: Quantity, size: int, quantities: Sequence[Quantity], part: Run) -> Array:
    strata, counts = part[codes].astype(np.intp), part.table.counts
    rows = (part.rows(each) if counts is None else part[each] * counts for each in quantities)
    return np.array([np.bincount(strata, each, size) for each in rows], dtype=float)
