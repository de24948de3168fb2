"""What every estimator of a regime gives: means, from which the other summaries follow."""

from __future__ import annotations

from abc import ABC, abstractmethod

from causal_logic.estimation.equations.nodes import Quantity
from causal_logic.formula.expressions import Const, Expr, Op


class Estimator(ABC):
    @abstractmethod
    def mean(self, outcome: Expr) -> Quantity:
        """The mean of a function of the route's outcome, among the units that meet its conditions."""

    def variance(self, outcome: Expr) -> Quantity:
        mean = self.mean(outcome)
        return self.mean(Op("^", (outcome, Const(2)))) - mean * mean
