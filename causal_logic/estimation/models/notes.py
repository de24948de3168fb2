"""What estimators leave in a scope for the diagnostics, beside their laws and weights."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass

from causal_logic.estimation.equations.nodes import Node, Quantity


@dataclass(frozen=True)
class Weighted:
    """Weights to report under a name."""

    name: str
    weight: Quantity


@dataclass(frozen=True, eq=False)
class Solved:
    """A structural model to report: its coefficients by label, and the rows that it is fitted on."""

    name: str
    coefficients: Mapping[str, Quantity]
    among: Quantity


@dataclass(frozen=True, eq=False)
class Bridged:
    """How many tiny empty strata the working models bridge at one step."""

    strata: Node[int]


@dataclass(frozen=True)
class Extrapolation:
    """Why the estimate rests on the working models alone."""

    reason: str

    def __str__(self) -> str:
        return f"{self.reason}, so the estimate is an extrapolation"
