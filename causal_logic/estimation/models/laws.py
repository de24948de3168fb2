"""The distribution of one variable given others: a chance for each level, or a normal density."""

from __future__ import annotations

import math
from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property

from causal_logic.estimation.equations.nodes import Quantity, add, complement, operation
from causal_logic.estimation.models.working import AnyModel, Setting, under
from causal_logic.formula.expressions import Const, Expr, Level, Var


@dataclass(frozen=True, eq=False)
class Law:
    variable: str
    model: AnyModel
    quantity: Callable[[Expr], Quantity]
    equals: Callable[[Expr, Level], Quantity]
    levels: tuple[Level, ...] = ()  # none for a continuous variable, which is normal about its mean
    variance: Quantity | None = None
    previous: str | None = None  # of an absorbing variable: where that is 1, so is this

    def chances(self, setting: Setting | None = None) -> list[Quantity]:
        """The chance of each level."""
        return self._chances(setting) if setting else self._own_chances

    def chance(self, value: Expr, setting: Setting | None = None) -> Quantity:
        """The chance or the density of `value`, an expression in the observed variables."""
        if self.variance is not None:
            distance = self.quantity(value) - self.mean(setting)
            height = operation("exp", distance * distance / (-2 * self.variance))
            return height / operation("sqrt", 2 * math.pi * self.variance)
        pairs = zip(self.levels, self.chances(setting), strict=True)
        return add(self.equals(value, level) * chance for level, chance in pairs)

    def mean(self, setting: Setting | None = None) -> Quantity:
        return self.expect(Var(self.variable), setting) if self.levels else self.model.predict(setting)

    def expect(self, function: Expr, setting: Setting | None = None) -> Quantity:
        """The mean of a function of a variable that has levels."""
        values = (under(function, {**(setting or {}), self.variable: Const(level)}) for level in self.levels)
        return add(self.quantity(value) * chance for value, chance in zip(values, self.chances(setting), strict=True))

    @cached_property
    def _own_chances(self) -> list[Quantity]:
        return self._chances({})

    def _chances(self, setting: Setting) -> list[Quantity]:
        others = self.model.predictions(setting)[: len(self.levels) - 1]
        if self.previous:
            absorbed = self.quantity(under(Var(self.previous), setting))
            others = [absorbed + complement(absorbed) * others[0]]
        return [complement(add(others)), *others]
