"""Who is at risk and who is recorded, and each variable's values once the study's declarations are applied."""

from __future__ import annotations

from functools import cached_property
from graphlib import TopologicalSorter

import numpy as np

from causal_logic.estimation.tables.layouts import OPEN, Layout
from causal_logic.estimation.tables.long import Long
from causal_logic.formula.arrays import Mask, Text, Value, floats, level_at, listed, rearranged
from causal_logic.formula.names import spell_level, spell_variable, split_time, timed


class FollowUp:
    """What a file holds for a unit that is no longer at risk, or is not recorded, is never read."""

    def __init__(self, layout: Layout, independent_ends: bool) -> None:
        self._layout, self._study = layout, layout.study
        self._everyone = np.ones(layout.size, bool)
        self._everyone.flags.writeable = False
        self._values: dict[str, Value] = {}
        self._recorded: dict[str, Mask] = {}
        self._ends = self._study.events | self._study.censoring
        self._zero_or_one = self._study.absorbing.union(*self._study.indicators.values())
        self._independent_ends = independent_ends
        self._stopped = ~self._everyone  # whose follow-up ends in an event or censoring
        for name in self._ends_in_order() if self._ends else ():
            self._stopped |= self._new_ends(name)
        if isinstance(layout, Long) and not independent_ends:
            advice = "If follow-up ends for reasons unrelated to the rest, say so: `with ends=independent`"
            early = (layout.lengths < len(layout.times)) & ~self._stopped
            layout.refuse(early, "the rows stop early with no declared event or censoring", advice)

    def at_risk(self, name: str) -> Mask:
        if not self._study.events:
            return self._everyone
        free = self._everyone
        for event in self._latest_events(name):
            free = free & (floats(self.values(event)) != 1)
        if split_time(name)[1] is None and name not in self._ends and free is not self._everyone:
            return free | ~np.isnan(floats(self._read(name)))  # a final outcome may be defined after an event
        return free

    def followed(self, name: str) -> Mask:
        layout = self._layout
        if not (self._independent_ends and isinstance(layout, Long)):
            return self._everyone
        return (layout.lengths > self._steps.get(name, -1)) | self._stopped

    def recorded(self, name: str) -> Mask:
        if name not in self._recorded:
            seen = self.followed(name)
            for indicator in self._study.indicators.get(name, ()):
                seen = seen & self.recorded(indicator) & (floats(self.values(indicator)) != 1)
            self._recorded[name] = seen
        return self._recorded[name]

    def values(self, name: str) -> Value:
        if name not in self._values:
            self._values[name] = self._applied(name, self._both(self.at_risk(name), self.recorded(name)))
        return self._values[name]

    def _applied(self, name: str, applies: Mask) -> Value:
        given = self._read(name)
        if applies is not self._everyone:
            given = rearranged(given, lambda values: np.where(applies, values, np.nan))
        self._check(name, given, applies)
        return given

    def _ends_in_order(self) -> list[str]:
        """By time, and each after the censoring that hides it and the events that cause it."""
        graph, sorter = self._study.graph, TopologicalSorter[str]()
        for name in graph.order:
            if name in self._ends and name not in graph.latent:
                sorter.add(name, *self._study.indicators.get(name, ()), *self._latest_events(name))
                sorter.add(name, *filter(None, [self._previous(name)]))
        return [name for name in sorter.static_order() if name in self._ends]

    def _new_ends(self, name: str) -> Mask:
        """Settle one time of an event or of censoring, and say who meets it then."""
        layout, time = self._layout, split_time(name)[1]
        given, before = floats(self._read(name)), self._previous(name)
        earlier = floats(self._values[before]) == 1 if before else ~self._everyone
        layout.refuse(earlier & (given == 0) & (name not in self._study.derived), _returns(name, before))
        self._values[name] = self._applied(name, self.at_risk(name) & self.recorded(name) & ~earlier)
        new = floats(self._values[name]) == 1
        if name in self._study.events:
            self._refuse_ties(name, new, (given == 1) & ~earlier & self.at_risk(name))
            if isinstance(layout, Long) and time is not None:
                layout.refuse(new & (layout.lengths > self._steps[name] + 1), f"there are rows after the event {name}")
        spared = ~self.at_risk(name) & self.recorded(name)
        self._values[name] = np.where(earlier, 1.0, np.where(spared, 0.0, floats(self._values[name])))
        return new

    def _refuse_ties(self, name: str, new: Mask, claimed: Mask) -> None:
        """Two ends at one time need an order, and an event that censoring would hide is likely a slip."""
        time = split_time(name)[1]
        for other in sorted(end for end in self._ends if end != name and split_time(end)[1] == time):
            if other in self._values:
                before = self._previous(other)
                earlier = floats(self._values[before]) == 1 if before else ~self._everyone
                meets = (floats(self._values[other]) == 1) & ~earlier
                both = meets & (claimed if other in self._study.indicators.get(name, ()) else new)
                arrow = " -> ".join(spell_variable(end).replace(f"[{time}]", "[k]") for end in (name, other))
                self._layout.refuse(both, f"{name} and {other} are both 1", f"If {name} counts, draw {arrow}")

    def _read(self, name: str) -> Value:
        if name in self._study.selected and not self._layout.has(name):
            return np.ones(self._layout.size)
        return self._layout.read(name)

    def _check(self, name: str, value: Value, applies: Mask) -> None:
        layout, values = self._layout, floats(value)
        if applies is not self._everyone or not np.isfinite(values).all():
            layout.refuse(np.isnan(values) & applies, f"{name} is missing", self._gap_advice(name))
            layout.refuse(np.isinf(values), f"{name} is infinite")
        domain = self._study.domains.get(name, OPEN)
        levels = (0, 1) if name in self._zero_or_one else domain.levels
        if levels:
            known = value.recoded(levels) if isinstance(value, Text) else None
            outside = known < 0 if known is not None else ~np.isin(values, np.array(levels, float)) & applies
            self._refuse_values(name, value, outside, f"is not among its levels {listed(levels)}")
        if domain.bounds:
            low, high = domain.bounds
            outside = applies if isinstance(value, Text) else (values < low) | (values > high)
            self._refuse_values(name, value, outside, f"is outside its bounds {low:g}..{high:g}")
        if name in self._study.selected:
            advice = f"The data of `selected` hold only units with {name} = 1: add `where {spell_variable(name)} = 1`"
            layout.refuse(applies & (values != 1), f"{name} is not 1", advice)
        if name in self._study.absorbing and name not in self._ends and (before := self._previous(name)):
            layout.refuse((floats(self._read(before)) == 1) & (values == 0), _returns(name, before))

    def _refuse_values(self, name: str, value: Value, units: Mask, fault: str) -> None:
        if units.any():
            level = level_at(value, int(units.argmax()))
            assert level is not None
            self._layout.refuse(units, f"{name} is {spell_level(level)}, which {fault}")

    def _gap_advice(self, name: str) -> str:
        spelt = spell_variable(name)
        cause = "It is derived from a gap, or has no answer there. " if name in self._study.derived else ""
        return f"{cause}Declare why with `missing {spelt} when ...`, or leave such units out with `where not missing({spelt})`"

    def _both(self, first: Mask, second: Mask) -> Mask:
        return second if first is self._everyone else first if second is self._everyone else first & second

    def _previous(self, name: str) -> str | None:
        series, time = split_time(name)
        before = None if time is None else timed(series, time - 1)
        return before if before in self._study.absorbing else None

    def _latest_events(self, name: str) -> list[str]:
        """Of each kind of event, the last before the variable. It stays 1, so it speaks for the earlier ones."""
        if name not in self._study.graph:
            return []
        time, causes = split_time(name)[1], self._study.graph.ancestors(name) - {name}
        latest = {}
        for event, series, when in self._events:
            if event in causes or (time is not None and when is not None and when < time):
                latest[series] = event
        return list(latest.values())

    @cached_property
    def _events(self) -> list[tuple[str, str, int | None]]:
        graph = self._study.graph
        return [(name, *split_time(name)) for name in graph.order if name in self._study.events - graph.latent]

    @cached_property
    def _steps(self) -> dict[str, int]:
        """The row of a unit at which each variable is known: its own time, or else the last among its causes."""
        assert isinstance(self._layout, Long)
        graph, steps = self._study.graph, {}
        for name in graph.order:
            time = split_time(name)[1]
            inherited = (steps[parent] for parent in graph.parents(name))
            steps[name] = max(inherited, default=-1) if time is None else time - self._layout.times.start
        return steps


def _returns(name: str, before: str | None) -> str:
    return f"{name} is 0 after {before} was 1, though it is absorbing"
