"""`bound ESTIMAND`: the least and the greatest value that the graph and the observed law allow."""

from __future__ import annotations

from dataclasses import replace

from causal_logic.engine.bounding import OPTIONS, assumptions_of, design_for, point, table_for
from causal_logic.engine.context import Context
from causal_logic.engine.signature import Signature, between, one_of, whole
from causal_logic.errors import DataError, LimitError
from causal_logic.formula.expressions import Expr
from causal_logic.formula.formula import Formula
from causal_logic.identification.identify import identify
from causal_logic.question.queries import Query
from causal_logic.results.bounds import BoundFormula, BoundResult

SIGNATURE = Signature(
    options={
        **OPTIONS,
        "se": one_of("simulation", "none"),
        "level": between(0.95, 0, 1),
        "draws": whole(4_000, 100),
        "seed": whole(0),
    },
    adjusting=True,
)


def answer(query: Query, context: Context) -> BoundResult:
    estimand, settings = query.cases[0].subject, SIGNATURE.settings(query)
    assert isinstance(estimand, Expr)
    verdict = identify(context.study, estimand)
    if verdict.formula is None:
        return _partly_identified(query, context, estimand)
    formula = BoundFormula(verdict.formula, verdict.formula, sharp=True)
    result = BoundResult(sharp=True, formula=formula, identified=True, assumptions=verdict.assumptions)
    if not context.has_data:
        return result
    errors = {"se": "none"} if settings["se"] == "none" else {"level": settings["level"]}
    found = point(query, context, estimand, **errors)
    if isinstance(found, DataError):
        result = _partly_identified(query, context, estimand)
        return replace(result, warnings=(f"it is identified, but not by this table: {found}", *result.warnings))
    modelled = () if found.method == "plugin" else (f"the point is estimated by {found.method}, with working models",)
    return replace(
        result,
        lower=found.estimate,
        upper=found.estimate,
        ci=found.ci,
        level=found.ci and settings["level"],
        n=found.n,
        warnings=(*modelled, *found.warnings),
    )


def _partly_identified(query: Query, context: Context, estimand: Expr) -> BoundResult:
    from causal_logic.identification.bounds.design import Values
    from causal_logic.identification.bounds.symbolic import symbolic_bounds

    values, settings = Values(context.study), SIGNATURE.settings(query)
    if context.has_data:
        from causal_logic.estimation.partial.values import seen_values

        values = seen_values(table_for(query, context))
    design = design_for(query, values, estimand)
    plan, formula = design.program.plan, None
    if derived := symbolic_bounds(design.estimand, design.program):
        levels = {
            **context.study.levels,
            **{n: s.levels for n, s in design.program.scales.items() if s.kind == "exact"},
        }
        lower, upper = (Formula(end, levels=levels) for end in derived[0][:2])
        formula = BoundFormula(lower, upper, sharp=derived[1] and not design.doubts)
    result = BoundResult(
        sharp=not design.doubts,
        formula=formula,
        instruments=plan.instruments,
        covariates=plan.strata,
        assumptions=tuple(assumptions_of(values, design)),
        not_sharp=design.doubts,
        warnings=design.notes,
    )
    if not context.has_data:
        if formula is None:
            raise LimitError("these bounds have no formula small enough to write: give data to get them as numbers")
        wider = "the formula bounds the parts of the estimand one by one; with data they are bounded together"
        return result if formula.sharp or design.doubts else replace(result, sharp=False, not_sharp=(wider,))
    from causal_logic.estimation.partial.bounds import Bounds

    table = table_for(query, context)
    bounds = Bounds(table, design)
    result = replace(result, lower=bounds.ends()[0], upper=bounds.ends()[1], n=table.n, warnings=bounds.warnings)
    if settings["se"] == "none":
        return result
    ci = bounds.interval(settings["level"], settings["draws"], settings["seed"])
    return replace(result, ci=ci, level=settings["level"])
