"""For one regime, two numbers for each unit, whose means given the modifiers are those of the regime's world.

`top(f)` stands for a function f of the outcome times the conditions, and `bottom` for the conditions alone.
"""

from __future__ import annotations

from collections.abc import Sequence
from functools import partial

from causal_logic.estimation.equations.nodes import Quantity
from causal_logic.estimation.sequential.course import Course, Unsuited
from causal_logic.estimation.sequential.estimators import Weighting
from causal_logic.estimation.sequential.regressions import Fitted, augmented, iterate
from causal_logic.estimation.sequential.weights import Weights
from causal_logic.formula.expressions import Expr
from causal_logic.formula.tree import ONE as ALWAYS


class Weighted:
    def __init__(self, weights: Weights) -> None:
        self.weighting = Weighting(weights)
        self.bottom = self.weighting.weight

    def top(self, outcome: Expr) -> Quantity:
        return self.bottom * self.weighting.values(outcome)


class Augmented:
    """Doubly robust from the step at which the modifiers are known. Those before, such as censoring, are weighted."""

    def __init__(self, weights: Weights, modifiers: Sequence[str]) -> None:
        self.weights, self.scope, visits = weights, weights.course.scope, weights.course.visits
        settled = max((step for step, visit in enumerate(visits) if visit.condition is not ALWAYS), default=0)
        ready = [step for step in range(settled, len(visits)) if {*visits[step].history}.issuperset(modifiers)]
        if not ready or weights.course.condition is not ALWAYS:
            raise Unsuited("aipw needs modifiers that are known before the last treatment", hint="use `using ipw`")
        self.start, self.reached = ready[0], weights.used[ready[0]]
        self.bottom = self.reached * self.scope.data(visits[self.start].condition)

    def top(self, outcome: Expr) -> Quantity:
        return self.reached * self._fits(outcome)[0].value + self.residuals(outcome)

    def residuals(self, outcome: Expr) -> Quantity:
        fits = self._fits(outcome)
        return augmented(fits, self.weights) - fits[0].value

    def predicted(self, course: Course, outcome: Expr) -> Quantity:
        """By the regressions alone, under other rules for the same steps."""
        return self.reached * self._from_start(iterate(course, outcome))[0].value

    def _fits(self, outcome: Expr) -> list[Fitted]:
        weights = self.weights
        return self._from_start(self.scope.once((self, outcome), partial(iterate, weights.course, outcome, weights)))

    def _from_start(self, fits: list[Fitted]) -> list[Fitted]:
        return [fit for fit in fits if fit.stage.start >= self.start]
