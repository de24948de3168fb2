"""`estimate ESTIMAND`: identify it, then give its number, interval and diagnostics."""

from __future__ import annotations

import itertools
import math
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from functools import partial
from typing import TYPE_CHECKING, Any, NamedTuple

from causal_logic import limits
from causal_logic.engine.context import Context
from causal_logic.engine.estimating import METHODS, OPTIONS, estimated
from causal_logic.engine.signature import Signature
from causal_logic.errors import DataError, SourceError
from causal_logic.formula.expressions import Const, Expr, Level, walk
from causal_logic.formula.names import spell_point
from causal_logic.identification.answer import Identification
from causal_logic.identification.routes import Sequence
from causal_logic.question.estimands import bind, regimes, summaries, symbols
from causal_logic.question.queries import Query
from causal_logic.results.estimate import CurvePoint, EstimateResult
from causal_logic.results.identification import identified_fields

if TYPE_CHECKING:
    from causal_logic.estimation.equations.inference import Plan
    from causal_logic.estimation.equations.nodes import Quantity
    from causal_logic.estimation.equations.reductions import Guard
    from causal_logic.estimation.models.scope import Scope

SIGNATURE = Signature(METHODS, OPTIONS, adjusting=True, pools=True)


class Point(NamedTuple):
    at: Mapping[str, Level]
    estimand: Expr
    answer: Identification


class Work(NamedTuple):
    """What is computed for one point."""

    point: Point
    guards: list[Guard]
    output: Quantity
    is_ratio: bool


class Built(NamedTuple):
    points: list[Point]  # at every level
    works: list[Work]  # for those that are identified
    fields: dict[str, Any]  # of the result, that need no number


def answer(query: Query, context: Context) -> EstimateResult:
    from causal_logic.estimation.methods import default_methods
    from causal_logic.estimation.sequential.course import Unsuited

    points = _points(query, context)
    identified = [point.answer for point in points if point.answer.status == "identified"]
    if not identified:
        curve = tuple(CurvePoint(point.at, None) for point in points) if points[0].at else None
        return EstimateResult(**identified_fields(points[-1].answer), curve=curve)
    *hopeful, last = (query.method,) if query.method else default_methods(identified[-1])
    why = ""
    for method in hopeful:
        found = points if method == hopeful[0] else _points(query, context, method)
        try:
            if any(point.answer.status == "identified" for point in found):
                return _estimated(query, context, found, method)
        except Unsuited as error:
            why = f"; {method} does not apply, as {error.message}" + f" ({error.hint})" * bool(error.hint)
    try:
        return _estimated(query, context, _points(query, context, last) if hopeful else points, last)
    except DataError as error:
        if last != "plugin" or "positivity" not in str(error):
            raise
        raise DataError(f"{error}. `plugin` needs discrete variables with units in each stratum{why}") from None


def identification(query: Query, context: Context) -> Identification:
    """How the query's last estimand is identified for its method. This reads no data."""
    return _points(query, context)[-1].answer


def _points(query: Query, context: Context, method: str | None = None) -> list[Point]:
    def identified() -> list[Point]:
        estimands = ((case.at, case.subject) for case in query.cases if isinstance(case.subject, Expr))
        return [_point(query, context, method or query.method, at, estimand) for at, estimand in estimands]

    return context.memory.recall_for(query, (_points, method), identified)


def _point(query: Query, context: Context, method: str | None, at: Mapping[str, Level], estimand: Expr) -> Point:
    from causal_logic.estimation.adjustment import identify_for

    study, asked = context.study, (estimand, method, query.adjusting)
    names = tuple(regime.name for regime in regimes(estimand))  # equal regimes may differ in name
    answer = context.memory.recall_for(study, (names, *asked), lambda: identify_for(study, *asked))
    return Point(at, estimand, answer)


