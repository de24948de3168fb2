"""`check`: d-separation of factual or counterfactual variables."""

from __future__ import annotations

from causal_logic.engine.context import Context
from causal_logic.engine.graphical import unrecorded
from causal_logic.engine.signature import Signature
from causal_logic.errors import SourceError
from causal_logic.formula.expressions import Expr
from causal_logic.graph.path import Path
from causal_logic.graph.separation import disjoint_masks, open_path
from causal_logic.question.queries import Independence, Query
from causal_logic.question.swig import Swig
from causal_logic.question.text import QuestionPrinter, describe, describe_regime
from causal_logic.question.worlds import World, common_regime, place_of
from causal_logic.results.swig import CheckResult

SIGNATURE = Signature()


def answer(query: Query, context: Context) -> CheckResult:
    asked, graph = query.cases[0].subject, context.study.graph
    assert isinstance(asked, Independence)
    groups = (asked.left, asked.right, asked.given)
    nodes = [node for group in groups for node in group]
    regime = common_regime(nodes, lambda regime: World(graph.bits, regime.rules))
    if regime is None:
        raise SourceError(
            f"no one SWIG holds all of {', '.join(map(describe, nodes))}: they lie in different worlds",
            hint="give the treatment its level after the bar, as in | L, A=a, or label what it causes, as in L(A=a)",
        )
    left, right, given = (tuple(place_of(node)[0] for node in group) for group in groups)
    if regime.rules:
        disjoint_masks(graph.bits, left, right, given)
        swig = Swig(graph, regime)
        path, where = swig.open_path(left, right, given), f"the SWIG for {describe_regime(regime)}"
        shown = path and swig.labelled(path)
    else:
        swig, where = None, "the graph"
        shown = path = open_path(graph, left, right, given)
    return CheckResult(
        separated=path is None,
        path=str(shown) if shown else None,
        reason=f"In {where}, {_reason(shown, asked.given)}",
        swig=swig,
        open_path=path,
        given=given,
        warnings=() if path else unrecorded(context.study),
    )


def _reason(path: Path | None, given: tuple[Expr, ...]) -> str:
    if path is None:
        how = f"given {QuestionPrinter().listing(given)}" if given else "by a collider, or there is none"
        closed = f"every path between the two sides is closed {how}"
        return f"{closed}, so they are independent in every model of the graph."
    if not path.colliders:
        return "this path has no collider, and nothing on it is conditioned on."
    return f"each collider on this path ({', '.join(path.colliders)}) is conditioned on, or causes something that is."
