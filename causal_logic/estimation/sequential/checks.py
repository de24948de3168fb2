"""Whether the data can speak about a regime: who follows it, and positivity at each step."""

from __future__ import annotations

from collections.abc import Sequence
from functools import partial

from causal_logic.errors import DataError
from causal_logic.estimation.models.notes import Extrapolation
from causal_logic.estimation.models.scope import Scope
from causal_logic.estimation.sequential.course import Course, Unsuited
from causal_logic.estimation.sequential.doses import check_skew, require_doses
from causal_logic.estimation.sequential.following import following
from causal_logic.estimation.sequential.positivity import NEGLIGIBLE, Unsupported, require_chance, require_strata
from causal_logic.estimation.sequential.tails import require_tails
from causal_logic.estimation.sequential.weights import Weights, regime_weights
from causal_logic.formula.expressions import Expr, variables
from causal_logic.formula.names import split_time
from causal_logic.formula.tree import ONE as ALWAYS
from causal_logic.question.text import describe, describe_names

NO_WEIGHTS = "so weighting has no answer; `using gformula` would extrapolate"
POOL = "; where few units are left, a `model` line with the time index lets the times share one fit"


def checked(weights: Weights) -> Weights:
    """The weights, once positivity is checked at each step."""
    _check(weights, extrapolates=False)
    weights.course.scope.note(weights)
    return weights


def weights_for_checks(course: Course) -> Weights | None:
    """A regression method needs no weights, but they say whom the regime reaches, and whether positivity holds.

    A numeric treatment is a dose, between whose values the outcome model may run: there a gap only marks the estimate.
    So does a regime that nobody follows to the end, if some begin it.
    """
    scope = course.scope
    continuous = [visit for visit in course.visits if not scope.levels(visit.treatment)]
    try:
        weights = regime_weights(course, free=continuous)
    except Unsuited:
        return None
    _check(weights, extrapolates=not scope.choices.saturated)
    if not continuous:
        scope.note(weights)
    return weights


def _check(weights: Weights, *, extrapolates: bool) -> None:
    course, scope = weights.course, weights.course.scope
    for step, visit in enumerate(course.visits):
        key = ("positivity", visit.rule, weights.reached(step), weights.before[step + 1], extrapolates)
        try:
            scope.once(key, partial(_check_step, weights, step, extrapolates))
        except Unsupported as error:
            later = (_stranded(weights, each) for each in range(step, len(course.visits)) if step)
            is_dose = scope.coding(visit.treatment).kind == "numeric"
            if extrapolates and (fact := error.fact if is_dose else next(filter(None, later), "")):
                scope.note(Extrapolation(fact))
                return
            is_alone = step and split_time(visit.treatment)[1] and visit.treatment not in scope.lines
            raise Unsupported(error.fact, error.advice + POOL * bool(is_alone and error.advice != NO_WEIGHTS)) from None
    if fact := _stranded_at_the_end(weights):
        if not extrapolates:
            raise Unsupported(fact, NO_WEIGHTS)
        scope.note(Extrapolation(fact))


def _check_step(weights: Weights, step: int, extrapolates: bool) -> bool:
    course, scope = weights.course, weights.course.scope
    visit, reached = course.visits[step], weights.reached(step)
    if not visit.is_moot:
        law, assigned = course.law(visit), [(reached * scope.data(chance), value) for chance, value in visit.branches]
        if not law.levels:
            require_doses(scope, law, assigned, extrapolates=extrapolates)
            if not extrapolates:
                check_skew(scope, law, weights.used[step + 1])
        else:
            followers = following(weights, step)
            is_doubtful = scope.facts.ask(lambda run: run[followers].least_chance <= NEGLIGIBLE)
            for rows, value in assigned:
                require_chance(scope, law, value, rows, is_doubtful=is_doubtful)
            require_strata(scope, law, assigned)
            require_tails(scope, law, assigned, extrapolates=extrapolates)
    if fact := _stranded(weights, step):
        could_extrapolate = step or scope.coding(visit.treatment).kind == "numeric"
        raise Unsupported(fact, NO_WEIGHTS) if could_extrapolate else Unsupported(fact)
    return True


def _stranded(weights: Weights, step: int) -> str:
    """Said if nobody follows the regime through a step. Its last followers may have had an event before it."""
    scope, visit = weights.course.scope, weights.course.visits[step]
    followers = following(weights, step)
    if scope.facts.ask(lambda run: run[followers].weights.units > 0) or not scope.has_units(visit.open * scope.base):
        return ""
    return f"nobody follows the regime through {visit.treatment}"


def _stranded_at_the_end(weights: Weights) -> str:
    """Said if the rows of all who follow the regime stop before the outcome's time."""
    course, scope = weights.course, weights.course.scope
    for name in variables(course.route.outcome) if course.stay.per_row else ():
        if not scope.has_units(weights.before[-1] * scope.base * scope.at_risk(name)):
            return f"nobody follows the regime as far as {name}"
    return ""


def note_main_effects(
    scope: Scope, outcome: Expr, treatment: str, others: Sequence[str], *, is_iterated: bool = False
) -> None:
    """Regressions on main effects cannot see how an effect varies with `others`, which the question asks."""
    names, choices = variables(outcome), scope.choices
    others = [name for name in dict.fromkeys(others) if name not in names]
    if not (others and names) or choices.saturated or split_time(names[0])[0] in choices.learners:
        return
    limit = f"main effects only, which take the effect of {treatment} to be the same whatever {describe_names(others)}"
    if is_iterated:
        scope.note(f"the earlier regressions have {limit}; if it may not be, use weights, as aipw and msm do")
    elif names[0] not in scope.lines:
        scope.note(f"the model of {names[0]} has {limit}; if it may not be, write a line with their product")


def require_subgroup(course: Course) -> None:
    first = course.visits[0].condition if course.visits else course.condition
    if first is not ALWAYS and not course.scope.has_units(course.scope.data(first)):
        raise DataError(f"no unit meets the condition {describe(first)}")
