"""The nodes that make an expression a formula of the observed law.

In a product, zero times an undefined term is zero: a stratum that is never reached needs no data.
"""

from __future__ import annotations

from collections.abc import Callable, Iterable
from dataclasses import dataclass
from typing import NamedTuple

from causal_logic.formula.expressions import Const, Draw, Expr, Op, Symbol, joined

ONE = Const(1)


class Binding(NamedTuple):
    """`variable` = `value`. The value is a level, a symbol, or a rule's expression in them.

    Inside a `Mean` it may also hold a `Var`, the unit's own value: P(A=1 | L) binds L to Var("L").
    """

    variable: str
    value: Expr


Bindings = tuple[Binding, ...]


def _values(bindings: Bindings) -> tuple[Expr, ...]:
    return tuple(binding.value for binding in bindings)


def _mapped(bindings: Bindings, change: Callable[[Expr], Expr]) -> Bindings:
    return tuple(Binding(variable, change(value)) for variable, value in bindings)


@dataclass(frozen=True, slots=True)
class Prob(Expr):
    """P(event | given)."""

    event: Bindings
    given: Bindings = ()

    def parts(self) -> tuple[Expr, ...]:
        return _values(self.event + self.given)

    def map(self, change: Callable[[Expr], Expr]) -> Expr:
        return Prob(_mapped(self.event, change), _mapped(self.given, change))


@dataclass(frozen=True, slots=True)
class Mean(Expr):
    """E[of | given]. It averages over each `Var` in `of`; a `Var` in `given` belongs to an enclosing mean."""

    of: Expr
    given: Bindings = ()

    def parts(self) -> tuple[Expr, ...]:
        return (self.of, *_values(self.given))

    def map(self, change: Callable[[Expr], Expr]) -> Expr:
        return Mean(change(self.of), _mapped(self.given, change))


@dataclass(frozen=True, slots=True)
class Sum(Expr):
    """The sum of `body` over all levels of the symbols. An inner sum may bind a symbol anew."""

    over: tuple[Symbol, ...]
    body: Expr

    def parts(self) -> tuple[Expr, ...]:
        return (self.body,)

    def map(self, change: Callable[[Expr], Expr]) -> Expr:
        return Sum(self.over, change(self.body))


@dataclass(frozen=True, slots=True)
class Density(Expr):
    """The chance that a random rule assigns `value`."""

    draw: Draw
    value: Expr

    def parts(self) -> tuple[Expr, ...]:
        return (*self.draw.args, self.value)

    def map(self, change: Callable[[Expr], Expr]) -> Expr:
        draw = Draw(self.draw.family, tuple(map(change, self.draw.args)), self.draw.levels)
        return Density(draw, change(self.value))


@dataclass(frozen=True, slots=True)
class Quantile(Expr):
    """The least level of `over` at which the distribution function `cdf` reaches `share`."""

    over: Symbol
    cdf: Expr
    share: float

    def parts(self) -> tuple[Expr, ...]:
        return (self.cdf,)

    def map(self, change: Callable[[Expr], Expr]) -> Expr:
        return Quantile(self.over, change(self.cdf), self.share)


@dataclass(frozen=True, slots=True)
class Apply(Expr):
    """A use of one of the formula's definitions, with a value for each of its parameters."""

    name: str
    args: tuple[Expr, ...]

    def parts(self) -> tuple[Expr, ...]:
        return self.args

    def map(self, change: Callable[[Expr], Expr]) -> Expr:
        return Apply(self.name, tuple(map(change, self.args)))


class Definition(NamedTuple):
    """A shared part, written once: name(parameters) = body. The body has no other free symbol."""

    name: str
    parameters: tuple[Symbol, ...]
    body: Expr


def product(factors: Iterable[Expr]) -> Expr:
    flat: list[Expr] = []
    for factor in factors:
        if isinstance(factor, Op) and factor.name == "*":
            flat += factor.args
        elif factor is not ONE:
            flat.append(factor)
    return joined("*", flat, ONE)


def total(over: Iterable[Symbol], body: Expr) -> Expr:
    symbols = tuple(over)
    return Sum(symbols, body) if symbols else body


def ratio(top: Expr, bottom: Expr) -> Expr:
    return top if bottom is ONE else Op("/", (top, bottom))


def free_symbols(node: Expr) -> list[Symbol]:
    """The symbols that nothing in `node` binds, each once, in order."""
    if isinstance(node, Symbol):
        return [node]
    bound = set(node.over) if isinstance(node, Sum) else set()
    if isinstance(node, Quantile):
        bound.add(node.over)
    return list(dict.fromkeys(symbol for part in node.parts() for symbol in free_symbols(part) if symbol not in bound))


def factors_of(node: Expr, operator: str = "*") -> list[Expr]:
    """The operands of nested products, or of nested uses of another operator."""
    if isinstance(node, Op) and node.name == operator:
        return [factor for arg in node.args for factor in factors_of(arg, operator)]
    return [node]
