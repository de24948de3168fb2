"""`projection`: the graph among the measured variables."""

from __future__ import annotations

from causal_logic.engine.context import Context
from causal_logic.engine.signature import VARIABLES, Signature
from causal_logic.question.queries import Query
from causal_logic.results.structure import ProjectionResult

SIGNATURE = Signature(options={"hide": VARIABLES})


def answer(query: Query, context: Context) -> ProjectionResult:
    graph = context.study.graph.projection(SIGNATURE.settings(query)["hide"])
    return ProjectionResult(nodes=graph.nodes, edges=graph.edges, bidirected=graph.bidirected)