def _at_each_level(query: Query, context: Context, method: str, scope: Scope, point: Point) -> Iterator[Point]:
    """The point itself, or one for each level of the symbols that it leaves free."""
    free = symbols(point.estimand)
    if not free or point.answer.status != "identified":
        yield point
        return
    levels = [scope.levels(symbol.variable) if symbol.variable else () for symbol in free]
    for symbol, values in zip(free, levels, strict=True):
        if not values:
            hint = f"give it a value, or write `over {symbol.name} in ...`"
            raise SourceError(f"{symbol.name} stands for a level of {symbol.variable}, which has too many", hint=hint)
    limits.require_within(limits.CASES, len(query.cases) * math.prod(map(len, levels)), "points on a curve")
    assigned = {node for regime in regimes(point.estimand) for rule in regime.rules for node in walk(rule.value)}
    names = [symbol.name if symbol in assigned else symbol.variable for symbol in free]
    for values in itertools.product(*levels):
        estimand = bind(point.estimand, dict(zip(free, map(Const, values), strict=True)))
        yield _point(query, context, method, {**point.at, **dict(zip(names, values, strict=True))}, estimand)


def _estimated(query: Query, context: Context, points: list[Point], method: str) -> EstimateResult:
    return estimated(query, context, method, partial(_built, query, context, points, method), _reported)


def _reported(scope: Scope, plan: Plan, built: Built) -> EstimateResult:
    from causal_logic.estimation.diagnostics.measuring import diagnose
    from causal_logic.estimation.diagnostics.simulated import unseen_errors
    from causal_logic.estimation.equations.inference import FailedDraws, infer

    points, works, fields = built
    is_plain = fields["method"] == "plugin" and plan.se == "sandwich"
    if unasked := is_plain and any(summary.kind == "quantile" for summary in summaries(points[0].estimand)):
        plan = plan._replace(se="bootstrap")  # the plug-in quantile has no derivative
    _compute(scope, works, plan.scheduler)
    outputs, ratios = [work.output for work in works], [work.is_ratio for work in works]
    try:
        inference = infer(scope.run, outputs, plan, scope.guards, ratios, noise=unseen_errors(scope, outputs))
    except FailedDraws as failure:
        if not unasked:
            raise
        scope.note(f"there is no standard error: {failure.told}")
        plan = plan._replace(se="none")
        inference = infer(scope.run, outputs, plan, scope.guards)
    found = iter(inference.intervals)
    curve = [CurvePoint(p.at, *next(found) if p.answer.status == "identified" else (None,)) for p in points]
    single = CurvePoint({}, None) if points[0].at else curve[0]
    return EstimateResult(
        **fields,
        estimate=single.estimate,
        se=single.se,
        ci=single.ci,
        level=plan.level,
        inference=plan.se,
        n=scope.table.n,
        curve=tuple(curve) if points[0].at else None,
        diagnostics=diagnose(scope, outputs, plan.level),
        covariance=inference.covariance,
        is_ratio=ratios[0],
        warnings=(*scope.warnings, *inference.warnings),
    )


def _built(query: Query, context: Context, points: list[Point], method: str, scope: Scope) -> Built:
    from causal_logic.estimation.equations.run import Run
    from causal_logic.estimation.methods import estimator, is_ratio

    points, works = [each for point in points for each in _at_each_level(query, context, method, scope, point)], []
    for point in (point for point in points if point.answer.status == "identified"):
        checked, terms = len(scope.guards), point.answer.terms or point.estimand
        with _naming(point):
            output = estimator(scope, point.answer, method)
        works.append(Work(point, scope.guards[checked:], output, is_ratio(terms)))
        scope.facts.ask(Run.lighten)
    shown = next((point for point in points if point.answer.status != "identified"), points[-1]).answer
    return Built(points, works, identified_fields(shown) | {"method": method, "adjusted": _adjusted(shown)})


def _compute(scope: Scope, works: list[Work], scheduler: str | None) -> None:
    """Each point's estimator, after its guards."""
    run = scope.run
    if scheduler:
        from causal_logic.estimation.grids import spread

        spread(run, [[*work.guards, work.output] for work in works], scheduler)
    for work in works:
        with _naming(work.point):
            run.lighten()
            run.prepare(work.guards)
            run.prepare([work.output])


@contextmanager
def _naming(point: Point) -> Iterator[None]:
    """An error at one point of a curve says which."""
    try:
        yield
    except DataError as error:
        if not point.at:
            raise
        raise DataError(f"at {spell_point(point.at)}: {error}") from None


def _adjusted(answer: Identification) -> tuple[str, ...]:
    steps = (
        step for route in answer.routes.values() for step in (route.steps if isinstance(route, Sequence) else [route])
    )
    return tuple(dict.fromkeys(name for step in steps for name in step.covariates))
