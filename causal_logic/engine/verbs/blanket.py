"""`blanket`: the Markov blanket among the measured variables."""

from __future__ import annotations

from causal_logic.engine.context import Context
from causal_logic.engine.graphical import in_order, sides, unrecorded
from causal_logic.engine.signature import Signature
from causal_logic.graph.analysis import markov_blanket
from causal_logic.question.queries import Query
from causal_logic.results.sets import BlanketResult

SIGNATURE = Signature()


def answer(query: Query, context: Context) -> BlanketResult:
    study = context.study
    blanket = markov_blanket(study.graph, sides(query).left)
    return BlanketResult(blanket=in_order(blanket, study), warnings=unrecorded(study))
