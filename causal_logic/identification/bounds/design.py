"""The program for an estimand, given what is known of each variable's values."""

from __future__ import annotations

import math
from collections.abc import Set
from dataclasses import dataclass, replace
from typing import NamedTuple

from causal_logic.errors import LimitError, SourceError
from causal_logic.formula.expressions import Const, Expr, Level
from causal_logic.formula.names import spell_variable
from causal_logic.identification.bounds.plan import Plan, Subject, gates_of, make_plan, subject_of
from causal_logic.identification.bounds.program import TYPES, Program, build_program
from causal_logic.identification.bounds.quotients import in_quotients, keeps_sharpness
from causal_logic.identification.bounds.scales import Cut, Scale, cut_scale, cuts_of, is_linear
from causal_logic.identification.bounds.sharpness import doubts
from causal_logic.identification.setting import restricted
from causal_logic.question.estimands import regimes, symbols
from causal_logic.question.study import Domain, Study

FEW = 10  # an undeclared number with more values than this is taken as continuous
UNITS_PER_ARM = 20  # covariates are given up where they would leave fewer on average
_UNITS_FOR_INSTRUMENT = 5  # and with fewer than this, even those that an instrument needs
_STRATA = 8  # as many strata as this are always kept


@dataclass(frozen=True)
class Values:
    """What is known of the variables' values. This class knows the declarations; one that has seen data knows more."""

    study: Study
    units: float = math.inf

    def levels(self, name: str) -> tuple[Level, ...] | None:
        """All that the variable can take, in order."""
        declared = self.study.levels.get(name)
        return declared if not declared or isinstance(declared[0], str) else tuple(sorted(declared))

    def seen(self, name: str) -> tuple[Level, ...] | None:
        """Its levels, or else the values met, unless there are very many."""
        return self.levels(name)

    def quantiles(self, name: str, parts: int) -> list[Cut]:
        return []

    def unfit(self, name: str, *, stratum: bool) -> str | None:
        """Why an instrument, mediator or covariate cannot serve, if it cannot. A formula sums over any stratum."""
        if gates_of(self.study, name):
            return "it is not always recorded"
        return None if stratum or self.levels(name) else "its levels are not declared"


class Design(NamedTuple):
    estimand: Expr  # in quotients
    program: Program
    doubts: tuple[str, ...]  # why the bounds may not be sharp
    notes: tuple[str, ...]  # what was left out or made coarser, and why


def design(
    values: Values, estimand: Expr, *, without: Set[str] = frozenset(), thin: bool = True, limit: int = TYPES
) -> Design:
    """Mediators are given up where the program is too large with them, and with `thin`, covariates that thin it."""
    study = values.study
    for symbol in symbols(estimand):
        hint = f"write a level, or add `over {symbol.name} in {{0, 1}}`"
        raise SourceError(f"bounds need a value for {symbol.name}", hint=hint)
    estimand = in_quotients(estimand, study)
    subject = subject_of(study, estimand)
    study = restricted(study, subject.treatments)
    narrowed = () if study is values.study else ("`where` ties together the causes of what it reads",)
    values = replace(values, study=study)
    optional = set(study.graph.nodes) - study.graph.latent - set(subject.variables)
    hidden = optional & without
    widest = make_plan(study, subject, hidden)
    scales = {name: _scale(values, estimand, widest, subject, name) for name in subject.variables}
    chooser = _Chooser(values, subject, scales, thin, narrowed)
    try:
        return chooser.design(estimand, hidden, limit)
    except LimitError:
        if not (mediators := optional.intersection(widest.inputs)):
            raise
        return chooser.design(estimand, hidden | mediators, limit)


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


