"""The options that shape an estimator."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

from causal_logic.estimation.equations.regression import Link


@dataclass(frozen=True)
class Choices:
    saturated: bool = False
    link: Link | None = None  # of the outcome's model; by default logit for a binary outcome and else identity
    normalize: bool = True
    stabilize: bool = False
    truncate: float | None = None  # the share of weights cut back at each end
    bridge: bool = False  # let the working models bridge empty strata of discrete variables
    lags: int | None = None  # how many times back a model with no line looks
    independent_ends: bool = False
    modifiers: tuple[str, ...] = ()  # of the effect, in g-estimation
    draws: int = 10_000  # of a simulation
    seed: int = 0
    folds: int = 1  # of cross-fitting
    learners: Mapping[str, Any] = field(default_factory=dict)
