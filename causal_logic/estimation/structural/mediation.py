"""Natural effects and the front door: the mean of Y when the mediators M are drawn as under one treatment, a*,
while Y sees another, a. In the front door Y sees each unit's own treatment.

With Q the outcome's regression, η its mean over the mediators under a*, and r = f(M | a*, L) / f(M | A, L):

    gformula   η
    ipw        r Y, weighted to the units with A = a
    aipw       η, plus r (Y - Q) weighted to A = a, plus Q - η weighted to A = a*

The last is right when any two of the three models are: treatment, mediators and outcome. In the front door it is
right when that of the mediators is, or both the others are.
"""

from __future__ import annotations

import math
from collections.abc import Callable
from functools import cached_property

from causal_logic import limits
from causal_logic.estimation.equations.nodes import ONE, Quantity, add, constant, operation, quotient
from causal_logic.estimation.models.laws import Law
from causal_logic.estimation.models.notes import Weighted
from causal_logic.estimation.models.scope import Scope
from causal_logic.estimation.models.working import AnyModel, Parametric, Setting
from causal_logic.estimation.sequential.checks import checked, note_main_effects, weights_for_checks
from causal_logic.estimation.sequential.course import Course, Unsuited
from causal_logic.estimation.sequential.doses import check_skew, require_doses
from causal_logic.estimation.sequential.estimators import summarised
from causal_logic.estimation.sequential.means import Estimator, squared
from causal_logic.estimation.sequential.positivity import require_chance, require_strata
from causal_logic.estimation.sequential.predictors import with_lent_terms
from causal_logic.estimation.sequential.weights import recovered, regime_weights, truncated
from causal_logic.estimation.structural.common import law_points, require_complete, subgroup
from causal_logic.formula.expressions import Const, Expr, Op, Var, variables
from causal_logic.formula.tree import factors_of
from causal_logic.identification.routes import Mediated, Sequence, Step
from causal_logic.question.estimands import Summary
from causal_logic.question.regimes import Rule
from causal_logic.question.study import Term
from causal_logic.question.text import describe

METHODS = ("gformula", "ipw", "aipw")
GRID_POINTS = 256  # shared among the continuous mediators, each of which gets at least 3


def mediated(scope: Scope, summary: Summary, route: Mediated, method: str, name: str = "") -> Quantity:
    if method not in METHODS:
        raise Unsuited(f"{method} does not apply through mediators", hint=f"use {', '.join(METHODS)} or plugin")
    scope = recovered(scope, route.recovery)
    require_complete(scope, *route.variables)
    return summarised(scope, summary, route.outcome, Mediation(scope, route, method, name))


