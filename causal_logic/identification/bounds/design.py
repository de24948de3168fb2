"""The program for an estimand, given what is known of each variable's values."""

from __future__ import annotations

from collections.abc import Set
from dataclasses import replace
from typing import NamedTuple

from causal_logic.errors import LimitError, SourceError
from causal_logic.formula.expressions import Const, Expr
from causal_logic.formula.names import spell_variable
from causal_logic.identification.bounds.choice import UNITS_PER_ARM, Choice
from causal_logic.identification.bounds.plan import Plan, Subject, make_plan, subject_of
from causal_logic.identification.bounds.program import TYPES, Program, build_program
from causal_logic.identification.bounds.quotients import in_quotients, keeps_sharpness
from causal_logic.identification.bounds.scales import Scale, cut_scale, cuts_of, is_linear
from causal_logic.identification.bounds.sharpness import doubts
from causal_logic.identification.bounds.values import FEW, Values
from causal_logic.identification.setting import restricted
from causal_logic.question.estimands import regimes
from causal_logic.question.study import Domain


class Design(NamedTuple):
    estimand: Expr  # in quotients
    program: Program
    doubts: tuple[str, ...]  # why the bounds may not be sharp
    notes: tuple[str, ...]  # what was left out or made coarser, and why


def design(
    values: Values, estimand: Expr, *, without: Set[str] = frozenset(), thin: bool = True, limit: int = TYPES
) -> Design:
    """Mediators are given up where the program is too large with them, and with `thin`, covariates that thin it."""
    estimand = in_quotients(estimand, values.study)
    subject = subject_of(values.study, estimand)
    study = restricted(values.study, subject.treatments)
    optional = set(study.graph.nodes) - study.graph.latent - set(subject.variables)
    widest = make_plan(study, subject, optional & without)
    scales = {name: _scale(values, estimand, widest, subject, name) for name in subject.variables}
    start = Choice(replace(values, study=study), subject, scales, {}).without(optional & without)

    def built(choice: Choice) -> Design:
        choice = choice.usable().thinned() if thin else choice.usable()
        plan = choice.plan
        used = {name: scale for name in plan.pooled().variables if (scale := choice.scale(name))}
        for name in sorted({name for edge in plan.monotone for name in edge} - study.levels.keys()):
            if isinstance(used[name].levels[0], str):
                raise SourceError(f"`monotone` needs an order for {name}", hint="declare its `levels`, least first")
        reasons = list(doubts(study, subject, plan, used))
        if study is not values.study:
            reasons.append("the program lets all the causes of what `where` reads depend on each other")
        if not keeps_sharpness(estimand):
            reasons.append("the parts of the estimand are bounded one by one, and may not reach their ends together")
        return Design(estimand, build_program(estimand, plan.pooled(), used, limit), tuple(reasons), (*choice.notes(),))

    try:
        return built(start)
    except LimitError:
        if not (mediators := [name for name in widest.inputs if name in optional]):
            raise
        return built(start.without(mediators, "the program would be too large"))


def _scale(values: Values, estimand: Expr, plan: Plan, subject: Subject, name: str) -> Scale:
    """The scale of a variable that the estimand reads."""
    if name in subject.losses or name in values.study.absorbing:
        return Scale((0, 1))
    if levels := values.levels(name):
        return Scale(levels)
    seen, bounds, spelt = values.seen(name), values.study.domains.get(name, Domain()).bounds, spell_variable(name)
    declare = f"declare `binary {spelt}` or `levels {spelt} in {{...}}`"
    if name in subject.treatments:
        if not seen:
            raise SourceError(f"bounds need a treatment with few levels, and those of {name} are unknown", hint=declare)
        rules = (regime.by_treatment.get(name) for regime in regimes(estimand))
        named = {rule.value.value for rule in rules if rule and isinstance(rule.value, Const)}
        return Scale(tuple(sorted({*seen, *(level for level in named if not isinstance(level, str))})))
    repeated = seen and len(seen) <= FEW and values.units >= UNITS_PER_ARM * len(seen)
    if seen and name not in plan.inputs and (len(seen) <= FEW or not cuts_of(estimand, name)):
        return Scale(seen)
    if cuts := cuts_of(estimand, name):
        return cut_scale(cuts, bounds)
    if name not in plan.inputs or not is_linear(estimand, name):
        raise SourceError(
            f"without levels, {name} may only be compared with numbers, or be a bounded outcome of a mean", hint=declare
        )
    if not bounds:
        hint = f"state it with `bounded {spelt} in LOW..HIGH`, or {declare}"
        raise SourceError(f"{name} has no stated range, and only a bounded outcome has bounds", hint=hint)
    if seen and repeated and plan.instruments:  # what is not seen is worst at an end, so these levels lose nothing
        return Scale(tuple(sorted({*seen, *bounds})))
    return Scale(bounds, "ends")
