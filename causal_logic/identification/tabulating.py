"""What a rule truly reads, found by trying it on the levels of its inputs."""

from __future__ import annotations

import itertools
import math
from collections.abc import Iterable, Sequence

from causal_logic.errors import SourceError
from causal_logic.formula.expressions import COMPARISONS, Const, Draw, Expr, Natural, Op, Var, substitute, walk
from causal_logic.formula.printing import is_truth
from causal_logic.question.estimands import Counterfactual
from causal_logic.question.folding import apply
from causal_logic.question.study import Study

_LARGEST_TABLE = 4096  # combinations of levels on which one rule is tried


def folded(node: Expr, values: dict[Expr, Expr]) -> Expr:
    """The expression with these leaves put in, and worked out as far as it goes."""
    if node in values:
        return values[node]
    node = node.map(lambda part: folded(part, values))
    match node:
        case Op("if", (Const(truth), then, otherwise)):
            return then if truth else otherwise
        case Op("*", args) if Const(0) in args:
            return Const(0)
        case Op(name, args) if name != "if":
            return apply(name, args)
        case Draw(_, (Const(0 | 1) as certain,)) if node.family == "bernoulli":
            return certain
    return node


def levels_given(statements: Iterable[Expr]) -> dict[Expr, Expr]:
    equalities = (statement.args for statement in statements if isinstance(statement, Op) and statement.name == "=")
    kinds = Var | Natural | Counterfactual
    return {leaf: level for leaf, level in equalities if isinstance(leaf, kinds) and isinstance(level, Const)}


def tabulated(study: Study, value: Expr, constants: dict[Expr, Expr]) -> Expr:
    """The rule without the inputs that change nothing at any level."""
    try:
        value = folded(value, constants)
        inputs = inputs_of(value)
        table = {tuple(cell.values()): folded(value, cell) for cell in _cells(study, value)}
    except SourceError:  # the rule has no value at some level, which the data may never reach
        return value
    idle: dict[Expr, Expr] = {}
    for place, (leaf, first) in enumerate(zip(inputs, next(iter(table), ()), strict=False)):
        if all(result == cell[place] for cell, result in table.items()):
            return leaf
        if all(result == table[(*cell[:place], first, *cell[place + 1 :])] for cell, result in table.items()):
            idle[leaf] = first
    return folded(value, idle)


def narrowed(study: Study, value: Expr, conditions: Sequence[Expr]) -> Expr:
    """The rule where the conditions hold. Only those on its own inputs count, as any other may depend on the rule."""
    reads = set(inputs_of(value))
    conditions = [each for each in conditions if reads.issuperset(inputs_of(each))]

    def outcome(test: Expr) -> bool | None:
        """Whether the test holds, if that is the same wherever the conditions do."""
        if test in conditions:
            return True
        bearing = [each for each in conditions if not set(inputs_of(each)).isdisjoint(inputs_of(test))]
        cells = _cells(study, Op("and", (test, *bearing))) if bearing else []
        met = (cell for cell in cells if all(folded(each, cell) != Const(0) for each in bearing))
        found = {folded(Op("!=", (test, Const(0))), cell) for cell in met}
        return True if found == {Const(1)} else False if found == {Const(0)} else None

    def settled(node: Expr) -> Expr:
        node = node if isinstance(node, Counterfactual) else node.map(settled)
        match node:
            case Op("if", (test, then, otherwise)) if (holds := outcome(test)) is not None:
                return then if holds else otherwise
            case Op("min" | "max" as name, (left, right)):
                for first, second in ((left, right), (right, left)):
                    if outcome(Op("<=" if name == "min" else ">=", (first, second))):
                        return first
            case Op() if is_truth(node) and (holds := outcome(node)) is not None:
                return Const(int(holds))
        return node

    value = substitute(value, levels_given(conditions))
    try:
        return settled(value) if conditions else value
    except SourceError:  # as in `tabulated`
        return value


def _cells(study: Study, value: Expr) -> list[dict[Expr, Expr]]:
    """Enough combinations of levels of the inputs to show all that the expression does; none if they are too many."""
    inputs = inputs_of(value)
    levels = [list(map(Const, study.levels.get(leaf.name) or _telling_levels(value, leaf))) for leaf in inputs]
    if math.prod(map(len, levels)) > _LARGEST_TABLE:
        return []
    return [dict(zip(inputs, cell, strict=True)) for cell in itertools.product(*levels)]


def inputs_of(value: Expr) -> list[Var | Natural]:
    return list(dict.fromkeys(node for node in walk(value) if isinstance(node, Var | Natural)))


def _telling_levels(value: Expr, leaf: Expr) -> list[float]:
    """Where a rule only compares an input with numbers: one level at each, between each two, and beyond both ends."""
    marks = set[float]()
    for node in walk(value):
        if leaf in node.parts():
            others = [part for part in node.parts() if part != leaf]
            match node, others:
                case Op("and" | "or" | "not"), _:
                    marks.add(0)
                case Op(name), [Const(int(mark) | float(mark))] if name in COMPARISONS:
                    marks.add(mark)
                case _:
                    return []
    ordered = sorted(marks)
    between = [(low + high) / 2 for low, high in itertools.pairwise(ordered)]
    return [*ordered, *between, ordered[0] - 1.5, ordered[-1] + 1.5] if ordered else []