class Mediation(Estimator):
    def __init__(self, scope: Scope, route: Mediated, method: str, name: str) -> None:
        self.scope, self.route, self.method, self.name = scope, route, method, name
        self.among = subgroup(scope, route.conditions)
        self.given = (*route.covariates, route.treatment, *route.mediators)
        self.laws = [scope.law(each, self.given[: self.given.index(each)]) for each in route.mediators]
        self.continuous = {law.variable for law in self.laws if not law.levels}
        self.drawn: Setting = {route.treatment: route.for_mediators}
        self.seen: Setting = {} if route.for_outcome is None else {route.treatment: route.for_outcome}
        for level in (route.for_mediators, *self.seen.values()):
            weights_for_checks(self._course(level))
        if route.for_outcome != route.for_mediators:
            self._require_overlap()
        if method == "gformula":
            note_main_effects(scope, route.outcome, route.treatment, route.mediators if self.seen else ())

    def mean(self, outcome: Expr) -> Quantity:
        scope, values = self.scope, self.scope.data(outcome)
        if self.method == "ipw":
            return scope.total(self.weight * values) / scope.total(
                self.weight if scope.choices.normalize else self.among
            )
        model = self._outcome_model(outcome)
        return self._standardised(values, model, model.predict, is_linear=_is_linear(model, self.continuous))

    def variance(self, outcome: Expr) -> Quantity:
        """The regression methods add a model of the squared residuals, with the terms of the outcome's."""
        if self.method == "ipw":
            return super().variance(outcome)
        scope, mean, model = self.scope, self.mean(outcome), self._outcome_model(outcome)
        residual = scope.data(outcome) - model.predict()
        name = f"the model of the variance of {describe(outcome)}"
        spread = scope.regress(name, residual * residual, self._terms(outcome))

        def predict(setting: Setting) -> Quantity:
            gap = model.predict(setting) - mean
            return spread.predict(setting) + gap * gap

        return self._standardised(scope.data(squared(outcome, mean)), model, predict, is_linear=False)

    def _standardised(
        self, values: Quantity, model: AnyModel, predict: Callable[[Setting], Quantity], *, is_linear: bool
    ) -> Quantity:
        """The mean of `values`, given their prediction, which rests on `model` and may be linear in the mediators."""
        scope, worlds = self.scope, self._worlds(model, is_linear)

        def averaged(setting: Setting) -> Quantity:
            for chance, mediators in worlds:
                self._defer(model, {**mediators, **setting}, chance)
            return add(chance * predict({**mediators, **setting}) for chance, mediators in worlds)

        total = self.among * averaged(self.seen)
        if self.method == "aipw":
            drawn = self._arm(self.route.for_mediators)
            gaps = (chance * (predict(setting) - averaged(setting)) for chance, setting in self._seen_levels())
            total += self.weight * (values - predict({})) + drawn * add(gaps)
        return scope.total(total) / scope.total(self.among)

    @cached_property
    def weight(self) -> Quantity:
        """What turns the units whose treatment the outcome sees into the question's world."""
        weight = self.among if self.route.for_outcome is None else self._arm(self.route.for_outcome)
        for law in self.laws if self.route.for_outcome != self.route.for_mediators else ():
            own = Var(law.variable)
            self._defer(law.model, self.drawn, weight)
            weight = quotient(weight * law.chance(own, self.drawn), law.chance(own))
            if not law.levels:
                check_skew(self.scope, law, truncated(self.scope, weight))
        weight = truncated(self.scope, weight)
        self.scope.note(Weighted(self.name, weight * self.scope.base))
        return weight

    def _defer(self, model: AnyModel, setting: Setting, chance: Quantity) -> None:
        self.scope.defer(model, setting, self.among * self.scope.base * _possible(chance))

    def _course(self, level: Expr) -> Course:
        route = self.route
        step = Step(Rule(route.treatment, level), route.covariates)
        return Course(
            self.scope, Sequence((step,), route.outcome, route.conditions), f"{route.treatment}={describe(level)}"
        )

    def _arm(self, level: Expr) -> Quantity:
        return checked(regime_weights(self._course(level))).used[-1]

    def _seen_levels(self) -> list[tuple[Quantity, Setting]]:
        """The treatments that the outcome may see, with their chances given the covariates."""
        if self.seen:
            return [(ONE, self.seen)]
        course = self._course(self.route.for_mediators)
        law = course.law(course.visits[0])
        return [(chance, {law.variable: Const(level)}) for level, chance in zip(law.levels, law.chances(), strict=True)]

    def _outcome_model(self, outcome: Expr) -> AnyModel:
        scope, names = self.scope, variables(outcome)
        if len(names) == 1:
            return scope.model(names[0], self.given, outcome)
        link = scope.choices.link or ("logit" if scope.is_binary(outcome) else "identity")
        return scope.regress(f"the model of {describe(outcome)}", scope.data(outcome), self._terms(outcome), link=link)

    def _terms(self, outcome: Expr) -> list[Term | str]:
        return with_lent_terms(self.scope, self.given, variables(outcome), self.given)

    def _worlds(self, model: AnyModel, is_linear: bool) -> list[tuple[Quantity, Setting]]:
        """The values that the mediators may take under a*, with their chances. A continuous one is normal."""
        is_linear = is_linear and all(_is_linear(law.model, self.continuous) for law in self.laws)
        most = 1 if is_linear else max(3, int(GRID_POINTS ** (1 / max(1, len(self.continuous)))))
        models = [model, *(law.model for law in self.laws)]
        size = math.prod(len(law_points(law, self.drawn, models, most)) for law in self.laws)
        limits.require_within(limits.SUMMED, size, "combinations of mediators to sum over (ipw needs no sum)")
        worlds: list[tuple[Quantity, Setting]] = [(ONE, {})]
        for law in self.laws:
            for chance, earlier in worlds:
                self._defer(law.model, {**earlier, **self.drawn}, chance)
            worlds = [
                (chance * share, {**earlier, law.variable: value})
                for chance, earlier in worlds
                for share, value in law_points(law, {**earlier, **self.drawn}, models, most)
            ]
        return worlds

    def _needed(self, law: Law) -> list[tuple[Quantity, Expr]]:
        """A continuous mediator's values in those who had a*, moved to lie as they would about the mean that Y sees."""
        scope, route, rows = self.scope, self.route, self.among * self.scope.base
        had = rows * scope.data(Op("=", (Var(route.treatment), route.for_mediators)))
        if not scope.levels(route.treatment) or not scope.has_units(had):  # then only the law can tell
            moved = law.mean() - law.mean(self.seen)
            return [(rows * share, scope.data(value) + moved) for share, value in law_points(law, self.drawn)]
        values = scope.data(Var(law.variable)) + law.mean()
        return [(had * chance, values - law.mean(setting)) for chance, setting in self._seen_levels()]

    def _require_overlap(self) -> None:
        """Each value that a mediator takes under a* must also occur with the treatment that the outcome sees."""
        scope, rows = self.scope, self.among * self.scope.base
        for level in self.seen.values():
            rows *= scope.data(Op("=", (Var(self.route.treatment), level)))
        for law in self.laws:
            if not law.levels:
                require_doses(scope, law, self._needed(law), extrapolates=self.method == "gformula")
                continue
            pairs = zip(law.chances(self.drawn), law.levels, strict=True)
            needed = [(rows * _possible(chance), Const(level)) for chance, level in pairs]
            for reached, level in needed:
                require_chance(scope, law, level, reached)
            require_strata(scope, law, needed)
            rows *= _possible(law.chance(Var(law.variable), self.drawn))


def _possible(chance: Quantity) -> Quantity:
    """1 where a fitted chance is more than the limit 0."""
    return operation(">", chance, constant(1e-7))


def _is_linear(model: AnyModel, names: set[str]) -> bool:
    """Whether a model's prediction is linear in these variables, so that their means stand for their laws."""
    if names.isdisjoint(model.variables):
        return True
    reading = ([f for f in factors_of(column) if names.intersection(variables(f))] for column in model.columns)
    is_plain = all(len(factors) < 2 and all(isinstance(f, Var) for f in factors) for factors in reading)
    return is_plain and isinstance(model, Parametric) and model.fit.link == "identity"
