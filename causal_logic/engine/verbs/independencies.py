"""`independencies`: what the graph implies that data could test."""

from __future__ import annotations

from causal_logic.engine.context import Context
from causal_logic.engine.graphical import LIMIT, unrecorded
from causal_logic.engine.signature import Signature, one_of
from causal_logic.graph.analysis import independencies
from causal_logic.question.queries import Query
from causal_logic.results.listings import IndependenciesResult

SIGNATURE = Signature(options={"sets": one_of("minimal", "all", "smallest")} | LIMIT)


def answer(query: Query, context: Context) -> IndependenciesResult:
    study, settings = context.study, SIGNATURE.settings(query)
    found, complete = independencies(study.graph, sets=settings["sets"]).take(settings["limit"])
    return IndependenciesResult(independencies=tuple(found), complete=complete, warnings=unrecorded(study))
