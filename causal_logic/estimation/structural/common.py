"""What the structural estimators share."""

from __future__ import annotations

from collections.abc import Sequence

from causal_logic.errors import DataError
from causal_logic.estimation.equations.nodes import Quantity, add, complement, multiply, operation
from causal_logic.estimation.equations.roots import root
from causal_logic.estimation.models.laws import Law
from causal_logic.estimation.models.scope import Scope
from causal_logic.estimation.models.working import AnyModel, Setting
from causal_logic.estimation.sequential.course import truth
from causal_logic.estimation.sequential.quadrature import POINTS, fitting_points
from causal_logic.formula.expressions import Const, Expr, Op, Var
from causal_logic.formula.names import spell_level
from causal_logic.question.text import describe


def subgroup(scope: Scope, conditions: Sequence[Expr]) -> Quantity:
    """1 for the units that meet the conditions, of which there must be some."""
    among = multiply(scope.data(truth(condition)) for condition in conditions)
    if not scope.has_units(among * scope.base):
        raise DataError(f"no unit meets the condition {', '.join(map(describe, conditions))}")
    return among


def require_complete(scope: Scope, *names: str) -> None:
    for name in names:
        if scope.has_units(gaps := complement(scope.known(name)) * scope.base):
            lacking = scope.count(gaps)
            raise DataError(f"{name} has no value for {lacking:,} units, whose follow-up ended before it")


def features(scope: Scope, name: str) -> dict[str, Expr]:
    """A variable as numbers, by label: itself, or if it is categorical an indicator of each level but the first."""
    coding = scope.coding(name)
    if coding.kind != "categorical":
        return {name: Var(name)}
    return {f"{name}[{spell_level(level)}]": Op("=", (Var(name), Const(level))) for level in coding.levels[1:]}


def instrumented_fit(
    scope: Scope, response: Quantity, regressors: Sequence[Quantity], instruments: Sequence[Quantity], name: str
) -> list[Quantity]:
    """The coefficients that solve Σ instrument · (response - Σ coefficient · regressor) = 0 for each instrument."""

    def equations(coefficients: Sequence[Quantity]) -> list[Quantity]:
        residual = (response - combination(coefficients, regressors)) * scope.base
        return [instrument * residual for instrument in instruments]

    return root(equations, [0.0] * len(regressors), name)


def combination(coefficients: Sequence[Quantity], columns: Sequence[Quantity]) -> Quantity:
    return add(coefficient * column for coefficient, column in zip(coefficients, columns, strict=True))


def law_points(
    law: Law, setting: Setting, models: Sequence[AnyModel] = (), most: int = POINTS
) -> list[tuple[Quantity, Expr]]:
    """Shares and values with which a sum stands for the mean over a law: its levels, or points that suit `models`."""
    if law.variance is None:
        return list(zip(law.chances(setting), map(Const, law.levels), strict=True))
    points = fitting_points(law.mean(setting), operation("sqrt", law.variance), law.variable, models, most)
    whole = add(law.quantity(share) for share, _ in points)
    return [(law.quantity(share) / whole, law.quantity(value)) for share, value in points]
