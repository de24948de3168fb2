"""Identities of probability that get round a clash between two values of one treatment."""

from __future__ import annotations

import itertools
from typing import NamedTuple

from causal_logic.formula.expressions import Const, Draw, Expr, Natural, Op, Var, rewrite, substitute, walk
from causal_logic.formula.tree import product
from causal_logic.identification.criteria.instruments import setting_of
from causal_logic.identification.simplest import folded
from causal_logic.identification.writing.assembly import conjuncts
from causal_logic.question.estimands import Counterfactual, Summary, regimes
from causal_logic.question.regimes import Regime, Rule
from causal_logic.question.study import Study
from causal_logic.question.worlds import leaves, nested_in, place_of


class Rewrite(NamedTuple):
    estimand: Expr
    reason: str
    assumption: str | None = None


def as_ratio(summary: Summary) -> Rewrite:
    """In a joint event consistency can use every equality, and not only the conditions."""
    top, bottom = _mean([summary.of, *summary.given]), _mean(list(summary.given))
    return Rewrite(Op("/", (top, bottom)), "A conditional mean is a ratio of two unconditional ones")


def by_two_levels(summary: Summary, treatment: str, levels: tuple[Const, Const]) -> Rewrite | None:
    """Split by the treatment's natural and assigned level. Where they differ, take the whole less where they agree."""
    setting = [regime for regime in regimes(summary) if treatment in regime.by_treatment]
    if len(setting) != 1 or any(nested_in(rule) for regime in regimes(summary) for rule in regime.rules):
        return None
    regime, pieces = setting[0], []
    for assigned, natural in itertools.product(levels, levels):
        world = _settled(regime, treatment, assigned, natural)
        chance = _chance(regime.by_treatment[treatment].value, assigned, natural, treatment, world)
        if chance is None:
            return None
        values: dict[Expr, Expr] = {}
        for leaf in leaves(summary.of):
            variable, own = place_of(leaf)
            there = world if own == regime else _settled(own, treatment, natural, natural)
            values[leaf] = natural if variable == treatment else Counterfactual(variable, there)
        of = conjuncts(folded(summary.of, values), chance)
        agreeing = _sum((*of, Op("=", (Counterfactual(treatment, world), assigned))))
        pieces.append(agreeing if assigned == natural else Op("-", (_sum(tuple(of)), agreeing)))
    return Rewrite(Op("+", tuple(pieces)), f"{treatment} has two levels, so by the law of total probability")


def _settled(regime: Regime, treatment: str, assigned: Const, natural: Const) -> Regime:
    others = [rule for rule in regime.rules if rule.treatment != treatment]
    rules = [Rule(rule.treatment, folded(rule.value, {Natural(treatment): natural})) for rule in others]
    return Regime((Rule(treatment, assigned), *rules))


def _chance(value: Expr, assigned: Const, natural: Const, treatment: str, world: Regime) -> Expr | None:
    """That the rule assigns this level, in the variables of `world`. None where it reads a random assignment."""

    def put_in(node: Expr) -> Expr | None:
        if isinstance(node, Var) and node.name in world.by_treatment:
            return rewrite(world.by_treatment[node.name].value, put_in)
        if isinstance(node, Var | Natural):
            return natural if node.name == treatment else Counterfactual(node.name, world)
        return None

    value = rewrite(value, put_in)
    if any(isinstance(node, Draw) for node in walk(*value.parts())) or (isinstance(value, Draw) and not value.levels):
        return None
    if isinstance(value, Draw):
        chances = (Op("-", (Const(1), *value.args)), *value.args) if value.family == "bernoulli" else value.args
        return folded(dict(zip(value.levels, chances, strict=True)).get(assigned.value, Const(0)), {})
    return folded(Op("=", (value, assigned)), {})


def by_monotonicity(study: Study, summary: Summary, cause: str) -> Rewrite | None:
    """Where a cause never lowers a binary effect, the joint law of two of its counterfactuals follows from each."""
    parts = conjuncts(summary.of)
    taken = [part.args[1] for part in parts if isinstance(part, Op) and part.name == "=" and part.args[0] == Var(cause)]
    for effect in (each.effect for each in study.assumptions if (each.kind, each.cause) == ("monotone", cause)):
        of = substitute(summary.of, {Var(effect): Counterfactual(effect, Regime((Rule(cause, a),))) for a in taken})
        ordered = sorted(
            (setting[2].value, leaf)
            for leaf in set(leaves(of))
            if (setting := setting_of(leaf)) and setting[:2] == (effect, cause) and isinstance(setting[2], Const)
        )
        if len(ordered) == 2 and not isinstance(ordered[0][0], str) and set(study.levels.get(effect, ())) == {0, 1}:
            (_, low), (_, high) = ordered
            never, helped, always = (folded(of, {low: Const(a), high: Const(b)}) for a, b in ((0, 0), (0, 1), (1, 1)))
            total = Op("-", (_sum((never,), (helped, high), (always, low)), _sum((never, high), (helped, low))))
            text = f"{cause} never lowers {effect}"
            return Rewrite(total, f"As {text}", f"Monotonicity: {text}.")
    return None


def _mean(parts: list[Expr]) -> Expr:
    return Summary("E", product(parts)) if parts else Const(1)


def _sum(*products: tuple[Expr, ...]) -> Expr:
    kept = [[part for part in parts if part != Const(1)] for parts in products if Const(0) not in parts]
    return Op("+", (Const(0), *map(_mean, kept)))
