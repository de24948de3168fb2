"""One variable's values, and what kind they are."""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import dataclass
from functools import cached_property
from typing import Literal, NamedTuple

import numpy as np

from causal_logic.estimation.arrays import Array, Index, Text, Value, coded_as, from_levels
from causal_logic.formula.expressions import Level
from causal_logic.question.study import Domain


class Coding(NamedTuple):
    """How a variable enters a model. It is the same in every part of a table."""

    kind: Literal["binary", "categorical", "numeric"]
    levels: tuple[Level, ...] = ()  # sorted: the declared ones, else those seen. A numeric variable has only declared ones

    @property
    def is_text(self) -> bool:
        return bool(self.levels) and isinstance(self.levels[0], str)


BINARY, NUMERIC = Coding("binary", (0, 1)), Coding("numeric")


@dataclass(frozen=True, eq=False)
class Column:
    """`values` holds numbers as they are, categorical ones too, and text as positions in `levels`. Never write to it.

    It is NaN exactly where the unit is not at risk or not recorded.
    """

    name: str
    values: Array
    coding: Coding

    @property
    def kind(self) -> str:
        return self.coding.kind

    @property
    def levels(self) -> tuple[Level, ...]:
        return self.coding.levels

    @property
    def value(self) -> Value:
        """The column as expressions read it."""
        return Text(self.values, tuple(map(str, self.levels)), self.name) if self.coding.is_text else self.values

    @cached_property
    def codes(self) -> Index:
        """Each unit's position in `levels`; -1 at a gap."""
        return self.codes_of(self.values)

    def codes_of(self, values: Array) -> Index:
        """The positions in `levels` of floats such as `encode` gives; -1 for a gap or another value."""
        known = np.arange(len(self.levels), dtype=float) if self.coding.is_text else np.array(self.levels, dtype=float)
        found = np.searchsorted(known, values)
        return np.where(np.append(known, np.nan)[found] == values, found, -1)

    def encode(self, value: Value) -> Array:
        """A value, such as a rule's, in the floats of `values`. An unknown text level is an error."""
        return coded_as(value, self.value if self.coding.is_text else from_levels(()))


def coding_of(value: Value, domain: Domain) -> Coding:
    """The domain decides, and else the data: 0/1 is binary, text is categorical, other numbers are numeric."""
    if isinstance(value, Text):
        seen = np.unique(value.codes[~np.isnan(value.codes)]).astype(int)
        return Coding("categorical", tuple(sorted(map(str, domain.levels or [value.levels[code] for code in seen]))))
    if domain.levels:
        levels = tuple(sorted(domain.levels))
        return BINARY if levels == (0, 1) else Coding("categorical" if domain.categorical else "numeric", levels)
    if domain.bounds in (None, (0, 1)) and _zero_or_one(value[:16]) and _zero_or_one(value):
        return BINARY
    return Coding("categorical", _plain(np.unique(value[~np.isnan(value)]))) if domain.categorical else NUMERIC


def _zero_or_one(values: Array) -> bool:
    return not ((values != 0) & (values != 1) & (values == values)).any()


def _plain(levels: Iterable[float]) -> tuple[Level, ...]:
    return tuple(int(level) if level.is_integer() else float(level) for level in levels)
