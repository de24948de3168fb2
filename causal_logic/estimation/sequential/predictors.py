"""The regression of one stage: of the outcome at the last, and of a pseudo-outcome before it."""

from __future__ import annotations

from collections.abc import Callable, Collection, Sequence
from dataclasses import replace
from functools import partial
from typing import NamedTuple

from causal_logic.estimation.equations.nodes import ONE, ZERO, Quantity, complement, operation
from causal_logic.estimation.equations.reductions import Guard
from causal_logic.estimation.equations.regression import Link
from causal_logic.estimation.models.scope import Scope
from causal_logic.estimation.models.terms import term_variables
from causal_logic.estimation.models.working import AnyModel, Setting, is_affine, under
from causal_logic.estimation.sequential.course import Course
from causal_logic.formula.expressions import Const, Expr, Var, variables
from causal_logic.formula.names import split_time
from causal_logic.question.study import Term


class Predictor(NamedTuple):
    predict: Callable[[Setting], Quantity]
    models: Sequence[AnyModel]


def by_history(
    course: Course, stop: int, response: Quantity, reads: Collection[str], link: Link, outcome: Expr | None = None
) -> Predictor:
    """Main effects of the history before step `stop`, among those in play. `outcome` is the response, if observed.

    After the last step, the lines of the variables that the response `reads` lend it their terms.
    """
    if not response.per_row:
        return Predictor(lambda setting: response, [])
    scope, visits, last = course.scope, course.visits, course.visits[stop - 1]
    is_last = stop == len(visits)
    lost = {visit.treatment for visit in visits if visit.loses}
    given = [name for name in course.needed(reads, (*last.history, last.treatment)) if name not in lost]
    if absorbed := course.absorbed(last.history):
        given = [name for name in given if split_time(name)[0] != split_time(absorbed)[0]]
    among = (course.present if is_last else visits[stop].present) * complement(last.ended)
    names = variables(outcome or course.route.outcome)
    name = f"the model of {', '.join(names)}" + ("" if outcome else f" after {last.treatment}")
    separable = outcome is None or response.fitted  # a trial value of a quantile may lie far out
    separable |= link == "logit" and all(scope.coding(x).levels for x in given)  # a stratum may have no event
    like, terms = names[0] if names else "", with_lent_terms(scope, given, reads, course.history) if is_last else given
    model = scope.regress(name, response, terms, among, link, like=like, separable=separable)
    return Predictor(model.predict, [model])


def with_lent_terms(
    scope: Scope, given: Sequence[str], names: Collection[str], history: Collection[str]
) -> list[Term | str]:
    """Main effects of `given`, with the terms that read only the history from the lines of the later `names`.

    If all of those have a line, their terms take the place of the main effects of their variables.
    """
    later = sorted(name for name in names if name not in history)
    terms = (term for name in later if name in scope.lines for term in scope.lines[name].terms)
    lent = {frozenset(x.factors): x for x in terms if (read := variables(*x.factors)) and set(read).issubset(history)}
    held = term_variables(lent.values()) if all(name in scope.lines for name in later) else ()
    main = [name for name in given if name not in held]
    plain = {frozenset([Var(name)]) for name in main}
    return [*main, *(replace(term, spare=True) for factors, term in lent.items() if factors not in plain)]


def of_outcome(course: Course, outcome: Expr) -> Predictor:
    """The mean of the outcome given the whole history. Where the mean of one variable gives it, that is modelled."""
    scope, history = course.scope, set(course.history)
    unknown = [name for name in variables(outcome) if name not in history]
    name = unknown[0] if len(unknown) == 1 else ""
    if name and (scope.is_binary(Var(name)) or (scope.coding(name).kind == "numeric" and is_affine(outcome, name))):
        mean = _risk(course, name) if name in scope.lines else _regressed(course, Var(name))
        at_zero, at_one = (scope.data(under(outcome, {name: Const(level)})) for level in (0, 1))
        return Predictor(lambda setting: at_zero + (at_one - at_zero) * mean.predict(setting), mean.models)
    if name in scope.lines and scope.coding(name).kind == "categorical":
        law = scope.law(name, (), separable=False)
        return Predictor(partial(law.expect, outcome), [law.model])
    if name in scope.lines and variables(outcome) == (name,):
        _require_range(scope, outcome)
        model = scope.model(name, (), outcome)
        return Predictor(model.predict, [model])
    return _regressed(course, outcome)


def _regressed(course: Course, outcome: Expr) -> Predictor:
    scope = course.scope
    _require_range(scope, outcome)
    return by_history(
        course, len(course.visits), scope.data(outcome), variables(outcome), scope.link_for(outcome), outcome
    )


def _risk(course: Course, name: str) -> Predictor:
    """A variable's mean by its line. That of an absorbing one builds up from its hazards after the last step."""
    scope, study, series = course.scope, course.study, split_time(name)[0]
    _require_range(scope, Var(name))
    pending = [name]
    if name in study.absorbing:
        causes = study.graph.ancestors([name, *scope.rivals(name)]).difference(course.history)
        causes -= study.graph.ancestors(course.visits[-1].treatment) - {name}
        pending = [x for x in study.graph.order if x in causes and (x in study.events or split_time(x)[0] == series)]
    models = [scope.model(x, course.needed([x], (*course.history, *pending[:at]))) for at, x in enumerate(pending)]

    def predict(setting: Setting) -> Quantity:
        risk, free = ZERO, ONE
        for other, model in zip(pending, models, strict=True):
            hazard = scope.once((model, *setting.items()), partial(model.predict, setting))
            risk += free * hazard if split_time(other)[0] == series else ZERO
            free *= complement(hazard)
        return risk

    return Predictor(predict, models)


def _require_range(scope: Scope, outcome: Expr) -> None:
    if (link := scope.choices.link) in ("logit", "log"):
        values = scope.data(outcome)
        outside = operation("<", values, ZERO) + (operation(">", values, ONE) if link == "logit" else ZERO)
        needs = f"link={link} needs an outcome that is " + ("between 0 and 1" if link == "logit" else "0 or more")
        scope.guards.append(Guard(outside, lambda part, row: f"{needs}, but it is not at {part.table.row_name(row)}"))
