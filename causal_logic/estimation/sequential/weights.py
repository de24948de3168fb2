"""Inverse probability weights: at each step, the regime's chance of what happened over its chance in the data."""

from __future__ import annotations

from collections.abc import Container, Sequence
from dataclasses import dataclass
from functools import cached_property

from causal_logic.estimation.equations.nodes import ONE, ZERO, Quantity, add, complement, operation, quotient
from causal_logic.estimation.equations.reductions import Percentile, Tally
from causal_logic.estimation.models.laws import Law
from causal_logic.estimation.models.scope import Scope
from causal_logic.estimation.models.working import is_affine, under
from causal_logic.estimation.sequential.course import Course, Unsuited, Visit
from causal_logic.estimation.sequential.positivity import require_chance
from causal_logic.estimation.sequential.tails import require_tails
from causal_logic.formula.expressions import Const, Draw, Expr, Op, Var
from causal_logic.formula.tree import Density
from causal_logic.identification.routes import Step


@dataclass(frozen=True, eq=False)
class Weights:
    """`before[k]` is each unit's weight on reaching step k, and `before[-1]` that of its outcome."""

    course: Course
    before: list[Quantity]

    def reached(self, step: int) -> Quantity:
        """Above 0 for the units that have followed the regime up to a step, and are treated there."""
        visit, scope = self.course.visits[step], self.course.scope
        return self.before[step] * complement(visit.ended) * scope.data(visit.condition) * scope.base

    def following(self, step: int) -> Quantity:
        """The weights just after a step, of the units that are treated there."""
        return self.before[step + 1] * complement(self.course.visits[step].ended) * self.course.scope.base

    @cached_property
    def used(self) -> list[Quantity]:
        """`before`, truncated if the user asked for that."""
        return [truncated(self.course.scope, weight) for weight in self.before]


def regime_weights(course: Course, free: Container[Visit] = ()) -> Weights:
    """The weights that turn the observed units into those of the regime's world who meet the conditions.

    Everyone passes the steps of `free`, whatever their treatment.
    """
    course.require_current_naturals()
    scope, weight, before = course.scope, ONE, []
    counted = ONE if scope.base is ONE else operation("!=", scope.base, ZERO)  # the others may have no chance at all
    for visit in course.visits:
        before.append(weight := weight * visit.stay)
        if visit.is_moot or visit in free:
            weight *= scope.data(visit.condition)
            continue
        law = course.law(visit)
        treated = weight * counted * complement(visit.ended) * _assigned_chance(scope, visit, law)
        is_known = visit.rule.is_fixed and law.levels  # then whoever counts had that level
        chance = law.chance(visit.value if is_known else Var(law.variable))
        weight = quotient(treated, chance) + weight * visit.ended * scope.data(visit.condition)
    return Weights(course, [*before, weight * course.stay])


def _assigned_chance(scope: Scope, visit: Visit, law: Law) -> Quantity:
    """The chance that a unit meets the step's conditions and is assigned the treatment that it had."""
    observed = Var(visit.treatment)
    if visit.rule.value == observed:  # every level at once, as a structural model asks
        return law.expect(visit.condition) if visit.reads_natural else scope.data(visit.condition)

    def gives(natural: Expr) -> Quantity:
        rule, condition = (under(each, {visit.treatment: natural}) for each in (visit.value, visit.condition))
        if isinstance(rule, Const) and rule.value in law.levels:
            return scope.equals(observed, rule.value) * scope.data(condition)
        hit = Density(rule, observed) if isinstance(rule, Draw) else Op("=", (observed, rule))
        return scope.data(hit) * scope.data(condition)

    if not visit.reads_natural and visit.is_normal != bool(law.levels):
        return gives(observed)
    if law.levels and not visit.is_normal:
        return add(gives(Const(level)) * chance for level, chance in zip(law.levels, law.chances(), strict=True))
    if law.levels or not (visit.treatment in visit.rule.natural_inputs and is_affine(visit.value, visit.treatment)):
        kind = "few values" if law.levels else "a density"
        message = (
            f"{visit.treatment} has {kind} in the data, so almost no unit gets the very value that the rule assigns"
        )
        raise Unsuited(message, hint="use `using gformula`, or `msm` for a dose-response curve")
    at_zero, at_one = (under(visit.value, {visit.treatment: Const(x)}) for x in (0, 1))
    slope = Op("-", (at_one, at_zero))
    if scope.has_units(scope.data(Op("=", (slope, Const(0))))):
        message = f"the rule gives some units one fixed dose of {visit.treatment}, which almost none gets in the data"
        raise Unsuited(message, hint="use `using gformula`")
    natural = Op("/", (Op("-", (observed, at_zero)), slope))
    condition = scope.data(under(visit.condition, {visit.treatment: natural}))
    return quotient(law.chance(natural) * condition, scope.data(Op("abs", (slope,))))


def truncated(scope: Scope, weight: Quantity) -> Quantity:
    """The weights, with those above 0 held between the percentiles that the user gave."""
    share = scope.choices.truncate
    if share is None or not weight.per_row:
        return weight

    def make() -> Quantity:
        tally = Tally((weight, weight * scope.base))
        low, high = Percentile(tally, share), Percentile(tally, 1 - share)
        return operation("min", operation("max", weight, low * operation(">", weight, ZERO)), high)

    return scope.once(("truncated", weight), make)


def recovered(scope: Scope, recovery: Sequence[Step]) -> Scope:
    """The scope of the complete rows, each weighted by one over its chance of being complete."""
    weight = ONE
    for step in recovery:
        law, zero = scope.law(step.rule.treatment, step.covariates), Const(0)
        scope.note(law)
        require_chance(scope, law, zero, law.model.sample.weight)
        require_tails(scope, law, [(law.model.sample.weight, zero)])
        ended = complement(scope.at_risk(law.variable) * scope.event_free(step.covariates))  # they cannot be lost here
        weight *= quotient(scope.equals(Var(law.variable), 0) * law.model.sample.weight, law.chance(zero)) + ended
    return scope.weighted(scope.once(("recovery", tuple(recovery)), lambda: weight))
