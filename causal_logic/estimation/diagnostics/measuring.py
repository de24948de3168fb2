"""From what estimators noted in a scope to the diagnostics."""

from __future__ import annotations

from collections.abc import Iterator, Sequence

import numpy as np

from causal_logic.estimation.diagnostics.overlap import overlap_and_balance
from causal_logic.estimation.diagnostics.records import Diagnostics, FittedModel, Histogram, StepSummary, WeightSummary
from causal_logic.estimation.diagnostics.simulated import simulation_summary
from causal_logic.estimation.diagnostics.strength import strengths
from causal_logic.estimation.equations.nodes import Data, Quantity
from causal_logic.estimation.models.laws import Law
from causal_logic.estimation.models.notes import Bridged, Extrapolation, Solved, Weighted
from causal_logic.estimation.models.scope import Scope
from causal_logic.estimation.models.working import AnyModel, Flexible, Parametric, Saturated
from causal_logic.estimation.sequential.following import following, spread_of
from causal_logic.estimation.sequential.weights import Weights
from causal_logic.question.text import describe

FAMILIES = {"identity": "linear", "logit": "logistic", "log": "Poisson"}
FEW_UNITS = 20  # an effective sample under this size, and under one in so many of the units, gets a warning


def diagnose(scope: Scope, outputs: Sequence[Quantity] = (), level: float = 0.95) -> Diagnostics:
    """Call it after the outputs are computed."""
    regimes = _longest(scope.noted(Weights))
    finals = [Weighted(weights.course.name, weights.used[-1] * weights.course.scope.base) for weights in regimes]
    laws = [overlap_and_balance(scope, law) for law in scope.noted(Law) if len(law.levels) != 1]
    weights = tuple(filter(None, (_summary(scope, each) for each in dict.fromkeys(finals + scope.noted(Weighted)))))
    _note_doubts(scope, weights)
    return Diagnostics(
        rows=scope.table.size,
        units=scope.table.n,
        models=tuple(_fitted(scope, model) for model in scope.models if model.fit in scope.run)
        + tuple(_solved(scope, each) for each in scope.noted(Solved)),
        weights=weights,
        steps=tuple(step for weights in regimes for step in _steps(weights)),
        overlap=tuple(each for overlaps, _ in laws for each in overlaps),
        balance=tuple(each for _, balances in laws for each in balances),
        bridged_strata=sum(scope.run[note.strata] for note in scope.noted(Bridged)),
        extrapolation=bool(scope.noted(Extrapolation)),
        simulation=simulation_summary(scope, outputs),
        instruments=strengths(scope, level),
    )


def _note_doubts(scope: Scope, weights: Sequence[WeightSummary]) -> None:
    for each in weights:
        if each.effective_sample_size < min(FEW_UNITS, scope.table.n / FEW_UNITS):
            scope.note(f"{each.regime} rests on an effective sample of {each.effective_sample_size:.3g} units")
    if 0 < (clusters := scope.table.cluster_count) < FEW_UNITS:
        scope.note(f"with only {clusters} clusters, a standard error is rough and tends to be too small")
    treatments = {law.model.fit for law in scope.noted(Law)}
    others = (model for model in scope.models if isinstance(model, Parametric) and model.fit not in treatments)
    if separated := [(model.name, terms) for model in others if (terms := model.separating(scope.run))]:
        (name, terms), more = separated[0], len(separated) - 1
        likewise = f"; likewise in {more} more of the fits" * bool(more)
        scope.note(f"{name} is separated on {terms}, so some of its risks are the limits 0 or 1{likewise}")


def _longest(regimes: list[Weights]) -> list[Weights]:
    """Without those that are only the start of another, as on a curve over time."""
    begun = {weight for weights in regimes for weight in weights.before[:-1]}
    return list({w.before[-1]: w for w in regimes if w.before[-1] not in begun and w.before[-1].per_row}.values())


def _fitted(scope: Scope, model: AnyModel) -> FittedModel:
    records = scope.count(*(sample.weight for sample in model.fit.samples))
    if isinstance(model, Saturated | Flexible):
        family = "saturated" if isinstance(model, Saturated) else type(model.fit.learner).__name__
        return FittedModel(model.name, family, records, {})
    regression, fit = model.fit, scope.run[model.fit]
    labels, family = list(model.labels), FAMILIES[regression.link]
    if regression.count > 1:
        levels = [describe(response.expression) for response in model.sample.responses if isinstance(response, Data)]
        labels, family = [f"{label} for {level}" for level in levels for label in labels], "multinomial"
    dropped = tuple(labels[j] for j in fit.centred.aliases)
    pairs = zip(labels, fit.coefficients.ravel().tolist(), strict=True)
    coefficients = {label: value for label, value in pairs if label not in dropped}
    separated = fit.centred.runaway is not None or not np.count_nonzero(fit.centred.inverse)
    return FittedModel(model.name, family, records, coefficients, dropped, separated)


def _solved(scope: Scope, model: Solved) -> FittedModel:
    coefficients = {label: float(scope.run[each]) for label, each in model.coefficients.items()}
    return FittedModel(model.name, "structural mean", scope.count(model.among), coefficients)


def _summary(scope: Scope, weighted: Weighted) -> WeightSummary | None:
    spread = spread_of(scope, weighted.weight)
    if not spread.units:
        return None
    scale = spread.units / scope.table.n if scope.choices.stabilize else 1.0
    histogram = Histogram(tuple([edge * scale for edge in spread.edges]), tuple(map(float, spread.bins.values())))
    least, most, mean = spread.least * scale, spread.most * scale, spread.total / spread.mass * scale
    return WeightSummary(weighted.name, spread.units, least, most, mean, spread.effective_size, histogram)


def _steps(weights: Weights) -> Iterator[StepSummary]:
    for step, visit in enumerate(weights.course.visits):
        reached, least, after = weights.course.scope.run[following(weights, step)]
        chance = least if least <= 1 else None
        yield StepSummary(
            weights.course.name, visit.treatment, reached, after.units, chance, after.most, after.effective_size
        )
