"""Positivity along a numeric covariate: an assigned value must not be absent from a whole end of its range."""

from __future__ import annotations

from collections.abc import Sequence
from functools import partial, reduce
from typing import NamedTuple

import numpy as np

from causal_logic.estimation.equations.nodes import ONE, ZERO, Quantity, add, operation
from causal_logic.estimation.equations.reductions import Measured, Tally, mean
from causal_logic.estimation.equations.run import Run
from causal_logic.estimation.models.laws import Law
from causal_logic.estimation.models.notes import Extrapolation
from causal_logic.estimation.models.scope import Scope
from causal_logic.estimation.sequential.doses import FEW_OUTSIDE, MANY_OUTSIDE, value_range
from causal_logic.estimation.sequential.positivity import BRIDGE, TELLING, Unsupported, nobody
from causal_logic.formula.arrays import Array
from causal_logic.formula.expressions import Expr, Level, Var
from causal_logic.formula.names import split_time

GLANCE = 400  # rows
BESIDE = 0.25  # the units next to an end that show whether a level stops abruptly, as a share of those in it


class _Need(NamedTuple):
    """One level of a treatment, with quantities that are 0 outside the rows of its model."""

    treatment: str
    level: Level
    fitted: Quantity
    having: Quantity
    chance: Quantity
    wanted: Quantity  # 1 where it is assigned


def require_tails(scope: Scope, law: Law, assigned: Sequence[tuple[Quantity, Expr]]) -> None:
    """Look for an end at which more than a few units need a level that none has, though the law expects many to.

    That is an error if they are many, or the level stops abruptly, as by a rule. Else it marks an extrapolation.
    """
    names = [name for name in law.model.variables if not scope.levels(name)]
    if not names or scope.choices.bridge or split_time(law.variable)[1] is not None:
        return
    columns = {name: scope.column(Var(name)) for name in names}
    fitted = _marked(law.model.sample.weight)
    holders = [fitted * scope.equals(Var(law.variable), level) for level in law.levels]
    most = scope.once(("tails", law), lambda: Measured(partial(_most_beyond, list(columns.values()), holders)))
    for level, having, chance in zip(law.levels, holders, law.chances(), strict=True):
        wanted = _marked(add(rows * scope.equals(value, level) for rows, value in assigned))
        if wanted is not ZERO:
            need = _Need(law.variable, level, fitted, having, fitted * chance, wanted)
            if fact := scope.facts.ask(partial(_thin_end, need, columns, scope.units(wanted), most)):
                scope.note(Extrapolation(fact))


def _marked(weight: Quantity) -> Quantity:
    return weight if weight in (ZERO, ONE) else operation(">", weight, ZERO)


def _thin_end(need: _Need, columns: dict[str, Quantity], wanting: Quantity, most: Measured[Array], run: Run) -> str:
    units, fact = float(run[wanting]), ""
    bounds = zip(columns.items(), run[most].tolist(), strict=True)
    for name, column in [pair for pair, bound in bounds if units and bound > FEW_OUTSIDE * units]:
        for side, end in zip("<>", value_range(run, column, need.having), strict=True):
            beyond = operation(side, column, ONE * end)
            lacking = _units(run, beyond * need.wanted) / units
            if lacking > FEW_OUTSIDE and _units(run, beyond * need.chance) >= TELLING:
                fact = nobody(need.treatment, need.level, f"{name} {side} {end:.6g}")
                share = min(1, (1 + BESIDE) * float(run[mean(beyond, need.fitted)]))
                inner = run[Tally((column, need.fitted))].quantile(share if side == "<" else 1 - share)
                is_abrupt = _units(run, operation(f"{side}=", column, ONE * inner) * need.having) >= TELLING
                if is_abrupt or lacking > MANY_OUTSIDE:
                    raise Unsupported(fact, BRIDGE)
    return fact


def _units(run: Run, share: Quantity) -> float:
    def in_part(part: Run) -> Array:
        counts = part.table.counts
        return np.asarray(part.rows(share).sum() if counts is None else counts @ part.rows(share))

    return float(run.total(in_part, [share]))


def _most_beyond(columns: Sequence[Quantity], holders: Sequence[Quantity], run: Run) -> Array:
    """For each column, a quick upper bound on the units that lie beyond either end of any level's range."""

    def in_part(part: Run) -> Array:
        values, counts = [part[column] for column in columns], part.table.counts
        first = np.array([each[:GLANCE] for each in values])
        held = [first.take(part.rows(having)[:GLANCE].nonzero()[0], axis=1) for having in holders]
        lows = reduce(np.maximum, [each.min(axis=1, initial=np.inf) for each in held]).tolist()
        highs = reduce(np.minimum, [each.max(axis=1, initial=-np.inf) for each in held]).tolist()
        count = np.count_nonzero if counts is None else counts.dot
        return np.array(
            [max(count(x < low), count(x > high)) for x, low, high in zip(values, lows, highs, strict=True)]
        )

    return run.total(in_part, [*columns, *holders])
