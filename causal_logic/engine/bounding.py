"""What `bound` and `decide` share."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import replace
from typing import TYPE_CHECKING

from causal_logic.engine.context import Context
from causal_logic.engine.signature import one_of, whole
from causal_logic.errors import DataError
from causal_logic.formula.expressions import Expr
from causal_logic.question.queries import Case, Query

if TYPE_CHECKING:
    from causal_logic.estimation.tables.table import Table
    from causal_logic.identification.bounds.design import Design, Values
    from causal_logic.results.estimate import EstimateResult

OPTIONS = {"limit": whole(100_000, 1), "ends": one_of("declared", "independent")}


def table_for(query: Query, context: Context) -> Table:
    return context.table(independent_ends=query.options.get("ends") == "independent")


def design_for(query: Query, values: Values, estimand: Expr) -> Design:
    """`adjusting` names the only other variables that may serve, and none of those is given up for thinness."""
    from causal_logic.identification.bounds.design import design

    limit = query.options.get("limit", OPTIONS["limit"].default)
    assert isinstance(limit, int)
    without = set() if query.adjusting is None else set(values.study.graph.nodes) - set(query.adjusting)
    return design(values, estimand, without=without, thin=query.adjusting is None, limit=limit)


def point(query: Query, context: Context, estimand: Expr, **options: float | str) -> EstimateResult | DataError:
    """An identified estimand's estimate, from plain frequencies where they serve; or why the table gives none."""
    from causal_logic.engine.verbs import estimate

    asked = Query("estimate", query.text, (Case(estimand),), options=options, place=query.place)
    if query.options.get("ends") == "independent":
        asked = replace(asked, options={**options, "ends": "independent"})
    try:
        return estimate.answer(replace(asked, method=None if context.study.models else "plugin"), context)
    except DataError:
        try:
            return estimate.answer(asked, context)
        except DataError as error:
            return error


def assumptions_of(values: Values, design: Design) -> Iterator[str]:
    """What the bounds rest on beside the graph."""
    plan, graph = design.program.plan, values.study.graph
    for cause, effect in sorted(plan.monotone):
        held = [name for name in plan.inputs[effect] if name != cause and name in graph.descendants(cause)]
        fixed = f" with {', '.join(held)} held fixed" if held else ""
        yield f"monotone: raising {cause}{fixed} lowers {effect} in no unit"
    for name, scale in design.program.scales.items():
        if bounds := name in plan.inputs and name in values.study.domains and values.study.domains[name].bounds:
            yield f"{name} lies in {bounds[0]:g}..{bounds[1]:g}, whatever the treatment"
        elif name in plan.inputs and scale.kind == "exact" and name not in values.study.levels:
            yield f"{name} takes only the levels met, whatever the treatment"
