"""Identities of probability that get round a clash between two values of one treatment."""

from __future__ import annotations

from typing import NamedTuple

from causal_logic.formula.expressions import Const, Expr, Natural, Op, Var, rewrite, substitute
from causal_logic.formula.tree import product
from causal_logic.identification.criteria.instruments import setting_of
from causal_logic.identification.simplest import folded
from causal_logic.identification.writing.assembly import conjuncts
from causal_logic.question.estimands import Counterfactual, Summary, regimes
from causal_logic.question.regimes import Regime, Rule
from causal_logic.question.study import Study
from causal_logic.question.worlds import leaves, place_of


class Rewrite(NamedTuple):
    estimand: Expr
    reason: str
    assumption: str | None = None


def as_ratio(summary: Summary) -> Rewrite:
    """In a joint event consistency can use every equality, and not only the conditions."""
    top, bottom = _mean([summary.of, *summary.given]), _mean(list(summary.given))
    return Rewrite(Op("/", (top, bottom)), "A conditional mean is a ratio of two unconditional ones")


def by_complement(summary: Summary, treatment: str, levels: tuple[Const, Const]) -> Rewrite | None:
    """For a treatment with two levels, what holds at one natural level is the whole less the other."""
    parts = conjuncts(summary.of)
    assigned = {regime.by_treatment[treatment].value for regime in regimes(summary) if treatment in regime.by_treatment}
    for part in parts:
        match part:
            case Op("=", (Var() | Counterfactual() as leaf, level)) if place_of(leaf)[0] == treatment:
                if {level, *assigned} != set(levels) or len(assigned) != 1:
                    return None
                rest = [other for other in parts if other is not part]
                both = (_mean(rest), _mean([*rest, Op("=", (leaf, *assigned))]))
                return Rewrite(Op("-", both), f"{treatment} has two levels, so by the law of total probability")
    if len(worlds := regimes(summary)) != 1:
        return None
    cases = [_with_natural(summary, worlds[0], treatment, level) for level in levels]
    return Rewrite(Op("+", tuple(cases)), f"Split by the natural value of {treatment}")


def _with_natural(summary: Summary, regime: Regime, treatment: str, level: Const) -> Expr:
    """The part of the mean in which the treatment's natural value is `level`."""
    values: dict[Expr, Expr] = {Natural(treatment): level}
    settled = Regime(tuple(Rule(rule.treatment, folded(rule.value, values)) for rule in regime.rules))
    of = rewrite(summary.of, lambda n: Counterfactual(n.variable, settled) if isinstance(n, Counterfactual) else None)
    return _mean([of, Op("=", (Counterfactual(treatment, settled), level))])


def by_monotonicity(study: Study, summary: Summary, cause: str) -> Rewrite | None:
    """Where a cause never lowers a binary effect, the joint law of two of its counterfactuals follows from each."""
    parts = conjuncts(summary.of)
    taken = [part.args[1] for part in parts if isinstance(part, Op) and part.name == "=" and part.args[0] == Var(cause)]
    for effect in (each.effect for each in study.assumptions if (each.kind, each.cause) == ("monotone", cause)):
        consistent = {Var(effect): Counterfactual(effect, Regime((Rule(cause, level),))) for level in taken}
        of = substitute(summary.of, {**consistent})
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
