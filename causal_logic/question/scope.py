"""What names and indices mean at one time, and the expression that a written one comes to there."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import ClassVar, Self

from causal_logic import limits
from causal_logic.errors import Place, SourceError, suggest
from causal_logic.formula.expressions import COMPARISONS, Const, Expr, Level, Op, Symbol, Var, walk
from causal_logic.formula.names import spell, spell_level, split_time, timed
from causal_logic.question.folding import AGGREGATES, SCALAR_FUNCTIONS, apply, number, settles
from causal_logic.question.notation import written
from causal_logic.question.study import Study
from causal_logic.question.syntax import (
    Call,
    Group,
    Name,
    Node,
    Operation,
    Reference,
    Span,
    Subscript,
    Value,
    descend,
    items,
    mentions,
)  # fmt: skip

TRUTHS = {"true": Const(1), "false": Const(0)}


class OutsideError(SourceError):
    """There is nothing to read at this time. Each kind of statement has its own answer to that."""


class UndecidedError(SourceError):
    """A number is needed where there is only a symbol."""


@dataclass(frozen=True)
class Scope:
    """Expressions in the variables of the graph. Subclasses add functions and other kinds of name."""

    study: Study
    bound: Mapping[str, Expr] = field(default_factory=dict)  # the time index, parameters and the names of `over`
    treated: frozenset[str] = frozenset()  # the series that are 0 before the start

    functions: ClassVar[tuple[str, ...]] = (*SCALAR_FUNCTIONS, *AGGREGATES)

    # Time

    @property
    def index(self) -> str:
        return self.study.timeline.index if self.study.timeline else ""

    def at(self, time: int | None) -> Self:
        return self if time is None else replace(self, bound={**self.bound, self.index: Const(time)})

    def times_of(self, *roots: Node) -> Sequence[int | None]:
        """Every time if the index is mentioned, and otherwise just None."""
        timeline = self.study.timeline
        return timeline.times if timeline and mentions(timeline.index, *roots) else (None,)

    def unrolled(self, *roots: Node) -> Iterator[Self]:
        times = self.times_of(*roots)
        self.require_small(roots, times)
        return map(self.at, times)

    def estimate(self, size: Callable[[Self], int], times: Sequence[int | None]) -> float:
        """About the sum of `size` over the times, from a few of them."""
        stride = max(1, len(times) // 16)
        sample = times[stride // 2 :: stride]
        return sum(size(self.at(time)) for time in sample) * len(times) / max(1, len(sample))

    def require_small(self, roots: Sequence[Node], times: Sequence[int | None]) -> None:
        nodes = list(descend(roots))
        ranges = [node for node in nodes if is_range(node)]
        others = sum(isinstance(node, Operation | Call) and len(node.args) // 4 for node in nodes) + 1
        size = self.estimate(lambda scope: others + sum(map(scope.width, ranges)), times)
        limits.require_within(limits.READINGS, size, "readings of variables, after time is unrolled", roots[0].place)

    def width(self, node: Node) -> int:
        """How many variables a range or a group names, without listing them."""
        if isinstance(node, Group):
            return sum(map(self.width, node.items))
        try:
            return len(self.within(self.times(node))) if isinstance(node, Subscript) else 1
        except SourceError:  # it is reported when the range is read
            return 1

    def times(self, reference: Subscript) -> range:
        """The times that the index names. Those that depend on `k` may lie outside the time line."""
        if len(reference.args) != 1 or reference.given:
            raise SourceError(f"{spell(reference.name)} takes one index or one range", reference.place)
        index, timeline = reference.args[0], self.study.timeline
        if not isinstance(index, Span):
            return range(time := self._time(index), time + 1)
        start = self._time(index.start) if index.start is not None else timeline and timeline.times[0]
        stop = self._time(index.stop) if index.stop is not None else timeline and timeline.times[-1]
        if start is None or stop is None:
            raise SourceError("an open range needs a time line", reference.place, "declare one: time k in 0..5")
        if stop < start and is_literal(index):
            raise SourceError(f"the range {written(index)} is empty", reference.place)
        limits.require_within(limits.VARIABLES, stop - start, "variables in a range", reference.place)
        return range(start, stop + 1, 1 if index.step is None else max(1, self.whole(index.step)))

    def within(self, times: range) -> range:
        if not self.study.timeline:
            return times
        line = self.study.timeline.times
        before, until = (len(range(times.start, end, times.step)) for end in (line.start, line.stop))
        return times[before:until]

    def _time(self, node: Node) -> int:
        time, timeline = self.whole(node), self.study.timeline
        if timeline and time not in timeline.times and is_literal(node):
            line = f"{timeline.times[0]}..{timeline.times[-1]}"
            raise SourceError(f"the index {time} is outside the time line {line}", node.place)
        return time

    # Constants

    def constant(self, node: Node) -> Level:
        value = _Constants(self.study, self.bound).value(node)
        if not isinstance(value, Const):
            raise UndecidedError(f"{written(node)} needs a value here", node.place, "give it one with `over`")
        return value.value

    def real(self, node: Node) -> float:
        if isinstance(value := self.constant(node), str):
            raise SourceError(f"expected a number, not {spell_level(value)}", node.place)
        return value

    def whole(self, node: Node) -> int:
        value = self.real(node)
        limits.require_within(10**15, abs(value), "times or columns", node.place)
        if not isinstance(value, int):
            raise SourceError(f"expected a whole number, not {spell_level(value)}", node.place)
        return value

    def constants(self, node: Node, limit: int, what: str) -> tuple[Level, ...]:
        """The distinct members of `{1, 2}` or of `1..9 step 2`."""
        if not isinstance(node, Span):
            values = tuple(dict.fromkeys(map(self.constant, items(node))))
        else:
            from fractions import Fraction  # so that 0..1 step 0.1 meets 0.3 and 1

            if node.start is None or node.stop is None:
                raise SourceError("this range needs both its ends", node.place)
            ends = (node.start, node.stop, Value(1) if node.step is None else node.step)
            start, stop, step = (Fraction(str(self.real(end))) for end in ends)
            count = (stop - start) // step + 1 if step else 0
            limits.require_within(limit, count, what, node.place)
            values = tuple(number(float(start + step * i)).value for i in range(count))
        if not values:
            raise SourceError(f"{written(node)} holds no value", node.place)
        limits.require_within(limit, len(values), what, node.place)
        return values

    # Variables

    def knows(self, name: str) -> bool:
        return name in self.study.graph

    def knows_series(self, name: str) -> bool:
        return name in self.study.series

    def known(self) -> Iterable[str]:
        """The names to suggest."""
        return {split_time(name)[0] for name in self.study.graph.nodes}

    def unknown(self, reference: Reference) -> SourceError:
        name, place = spell(reference.name), reference.place
        if reference.name == self.index:
            return SourceError(f"{name} is the time index, which has no value here", place)
        if isinstance(reference, Name) and self.knows_series(reference.name):
            hint = f"write {name}[{self.index or 0}] for one time, or {name}[..] for all"
            return SourceError(f"{name} needs a time index", place, hint)
        if isinstance(reference, Subscript) and self.knows(reference.name):
            return SourceError(f"{name} takes no time index", place)
        if isinstance(reference, Subscript) and self.knows_series(reference.name):
            return SourceError(f"the graph has no {written(reference)}", place)
        hint = suggest(reference.name, [*self.known(), *self.bound]) or "only edges and `variable` introduce names"
        return SourceError(f"unknown name {name}", place, hint)

    def members(self, node: Node) -> list[str]:
        """The variables that a reference or a group names, less those that the time puts outside the range."""
        if isinstance(node, Group):
            return list(dict.fromkeys(name for item in node.items for name in self.members(item)))
        if isinstance(node, Name) and self.knows(node.name):
            return [node.name]
        if isinstance(node, Subscript) and self.knows_series(node.name):
            names = [name for time in self.within(self.times(node)) if self.knows(name := timed(node.name, time))]
            if names or not is_literal(*node.args):
                return names
        if isinstance(node, Reference):
            raise self.unknown(node)
        raise SourceError(f"expected a variable, not {written(node)}", node.place)

    def targets(self, reference: Node) -> Iterator[tuple[str, int | None, int]]:
        """What a left side assigns: each variable, the time `k` for it, and a rank. The lowest rank overrides."""
        if not isinstance(reference, Subscript) or not self.study.timeline:
            yield from ((name, None, is_range(reference)) for name in self.members(reference))
        elif not mentions(self.index, reference):
            yield from ((name, split_time(name)[1], is_range(reference)) for name in self.members(reference))
        elif is_range(reference):
            hint = f"write {spell(reference.name)}[{self.index}]"
            raise SourceError(f"{written(reference)} would be set again at each time", reference.place, hint)
        else:
            for time in self.study.timeline.times:
                yield from ((name, time, 2) for name in self.at(time).members(reference))

    def assignments(self, lefts: Iterable[Node], what: str) -> dict[str, tuple[int, int | None]]:
        """For each variable, which of the left sides holds, and at what time: A[0] overrides A[1..], then A[k]."""
        ranked: dict[str, dict[int, tuple[int, int | None]]] = {}
        for position, left in enumerate(lefts):
            for name, time, rank in self.targets(left):
                if rank in ranked.setdefault(name, {}):
                    raise SourceError(f"{name} has two {what}", left.place)
                ranked[name][rank] = position, time
        return {name: choices[min(choices)] for name, choices in ranked.items()}

    def require_level(self, variable: str, value: Expr, place: Place | None) -> None:
        domain = self.study.domains.get(variable)
        if domain is None or not isinstance(value, Const):
            return
        level = value.value
        if domain.levels and level not in domain.levels:
            listed = ", ".join(map(spell_level, domain.levels[:12])) + ", ..." * (len(domain.levels) > 12)
            raise SourceError(f"{spell_level(level)} is not a level of {variable}, which has {listed}", place)
        if domain.bounds and (isinstance(level, str) or not domain.bounds[0] <= level <= domain.bounds[1]):
            bounds = "..".join(map(spell_level, domain.bounds))
            raise SourceError(f"{spell_level(level)} is outside the bounds of {variable}, {bounds}", place)

    def require_known(self, root: Node) -> None:
        """Check every name, those in a branch that no time takes included."""
        nodes = list(descend([root]))
        called = {id(node.head) for node in nodes if isinstance(node, Call)}
        for node in nodes:
            if isinstance(node, Name) and id(node) not in called and node.name != self.index:
                self.value(node)
            elif isinstance(node, Subscript) and not self.knows_series(node.name):
                raise self.unknown(node)

    # Expressions

    def value(self, node: Node) -> Expr:
        """The expression, with the time put in and constants worked out."""
        if isinstance(node, Value):
            return Const(node.value) if isinstance(node.value, str) else number(node.value)
        if isinstance(node, Name):
            return self.named(node)
        if isinstance(node, Operation):
            return self.operation(node)
        values = self.values(node) if isinstance(node, Subscript | Call) else []
        if len(values) != 1 or is_range(node.head if isinstance(node, Call) else node):
            raise SourceError(f"{written(node)} is several values", node.place, "use sum, mean, any, all, min or max")
        return values[0]

    def values(self, node: Node) -> list[Expr]:
        """One value, or those of a range."""
        if isinstance(node, Subscript):
            return self.indexed(node)
        return self.called(node) if isinstance(node, Call) else [self.value(node)]

    def named(self, node: Name) -> Expr:
        if node.name in self.bound:
            return self.bound[node.name]
        if self.study.timeline and node.name == "last":
            return Const(self.study.timeline.times[-1])
        if node.name != self.index and self.knows(node.name):
            return self.read(node.name, node)
        if node.name.lower() in TRUTHS:
            return TRUTHS[node.name.lower()]
        raise self.unknown(node)

    def read(self, name: str, node: Node) -> Expr:
        return Var(name)

    def indexed(self, node: Subscript) -> list[Expr]:
        if not self.knows_series(node.name):
            raise self.unknown(node)
        times, timeline = self.times(node), self.study.timeline
        inside, values = self.within(times), list[Expr]()
        for time in times:
            if time in inside and self.knows(name := timed(node.name, time)):
                values.append(self.read(name, node))
            elif timeline and time < timeline.times[0] and node.name in self.treated:
                values.append(Const(0))
            elif not is_range(node) and is_literal(*node.args):
                raise self.unknown(node)
            elif not is_range(node) or time not in inside:
                raise OutsideError(f"there is no {timed(spell(node.name), time)} to read", node.place)
        return values

    def called(self, node: Call) -> list[Expr]:
        name = node.function
        if name not in self.functions:
            hint = suggest(name, self.functions) or f"the functions here are {', '.join(self.functions)}"
            raise SourceError(f"{written(node.head)} is not a function", node.place, hint)
        if name in AGGREGATES and node.args and not node.given:
            values = [value for arg in node.args for value in self.values(arg)]
            if not values and name in ("mean", "min", "max"):
                raise OutsideError(f"{written(node)} has nothing to read", node.place)
            return [self.applied(AGGREGATES[name], values, node)]
        return [self.applied(name, [self.value(only_argument(node))], node)]

    def operation(self, node: Operation) -> Expr:
        name = node.operator
        if name in (":", "~"):
            raise SourceError(f"{name} cannot be used here", node.place, "write * for a product" * (name == ":"))
        if name == "if":
            condition = self.value(node.args[0])
            if isinstance(condition, Const):
                return self.value(node.args[1 if condition.value else 2])
            return Op("if", (condition, *map(self.value, node.args[1:])))
        if name in COMPARISONS:
            return self.compared(node, *map(self.value, node.args))
        args, outside = [], None
        for arg in node.args:
            try:
                args.append(self.value(arg))
            except OutsideError as fault:  # it does not matter if another operand settles an "and" or an "or"
                outside = outside or fault
            if name in ("and", "or") and args and settles(name, args[-1]):
                return self.applied(name, args, node)
        if outside:
            raise outside
        return self.applied(name, args, node)

    def compared(self, node: Operation, *sides: Expr) -> Expr:
        for side, other in (sides, sides[::-1]):
            if node.operator in ("=", "!=") and (variable := self.variable_of(side)):
                self.require_level(variable, other, node.place)
        return self.applied(node.operator, sides, node)

    def variable_of(self, value: Expr) -> str | None:
        """The variable whose levels this value takes, if it is just one."""
        return value.name if isinstance(value, Var) else None

    def applied(self, name: str, args: Sequence[Expr], node: Node) -> Expr:
        try:
            return apply(name, args)
        except SourceError as fault:
            when = (
                f", when {self.index} is {time.value}" if isinstance(time := self.bound.get(self.index), Const) else ""
            )
            raise SourceError(fault.message + when, node.place) from None


class _Constants(Scope):
    """Indices, levels and other numbers that depend on no variable."""

    def read(self, name: str, node: Node) -> Expr:
        raise SourceError(f"expected a constant, but {name} is a variable", node.place)

    def unknown(self, reference: Reference) -> SourceError:
        if reference.name == self.index:
            return super().unknown(reference)
        timing = f"the time index is {self.index}" if self.index else f"time {reference.name} in 0..5 declares an index"
        hint = suggest(reference.name, [*self.bound, "last"]) or f'a text is written "{reference.name}"; {timing}'
        return SourceError(f"unknown name {spell(reference.name)}", reference.place, hint)


def is_range(node: Node) -> bool:
    return isinstance(node, Subscript) and isinstance(node.args[0], Span)


def is_literal(*indices: Node) -> bool:
    return all(node.name == "last" for node in descend(indices) if isinstance(node, Name))


def is_symbolic(value: Expr) -> bool:
    """Whether it depends on symbols and on nothing else."""
    leaves = {type(node) for node in walk(value) if not node.parts()}
    return leaves - {Const} == {Symbol}


def only_argument(call: Call) -> Node:
    if len(call.args) != 1 or call.given:
        raise SourceError(f"{call.function} takes one argument", call.place)
    return call.args[0]
