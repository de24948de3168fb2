"""What the Monte Carlo g-formula reports: its simulation error, and the natural course against the observed one."""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence
from functools import partial

import numpy as np

from causal_logic.estimation.diagnostics.records import NaturalCourse, SimulationSummary
from causal_logic.estimation.equations.nodes import MASS, ONE, Quantity, complement, quotient
from causal_logic.estimation.equations.run import Run, fitted_upstream, sweep
from causal_logic.estimation.models.scope import Scope
from causal_logic.estimation.sequential.course import Course
from causal_logic.estimation.sequential.simulation import Averaged, Simulation
from causal_logic.estimation.sequential.simulator import Simulator
from causal_logic.formula.arrays import Array
from causal_logic.formula.expressions import Const, Op, Var


def simulation_summary(scope: Scope, outputs: Sequence[Quantity]) -> SimulationSummary | None:
    simulators = scope.noted(Simulator)
    if not simulators:
        return None
    longest = max(simulators, key=lambda simulator: len(simulator.simulation.moves))
    simulation = longest.simulation
    draws = sum(scope.run.map(lambda part: part[simulation].world.size, [simulation]))
    error = max(_errors(scope, outputs))
    return SimulationSummary(draws, error, tuple(_natural_course(longest.course)))


def unseen_errors(scope: Scope, outputs: Sequence[Quantity]) -> Array | None:
    """Each output's simulation error, if the rows have counts. Otherwise it shows in the spread among the units."""
    return np.array(_errors(scope, outputs)) if scope.study.source.count and scope.noted(Simulator) else None


def _errors(scope: Scope, outputs: Sequence[Quantity]) -> list[float]:
    simulators = scope.noted(Simulator)
    return [scope.once(("simulation error", each), partial(_error, scope, simulators, each)) for each in outputs]


def _error(scope: Scope, simulators: Sequence[Simulator], output: Quantity) -> float:
    slopes = sweep(scope.run, fitted_upstream(output), {output: np.ones(())}, {})
    terms = [
        (float(slopes[total]), averaged, simulator.scope.base)
        for simulator in simulators
        for total, averaged in simulator.totals.items()
        if total in slopes
    ]
    return float(np.sqrt(scope.run.total(partial(_variance, terms), [output]))) if terms else 0.0


def _variance(terms: Sequence[tuple[float, Averaged, Quantity]], part: Run) -> Array:
    """From the spread among the copies of each row; with one copy, from the spread among all, which errs upwards."""
    world, _, copies = part[terms[0][1].simulation]
    rows = world.origins
    draws = sum(slope * part.rows(base)[rows] * averaged.draws(part) for slope, averaged, base in terms)
    means = np.where(copies > 1, np.bincount(rows, draws) / copies, np.mean(draws))
    return np.asarray(
        np.bincount(rows, (draws - means[rows]) ** 2) @ (part[MASS] ** 2 / (copies * np.maximum(copies - 1, 1)))
    )


def _natural_course(course: Course) -> Iterator[NaturalCourse]:
    scope, simulation = course.scope, Simulator(course, natural=True).simulation
    lost = {visit.treatment for visit in course.visits if visit.loses}
    drawn = [move.variable for move in simulation.moves if move.parameters and move.variable not in lost]
    names = [name for name in drawn if not scope.coding(name).is_text]
    weight, weights = ONE, dict[str, Quantity]()
    for visit in course.visits:
        weight *= visit.stay
        weights |= dict.fromkeys([*visit.covariates, visit.treatment], weight)
        if visit.loses:
            stays = complement(visit.ended) * scope.data(Op("=", (Var(visit.treatment), Const(0))))
            weight *= quotient(stays, course.law(visit).chance(Const(0))) + visit.ended
    among = {name: weights.get(name, weight * course.stay) * scope.base for name in names}
    sums = scope.run.total(
        partial(_sums, simulation, among, scope.base), [simulation, scope.base, MASS, *among.values()]
    )
    for name, (observed, units, simulated, draws) in zip(names, sums.tolist(), strict=True):
        if units and draws:
            yield NaturalCourse(name, observed / units, simulated / draws)


def _sums(simulation: Simulation, among: Mapping[str, Quantity], base: Quantity, part: Run) -> Array:
    """For each variable, its sum and the sum of the weights, in the table and then in the simulation."""
    world, _, copies = part[simulation]
    masses, sums = (part[MASS] * part[base] / copies)[world.origins], np.zeros((len(among), 4))
    for row, (name, weight) in zip(sums, among.items(), strict=True):
        observed, (simulated, going) = part.table.column(name).values, world.drawn[name]
        known = ~np.isnan(observed)
        units, draws = (part[MASS] * part[weight])[known], masses if name in world.study.events else masses * going
        row[:] = units @ observed[known], units.sum(), draws @ simulated, draws.sum()
    return sums
