"""From what estimators noted in a scope to the diagnostics."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from functools import partial

import numpy as np

from causal_logic.estimation.diagnostics.overlap import overlap_and_balance
from causal_logic.estimation.diagnostics.records import Diagnostics, FittedModel, Histogram, StepSummary, WeightSummary
from causal_logic.estimation.diagnostics.simulated import simulation_summary
from causal_logic.estimation.diagnostics.strength import strengths
from causal_logic.estimation.equations.nodes import MASS, Data, Quantity
from causal_logic.estimation.equations.run import Run
from causal_logic.estimation.models.laws import Law
from causal_logic.estimation.models.notes import Bridged, Extrapolation, Solved, Weighted
from causal_logic.estimation.models.scope import Scope
from causal_logic.estimation.models.working import AnyModel, Flexible, Parametric, Saturated
from causal_logic.estimation.sequential.weights import Weights
from causal_logic.formula.arrays import Array
from causal_logic.question.text import describe

FAMILIES = {"identity": "linear", "logit": "logistic", "log": "Poisson"}
FEW_UNITS = 20  # an effective sample under this size, and under one in so many of the units, gets a warning
BINS = 4096  # a float's exponent and first bit: bins begin at 1, 1.5, 2, 3, 4, 6 and so on


def diagnose(scope: Scope, outputs: Sequence[Quantity] = (), level: float = 0.95) -> Diagnostics:
    """Call it after the outputs are computed."""
    regimes = _longest(scope.noted(Weights))
    finals = [Weighted(weights.course.name, weights.used[-1] * weights.course.scope.base) for weights in regimes]
    laws = [overlap_and_balance(scope, law) for law in scope.noted(Law) if len(law.levels) > 1]
    weights = tuple(filter(None, (_summary(scope, each) for each in dict.fromkeys(finals + scope.noted(Weighted)))))
    for each in weights:
        if each.effective_sample_size < min(FEW_UNITS, scope.table.n / FEW_UNITS):
            scope.note(f"{each.regime} rests on an effective sample of {each.effective_sample_size:.3g} units")
    treatments = {law.model.fit for law in scope.noted(Law)}
    for model in scope.models:
        if isinstance(model, Parametric) and model.fit not in treatments and (terms := model.separating(scope.run)):
            scope.note(f"{model.name} is separated on {terms}, so some of its risks are the limits 0 or 1")
    return Diagnostics(
        rows=scope.table.size,
        units=scope.table.n,
        models=tuple(_fitted(scope, model) for model in scope.models if model.fit in scope.run.values)
        + tuple(_solved(scope, each) for each in scope.noted(Solved)),
        weights=weights,
        steps=tuple(step for weights in regimes for step in _steps(scope, weights)),
        overlap=tuple(each for overlaps, _ in laws for each in overlaps),
        balance=tuple(each for _, balances in laws for each in balances),
        bridged_strata=sum(note.strata for note in scope.noted(Bridged)),
        extrapolation=bool(scope.noted(Extrapolation)),
        simulation=simulation_summary(scope, outputs),
        instruments=strengths(scope, level),
    )


def _longest(regimes: list[Weights]) -> list[Weights]:
    """Without those that are only the start of another, as on a curve over time."""
    begun = {weight for weights in regimes for weight in weights.before[:-1]}
    return list({w.before[-1]: w for w in regimes if w.before[-1] not in begun and w.before[-1].per_row}.values())


def _fitted(scope: Scope, model: AnyModel) -> FittedModel:
    records = sum(scope.count(sample.weight) for sample in model.fit.samples)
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
    separated = fit.centred.runaway is not None or not fit.centred.inverse.any()
    return FittedModel(model.name, family, records, coefficients, dropped, separated)


def _solved(scope: Scope, model: Solved) -> FittedModel:
    coefficients = {label: float(scope.run[each]) for label, each in model.coefficients.items()}
    return FittedModel(model.name, "structural mean", scope.count(model.among), coefficients)


def _moments(weight: Quantity, part: Run) -> Array:
    """Of the weights above 0: the units, the sum, the sum of squares, the least and the most, then a histogram."""
    table, weights = part.table, part.rows(weight)
    bins = np.bincount(np.abs(weights).view(np.int64) >> 51, table.counts, BINS)
    bins[0] = 0
    full = weights if table.weights is None else weights * table.weights
    counted = full if table.counts is None else full * table.counts
    least = (weights.view(np.uint64) - np.uint64(1)).min(keepdims=True) + np.uint64(1)  # so that 0 comes last
    sums = [bins.sum(), counted.sum(), counted @ full, part[MASS] @ weights, part[MASS] @ np.sign(weights)]
    return np.concatenate([[least.view(float)[0] or np.inf, weights.max()], sums, bins])


def _summary(scope: Scope, weighted: Weighted) -> WeightSummary | None:
    def measure() -> Array:
        parts = np.array(list(scope.run.map(partial(_moments, weighted.weight), [weighted.weight, MASS])))
        return np.concatenate([[parts[:, 0].min(), parts[:, 1].max()], parts[:, 2:].sum(axis=0)])

    measured = scope.once(("moments", weighted.weight), measure)
    least, most, units, total, squares, mass, followers = measured[:7].tolist()
    if not units:
        return None
    scale = units / scope.table.n if scope.choices.stabilize else 1.0
    first, last = np.flatnonzero(measured[7:])[[0, -1]]
    edges = (np.arange(first, last + 2) << 51).view(float) * scale
    histogram = Histogram(tuple(edges.tolist()), tuple(measured[7 + first : 8 + last].tolist()))
    return WeightSummary(
        weighted.name,
        round(units),
        least * scale,
        most * scale,
        mass / followers * scale,
        total**2 / squares,
        histogram,
    )


def _steps(scope: Scope, weights: Weights) -> Iterator[StepSummary]:
    course = weights.course
    for step, visit in enumerate(course.visits):
        reached, law = weights.reached(step), course.law(visit)
        after = _summary(scope, Weighted("", weights.following(step)))
        chances = [(reached * scope.data(chance), law.chance(value)) for chance, value in visit.branches if law.levels]
        needs = [node for pair in chances for node in pair]
        least = min(scope.run.map(partial(_least, chances), needs))
        yield StepSummary(
            course.name,
            visit.treatment,
            scope.count(reached),
            after.units if after else 0,
            least if least <= 1 else None,
            after.max if after else 0.0,
            after.effective_sample_size if after else 0.0,
        )


def _least(chances: Sequence[tuple[Quantity, Quantity]], part: Run) -> float:
    return min(
        (
            float((part[chance] + 2.0 * (part[rows] == 0) if rows.per_row else part[chance]).min())
            for rows, chance in chances
        ),
        default=2.0,
    )
