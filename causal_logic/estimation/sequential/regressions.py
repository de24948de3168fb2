"""Iterated regressions. From the last step back, regress what follows on the history, then put in the rule's value.

Steps with no covariate between them form one stage and share one regression, so a point treatment with loss to
follow-up has a single outcome model.
"""

from __future__ import annotations

import itertools
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import partial
from typing import NamedTuple

from causal_logic import limits
from causal_logic.estimation.equations.nodes import ONE, ZERO, Quantity, add, complement, operation, quotient
from causal_logic.estimation.equations.reductions import Total
from causal_logic.estimation.equations.roots import root
from causal_logic.estimation.equations.run import Run
from causal_logic.estimation.models.working import AnyModel, Saturated, Setting, under
from causal_logic.estimation.sequential.course import Course, Visit
from causal_logic.estimation.sequential.predictors import by_history, of_outcome
from causal_logic.estimation.sequential.quadrature import EVEN_POINTS, POINTS, Branch, fitting_points
from causal_logic.estimation.sequential.separation import require_limit
from causal_logic.estimation.sequential.weights import Weights
from causal_logic.formula.expressions import Const, Expr, Op, Var, variables
from causal_logic.formula.tree import ONE as ALWAYS
from causal_logic.formula.tree import product

MOST_BRANCHES = 128  # of the random rules in one stage
PERFECT_FIT = 1e-7  # the largest mean residual of a regression that has reached its limit


@dataclass(frozen=True, eq=False)
class Stage:
    """The steps from `start` to before `stop`, and each way in which their rules may set the treatments."""

    start: int
    stop: int
    branches: list[tuple[Expr, Setting]]  # a chance and a setting


class Fitted(NamedTuple):
    """One stage's regression, as rows."""

    stage: Stage
    response: Quantity  # the pseudo-outcome of the next stage, or the outcome
    observed: Quantity  # its prediction at the observed treatments
    assigned: list[Quantity]  # and in each branch
    value: Quantity  # this stage's pseudo-outcome

    def less(self, centre: Quantity) -> Fitted:
        assigned = [each - centre for each in self.assigned]
        return Fitted(self.stage, self.response - centre, self.observed - centre, assigned, self.value - centre)


def stages_of(course: Course) -> list[Stage]:
    stages: list[Stage] = []
    for position, visit in enumerate(course.visits):
        joins = stages and not visit.covariates and not visit.reads_natural and visit.condition is ALWAYS
        if not joins or len(stages[-1].branches) * len(visit.branches) > MOST_BRANCHES:
            stages.append(Stage(position, position, [(ALWAYS, {})]))
        last = stages.pop()
        stages.append(Stage(last.start, position + 1, list(_forked(course, last.branches, visit, visit.branches))))
    return stages


def _refined(course: Course, stage: Stage, models: Sequence[AnyModel]) -> Stage:
    """The stage, with points for each normal rule that suit the models."""
    visits, branches = course.visits[stage.start : stage.stop], list[tuple[Expr, Setting]]([(ALWAYS, {})])
    if not (normals := sum(visit.is_normal for visit in visits)):
        return stage
    for visit in visits:
        forks, most = visit.branches, EVEN_POINTS if normals == 1 else POINTS
        if visit.is_normal:
            forks = fitting_points(visit.value.parts()[0], visit.value.parts()[1], visit.treatment, models, most)
        limits.require_within(limits.SUMMED, len(branches) * len(forks), "doses to sum over (ipw needs no sum)")
        branches = list(_forked(course, branches, visit, forks))
    return Stage(stage.start, stage.stop, branches)


def _forked(
    course: Course, branches: Sequence[tuple[Expr, Setting]], visit: Visit, forks: Sequence[Branch]
) -> Iterable[tuple[Expr, Setting]]:
    previous = None if visit.loses else course.scope.previous(visit.treatment)
    for (chance, setting), branch in itertools.product(branches, forks):
        value = branch.value if previous is None else Op("max", (Var(previous), branch.value))
        value = under(value, setting)
        if previous and not variables(value):  # fold the constants, so that a long run of steps does not nest
            folded = course.scope.data(value)
            value = Const(course.scope.facts.ask(partial(_number, folded)))
        yield product([chance, under(branch.chance, setting)]), {**setting, visit.treatment: value}


def _number(quantity: Quantity, run: Run) -> float:
    return float(run[quantity])


