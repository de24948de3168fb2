"""What an estimator is written against: the table's columns and the working models, as nodes, each made once."""

from __future__ import annotations

from collections.abc import Callable, Hashable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property, partial, reduce
from typing import Any, NamedTuple, TypeVar

import numpy as np

from causal_logic import limits
from causal_logic.estimation.equations.cells import Cells
from causal_logic.estimation.equations.design import Design
from causal_logic.estimation.equations.learners import Folds, Learned
from causal_logic.estimation.equations.nodes import (
    ONE,
    Data,
    Quantity,
    Rows,
    add,
    complement,
    constant,
    multiply,
    operation,
    value_of,
)
from causal_logic.estimation.equations.reductions import Count, Guard, Tally, Total
from causal_logic.estimation.equations.regression import Link, Regression, Sample
from causal_logic.estimation.equations.run import Run
from causal_logic.estimation.models.laws import Law
from causal_logic.estimation.models.notes import Extrapolation
from causal_logic.estimation.models.terms import cell_terms, columns_of, main_effects, term_variables
from causal_logic.estimation.models.working import AnyModel, Flexible, Parametric, Saturated, Setting, under
from causal_logic.estimation.tables.table import Table
from causal_logic.formula.arrays import Mask, as_numbers
from causal_logic.formula.expressions import Const, Expr, Level, Op, Var, variables, walk
from causal_logic.formula.names import split_time, timed
from causal_logic.formula.printing import is_truth
from causal_logic.question.study import ModelLine, Term

Made = TypeVar("Made")
FEW_VALUES = 10  # a numeric variable with no more distinct values has a chance for each, not a density


@dataclass(frozen=True)
class Choices:
    """The options that shape an estimator."""

    saturated: bool = False
    link: Link | None = None  # of the outcome's model; by default logit for a binary outcome and else identity
    normalize: bool = True
    stabilize: bool = False
    truncate: float | None = None  # the share of weights cut back at each end
    bridge: bool = False  # let the working models bridge empty strata of discrete variables
    independent_ends: bool = False
    modifiers: tuple[str, ...] = ()  # of the effect, in g-estimation
    draws: int = 10_000  # of a simulation
    seed: int = 0
    folds: int = 1  # of cross-fitting
    learners: Mapping[str, Any] = field(default_factory=dict)


class Member(NamedTuple):
    """One time of a model."""

    variable: str
    terms: Sequence[Term]
    responses: tuple[Quantity, ...]
    among: Quantity


