"""Positivity for a continuous treatment: a needed dose must lie among those of units with like covariates."""

from __future__ import annotations

from collections.abc import Sequence
from functools import partial

import numpy as np

from causal_logic.estimation.equations.nodes import ZERO, Quantity, add, constant, operation
from causal_logic.estimation.equations.reductions import Total, mean, ranges
from causal_logic.estimation.models.laws import Law
from causal_logic.estimation.models.notes import Extrapolation
from causal_logic.estimation.models.scope import Scope
from causal_logic.estimation.sequential.positivity import Unsupported
from causal_logic.formula.expressions import Expr, Var
from causal_logic.formula.names import split_time

FEW_OUTSIDE, MANY_OUTSIDE = 0.05, 0.25  # shares of the doses that are asked for
SKEWED = 0.5
FEW_EFFECTIVE = 0.05  # the effective sample size, as a share of the units


def require_doses(scope: Scope, law: Law, assigned: Sequence[tuple[Quantity, Expr]], *, extrapolates: bool) -> None:
    """Mark an estimate that needs more than a few doses beyond the data. If it needs many, weighting has no answer.

    `assigned` pairs each dose with the rows that get it. A dose that is itself drawn from a fitted normal law may
    pass the ends of the treatment's range, as that of a skewed treatment always does.
    """
    name, doses = law.variable, [(rows, scope.data(value)) for rows, value in assigned]
    centres = [law.mean()] if any(dose.fitted for _, dose in doses) else [ZERO, law.mean()]
    for centre in centres:
        offset = scope.data(Var(name)) - centre
        measure = partial(ranges, scope.run, [offset], law.model.sample.weight)
        (low,), (high,) = scope.once(("range", law, centre), measure)
        beyond = add(rows * _outside(dose - centre, low, high) for rows, dose in doses)
        share = scope.run[Total(beyond) / Total(add(rows for rows, _ in doses))]
        if share > FEW_OUTSIDE:
            where = f"its range of {low:g} to {high:g}" if centre is ZERO else "what units with like covariates had"
            fact = f"{share:.0%} of the doses of {name} that are needed lie outside {where}"
            if share > MANY_OUTSIDE and not extrapolates:
                raise Unsupported(fact, "so weighting has no answer; `estimate ... using gformula` would extrapolate")
            scope.note(Extrapolation(fact))
            break


def check_skew(scope: Scope, law: Law, weight: Quantity) -> None:
    """Weights divide by a normal density, which is far too small in a long tail. There a few units may take over."""
    residual, among = scope.data(Var(law.variable)) - law.mean(), law.model.sample.weight
    squares = residual * residual
    skewness = scope.run[mean(squares * residual, among) / operation("^", mean(squares, among), constant(1.5))]
    if abs(skewness) > max(SKEWED, 4 * np.sqrt(6 / scope.count(among))):  # that is four standard errors
        fact = f"the weights take {split_time(law.variable)[0]} to be normal about its mean, but it is skewed"
        advice = "put the dose on another scale, such as the log, or use `estimate ... using gformula`"
        if scope.run[mean(weight, among) * mean(weight, among) / mean(weight * weight, among)] < FEW_EFFECTIVE:
            raise Unsupported(f"{fact}, and a few units in its tail carry nearly all the weight", f"so {advice}")
        scope.note(f"{fact}, so they may be far off: {advice}")


def _outside(value: Quantity, low: float, high: float) -> Quantity:
    return operation("<", value, constant(low)) + operation(">", value, constant(high))
