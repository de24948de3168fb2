"""Identification straight from a graph."""

from __future__ import annotations

from causal_logic.errors import SourceError
from causal_logic.formula.expressions import Const, Expr, Op
from causal_logic.graph.bits import Names
from causal_logic.graph.graph import Graph
from causal_logic.graph.separation import disjoint_masks
from causal_logic.identification import identify as engine
from causal_logic.identification.answer import Identification
from causal_logic.identification.writing.writer import Writer
from causal_logic.question.estimands import Counterfactual, Summary
from causal_logic.question.regimes import Regime, Rule
from causal_logic.question.study import Study


def identify(graph: Graph | Study, outcome: Names, do: Names = (), given: Names = ()) -> Identification:
    """A formula for P(outcome | do(...), given), or the witness that none exists."""
    study = graph if isinstance(graph, Study) else Study(graph)
    bits = study.graph.bits
    outcomes, treatments, conditions = map(bits.names_of, disjoint_masks(bits, outcome, do, given))
    if not outcomes:
        raise SourceError("name at least one outcome")
    level = Writer(study, Const(0)).symbol
    regime = Regime(tuple([Rule(name, level(name)) for name in treatments]))

    def equalities(names: tuple[str, ...]) -> tuple[Expr, ...]:
        return tuple([Op("=", (Counterfactual(name, regime), level(name))) for name in names])

    events = equalities(outcomes)
    return engine.identify(study, Summary("P", Op("and", events) if events[1:] else events[0], equalities(conditions)))