@dataclass
class _Chooser:
    """Settles which of the other variables serve."""

    values: Values
    subject: Subject
    scales: dict[str, Scale]  # of the subject
    thins: bool
    doubts: tuple[str, ...]

    def design(self, estimand: Expr, hidden: Set[str], limit: int) -> Design:
        study, scales, notes = self.values.study, dict(self.scales), list[str]()
        plan, hidden = self._usable(set(hidden), scales, notes)
        if self.thins:
            plan = self._thinned(plan, hidden, scales, notes)
        if self._units_per_arm(plan, scales) < UNITS_PER_ARM:
            notes.append(f"the strata of {', '.join(plan.strata)} are thin: rely on the confidence interval")
        scales = {name: scale for name in plan.pooled().variables if (scale := self._scale(name, scales))}
        for cause, effect in sorted(plan.monotone):
            for name in {cause, effect} - study.levels.keys():
                if isinstance(scales[name].levels[0], str):
                    raise SourceError(f"`monotone` needs an order for {name}", hint="declare its `levels`, least first")
        reasons = [*self.doubts, *doubts(study, self.subject, plan, scales)]
        if not keeps_sharpness(estimand):
            reasons.append("the parts of the estimand are bounded one by one, and may not reach their ends together")
        return Design(estimand, build_program(estimand, plan.pooled(), scales, limit), tuple(reasons), tuple(notes))

    def _plan(self, hidden: Set[str], scales: dict[str, Scale]) -> Plan:
        coarse = {name for name, scale in scales.items() if scale.kind != "exact"}
        return make_plan(self.values.study, self.subject, hidden, coarse - hidden)

    def _scale(self, name: str, scales: dict[str, Scale]) -> Scale | None:
        return scales[name] if name in scales else Scale(seen) if (seen := self.values.seen(name)) else None

    def _usable(self, hidden: set[str], scales: dict[str, Scale], notes: list[str]) -> tuple[Plan, set[str]]:
        """Cut each continuous instrument at quantiles, and hide whatever else cannot serve."""
        values, graph, first = self.values, self.values.study.graph, True
        while True:
            plan = self._plan(hidden, scales)
            used = [name for name in plan.pooled().variables if name not in scales]
            faults = {name: why for name in used if (why := values.unfit(name, stratum=name in plan.strata))}
            if not faults:
                return plan, hidden
            for name, why in faults.items():
                parts = 4 if len(plan.instruments) == 1 else 2
                if name in plan.instruments and (cuts := values.quantiles(name, parts)):
                    scales[name] = cut_scale(cuts)
                    notes.append(f"the instrument {name} is cut at {', '.join(f'{cut.at:.6g}' for cut in cuts)}")
                else:
                    hidden.add(name)
                    notes.append(f"{name} could narrow the bounds, but is left out because {why}")
            if not first:  # their causes come into view in turn, so settle all of those at once
                others = graph.ancestors(faults) - graph.latent - scales.keys() - set(plan.variables)
                hidden.update(name for name in others - hidden if values.unfit(name, stratum=False))
            first = False

    def _thinned(self, plan: Plan, hidden: set[str], scales: dict[str, Scale], notes: list[str]) -> Plan:
        """Give up covariates while their strata are too thin: bounds from a few units each come out too narrow."""
        for least in (UNITS_PER_ARM, _UNITS_FOR_INSTRUMENT):
            for name in reversed(self.values.study.graph.order):
                if name in plan.strata and name not in self.scales and self._units_per_arm(plan, scales) < least:
                    trial_scales = dict(scales)
                    trial, trial_hidden = self._usable(hidden | {name}, trial_scales, [])
                    if trial.instruments == plan.instruments or least == _UNITS_FOR_INSTRUMENT:
                        plan, hidden = trial, trial_hidden
                        scales.update(trial_scales)
                        notes.append(f"{name} could narrow the bounds, but is left out because its strata are too thin")
        return plan

    def _units_per_arm(self, plan: Plan, scales: dict[str, Scale]) -> float:
        strata, arms = (
            math.prod(float(len(scale.levels)) for name in names if (scale := self._scale(name, scales)))
            for names in (plan.strata, plan.instruments)
        )
        thin = plan.instruments and strata > _STRATA and self.values.units < math.inf
        return self.values.units / (strata * arms) if thin else math.inf
