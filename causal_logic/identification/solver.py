"""Identifying one summary: the simple routes first, then the general algorithm."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import replace
from functools import partial

from causal_logic.formula.expressions import Const, Expr, Op, Symbol, variables
from causal_logic.formula.tree import Quantile
from causal_logic.identification.attempts import Failure, Request, Solution, refusal
from causal_logic.identification.criteria.backdoor import find_backdoor
from causal_logic.identification.criteria.instruments import Contrast, find_instrument
from causal_logic.identification.criteria.mediation import find_front_door, find_mediation
from causal_logic.identification.criteria.sequential import find_sequences
from causal_logic.identification.explaining import witnesses
from causal_logic.identification.explaining.formulas import of_general, of_instrument, of_mediated
from causal_logic.identification.explaining.sequences import of_sequence
from causal_logic.identification.general import Factored, factorise
from causal_logic.identification.kernels import Algebra
from causal_logic.identification.recovery import Recovery, Unrecoverable, recording_steps, spares
from causal_logic.identification.routes import Mediated, Sequence
from causal_logic.identification.setting import Setting, Target
from causal_logic.identification.writing.assembly import conditional_mean
from causal_logic.identification.writing.gformula import g_formula, mediated_formula
from causal_logic.identification.writing.instruments import iv_formula
from causal_logic.identification.writing.weighting import Weighting
from causal_logic.identification.writing.writer import Writer
from causal_logic.question.estimands import Summary
from causal_logic.question.study import Study


class Solver:
    """Solves the terms of one estimand, which share a writer."""

    def __init__(self, study: Study, estimand: Expr, request: Request) -> None:
        self.study, self.request = study, request
        self.setting, self.writer = Setting(study), Writer(study, estimand)

    def solve(self, summary: Summary) -> Solution | Failure:
        if self.study.graph.latent and (failure := witnesses.unmeasured(self.study, summary)):
            return failure
        if summary.kind == "Var":
            return self._variance(summary)
        return self._quantile(summary) if summary.kind == "quantile" else self._mean(summary)

    def by_instrument(self, contrast: Contrast) -> Solution | Failure:
        route = find_instrument(self.setting, contrast, self.request)
        if isinstance(route, Failure):
            return route
        algebra = Algebra(self.setting.bits)
        formula = iv_formula(self.setting, self.writer, route)
        solution = Solution(formula, "iv", partial(of_instrument, self.setting, route, algebra), route)
        return self._recovered(solution, Recovery(self.setting, algebra), len(self.writer.definitions))

    def _variance(self, summary: Summary) -> Solution | Failure:
        square = self._mean(Summary("E", Op("^", (summary.of, Const(2))), summary.given))
        mean = square if isinstance(square, Failure) else self._mean(Summary("E", summary.of, summary.given))
        if isinstance(square, Failure) or isinstance(mean, Failure):
            return mean
        return mean._replace(expr=Op("-", (square.expr, Op("^", (mean.expr, Const(2))))))

    def _quantile(self, summary: Summary) -> Solution | Failure:
        target = self.setting.target(summary)
        names = variables(target.outcome) if target else ()
        level = Symbol(self.writer.name("q"), names[0] if names else "")
        found = self._mean(Summary("P", Op("<=", (summary.of, level)), summary.given))
        if isinstance(found, Failure):
            return found
        if not target or target.outcome.parts():
            return refusal("A quantile is worked out for one variable: derive a column for this one.", "undecided")
        route = found.route and replace(found.route, outcome=target.outcome)  # type: ignore[arg-type]
        return found._replace(expr=Quantile(level, found.expr, summary.share), route=route)

    def _mean(self, summary: Summary) -> Solution | Failure:
        failures = []
        for attempt in self._attempts(summary):
            if isinstance(attempt, Solution):
                return attempt
            failures.append(attempt)
            if attempt.status == "not identified":
                break
        settled = [failure for failure in failures if failure.status != "criterion fails"]
        return settled[-1] if settled else failures[0]

    def _attempts(self, summary: Summary) -> Iterator[Solution | Failure]:
        for route in self._routes(summary, self.setting.target(summary)):
            yield route if isinstance(route, Failure) else self._write(summary, route)
        if not self.request.names_a_route:
            yield self._general(summary, merging=True)
            if self.study.indicators or self.study.selected:  # small factors are the easier to recover
                yield self._general(summary, merging=False)

    def _routes(self, summary: Summary, target: Target | None) -> Iterator[Sequence | Mediated | Failure]:
        setting, request, method = self.setting, self.request, self.request.method
        if method == "general":
            return
        if target is None:
            crossing = refusal("The estimand joins several worlds, and this criterion speaks of one.")
            yield find_mediation(setting, summary, request) if method in (None, "gformula") else crossing
            return
        if method != "frontdoor":
            yield from self._sequences(target)
        if method == "frontdoor" or not request.names_a_route:
            yield find_front_door(setting, target, request)

    def _sequences(self, target: Target) -> Iterator[Sequence | Failure]:
        """A back door comes first where it is asked for or the treatment is single; over time, the sequence does."""
        request, single = self.request, len(target.regime.rules) == 1
        joint = request.method == "backdoor" or single or not (request.method or request.efficient or request.adjusting)
        backdoor = find_backdoor(self.setting, target, request) if joint and not request.unchecked else None
        if backdoor is not None:
            yield backdoor
            if request.method == "backdoor" or (single and not self.study.indicators and not self.study.selected):
                return
        for found in find_sequences(self.setting, target, request):
            stepwise = isinstance(found, Sequence) and len(found.steps) > 1 and request.method == "backdoor"
            yield (
                refusal("The back door adjusts once, and this regime needs a step for each treatment.")
                if stepwise
                else found
            )
        if not joint and not request.unchecked and (backdoor := find_backdoor(self.setting, target, request)):
            yield backdoor

    def _write(self, summary: Summary, route: Sequence | Mediated) -> Solution | Failure:
        setting, writer, method = self.setting, self.writer, self.request.method
        algebra, start = Algebra(setting.bits, merging=False), len(writer.definitions)
        if isinstance(route, Mediated):
            name = "frontdoor" if route.for_outcome is None else "gformula"
            explain = partial(of_mediated, setting, route, algebra)
            solution = Solution(mediated_formula(setting, writer, algebra, route), name, explain, route)
            return self._recovered(solution, Recovery(setting, algebra), start)
        at_once = all(step.rule.is_fixed for step in route.steps) and not any(s.covariates for s in route.steps[1:])
        spared = bool(self.study.selected) and (route.backdoor or spares(setting, route))
        reduce = self.request.adjusting is None and not spared and (len(route.steps) > 1 or not route.backdoor)
        expr: Expr | None
        if method == "ipw":
            expr = Weighting(setting, writer, algebra, route, reduce=reduce).inverse_weighted(
                normalize=self.request.normalize
            )
        elif method == "aipw":
            expr = Weighting(setting, writer, algebra, route, reduce=reduce).doubly_robust()
        else:
            expr = g_formula(setting, writer, algebra, route, reduce=reduce)
        if expr is None:
            return refusal("The doubly robust form covers a natural value only at its own step. Use gformula or ipw.")
        name = method or ("backdoor" if at_once else "gformula")
        solution = Solution(expr, name, partial(of_sequence, setting, summary, route, algebra, name), route)
        handled = setting.bits.mask([step.rule.treatment for step in route.steps]) if setting.loss else 0
        return self._recovered(solution, Recovery(setting, algebra, handled, spared=spared), start)

    def _general(self, summary: Summary, *, merging: bool) -> Solution | Failure:
        setting, start = self.setting, len(self.writer.definitions)
        algebra = Algebra(setting.bits, merging=merging)
        found = factorise(setting, summary, algebra)
        if not isinstance(found, Factored):
            return witnesses.failure(setting, summary, found)
        expr = conditional_mean(self.writer, algebra, found.groups, found.outcome, found.conditions)
        solution = Solution(expr, "general", partial(of_general, setting, summary, found, algebra))
        return self._recovered(solution, Recovery(setting, algebra), start)

    def _recovered(self, solution: Solution, recovery: Recovery, start: int) -> Solution | Failure:
        """The solution in terms of the recorded data. Its definitions are the writer's from `start` on."""
        if not self.study.indicators and not self.study.selected:
            return solution
        definitions = self.writer.definitions
        try:
            expr = recovery.recover(solution.expr)
            definitions[start:] = [each._replace(body=recovery.recover(each.body)) for each in definitions[start:]]
        except Unrecoverable as problem:
            del definitions[start:]
            return witnesses.unrecoverable(self.study, problem)
        unchanged = expr == solution.expr and not self.study.selected
        return solution._replace(
            expr=expr, route=solution.route if unchanged else self._recovered_route(solution, recovery)
        )

    def _recovered_route(self, solution: Solution, recovery: Recovery) -> Sequence | None:
        """The route with the weights that the estimators need, or None where only the formula is recovered."""
        route, setting = solution.route, self.setting
        if not isinstance(route, Sequence) or (self.study.selected and not recovery.spared):
            return None
        needed = setting.bits.mask([*route.history(len(route.steps)), *variables(route.outcome, *route.conditions)])
        try:
            steps = recording_steps(setting, Algebra(setting.bits), needed, recovery.handled)
        except Unrecoverable:
            return None
        return None if steps and self.study.selected else replace(route, recovery=steps)
