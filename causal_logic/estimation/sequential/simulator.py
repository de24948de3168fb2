"""The Monte Carlo estimator: which variables to simulate, in what order and by which laws."""

from __future__ import annotations

from collections.abc import Iterator, Sequence

from causal_logic import limits
from causal_logic.errors import SourceError
from causal_logic.estimation.equations.nodes import ONE, Quantity
from causal_logic.estimation.models.terms import term_variables
from causal_logic.estimation.models.working import under
from causal_logic.estimation.sequential.course import Course, Unsuited, truth
from causal_logic.estimation.sequential.means import Estimator
from causal_logic.estimation.sequential.simulation import NATURAL, Averaged, Enrolment, Move, Simulation
from causal_logic.formula.expressions import Const, Expr, Op, Var, variables
from causal_logic.formula.names import split_time
from causal_logic.formula.tree import factors_of, product


class Simulator(Estimator):
    """Means over one simulation of the regime's world; with `natural`, of the world with only its losses removed."""

    def __init__(self, course: Course, *, natural: bool = False) -> None:
        self.course, self.scope = course, course.scope
        if self.scope.choices.link:
            raise Unsuited("montecarlo has no `link`: it draws a level by its chance, and a number from a normal law")
        self.totals: dict[Quantity, Averaged] = {}
        self._naturals = {visit.treatment: Var(visit.treatment + NATURAL) for visit in course.visits}
        self._condition = self.scope.data(under(product(map(truth, course.route.conditions)), self._naturals))
        choices, moves = self.scope.choices, list(self._moves(natural))
        limits.require_within(limits.TABLE_CELLS, choices.draws * len(moves), "simulated values")
        units = self.scope.facts.ask(lambda run: run.table.n)
        enrolment = self.scope.once("enrolment", lambda: Enrolment(choices.draws / units, choices.seed))
        begun = (other.simulation for other in reversed(self.scope.noted(Simulator)))
        start = next((other for other in begun if other.moves == moves[: len(other.moves)]), None)
        self.simulation: Simulation = Simulation(moves, enrolment, start)
        if not natural:
            self.scope.note(self)

    def mean(self, outcome: Expr) -> Quantity:
        share = self._total(ONE) if self.course.route.conditions else self.scope.total(ONE)
        return self._total(self.scope.data(under(outcome, self._naturals))) / share

    def _total(self, quantity: Quantity) -> Quantity:
        averaged = Averaged(self.simulation, quantity * self._condition)
        self.totals[total := self.scope.total(averaged)] = averaged
        return total

    def _moves(self, natural: bool) -> Iterator[Move]:
        course = self.course
        asked = variables(course.route.outcome, *course.route.conditions)
        read = {*asked, *(name for visit in course.visits for name in visit.rule.natural_inputs)}
        history = list(course.visits[0].covariates)
        yield from (Move(name, is_event=True) for name in history if name in course.study.events)
        for position, visit in enumerate(course.visits):
            yield from self._draws(visit.covariates, history)
            rule = None if natural and not visit.loses else visit.rule.value
            if position and (rule is None or visit.treatment in read):
                yield Move.drawing(course.law(visit), rule)
            elif rule:
                yield Move(visit.treatment, rule)
            history.append(visit.treatment)
        yield from self._draws(asked, history)
        self._require_survivors(asked, history)

    def _require_survivors(self, asked: Sequence[str], history: Sequence[str]) -> None:
        """Laws are fitted among those who have had no event, so they say nothing of an outcome after one."""
        course, study = self.course, self.course.study
        conditions = (part for each in course.route.conditions for part in factors_of(each, "and"))
        spared = [name for part in conditions for name in variables(part) if part == Op("=", (Var(name), Const(0)))]
        unset = study.events.intersection(history).difference(visit.treatment for visit in course.visits)
        for name in (name for name in asked if name not in study.events and name not in course.history):
            for event in sorted(unset & study.graph.ancestors(name)):
                series, time = split_time(event)
                if not any(own == series and (when or 0) >= (time or 0) for own, when in map(split_time, spared)):
                    message = f"montecarlo has no model of {name} in those who have had the event {event}"
                    raise Unsuited(message, hint="use `using aipw`")

    def _draws(self, names: Sequence[str], history: list[str]) -> Iterator[Move]:
        """A move for each of the names that is not yet in the history, which grows as they are drawn."""
        scope, course = self.scope, self.course
        for name in self._with_inputs(names, set(history)):
            given = () if name in scope.lines else course.needed([name], tuple(history))
            has_rare_levels = len(scope.levels(name)) > 2  # such as a high count that one arm never shows
            law = scope.law(name, given, separable=has_rare_levels or name not in variables(course.route.outcome))
            if late := [other for other in law.model.variables if other not in history]:
                message = f"{law.model.name} reads {late[0]}, which does not come before {name} in the graph"
                raise SourceError(message, scope.lines[name].place)
            yield Move.drawing(law, is_event=name in course.study.events)
            history.append(name)

    def _with_inputs(self, names: Sequence[str], known: set[str]) -> list[str]:
        """The names in causal order, with what else they need: earlier events, and the variables of their lines."""
        scope, study = self.scope, self.course.study
        todo, found = list(names), set[str]()
        while todo:
            if (name := todo.pop()) not in known and name not in found:
                found.add(name)
                todo += term_variables(scope.lines[name].terms) if name in scope.lines else ()
                todo += [*filter(None, [scope.previous(name)]), *scope.rivals(name)]
                todo += study.events & study.graph.parents(name)
        return sorted(found, key=study.graph.bits.index.__getitem__)
