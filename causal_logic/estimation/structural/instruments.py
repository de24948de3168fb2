"""Effects by an instrument Z, for a treatment A and an outcome Y, given covariates W.

constant:    two-stage least squares; with no covariate and a binary Z, Wald's ratio.
monotone:    the difference in Y between Z's arms over that in A, each standardised over W doubly robustly.
unmodified:  the ratio as a function of W, averaged over the treated.
"""

from __future__ import annotations

from dataclasses import dataclass, replace
from functools import partial

from causal_logic.errors import DataError, SourceError
from causal_logic.estimation.equations.design import Design
from causal_logic.estimation.equations.nodes import ONE, Quantity, constant, operation, quotient
from causal_logic.estimation.equations.reductions import Guard
from causal_logic.estimation.equations.regression import Regression, Sample
from causal_logic.estimation.equations.run import Run
from causal_logic.estimation.models.scope import Scope
from causal_logic.estimation.models.terms import main_effects, term_variables
from causal_logic.estimation.models.working import AnyModel, Parametric
from causal_logic.estimation.sequential.course import Course
from causal_logic.estimation.sequential.estimators import estimator_of
from causal_logic.estimation.sequential.weights import recovered
from causal_logic.estimation.structural.common import (
    combination,
    features,
    instrumented_fit,
    require_complete,
    subgroup,
)
from causal_logic.formula.expressions import Const, Expr, Op, Var, variables
from causal_logic.identification.routes import Instrumented, Sequence, Step
from causal_logic.question.regimes import Rule
from causal_logic.question.study import ModelLine, Term
from causal_logic.question.text import describe

NEGLIGIBLE = 1e-9  # as a share of a standard deviation: what rounding leaves of 0


class Projection:
    """The linear fits of two-stage least squares. Each variable is first freed of the covariates."""

    def __init__(self, scope: Scope, route: Instrumented) -> None:
        self.scope, self.route = scope, route
        self.among, self.terms = subgroup(scope, route.conditions), _covariate_terms(scope, route)
        columns = features(scope, route.instrument)
        self.instruments = [self._freed(route.instrument, label, column) for label, column in columns.items()]
        self.dose = _dose(route)[0]
        self.treatment = self._freed(route.treatment, route.treatment, self.dose)
        self.outcome = self._freed(route.outcome, route.outcome, Var(route.outcome))
        if not columns or any(map(self._vanishes, self.instruments, columns.values())):
            within = f" given {', '.join(route.covariates)}" if route.covariates else ""
            raise DataError(f"positivity fails: the instrument {route.instrument} does not vary{within}")
        design, weight = Design(self.instruments), self.among * scope.base
        self.first, self.reduced = (
            Regression([Sample(design, (response,), weight)], "identity", "the first stage", list(columns))
            for response in (self.treatment, self.outcome)
        )
        self.moved, self.induced = self.first.predictor(design), self.reduced.predictor(design)

    def model(self, name: str, label: str, response: Quantity) -> AnyModel:
        return self.scope.regress(f"the model of {label} given the covariates", response, self.terms, like=name)

    def slope(self) -> Quantity:
        """The effect of one unit of treatment."""
        if self._vanishes(self.moved, self.dose):
            raise _unmoved(self.route)
        weight = self.moved * self.among
        return self.scope.total(weight * self.outcome) / self.scope.total(weight * self.treatment)

    def _freed(self, name: str, label: str, column: Expr) -> Quantity:
        values = self.scope.data(column)
        return values - self.model(name, label, values).predict()

    def _vanishes(self, part: Quantity, whole: Expr) -> bool:
        scope, values = self.scope, self.scope.data(whole)
        left, scale = (scope.run[scope.total(each * each * self.among)] for each in (part, values))
        return bool(left <= NEGLIGIBLE**2 * scale or not scale)