def iterate(
    course: Course,
    outcome: Expr,
    weights: Weights | None = None,
    *,
    method: str = "aipw",
    first_moment: Sequence[Fitted] = (),
) -> list[Fitted]:
    """The regressions of `outcome` times the conditions, first stage first.

    `tmle` tilts each one until its weighted residuals sum to 0. With `first_moment`, the regressions of Y, the
    outcome is Y squared, and each stage models only the variance about the mean that was fitted there.
    """
    course.require_current_naturals()
    scope, stages, fits = course.scope, stages_of(course), list[Fitted]()
    final = product([course.condition, outcome] if outcome != Const(1) else [course.condition])
    link = scope.link_for(final)
    later, reads, conditions = scope.data(final), set(variables(final)), ONE
    for number, stage in reversed(list(enumerate(stages))):
        visit, response, offsets = course.visits[stage.start], later, []
        if first_moment:
            mean = first_moment[number]
            offsets = [each * each for each in (mean.observed, *mean.assigned)]
            response = later - 2 * mean.observed * mean.response + offsets[0]
        if fits or first_moment:
            predictor = by_history(course, stage.stop, response, reads, link)
        else:
            predictor = of_outcome(course, final)
        stage = first_moment[number].stage if first_moment else _refined(course, stage, predictor.models)
        offsets = offsets or [ZERO] * (len(stage.branches) + 1)
        settings = [{}, *(setting for _, setting in stage.branches)]
        predictions = [predictor.predict(setting) + offset for setting, offset in zip(settings, offsets, strict=True)]
        _require_support(course, stage, predictor.models, weights, method)
        if method == "tmle" and weights:
            weight = weights.used[stage.stop] * complement(visit.ended) * scope.base
            predictions = _tilted(predictions, later, weight, logistic=link == "logit")
        pairs = zip(stage.branches, predictions[1:], strict=True)
        value = complement(visit.ended) * add(scope.data(chance) * each for (chance, _), each in pairs)
        if any(each.is_normal for each in course.visits[stage.start : stage.stop]):
            value = quotient(value, add(scope.data(chance) for chance, _ in stage.branches))
        absorbed = course.absorbed(visit.history)
        settled = under(final, dict.fromkeys(variables(final), Var(absorbed))) if absorbed else final
        value = (value + visit.ended * conditions * scope.data(settled)) * scope.data(visit.condition)
        fits.append(Fitted(stage, later, predictions[0], predictions[1:], value))
        later, conditions = value, conditions * scope.data(visit.condition)
        reads = _inputs(course, stage, predictor.models)
    return fits[::-1]


def _inputs(course: Course, stage: Stage, models: Sequence[AnyModel]) -> set[str]:
    """The variables on which a stage's pseudo-outcome depends."""
    visit = course.visits[stage.start]
    names = {name for model in models for name in model.variables}.difference(stage.branches[0][1])
    names.update(*(variables(chance, *setting.values()) for chance, setting in stage.branches))
    names.update(variables(visit.condition), (name for name in visit.covariates if name in course.study.absorbing))
    return names


def _require_support(
    course: Course, stage: Stage, models: Sequence[AnyModel], weights: Weights | None, method: str
) -> None:
    """Predictions for those who have left the regime only feed earlier regressions, which weights can correct."""
    scope, visit = course.scope, course.visits[stage.start]
    for model in models:
        reached = visit.open * scope.data(visit.condition) * scope.base
        if weights and (isinstance(model, Saturated) or stage.start):
            reached = weights.reached(stage.start)
        needed = visit.open * scope.base if method == "gformula" else reached
        for chance, setting in stage.branches:
            scope.defer(model, setting, reached * scope.data(chance))
            require_limit(scope, model, setting, needed * scope.data(chance))


def _tilted(predictions: list[Quantity], response: Quantity, weight: Quantity, *, logistic: bool) -> list[Quantity]:
    """The predictions moved by one number, on the logit or the plain scale, to fit the weighted responses."""
    if not logistic:
        shift = quotient(Total(weight * (response - predictions[0])), Total(weight))
        return [prediction + shift for prediction in predictions]

    def tilt(prediction: Quantity, shift: Quantity) -> Quantity:
        raised = prediction * operation("exp", shift)
        return quotient(raised, raised + complement(prediction))

    # Predictions of 0 and 1 that are all right fit under every shift, so the shift is then held at 0.
    perfect = operation("<=", Total(weight * operation("abs", response - predictions[0])), PERFECT_FIT * Total(weight))

    def equation(at: Sequence[Quantity]) -> list[Quantity]:
        return [weight * (response - tilt(predictions[0], at[0]) - perfect * at[0])]

    cause = "it cannot move a prediction of exactly 0 or 1; use `using aipw`, or a smoother model of the outcome"
    (shift,) = root(equation, [0.0], "the targeting step", cause=cause)
    return [tilt(prediction, shift) for prediction in predictions]


def augmented(fits: Sequence[Fitted], weights: Weights) -> Quantity:
    """The doubly robust pseudo-outcome: the first stage's prediction plus each stage's weighted residual."""
    visits = weights.course.visits
    residuals = (
        weights.used[fit.stage.stop] * complement(visits[fit.stage.start].ended) * (fit.response - fit.observed)
        for fit in fits
    )
    return fits[0].value + add(residuals)
