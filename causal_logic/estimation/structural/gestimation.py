"""G-estimation of a structural nested mean model.

Each treatment adds to the mean outcome a "blip": ψ times the treatment, with further coefficients for its products
with the effect modifiers. From the last treatment back, ψ is the value at which the outcome, less the blips from
there on, is uncorrelated with what the past does not predict of the treatment. Take all blips off, and put on those of
a regime, and the mean is that of the regime's world.
"""

from __future__ import annotations

from collections.abc import Callable, Iterator
from functools import partial
from typing import NamedTuple

from causal_logic import limits
from causal_logic.errors import SourceError
from causal_logic.estimation.equations.nodes import Quantity, add
from causal_logic.estimation.models.notes import Solved
from causal_logic.estimation.models.scope import Scope
from causal_logic.estimation.models.working import Setting, is_affine, under
from causal_logic.estimation.sequential.checks import checked, weights_for_checks
from causal_logic.estimation.sequential.course import Course, Unsuited, Visit, truth
from causal_logic.estimation.sequential.estimators import estimate_summary
from causal_logic.estimation.sequential.weights import recovered, regime_weights
from causal_logic.estimation.structural.common import combination, features, instrumented_fit, subgroup
from causal_logic.formula.expressions import Const, Expr, Op, Var, variables
from causal_logic.formula.tree import ONE as ALWAYS
from causal_logic.formula.tree import product
from causal_logic.identification.routes import Sequence, Step
from causal_logic.question.estimands import Summary
from causal_logic.question.study import Assumption
from causal_logic.question.text import describe


class Blips(NamedTuple):
    """The columns of all the blips, as expressions, and their coefficients."""

    columns: list[Expr]
    coefficients: list[Quantity]
    untreated: Quantity  # each unit's outcome with the blips taken off


def gestimated(scope: Scope, summary: Summary, route: Sequence, name: str = "") -> Quantity:
    """The mean of the route's outcome in the regime's world."""
    if summary.kind not in ("E", "P"):
        raise Unsuited(f"g-estimation models means, so it cannot give {describe(summary)}", hint="use `using aipw`")
    losses = {visit.treatment for visit in Course(recovered(scope, route.recovery), route).visits if visit.loses}
    if scope.choices.saturated or len(losses) == len(route.steps):  # then it assumes nothing, and is the g-formula
        return estimate_summary(scope, summary, route, "gformula" if scope.choices.saturated else "ipw", name)
    if scope.choices.link in ("log", "logit"):
        raise Unsuited("g-estimation has no `link`: its model is additive", hint="use `using aipw`, or `msm`")
    scope = _uncensored(recovered(scope, route.recovery), route, losses)
    outcome = route.outcome if summary.kind == "E" else truth(route.outcome)
    treatments = _only(route, lambda treatment: treatment not in losses, forget=True)
    course = Course(scope, Sequence(treatments, outcome, route.conditions), name)
    _require_baseline(course)
    weights_for_checks(course)
    shape = (tuple((visit.treatment, visit.history) for visit in course.visits), outcome, route.conditions, scope.base)
    blips = scope.once(("blips", shape), partial(_blips, course))
    added = add(
        scope.data(chance) * combination(blips.coefficients, [scope.data(under(c, setting)) for c in blips.columns])
        for chance, setting in _assignments(course)
    )
    return scope.mean(blips.untreated + added, subgroup(scope, route.conditions))


def _only(route: Sequence, keeps: Callable[[str], bool], *, forget: bool) -> tuple[Step, ...]:
    """Some of the steps. What the others adjust for comes before the next one, and so do they, unless `forget`."""
    steps, waiting = [], tuple[str, ...]()
    for step in route.steps:
        waiting += step.covariates
        if keeps(step.rule.treatment):
            steps.append(Step(step.rule, waiting))
            waiting = ()
        elif not forget:
            waiting += (step.rule.treatment,)
    return tuple(steps)


def _uncensored(scope: Scope, route: Sequence, losses: set[str]) -> Scope:
    """The scope of the units that are never lost, weighted to stand for all."""
    staying = Sequence(_only(route, losses.__contains__, forget=False), route.outcome)
    weights = scope.once((staying, scope.base), lambda: checked(regime_weights(Course(scope, staying, "not lost"))))
    return scope.weighted(weights.used[-1])