@dataclass(frozen=True, eq=False)
class Stages:
    """What an instrument does to the treatment and to the outcome. It is noted in the scope, for `strength`."""

    route: Instrumented
    span: float  # the distance between the two levels of the treatment
    first: list[Quantity]
    reduced: list[Quantity]  # none where the effect is not their ratio
    projection: Projection | None  # where they are its coefficients


def instrumented(scope: Scope, route: Instrumented) -> Quantity:
    """E[outcome(treated) - outcome(untreated)] in the group that the route's assumption speaks of."""
    return scope.once(route, lambda: _effect(recovered(scope, route.recovery), route))


def instrumented_mean(scope: Scope, route: Instrumented, level: Expr) -> Quantity:
    """With one effect β for everyone, which the route gives, E[Y(a)] = E[Y] + β (a - E[A])."""
    outcome, treatment = (scope.mean(scope.data(Var(name))) for name in (route.outcome, route.treatment))
    return outcome + instrumented(scope, route) * (scope.data(level) - treatment)


def _dose(route: Instrumented) -> tuple[Expr, Expr]:
    """The treatment as a number, and the distance between the two levels of the contrast."""
    if isinstance(route.treated, Const) and isinstance(route.treated.value, str):
        return Op("=", (Var(route.treatment), route.treated)), Const(int(route.treated != route.untreated))
    return Var(route.treatment), Op("-", (route.treated, route.untreated))


def _effect(scope: Scope, route: Instrumented) -> Quantity:
    require_complete(scope, *route.variables)
    kind, span = route.assumption.kind, scope.data(_dose(route)[1])
    stages = partial(Stages, route, float(scope.run[span]))
    if route.arms and (route.covariates or {*map(Const, scope.levels(route.instrument))} != {*route.arms}):
        first, reduced = _between_arms(scope, route, route.arms)
        _check_compliers(scope, route, first)
        scope.note(stages([first], [reduced], None))
        return span * reduced / first
    projection = Projection(scope, route)
    is_ratio, count = kind != "unmodified" or not route.covariates, len(projection.instruments)
    firsts, reduceds = ([fit.coefficient(j) for j in range(count)] for fit in (projection.first, projection.reduced))
    scope.note(stages(firsts, reduceds if is_ratio else [], projection))
    if kind == "monotone":
        _check_compliers(scope, route, firsts[0])
    return span * (projection.slope() if is_ratio else _in_the_treated(projection))


def check_levels(scope: Scope, route: Instrumented) -> None:
    """`monotone` and `unmodified` speak of a treatment that has just the two levels of the contrast.

    So does `constant` of one whose levels are texts, which have no distances.
    """
    name, levels, kind = route.treatment, (route.treated, route.untreated), route.assumption.kind
    is_text = scope.coding(name).is_text
    if is_text and _dose(route)[0] == Var(name):
        raise DataError(f"{name} holds text, so an instrument gives only the difference between two of its levels")
    if kind == "constant" and not is_text:
        return

    def explain(part: Run, row: int) -> DataError:
        return DataError(
            f"`{kind}` needs {name} to be {' or '.join(map(describe, levels))}, but {part.table.row_name(row)} has "
            f"{part.table.stratum([name], row)}; derive a treatment with two levels, or a dose with a constant effect"
        )

    other = Op("and", tuple(Op("!=", (Var(name), level)) for level in levels))
    scope.check(Guard(scope.data(other), explain))


def _covariate_terms(scope: Scope, route: Instrumented) -> tuple[Term, ...]:
    """The terms of the three `model` lines that read only covariates, and main effects of the other covariates."""
    roles, terms = (route.instrument, route.treatment, route.outcome), dict[frozenset[Expr], Term]()
    for line in filter(None, map(scope.lines.get, roles)):
        for term in line.terms:
            read = _sources(scope, term)
            if strangers := sorted(read.difference(route.covariates, roles)):
                message = f"the model of {line.variable} reads {strangers[0]}, which the instrument is not adjusted for"
                raise SourceError(message, line.place)
            if read and read.isdisjoint(roles):
                terms.setdefault(frozenset(term.factors), term)
    held = set[str]().union(*(_sources(scope, term) for term in terms.values()))
    return (*terms.values(), *main_effects(name for name in route.covariates if name not in held))


