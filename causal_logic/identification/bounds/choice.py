"""Which variables beyond the estimand's own take part in the program."""

from __future__ import annotations

import math
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, replace
from functools import cached_property

from causal_logic.identification.bounds.plan import Plan, Subject, make_plan
from causal_logic.identification.bounds.scales import Scale, cut_scale
from causal_logic.identification.bounds.values import Values
from causal_logic.question.text import describe_names

UNITS_PER_ARM = 20  # covariates are given up where they would leave fewer on average
_UNITS_FOR_INSTRUMENT = 5  # and with fewer than this, even those that an instrument needs
_STRATA = 8  # as many strata as this are always kept


@dataclass(frozen=True)
class Choice:
    values: Values
    subject: Subject
    scales: Mapping[str, Scale]  # of the subject, and of each instrument that is cut
    hidden: Mapping[str, str]  # each with the reason to tell the user, or ""

    @cached_property
    def plan(self) -> Plan:
        coarse = {name for name, scale in self.scales.items() if scale.kind != "exact"} - self.hidden.keys()
        return make_plan(self.values.study, self.subject, self.hidden.keys(), coarse)

    def without(self, names: Iterable[str], reason: str = "") -> Choice:
        return replace(self, hidden=dict.fromkeys(names, reason) | dict(self.hidden))

    def scale(self, name: str) -> Scale | None:
        """None for a stratum whose levels are unknown, over which a formula can still sum."""
        return self.scales.get(name) or (Scale(seen) if (seen := self.values.seen(name)) else None)

    def usable(self) -> Choice:
        """Cut each continuous instrument at quantiles, and hide whatever else cannot serve."""
        choice, values, graph = self, self.values, self.values.study.graph
        while faults := choice._faults():
            plan, scales, hidden = choice.plan, dict(choice.scales), dict(choice.hidden)
            for name, reason in faults.items():
                if name in plan.instruments and (cuts := values.quantiles(name, 2 if plan.instruments[1:] else 4)):
                    scales[name] = cut_scale(cuts)
                else:
                    hidden[name] = reason
            # Their causes come into view in turn. After the first round, all of those are settled at once.
            causes = graph.ancestors(faults if choice is not self else ()) - graph.latent - {*plan.variables, *scales}
            unfit = (name for name in causes if values.unfit(name, stratum=False))
            choice = replace(choice, scales=scales, hidden=hidden).without(unfit)
        return choice

    def _faults(self) -> dict[str, str]:
        used = (name for name in self.plan.pooled().variables if name not in self.scales)
        return {name: why for name in used if (why := self.values.unfit(name, stratum=name in self.plan.strata))}

    def thinned(self) -> Choice:
        """Give up covariates while their strata are too thin: bounds from a few units each come out too narrow."""
        choice = self
        for least in (UNITS_PER_ARM, _UNITS_FOR_INSTRUMENT):
            for name in reversed(self.values.study.graph.order):
                if choice._units_per_arm < least and name in choice.plan.strata and name not in self.subject.variables:
                    trial = choice.without([name], "the strata would be too thin").usable()
                    if trial.plan.instruments == choice.plan.instruments or least == _UNITS_FOR_INSTRUMENT:
                        choice = trial
        return choice

    @cached_property
    def _units_per_arm(self) -> float:
        if not self.plan.instruments or self.values.units == math.inf:
            return math.inf
        strata, arms = (
            math.prod(float(len(scale.levels)) for name in names if (scale := self.scale(name)))
            for names in (self.plan.strata, self.plan.instruments)
        )
        return self.values.units / (strata * arms) if strata > _STRATA else math.inf

    def notes(self) -> Iterable[str]:
        for reason in filter(None, dict.fromkeys(self.hidden.values())):
            names = describe_names(name for name, own in self.hidden.items() if own == reason)
            yield f"the bounds do without {names}, which could narrow them: {reason}"
        for name in self.plan.instruments:
            if name in self.scales and name not in self.subject.variables:
                yield f"the instrument {name} is cut at {', '.join(f'{cut.at:.6g}' for cut in self.scales[name].cuts)}"
        if self._units_per_arm < UNITS_PER_ARM:
            yield f"the strata of {', '.join(self.plan.strata)} are thin: rely on the confidence interval"
