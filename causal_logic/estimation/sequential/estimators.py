"""The estimators of a `Sequence` route. Each gives the mean of any function of the outcome in the regime's world."""

from __future__ import annotations

from causal_logic.estimation.equations.nodes import ZERO, Quantity, add, complement, constant, operation
from causal_logic.estimation.equations.reductions import Guard, Tally
from causal_logic.estimation.equations.roots import quantile
from causal_logic.estimation.models.scope import Scope
from causal_logic.estimation.models.working import under
from causal_logic.estimation.sequential.checks import checked, note_main_effects, require_subgroup, weights_for_checks
from causal_logic.estimation.sequential.course import Course, truth
from causal_logic.estimation.sequential.means import Estimator, squared
from causal_logic.estimation.sequential.regressions import Fitted, augmented, iterate, stages_of
from causal_logic.estimation.sequential.simulator import Simulator
from causal_logic.estimation.sequential.weights import Weights, recovered, regime_weights
from causal_logic.formula.expressions import Const, Expr, Op, Var, variables
from causal_logic.formula.names import split_time
from causal_logic.formula.tree import ONE as ALWAYS
from causal_logic.identification.routes import Sequence
from causal_logic.question.estimands import Summary
from causal_logic.question.text import describe

METHODS = ("gformula", "montecarlo", "ipw", "aipw", "tmle")


def estimate_summary(scope: Scope, summary: Summary, route: Sequence, method: str, name: str = "") -> Quantity:
    """A mean, risk, variance or quantile by one of `METHODS`."""
    scope = recovered(scope, route.recovery)
    return summarised(scope, summary, route.outcome, estimator_of(Course(scope, route, name), method))


def summarised(scope: Scope, summary: Summary, outcome: Expr, estimator: Estimator) -> Quantity:
    """The summary of `outcome`, from the means of functions of it."""
    if summary.kind == "Var":
        return _variance(scope, outcome, estimator)
    if summary.kind == "quantile":
        values = Tally((scope.data(outcome), scope.known(*variables(outcome))))
        return quantile(lambda limit: estimator.mean(Op("<=", (outcome, limit))), values, summary.share)
    outcome = outcome if summary.kind == "E" else truth(outcome)
    return _settled(estimator.mean(outcome)) if scope.is_binary(outcome) else estimator.mean(outcome)


def _variance(scope: Scope, outcome: Expr, estimator: Estimator) -> Quantity:
    if scope.is_binary(outcome):
        risk = estimator.mean(outcome)
        return risk * complement(risk)
    variance, values = estimator.variance(outcome), scope.data(outcome)
    fault = (
        f"the variance of {describe(outcome)} comes out below 0, as the model of its squared residuals does not fit; "
        "give its `model` line more terms, or use `using ipw`"
    )
    is_negative = operation("<", variance, -1e-12 * scope.mean(values * values))
    scope.guards.append(Guard(is_negative, lambda part, row: fault, lambda run: run.resample is None))
    return variance


def _settled(risk: Quantity) -> Quantity:
    """A separated fit only nears its limit. Make that exactly 0 or 1, or a ratio would be of rounding errors."""
    gaps = (limit - risk for limit in (0, 1))
    return risk + add(gap * operation("<", operation("abs", gap), constant(1e-9)) for gap in gaps)


def estimator_of(course: Course, method: str) -> Estimator:
    require_subgroup(course)
    weighs = method in ("ipw", "aipw", "tmle") or not course.visits
    weights = checked(regime_weights(course)) if weighs else weights_for_checks(course)
    treatments = [split_time(visit.treatment)[0] for visit in course.visits if not visit.loses]
    if treatments and not weighs:
        is_iterated, read = method == "gformula" and len(stages_of(course)) > 1, variables(*course.route.conditions)
        others = [name for name in (*treatments, *read) if name != treatments[0]]
        if is_iterated and treatments[0] in read and not course.scope.choices.saturated:
            doubt = f"which may not fit a condition on {treatments[0]}"
            course.scope.note(f"the earlier regressions have main effects only, {doubt}; use weights, as aipw does")
        note_main_effects(course.scope, course.route.outcome, treatments[0], others, is_iterated=is_iterated)
    if method == "montecarlo" and course.visits:
        return Simulator(course)
    if weights and (method == "ipw" or not course.visits):
        return Weighting(weights)
    return Regressing(course, weights, method)


class Weighting(Estimator):
    """Inverse probability weighting. With no step it is the plain mean."""

    def __init__(self, weights: Weights) -> None:
        self.course, self.scope = weights.course, weights.course.scope
        self.weight = weights.used[-1] * self.scope.data(self.course.condition)
        first = self.course.visits[0].condition if self.course.visits else ALWAYS
        is_plain = self.course.is_settled_at_once and not self.scope.choices.normalize
        self.whole = self.scope.data(first) if is_plain else self.weight

    def mean(self, outcome: Expr) -> Quantity:
        return self.scope.total(self.weight * self.values(outcome)) / self.scope.total(self.whole)

    def values(self, outcome: Expr) -> Quantity:
        """Each unit's outcome; an absorbing one may have been settled before the unit was lost."""
        visits = self.course.visits
        values = self.scope.data(outcome)
        if visits and (absorbed := self.course.absorbed(visits[-1].history)):
            ended, settled = visits[-1].ended, under(outcome, dict.fromkeys(variables(outcome), Var(absorbed)))
            values = values * complement(ended) + ended * self.scope.data(settled)
        return values


class Regressing(Estimator):
    """Iterated regressions: plain (gformula), with weighted residuals added (aipw), or tilted (tmle)."""

    def __init__(self, course: Course, weights: Weights | None, method: str) -> None:
        self.course, self.weights, self.method = course, weights, method

    def mean(self, outcome: Expr) -> Quantity:
        return self._average(self._fits(outcome))

    def variance(self, outcome: Expr) -> Quantity:
        first = self._fits(outcome)
        mean = self._average(first)
        centre = mean if self.course.is_settled_at_once else ZERO  # about the mean, so that no digits cancel
        second = self._fits(squared(outcome, centre), [fit.less(centre) for fit in first])
        return self._average(second) - (mean - centre) * (mean - centre)

    def _fits(self, outcome: Expr, first_moment: list[Fitted] | None = None) -> list[Fitted]:
        return iterate(self.course, outcome, self.weights, method=self.method, first_moment=first_moment or ())

    def pseudo_outcome(self, fits: list[Fitted]) -> Quantity:
        """For each unit, a number whose mean given the first step's covariates is that of the outcome."""
        return augmented(fits, self.weights) if self.weights and self.method == "aipw" else fits[0].value

    def _average(self, fits: list[Fitted]) -> Quantity:
        course, scope = self.course, self.course.scope
        if course.is_settled_at_once:
            share = scope.data(course.visits[0].condition)
        else:
            share = self.pseudo_outcome(self._fits(Const(1)))
        return scope.total(self.pseudo_outcome(fits)) / scope.total(share)