@dataclass(frozen=True, eq=False)
class Scope:
    """One query on one table. Build the answer from these nodes, then give it to `inference.infer` with `guards`."""

    run: Run
    choices: Choices = field(default_factory=Choices)
    lines: Mapping[str, ModelLine] = field(default_factory=dict)
    base: Quantity = ONE  # a weight in every fit and mean
    guards: list[Guard] = field(default_factory=list)
    models: list[AnyModel] = field(default_factory=list)  # one for each fit
    _notes: dict[Hashable, None] = field(default_factory=dict)
    _made: dict[Hashable, Any] = field(default_factory=dict)

    @staticmethod
    def of(table: Table, choices: Choices | None = None) -> Scope:
        return Scope(Run(table), choices or Choices(), table.study.models)

    @property
    def table(self) -> Table:
        return self.run.table

    def weighted(self, weight: Quantity) -> Scope:
        """This scope, with one more weight in every fit and mean."""
        return replace(self, base=self.base * weight)

    def with_lines(self, lines: Mapping[str, ModelLine]) -> Scope:
        """This scope, with other model lines."""
        return replace(self, lines=lines)

    def once(self, key: Hashable, make: Callable[[], Made]) -> Made:
        made: Made | None = self._made.get(key)
        if made is None:
            made = self._made[key] = make()
        return made

    def require(self, guard: Guard) -> None:
        """Check a guard now, and again in each bootstrap draw."""
        self.run.prepare([guard])
        self.guards.append(guard)

    def defer(self, model: AnyModel, setting: Setting, reached: Quantity) -> None:
        """Have the answer wait on a check that the model can predict under `setting` in the rows of `reached`."""
        if (key := ("support", model, reached, *setting.items())) not in self._made:
            self.guards.append(self.once(key, partial(model.guard, setting, reached)))

    def note(self, note: Hashable) -> None:
        """Leave something for the diagnostics: a treatment's `Law`, one of `notes`, or a warning as text."""
        self._notes[note] = None

    def noted(self, kind: type[Made]) -> list[Made]:
        return [note for note in self._notes if isinstance(note, kind)]

    @property
    def warnings(self) -> tuple[str, ...]:
        return tuple(str(note) for note in self._notes if isinstance(note, str | Extrapolation))

    def data(self, expression: Expr) -> Quantity:
        """An expression in variables, and perhaps in quantities, as a quantity. It is 0 at a gap."""
        made: Quantity = self._made.get(expression) or self._made.setdefault(expression, self._data(expression))
        return made

    def _data(self, expression: Expr) -> Quantity:
        if isinstance(expression, Quantity):
            return expression
        if isinstance(expression, Var):
            return Data(expression)
        if isinstance(expression, Const) and not isinstance(expression.value, str):
            return constant(expression.value)
        leaves = [node for node in walk(expression) if not node.parts() and not isinstance(node, Op | Const)]
        if not leaves:
            return constant(float(as_numbers(value_of(expression, self.table))))
        if not isinstance(expression, Op) or not any(isinstance(leaf, Quantity) for leaf in leaves):
            return Data(expression)
        args = list(map(self.data, expression.args))
        if expression.name == "if":
            return args[0] * args[1] + complement(args[0]) * args[2]
        if expression.name == "mean":
            return add(args) / len(args)
        apply = partial(operation, expression.name)
        return reduce(apply, args) if expression.name in ("+", "*", "min", "max") else apply(*args)

    def equals(self, value: Expr, level: Level) -> Quantity:
        """1 where the value is the level."""
        if isinstance(value, Const) and isinstance(value.value, str) == isinstance(level, str):
            return constant(value.value == level)
        if isinstance(value, Var) and level in (0, 1) and (level or self.is_complete) and self.is_binary(value):
            return self.data(value) if level else complement(self.data(value))
        return self.data(Op("=", (value, Const(level))))

    def total(self, quantity: Quantity) -> Quantity:
        summand = quantity * self.base
        return self.once(("total", summand), partial(Total, summand))

    def mean(self, quantity: Quantity, among: Quantity = ONE) -> Quantity:
        return self.total(quantity * among) / self.total(among)

    def count(self, among: Quantity) -> int:
        """How many units have `among` above 0."""
        return (
            self.table.n if among is ONE else round(float(self.run[self.once(("count", among), lambda: Count(among))]))
        )

    def known(self, *names: str) -> Quantity:
        """1 where none of the variables has a gap."""
        if self.is_complete or not names:
            return ONE
        return self.once(("known", names), lambda: Rows(partial(_has_no_gap, names)))

    def _knows(self, terms: Sequence[Term], *others: str) -> Quantity:
        return ONE if self.is_complete else self.known(*others, *term_variables(terms))

    def at_risk(self, name: str) -> Quantity:
        if not self.table.study.events:
            return ONE
        free = self.once(("at risk", name), lambda: Rows(lambda part: part.table.at_risk(name)))
        return free * multiply(complement(self.data(Var(rival))) for rival in self.rivals(name))

    def rivals(self, name: str) -> list[str]:
        """Of an event, the others of the same time that are settled first."""
        study, time = self.table.study, split_time(name)[1]
        if name not in study.events or time is None:
            return []
        events = self.once("events", lambda: [node for node in study.graph.order if node in study.events])
        return [other for other in events[: events.index(name)] if other.endswith(f"[{time}]")]

    @cached_property
    def is_complete(self) -> bool:
        study = self.table.study
        return not (study.indicators or study.events or study.source.id)

    def previous(self, name: str) -> str | None:
        """An absorbing variable at the time before."""
        series, time = split_time(name)
        before = None if time is None else timed(series, time - 1)
        return before if before in self.table.study.absorbing else None

    def is_binary(self, expression: Expr) -> bool:
        if isinstance(expression, Var):
            return self.table.coding(expression.name).kind == "binary"
        if isinstance(expression, Op) and expression.name == "*":
            return all(map(self.is_binary, expression.args))
        return is_truth(expression) or expression in (Const(0), Const(1))

    def levels(self, name: str) -> tuple[Level, ...]:
        """The levels of a variable; of a numeric one, its values if they are few, and else none."""
        return self.table.coding(name).levels or self.once(("levels", split_time(name)[0]), lambda: self._values(name))

    def _values(self, name: str) -> tuple[Level, ...]:
        most = limits.LEVELS if self.choices.saturated else FEW_VALUES
        head = self.once("first part", self.run.first_part).table.column(name).values[:64]
        if len({value for value in head.tolist() if value == value}) > most:
            return ()
        study, (series, time) = self.table.study, split_time(name)
        times = [name] if time is None or not study.timeline else [timed(series, t) for t in study.timeline.times]
        values = self.run[Tally(*((self.data(Var(n)), self.known(n)) for n in times if n in study.graph))].values
        return tuple(int(x) if x.is_integer() else x for x in values.tolist()) if len(values) <= most else ()

    def model(self, variable: str, given: Sequence[str], response: Expr | None = None) -> AnyModel:
        """The mean of a variable, or of a `response` that is a function of it: by its line, else by main effects."""
        response = response or Var(variable)
        link = self.choices.link or ("logit" if self.is_binary(response) else "identity")
        return self._pool(variable, given, (response,), link, separable=response != Var(variable))[variable]

    def law(self, variable: str, given: Sequence[str], *, separable: bool = True) -> Law:
        """The distribution of a variable. With `separable` a chance may be 0 or 1, so check positivity."""
        levels = self.levels(variable)
        responses: tuple[Expr, ...] = (Var(variable),)
        if levels and levels != (0, 1):
            responses = tuple(Op("=", (Var(variable), Const(level))) for level in levels[1:] or levels)
        pool = self._pool(variable, given, responses, "logit" if levels else "identity", separable=separable)
        variance = None if levels else self.once(("variance", pool[variable].fit), lambda: self._variance(pool))
        make = partial(Law, variable, pool[variable], self.data, self.equals, levels, variance, self.previous(variable))
        return self.once(("law", pool[variable]), make)

    def _variance(self, pool: Mapping[str, AnyModel]) -> Quantity:
        """The residual variance, with the usual allowance for the coefficients."""
        residuals = [(model.sample.responses[0] - model.predict(), model.sample.weight) for model in pool.values()]
        units, size = sum(self.count(weight) for _, weight in residuals), len(next(iter(pool.values())).columns)
        squares = Total(add(residual * residual * weight for residual, weight in residuals))
        return squares / Total(add(weight for _, weight in residuals)) * (units / max(units - size, 1))

    def _pool(
        self, variable: str, given: Sequence[str], responses: tuple[Expr, ...], link: Link, *, separable: bool
    ) -> Mapping[str, AnyModel]:
        line = self.lines.get(variable)

        def member(name: str, terms: Sequence[Term]) -> Member:
            among = self._knows(terms, name) * self.at_risk(name)
            if previous := self.previous(name):
                among *= complement(self.data(Var(previous)))
            moved = {variable: Var(name)} if name != variable else {}
            return Member(name, terms, tuple(self.data(under(each, moved)) for each in responses), among)

        def fit() -> dict[str, AnyModel]:
            if line is None:
                members = [member(variable, main_effects(self._varying(given, self.previous(variable))))]
            else:
                members = [member(name, other.terms) for name, other in self.lines.items() if other.pool == line.pool]
            return self.fit(f"the model of {line.pool if line else variable}", members, link, separable=separable)

        shape = tuple(under(each, {variable: Var("")}) for each in responses)
        key = (id(self.lines), line.pool) if line else (variable, tuple(given))
        return self.once((key, shape, link, self.base), lambda: (self.lines, fit()))[1]

    def _varying(self, given: Sequence[str], previous: str | None = None) -> list[str]:
        """Without what is 0 among those at risk."""
        study = self.table.study
        fixed = split_time(previous)[0] if previous else None
        return [n for n in given if n not in study.events and n not in study.censoring and split_time(n)[0] != fixed]

    def regress(
        self,
        name: str,
        response: Quantity,
        given: Sequence[str] | Sequence[Term],
        among: Quantity = ONE,
        link: Link = "identity",
        *,
        like: str = "",
        separable: bool = False,
    ) -> AnyModel:
        """The regression of any quantity on main effects or terms. It uses the learner of the variable `like`."""
        terms = tuple(term for term in given if isinstance(term, Term))
        terms += main_effects(self._varying([term for term in given if isinstance(term, str)]))
        members = [Member(like, terms, (response,), among * self._knows(terms))]
        key = (response, terms, among, link, self.base)
        return self.once(key, lambda: self.fit(name, members, link, separable=separable)[like])

    def fit(self, name: str, members: Sequence[Member], link: Link, *, separable: bool = False) -> dict[str, AnyModel]:
        """One fit to all the members, as the model of each."""

        def quantiles(values: Sequence[Expr | None], shares: Sequence[float]) -> list[float]:
            samples = ((self.data(x), member.among) for x, member in zip(values, members, strict=True) if x)
            return list(map(self.run[Tally(*samples)].quantile, shares))

        learners, variable = self.choices.learners, members[0].variable
        learner = learners.get(variable, learners.get(split_time(variable)[0]))
        saturated, lines = self.choices.saturated and learner is None, [member.terms for member in members]
        columns = columns_of(cell_terms(lines) if saturated else lines, self.table.coding, quantiles)
        expressions = list(zip(*(column.values for column in columns), strict=True))
        samples = [
            Sample(Design(list(map(self.data, values))), member.responses, member.among * self.base)
            for member, values in zip(members, expressions, strict=True)
        ]
        labels = [column.label for column in columns]
        make: Callable[..., AnyModel]
        if learner is not None:
            folds = self.once("folds", partial(Folds, self.choices.folds, self.choices.seed))
            make = partial(Flexible, name, Learned(samples, learner, folds, name))
        elif saturated:
            make = partial(Saturated, name, Cells(samples))
        else:
            absorbing = self.table.study.absorbing
            spare = [
                j
                for j, c in enumerate(columns)
                if c.spare or (absorbing and absorbing.intersection(variables(*c.values)))
            ]
            make = partial(Parametric, name, Regression(samples, link, name, labels, spare=spare, separable=separable))
        triples = zip(members, samples, expressions, strict=True)
        models = {member.variable: make(sample, values, labels, self.data) for member, sample, values in triples}
        self.models.append(models[variable])
        return models


def _has_no_gap(names: Sequence[str], part: Run) -> Mask:
    return ~reduce(np.logical_or, (np.isnan(part.table.column(name).values) for name in names))
