"""The numerators of stabilised weights: each step's chance given earlier treatment, the time and the modifiers.

They may read nothing else, or they would bring the confounding back. A step whose rule reads covariates has none.
"""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import replace

from causal_logic.errors import SourceError
from causal_logic.estimation.marginal.pieces import Piece
from causal_logic.estimation.models.laws import Law
from causal_logic.estimation.models.scope import Scope
from causal_logic.estimation.models.terms import main_effects, term_variables
from causal_logic.estimation.sequential.course import Course, Visit
from causal_logic.formula.expressions import Const, Var, variables
from causal_logic.formula.names import split_time
from causal_logic.question.study import ModelLine, Term

Lines = Mapping[str, ModelLine]


def numerators(pieces: Sequence[Piece], courses: Sequence[Course]) -> list[dict[str, Law]]:
    """For each piece, the law of each stabilised step. A piece that is the start of another shares its fits."""
    is_static = all(rule.is_fixed or rule.treatment in piece.open for piece in pieces for rule in piece.rules)
    treated = (visit.treatment for course in courses for visit in course.visits if not visit.loses)
    series = list(dict.fromkeys(split_time(name)[0] for name in treated))
    wanted = [_lines(piece, course, series, is_static) for piece, course in zip(pieces, courses, strict=True)]
    longest, found = sorted(wanted, key=len, reverse=True), []
    for lines, course in zip(wanted, courses, strict=True):
        shared = next(other for other in longest if lines.items() <= other.items())
        scope = replace(course.scope, lines=shared, choices=replace(course.scope.choices, learners={}))
        found.append({name: scope.law(name, ()) for name in lines})
    return found


def _lines(piece: Piece, course: Course, series: list[str], is_static: bool) -> Lines:
    lines, earlier = {}, list[str]()
    for visit in course.visits:
        if visit.loses or is_static or visit.treatment in piece.open:
            if not visit.loses:
                _require_start(course.scope, piece, visit.treatment, earlier)
            lines[visit.treatment] = _line(course.scope, visit, earlier, series, piece.modifiers)
            earlier += [] if visit.loses else [visit.treatment]
    return lines


def _line(scope: Scope, visit: Visit, earlier: list[str], series: list[str], modifiers: Sequence[str]) -> ModelLine:
    """It reads the treatments that the step's own line reads; if that is pooled over time, their latest values."""
    name, own, time = visit.treatment, scope.lines.get(visit.treatment), split_time(visit.treatment)[1]
    known = {modifier: modifier for modifier in modifiers if modifier in visit.history}
    if own is not None:
        read = {split_time(other)[0] for other in term_variables(own.terms)}
        earlier = [other for other in earlier if split_time(other)[0] in read]
    if own is None or time is None or scope.choices.saturated:
        return ModelLine(name, main_effects([*earlier, *known]), f"{name}, to stabilise")
    known |= {split_time(other)[0]: other for other in earlier}
    terms = (Term(x, (Var(known[x]),)) if x in known else Term(x, (), absent=True) for x in (*modifiers, *series))
    return ModelLine(name, (Term("time", (Const(time),)), *terms), f"{own.pool}, to stabilise")


def _require_start(scope: Scope, piece: Piece, treatment: str, earlier: list[str]) -> None:
    previous = scope.previous(treatment)
    if previous and previous not in (*earlier, *piece.modifiers, *variables(*piece.route.conditions)):
        message = f"{treatment} cannot be set to 0 for those with {previous} = 1, since it is absorbing"
        raise SourceError(message, hint=f"add the condition {previous} = 0, as in E[Y(A[m..]=a) | A[m-1] = 0]")
