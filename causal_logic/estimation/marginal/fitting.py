"""Solving the equations of a marginal structural model for its coefficients."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import NamedTuple

from causal_logic import limits
from causal_logic.errors import DataError
from causal_logic.estimation.equations.design import Design
from causal_logic.estimation.equations.nodes import ONE, ZERO, Node, Quantity, complement
from causal_logic.estimation.equations.reductions import Measured, Tally
from causal_logic.estimation.equations.regression import Link, Regression, Sample
from causal_logic.estimation.marginal.pieces import Piece
from causal_logic.estimation.marginal.quantiles import Line, quantile_coefficients
from causal_logic.estimation.marginal.rows import Equations, Row
from causal_logic.estimation.marginal.stabilising import numerators
from causal_logic.estimation.models.scope import Scope
from causal_logic.estimation.models.terms import Column, columns_of
from causal_logic.estimation.models.working import under
from causal_logic.estimation.sequential.checks import require_subgroup
from causal_logic.estimation.sequential.course import Course, truth
from causal_logic.estimation.sequential.weights import recovered
from causal_logic.formula.arrays import Array
from causal_logic.formula.expressions import Const, Expr, Op, variables
from causal_logic.question.text import describe

NAME = "the marginal structural model"


class Marginal(NamedTuple):
    """A fitted model. Each column has an expression for each piece."""

    pieces: Sequence[Piece]
    columns: list[Column]
    coefficients: list[Quantity]
    link: Link
    sizes: Node[Array]  # of the columns


def fit_marginal(scope: Scope, pieces: Sequence[Piece], method: str) -> Marginal:
    """The option `link` is the structural model's: by default logit for a hazard, and else identity."""
    summary = pieces[0].summary
    link = scope.choices.link or ("logit" if summary.kind == "hazard" else "identity")
    scope = replace(scope, choices=replace(scope.choices, link="logit" if summary.kind == "quantile" else None))
    courses = [  # the stabilised weights of a hazard cancel the chance of staying, so it needs no model
        Course(recovered(scope, piece.route.recovery), piece.route, piece.name, models_staying=not piece.is_hazard)
        for piece in pieces
    ]
    for course in courses:
        require_subgroup(course)
        _require_range(scope, _outcome(course.route.outcome, summary.kind), link)
    equations = list(map(Equations, pieces, courses, numerators(pieces, courses)))
    _require_small(scope, equations, method)
    columns = _columns(scope, equations)

    def lines(method: str) -> Iterator[Line]:
        for position, each in enumerate(equations):
            outcome = _outcome(each.piece.route.outcome, summary.kind)
            for row in each.rows(method):
                yield Line(
                    row, [scope.column(under(column.values[position], row.setting)) for column in columns], outcome
                )

    first = list(lines("ipw" if summary.kind == "quantile" else method))
    samples = [sample for row, x, outcome in first for sample in _samples(row, Design(x), outcome)]
    spare = [j for j, column in enumerate(columns) if column.label.startswith("no ")]
    regression = Regression(samples, link, NAME, [column.label for column in columns], spare=spare)
    scope.check(*scope.guards)
    aliases = scope.facts.ask(lambda run: list(run[regression].centred.aliases))
    if idle := [j for j in aliases if j not in spare]:
        raise DataError(f"in {NAME}, {columns[idle[0]].label} does not vary, so its coefficient has no estimate")
    kept = [j for j in range(len(columns)) if j not in aliases]
    coefficients = [regression.coefficient(j) for j in kept]
    if summary.kind == "quantile":
        for rows in [first, list(lines(method))][: 1 + (method != "ipw")]:
            narrowed = [line._replace(columns=[line.columns[j] for j in kept]) for line in rows]
            coefficients = quantile_coefficients(
                scope, narrowed, link, summary.share, coefficients, is_rough=rows is first
            )
    sizes = Measured(lambda run: run[regression].frame.spread[kept])
    return Marginal(pieces, [columns[j] for j in kept], coefficients, link, sizes)


def _outcome(outcome: Expr, kind: str) -> Expr:
    return truth(outcome) if kind == "P" else outcome


def _require_range(scope: Scope, outcome: Expr, link: Link) -> None:
    outside = Op("or", (Op("<", (outcome, Const(0))), Op(">", (outcome, Const(1)))))
    if link == "logit" and not scope.is_binary(outcome) and scope.has_units(scope.data(outside)):
        raise DataError(f"the logit link needs an outcome between 0 and 1, which {describe(outcome)} is not")


def _require_small(scope: Scope, equations: Sequence[Equations], method: str) -> None:
    steps = sum(len(each.histories(method)) * len(each.course.visits) for each in equations if each.piece.open)
    if steps:
        what = "histories of treatment, times their steps, times the rows"
        scope.facts.ask(lambda run: limits.require_within(limits.TABLE_CELLS, steps * run.first_part().size, what))


def _columns(scope: Scope, equations: Sequence[Equations]) -> list[Column]:
    def quantiles(values: Sequence[Expr | None], shares: Sequence[float]) -> list[float]:
        samples = ((scope.data(value), scope.known(*variables(value))) for value in values if value)
        return list(map(scope.run[Tally(*samples)].quantile, shares))

    lines = [each.piece.terms for each in equations]
    return columns_of(lines, scope.coding, quantiles, scope.room("the structural model"))


def _samples(row: Row, design: Design, outcome: Expr) -> Iterator[Sample]:
    """top - m · bottom is a residual of `top`, plus one of 0 that weighs bottom - 1."""
    yield Sample(design, (row.top(outcome),), row.weight)
    if row.bottom is not ONE:
        yield Sample(design, (ZERO,), -row.weight * complement(row.bottom))