def _sources(scope: Scope, term: Term) -> set[str]:
    """The variables of a term, with those that a derived column outside the graph reads in its place."""
    study, names = scope.study, list(term_variables([term]))
    for name in names:
        if name not in study.graph and name in study.derived:
            names += [source for source in variables(study.derived[name]) if source not in names]
    return {name for name in names if name in study.graph}


def _between_arms(scope: Scope, route: Instrumented, arms: tuple[Expr, Expr]) -> list[Quantity]:
    """The instrument's effect on the treatment and on the outcome, with a linear model of each in every arm."""
    instrument, terms = route.instrument, _covariate_terms(scope, route)
    marks = [Op("=", (Var(instrument), Const(level))) for level in scope.levels(instrument)[1:]]
    crossed = tuple(
        Term(f"{describe(mark)}:{term.label}".removesuffix(":"), (mark, *term.factors))
        for mark in marks
        for term in (Term("", ()), *terms)
    )
    lines = {name: ModelLine(name, terms + crossed, name) for name in (route.treatment, route.outcome)}
    linear = replace(scope, choices=replace(scope.choices, link="identity"))
    linear = linear.with_lines(lines | {instrument: ModelLine(instrument, terms, instrument)})

    def mean(name: str, arm: Expr) -> Quantity:
        sequence = Sequence((Step(Rule(instrument, arm), route.covariates),), Var(name), route.conditions)
        return estimator_of(Course(linear, sequence, f"{instrument}={describe(arm)}"), "aipw").mean(Var(name))

    return [mean(name, arms[0]) - mean(name, arms[1]) for name in lines]


def _check_compliers(scope: Scope, route: Instrumented, first: Quantity) -> None:
    if abs(scope.run[first]) <= NEGLIGIBLE:
        raise _unmoved(route)
    if scope.run[first] < 0:
        scope.note(f"in the data {route.instrument} lowers {route.treatment}, but `monotone` says that it never does")


def _unmoved(route: Instrumented, where: str = "") -> DataError:
    return DataError(f"the instrument {route.instrument} does not move {route.treatment} {where or 'in these data'}")


def _in_the_treated(projection: Projection) -> Quantity:
    """The effect is linear in the covariates' terms, or in a saturated model free in each stratum."""
    scope, route, moved = projection.scope, projection.route, projection.moved
    treatment, outcome = scope.data(Var(route.treatment)), scope.data(Var(route.outcome))
    treated, model = treatment * projection.among, projection.model(route.treatment, route.treatment, treatment)
    if isinstance(model, Parametric):
        aliases = scope.run[model.fit].centred.aliases
        columns = [column for j, column in enumerate(model.sample.design.columns) if j not in aliases]
        regressors, instruments = (
            [by * each for by in (first, ONE) for each in columns] for first in (treatment, moved)
        )
        name = f"the effect of {route.treatment} in the treated"
        fitted = instrumented_fit(scope, outcome, regressors, instruments, name)
        return scope.mean(combination(fitted[: len(columns)], columns), treated)
    first, reduced = (
        projection.model("", f"{route.instrument}:{name}", moved * values).predict()
        for name, values in ((route.treatment, projection.treatment), (route.outcome, projection.outcome))
    )
    flat = operation("<=", operation("abs", first), constant(NEGLIGIBLE**1.5))

    def explain(part: Run, row: int) -> DataError:
        return _unmoved(route, f"where {part.table.stratum(route.covariates, row)}")

    scope.require(Guard(flat * treated * scope.base, explain))
    return scope.total(quotient(treated * reduced, first)) / scope.total(treated)
