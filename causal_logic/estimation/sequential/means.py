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
        return self.mean(squared(outcome, self.mean(outcome)))


def squared(outcome: Expr, centre: Quantity) -> Expr:
    return Op("^", (Op("-", (outcome, centre)), Const(2)))
