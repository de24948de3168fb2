"""Whether the data can speak about a regime: who follows it, and positivity at each step."""

from __future__ import annotations

from functools import partial

from causal_logic.errors import DataError
from causal_logic.estimation.equations.nodes import add
from causal_logic.estimation.equations.reductions import Tally
from causal_logic.estimation.models.notes import Bridged, Extrapolation
from causal_logic.estimation.models.scope import Scope
from causal_logic.estimation.sequential.course import Course, Unsuited, Visit
from causal_logic.estimation.sequential.following import following
from causal_logic.estimation.sequential.positivity import Unsupported, require_chance, require_strata
from causal_logic.estimation.sequential.weights import Weights, regime_weights
from causal_logic.formula.expressions import Const, Op, Var
from causal_logic.formula.tree import ONE as ALWAYS
from causal_logic.question.text import describe

OUTSIDE_SHARE = 0.05


def checked(weights: Weights, *, extrapolates: bool = False) -> Weights:
    """The weights, once positivity is checked at each step.

    If nobody follows the regime through some step, that is an error, unless the method `extrapolates`.
    """
    scope = weights.course.scope
    for step, visit in enumerate(weights.course.visits):
        key = ("positivity", visit.rule, weights.reached(step), weights.before[step + 1])
        if not scope.once(key, partial(_check_step, weights, step, extrapolates)):
            break
    scope.note(weights)
    return weights


def _check_step(weights: Weights, step: int, extrapolates: bool) -> bool:
    """Whether anybody follows the regime through the step."""
    course, scope = weights.course, weights.course.scope
    visit, reached = course.visits[step], weights.reached(step)
    law, found = course.law(visit), following(weights, step)
    stranded = found.reached and not found.weights.units
    if stranded and extrapolates and step and not scope.choices.saturated:
        scope.note(Extrapolation(f"nobody follows the regime through {visit.treatment}"))
        return False
    if law.levels:
        assigned = [(reached * scope.data(chance), value) for chance, value in visit.branches]
        for rows, value in assigned:
            require_chance(scope, law, value, rows, least=found.least_chance)
        if bridged := require_strata(scope, law, assigned):
            scope.note(Bridged(bridged))
    if stranded:
        advice = "so weighting has no answer; `using gformula` would extrapolate"
        raise Unsupported(f"nobody follows the regime through {visit.treatment}", advice)
    return True


def weights_for_checks(course: Course) -> Weights | None:
    """A regression method needs no weights, but they say whom the regime reaches, and whether positivity holds.

    A numeric treatment is a dose, between whose values the outcome model may run: there a gap only marks the estimate.
    """
    scope = course.scope
    doses = [visit for visit in course.visits if scope.table.coding(visit.treatment).kind == "numeric"]
    if continuous := [visit for visit in doses if not scope.levels(visit.treatment)]:
        for visit in continuous:
            _note_range(scope, visit)
        return None
    try:
        return checked(regime_weights(course), extrapolates=True)
    except Unsuited:
        return None
    except Unsupported as error:
        if not doses or scope.choices.saturated:
            raise
        scope.note(Extrapolation(error.fact))
        return None


def _note_range(scope: Scope, visit: Visit) -> None:
    """Mark an estimate for which a rule gives more than a few units a dose outside the range of the data."""
    seen = scope.once(
        ("range", visit.open, visit.treatment), partial(Tally, (scope.data(Var(visit.treatment)), visit.open))
    )
    low, high = scope.run[seen].values[[0, -1]].tolist()
    outside = add(
        scope.data(chance) * scope.data(Op("or", (Op("<", (value, Const(low))), Op(">", (value, Const(high))))))
        for chance, value in visit.branches
    )
    if scope.run[scope.mean(outside, visit.open)] > OUTSIDE_SHARE:
        scope.note(Extrapolation(f"{visit.treatment} is set outside its range of {low:g} to {high:g}"))


def require_subgroup(course: Course) -> None:
    first = course.visits[0].condition if course.visits else course.condition
    if first is not ALWAYS and not course.scope.count(course.scope.data(first)):
        raise DataError(f"no unit meets the condition {describe(first)}")
