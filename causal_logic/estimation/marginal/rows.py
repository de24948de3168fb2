"""The estimating equations of a marginal structural model m(a, V), as rows of one weighted regression:

    Σ weight · x(a, V) · (top - m(a, V) · bottom) = 0

Weighting needs one row for each piece: every unit counts at its own treatments, with its stabilised weight.
The doubly robust method has a row for each history of treatment, in which `top` is a unit's pseudo-outcome under that
history, and `weight` is the history's chance by the numerators. Both solve the same equation in the population.
"""

from __future__ import annotations

from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, replace
from functools import cached_property, partial
from typing import NamedTuple

from causal_logic import limits
from causal_logic.estimation.equations.nodes import ONE, ZERO, Quantity, add, complement, multiply, operation, quotient
from causal_logic.estimation.marginal.moments import Augmented, Weighted
from causal_logic.estimation.marginal.pieces import Piece
from causal_logic.estimation.models.laws import Law
from causal_logic.estimation.models.scope import Scope
from causal_logic.estimation.models.working import Setting, under
from causal_logic.estimation.sequential.checks import checked
from causal_logic.estimation.sequential.course import Course, Unsuited, Visit
from causal_logic.estimation.sequential.doses import require_doses
from causal_logic.estimation.sequential.estimators import Weighting
from causal_logic.estimation.sequential.positivity import require_chance, require_strata
from causal_logic.estimation.sequential.tails import require_tails
from causal_logic.estimation.sequential.weights import Weights, regime_weights
from causal_logic.estimation.structural.common import law_points
from causal_logic.formula.expressions import Const, Expr, Var
from causal_logic.formula.names import split_time
from causal_logic.identification.routes import Sequence, Step
from causal_logic.question.regimes import Rule


class Row(NamedTuple):
    setting: Setting  # the levels at which the terms are read
    weight: Quantity
    top: Callable[[Expr], Quantity]  # given the outcome, or a function of it
    bottom: Quantity = ONE


