"""Whether the data can speak about a regime: who follows it, and positivity at each step."""

from __future__ import annotations

from collections.abc import Callable
from functools import partial

from causal_logic.errors import DataError
from causal_logic.estimation.equations.reductions import Tally
from causal_logic.estimation.models.notes import Bridged, Extrapolation
from causal_logic.estimation.sequential.course import Course, Unsuited
from causal_logic.estimation.sequential.positivity import require_chance, require_strata
from causal_logic.estimation.sequential.weights import Weights, regime_weights
from causal_logic.formula.expressions import Const, Op, Var
from causal_logic.formula.tree import ONE as ALWAYS
from causal_logic.question.text import describe


def checked_weights(course: Course, *, extrapolates: bool = False) -> Weights:
    """The regime's weights, once positivity is checked at each step.

    If nobody follows the regime through some step, that is an error, unless the method `extrapolates`.
    """
    scope, weights = course.scope, regime_weights(course)
    for step, visit in enumerate(course.visits):
        reached = weights.reached(step)
        check: Callable[[], bool] = partial(_check_step, weights, step, extrapolates)
        if not scope.once(("positivity", visit.rule, reached, weights.before[step + 1]), check):
            break
    scope.note(weights)
    return weights


def _check_step(weights: Weights, step: int, extrapolates: bool) -> bool:
    """Whether anybody follows the regime through the step."""
    course, scope = weights.course, weights.course.scope
    visit, reached = course.visits[step], weights.reached(step)
    stranded = not scope.count(weights.following(step)) and scope.count(reached) > 0
    law = course.law(visit)
    is_dose = scope.table.coding(visit.treatment).kind == "numeric"
    if stranded and extrapolates and (step or is_dose) and not scope.choices.saturated:
        scope.note(Extrapolation(f"nobody follows the regime through {visit.treatment}"))
        return False
    if law.levels:
        assigned = [(reached * scope.data(chance), value) for chance, value in visit.branches]
        for rows, value in assigned:
            require_chance(scope, law, value, rows)
        if bridged := require_strata(scope, law, assigned):
            scope.note(Bridged(bridged))
    if stranded:
        raise DataError(
            f"positivity fails: nobody follows the regime through {visit.treatment}, so weighting has no answer; "
            "`using gformula` would extrapolate"
        )
    return True


def weights_for_checks(course: Course) -> Weights | None:
    """A regression method needs no weights, but they say whom the regime reaches, and whether positivity holds."""
    scope = course.scope
    doses = [visit.treatment for visit in course.visits if not scope.table.coding(visit.treatment).levels]
    if doses and not scope.choices.saturated:
        _warn_of_range(course)
        return None
    try:
        return checked_weights(course, extrapolates=True)
    except Unsuited:
        return None


def _warn_of_range(course: Course) -> None:
    """Mark an estimate for which a rule assigns a dose outside the range of the data."""
    scope = course.scope
    for visit in course.visits:
        if len(visit.branches) == 1 and not scope.table.coding(visit.treatment).levels and not visit.reads_natural:
            seen = scope.once(
                ("range", visit.treatment), partial(Tally, (scope.data(Var(visit.treatment)), visit.open))
            )
            low, high = scope.run[seen].values[[0, -1]].tolist()
            outside = Op("or", (Op("<", (visit.value, Const(low))), Op(">", (visit.value, Const(high)))))
            if scope.count(scope.data(outside) * visit.open):
                scope.note(Extrapolation(f"{visit.treatment} is set outside its range of {low:g} to {high:g}"))


def require_subgroup(course: Course) -> None:
    first = course.visits[0].condition if course.visits else course.condition
    if first is not ALWAYS and not course.scope.count(course.scope.data(first)):
        raise DataError(f"no unit meets the condition {describe(first)}")
