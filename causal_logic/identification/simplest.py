"""The simplest way to write a summary, by what the graph and the declarations say.

A witness speaks of rules that truly use their inputs and of conditions that leave a real choice. So before a
refusal, each counterfactual gets its minimal label, and each rule and condition is tried on the declared levels.
"""

from __future__ import annotations

import itertools
import math

from causal_logic.errors import SourceError
from causal_logic.formula.expressions import Const, Draw, Expr, Level, Natural, Op, Var, rewrite, walk
from causal_logic.formula.names import previous
from causal_logic.formula.printing import is_truth
from causal_logic.formula.tree import factors_of
from causal_logic.question.estimands import Counterfactual, Summary
from causal_logic.question.folding import apply
from causal_logic.question.regimes import Regime, Rule
from causal_logic.question.study import Study
from causal_logic.question.worlds import World, place_of

_LARGEST_TABLE = 4096  # combinations of levels on which one rule is tried


def simplest(study: Study, summary: Summary) -> Expr:
    def labelled(node: Expr) -> Expr:
        return rewrite(node, lambda part: _minimal(study, part) if isinstance(part, Counterfactual) else None)

    of = labelled(summary.of)
    statements = (_sharpened(study, part) for each in summary.given for part in factors_of(labelled(each), "and"))
    given = tuple(sorted(set(statements) - {Const(1)}, key=repr))
    if summary.kind not in ("E", "P"):
        return Summary(summary.kind, of, given, summary.share)
    if is_truth(of):
        events = tuple(dict.fromkeys(_sharpened(study, part) for part in factors_of(of, "and")))
        of = events[0] if len(events) == 1 else Op("and", events)
    match of:
        case Op("=", (leaf, Const(0 | 1 as level))) if _levels(study, leaf) == {0, 1}:
            return Summary("E", leaf, given) if level else Op("-", (Const(1), Summary("E", leaf, given)))
    return of if isinstance(of, Const) else Summary("P" if is_truth(of) else "E", of, given)


def folded(node: Expr, values: dict[Expr, Expr]) -> Expr:
    """The expression with these leaves put in, and worked out as far as it goes."""
    if node in values:
        return values[node]
    node = node.map(lambda part: folded(part, values))
    match node:
        case Op("if", (Const(truth), then, otherwise)):
            return then if truth else otherwise
        case Op(name, args) if name != "if":
            return apply(name, args)
        case Draw(_, (Const(0 | 1) as certain,)) if node.family == "bernoulli":
            return certain
    return node


def _minimal(study: Study, node: Counterfactual) -> Expr:
    bits, rules = study.graph.bits, dict[str, Rule]()
    constants: dict[Expr, Expr] = {}
    for rule in node.regime.rules:
        value = rewrite(rule.value, lambda part: _minimal(study, part) if isinstance(part, Counterfactual) else None)
        value = (
            _tabulated(study, value, constants) if isinstance(rule.value, Op | Draw) else constants.get(value, value)
        )
        if isinstance(value, Var) and isinstance(rule.value, Counterfactual):
            value = Counterfactual(value.name, Regime())
        if isinstance(value, Const):
            constants[Var(rule.treatment)] = value
        if not _changes_nothing(study, Rule(rule.treatment, value), rules, constants):
            rules[rule.treatment] = Rule(rule.treatment, value)
    label = World(bits, rules.values()).label(bits.mask(node.variable))
    return Counterfactual(node.variable, Regime(tuple(label.values()))) if label else Var(node.variable)


def _changes_nothing(study: Study, rule: Rule, earlier: dict[str, Rule], constants: dict[Expr, Expr]) -> bool:
    """Whether the rule assigns what the treatment would be anyway."""
    treatment, value, bits = rule.treatment, rule.value, study.graph.bits
    if isinstance(value, Counterfactual) and value.variable == treatment:
        label = World(bits, earlier.values()).label(bits.mask(treatment))
        return label == value.regime.by_treatment
    if value == Const(1) and treatment in study.absorbing:
        return constants.get(Var(previous(treatment))) == Const(1)
    return value == Natural(treatment)


def _tabulated(study: Study, value: Expr, constants: dict[Expr, Expr]) -> Expr:
    """The rule without the inputs that change nothing at any declared level."""
    try:
        value = folded(value, constants)
        inputs = list(dict.fromkeys(node for node in walk(value) if isinstance(node, Var | Natural)))
        levels = [[Const(level) for level in study.levels.get(leaf.name, ())] for leaf in inputs]
        if not 0 < math.prod(map(len, levels)) <= _LARGEST_TABLE:
            return value
        table = {cell: folded(value, dict(zip(inputs, cell, strict=True))) for cell in itertools.product(*levels)}
    except SourceError:  # the rule has no value at some level, which the data may never reach
        return value
    idle: dict[Expr, Expr] = {}
    for place, leaf in enumerate(inputs):
        if all(result == cell[place] for cell, result in table.items()):
            return leaf
        if all(
            result == table[(*cell[:place], levels[place][0], *cell[place + 1 :])] for cell, result in table.items()
        ):
            idle[leaf] = levels[place][0]
    return folded(value, idle)


def _sharpened(study: Study, statement: Expr) -> Expr:
    """A statement about one variable as an equality where one declared level meets it, or 1 where all do."""
    found = {node for node in walk(statement) if not node.parts() and not isinstance(node, Const)}
    if len(found) != 1 or not (levels := _levels(study, leaf := found.pop())):
        return statement
    try:
        meeting = [level for level in levels if folded(statement, {leaf: Const(level)}) != Const(0)]
    except SourceError:
        return statement
    return (
        Const(1)
        if len(meeting) == len(levels)
        else Op("=", (leaf, Const(*meeting)))
        if len(meeting) == 1
        else statement
    )


def _levels(study: Study, leaf: Expr) -> set[Level]:
    return set(study.levels.get(place_of(leaf)[0], ())) if isinstance(leaf, Var | Counterfactual) else set()