@dataclass(frozen=True, eq=False)
class Equations:
    """Those of one piece."""

    piece: Piece
    course: Course
    numerators: Mapping[str, Law]

    @property
    def scope(self) -> Scope:
        return self.course.scope

    def rows(self, method: str) -> list[Row]:
        self._check()
        if histories := self.histories(method):
            return [self._history(setting, method) for setting in histories]
        if method == "aipw" and self.piece.open:
            return list(self._over_doses())
        weighting = Weighting(self._stabilised)
        return [Row({}, weighting.weight * self.eligible * self._at_risk(), weighting.values)]

    @cached_property
    def eligible(self) -> Quantity:
        """The weight of the units that the piece is about: they have the modifiers, and in a hazard start at risk."""
        first = [visit.treatment for visit in self.course.visits if self.piece.is_hazard and not visit.loses][:1]
        return self.scope.base * self.scope.known(*self.piece.modifiers) * multiply(map(self.scope.at_risk, first))

    @cached_property
    def _is_cut_short(self) -> bool:
        """Whether some outcomes are settled before the last step. Such a unit has no one history of treatment."""
        visits = self.course.visits
        return bool(visits and not self.piece.is_hazard and self.scope.has_units(visits[-1].ended * self.eligible))

    def _at_risk(self) -> Quantity:
        if not self.piece.is_hazard:
            return ONE
        previous = self.scope.previous(self.piece.outcome)
        return self.scope.at_risk(self.piece.outcome) * complement(self.scope.data(Var(previous)) if previous else ZERO)

    # Weighting

    @cached_property
    def _stabilised(self) -> Weights:
        course, factor, before = self.course, ONE, []
        plain = regime_weights(course).before
        for visit, weight in zip(course.visits, plain, strict=False):
            factor *= self._undone(visit.stay)
            before.append(weight * factor)
            if law := self.numerators.get(visit.treatment):
                factor *= complement(visit.ended) * law.chance(Var(law.variable)) + visit.ended
        return Weights(course, [*before, plain[-1] * factor * self._undone(course.stay)])

    def _undone(self, stay: Quantity) -> Quantity:
        """Where follow-up ends independently, a hazard's numerator is the chance of staying, which cancels its weight.

        A risk has none, as a unit with an early event did not have to stay.
        """
        return quotient(operation(">", stay, ZERO), stay) if stay is not ONE and self.piece.is_hazard else ONE

    def _check(self) -> None:
        """Positivity: every level of an open treatment is needed, in each stratum that the piece reaches."""
        weights = checked(self._stabilised)
        for step, visit in enumerate(self.course.visits):
            if visit.treatment in self.piece.open:
                reached = weights.reached(step)
                self.scope.once(("levels", visit.treatment, reached), partial(self._require_levels, visit, reached))

    def _require_levels(self, visit: Visit, reached: Quantity) -> bool:
        scope, law = self.scope, self.course.law(visit)
        reached *= complement(scope.data(Var(law.previous))) if law.previous else ONE
        if not law.levels:
            points = law_points(self.numerators[visit.treatment], {})
            require_doses(scope, law, [(reached * share, dose) for share, dose in points], extrapolates=False)
            return True
        needed = [(reached, Const(level)) for level in law.levels]
        for _, level in needed:
            require_chance(scope, law, level, reached)
        require_strata(scope, law, needed)
        require_tails(scope, law, needed)
        return True

    # One history at a time

    def histories(self, method: str) -> list[Setting]:
        """Each way to set the open treatments, where the method takes them one at a time."""
        has_levels = all(self.numerators[name].levels for name in self.piece.open)
        if not (method == "aipw" and has_levels and self.course.visits) and not self._is_cut_short:
            return []
        found: list[dict[str, Expr]] = [{}]
        for name in self.piece.open:
            law = self.numerators[name]
            if not law.levels:
                message = "events come before the last treatment, so some units lack a dose to put in the terms"
                raise Unsuited(message, hint="model the hazard instead: msm hazard(D[k](A[..]=a)) ~ a[k] + k")
            found = [
                {**history, name: Const(level)}
                for history in found
                for level in law.levels
                if level != 0 or history.get(law.previous or "") != Const(1)
            ]
            what = "histories of treatment to sum over (a hazard model by ipw needs no sum)"
            limits.require_within(limits.SUMMED, len(found), what)
        return [*found]

    def _history(self, setting: Setting, method: str) -> Row:
        route = _set(self.piece.route, setting)
        whole = self._moments(route, method)
        weight = self.eligible * self._chance(setting)
        if not self.piece.is_hazard:
            return Row(setting, weight, whole.top, whole.bottom)
        ends = {name: self._moments(start, method).top(Var(name)) for name, start in self._earlier_events(route)}
        earlier = ends.get(self.scope.previous(self.piece.outcome) or "", ZERO)
        return Row(setting, weight, lambda event: whole.top(event) - earlier, whole.bottom - add(ends.values()))

    def _chance(self, setting: Setting, but: str = "") -> Quantity:
        """The product of the numerators, at the levels that `setting` and the rules give."""
        fixed = {**{rule.treatment: rule.value for rule in self.piece.rules if rule.is_fixed}, **setting}
        chances = []
        for name, law in self.numerators.items():
            if name != but:
                read = {x: fixed[x] for x in (*law.model.variables, law.previous or "") if x in fixed}
                value = fixed.get(name, Var(name))
                chances.append(self.scope.once((law, value, *read.items()), partial(law.chance, value, read)))
        return multiply(chances)

    def _earlier_events(self, route: Sequence) -> Iterator[tuple[str, Sequence]]:
        """The last time of each event that would take a unit out of the risk set, with the steps that precede it."""
        study, outcome = self.course.study, self.piece.outcome
        causes = study.graph.ancestors(outcome) - {outcome, *(rule.treatment for rule in self.piece.rules)}
        kin = (name for name in study.graph.order if name in causes)
        latest = {split_time(x)[0]: x for x in kin if x in study.events or x == self.scope.previous(outcome)}
        first = next((step for step, visit in enumerate(self.course.visits) if not visit.loses), 0)
        for name in latest.values():
            later = study.graph.descendants(name)
            count = next((at for at, step in enumerate(route.steps) if step.rule.treatment in later), len(route.steps))
            if count > first:
                yield name, replace(route, steps=route.steps[:count], outcome=Var(name))

    def _moments(self, route: Sequence, method: str) -> Weighted | Augmented:
        def make() -> Weighted | Augmented:
            weights = regime_weights(Course(self.scope, route))
            return Weighted(weights) if method == "ipw" else Augmented(weights, self.piece.modifiers)

        return self.scope.once(("moments", route, method, self.piece.modifiers, self.scope.base), make)

    def _over_doses(self) -> Iterator[Row]:
        """A continuous treatment: the regression's predictions on a grid of doses, and its weighted residuals."""
        piece, (name, *others) = self.piece, self.piece.open
        observed = Augmented(regime_weights(self.course), piece.modifiers)
        is_early = name in self.course.visits[observed.start].history
        if others or is_early or piece.summary.kind in ("hazard", "quantile"):
            message = "with a continuous treatment, aipw fits the mean under one dose only"
            raise Unsuited(message, hint="use `using ipw`")
        for share, dose in law_points(self.numerators[name], {}):
            course = Course(self.scope, _set(piece.route, {name: dose}))
            weight = self.eligible * share * self._chance({name: dose}, but=name)
            yield Row({name: dose}, weight, partial(observed.predicted, course), observed.bottom)
        yield Row({}, self.eligible * self._chance({}), observed.residuals, ZERO)


def _set(route: Sequence, setting: Setting) -> Sequence:
    steps = (Step(Rule(step.rule.treatment, under(step.rule.value, setting)), step.covariates) for step in route.steps)
    return replace(route, steps=tuple(steps))