def _require_baseline(course: Course) -> None:
    """The model says nothing of how a treatment changes later covariates, so nothing may hinge on one."""
    scope, first = course.scope, course.visits[0]
    known = {*first.history, *(visit.treatment for visit in course.visits)}
    course.require_current_naturals()
    for modifier in scope.choices.modifiers:
        if modifier not in known:
            hint = "a modifier is an earlier treatment, or a baseline covariate in `adjusting` or a `model` line"
            raise SourceError(f"{modifier} cannot modify the effect of {first.treatment} here", hint=hint)
    for visit in course.visits[1:]:
        if visit.reads_natural or not known.issuperset(visit.rule.inputs):
            raise Unsuited(f"g-estimation cannot follow the rule for {visit.treatment}, which reads a later variable")
        if scope.has_units(visit.ended):
            raise Unsuited(f"an additive model cannot hold when events come before {visit.treatment}")
    if not course.is_settled_at_once:
        raise Unsuited("g-estimation takes only conditions that are settled at the first treatment")


def _blips(course: Course) -> Blips:
    scope, first = course.scope, course.visits[0].treatment
    among = subgroup(scope, [each for each in course.route.conditions if first not in variables(each)])
    blips = Blips([], [], scope.data(course.route.outcome))
    for visit in reversed(course.visits):
        law, terms = course.law(visit), list(_terms(course, visit))
        surprises = [
            scope.data(modifier) * (scope.data(dose) - (law.expect(dose) if law.levels else law.mean()))
            for _, dose, modifier in terms
        ]
        # An intercept and the modifiers take up the outcome's level, so that no variable's origin matters.
        levels = list(dict.fromkeys(scope.data(modifier) for _, _, modifier in terms))
        columns, name = [product([dose, modifier]) for _, dose, modifier in terms], f"the effect of {visit.treatment}"
        regressors = list(map(scope.data, columns))
        instruments = [among * each for each in surprises + levels]
        fitted = instrumented_fit(scope, blips.untreated, regressors + levels, instruments, name)[: len(terms)]
        coefficients = {label: each for (label, _, _), each in zip(terms, fitted, strict=True)}
        scope.note(Solved(name, coefficients, among * scope.base))
        untreated = blips.untreated - combination(fitted, regressors)
        blips = Blips(blips.columns + columns, blips.coefficients + fitted, untreated)
    _warn_of_constancy(course)
    return blips


def _terms(course: Course, visit: Visit) -> Iterator[tuple[str, Expr, Expr]]:
    """Each term of one blip: its label, a function of the treatment, and one of the modifiers."""
    scope, modifiers = course.scope, dict[str, Expr]({"": ALWAYS})
    for name in scope.choices.modifiers:
        if name in visit.history and name not in _pinned(course):
            modifiers |= {f":{label}": column for label, column in features(scope, name).items()}
    for label, dose in features(scope, visit.treatment).items():
        yield from ((label + suffix, dose, modifier) for suffix, modifier in modifiers.items())


def _pinned(course: Course) -> set[str]:
    """The covariates that the conditions hold at one level."""
    pinned = set()
    for condition in course.route.conditions:
        match condition:
            case Op("=", (Var(name), Const())) if name != course.visits[0].treatment:
                pinned.add(name)
    return pinned


def _warn_of_constancy(course: Course) -> None:
    """`assume constant` speaks of a variable, and not of a function of it such as Y > 3."""
    scope, outcome = course.scope, course.route.outcome
    name, *others = variables(outcome) or [""]
    is_plain = bool(name) and not others and (scope.is_binary(Var(name)) or is_affine(outcome, name))
    for visit in course.visits:
        said = is_plain and Assumption("constant", visit.treatment, name) in course.study.assumptions
        if not (said or scope.choices.modifiers or _pinned(course).issuperset(visit.history)):
            advice = "declare `assume constant`, or " * is_plain + "name what it varies with: `with modifiers={...}`"
            effect = "the effect" if is_plain else f"the effect on {describe(outcome)}"
            scope.note(f"g-estimation takes {effect} to be the same in every stratum: {advice}")


def _assignments(course: Course) -> list[tuple[Expr, Setting]]:
    """Each way in which the rules may set all the treatments, with its chance."""
    found: list[tuple[Expr, Setting]] = [(ALWAYS, {})]
    for visit in course.visits:
        limits.require_within(limits.SUMMED, len(found) * len(visit.branches), "ways to assign the treatments")
        found = [
            (
                product([chance, under(branch.chance, setting)]),
                {**setting, visit.treatment: under(branch.value, setting)},
            )
            for chance, setting in found
            for branch in visit.branches
        ]
    return found
