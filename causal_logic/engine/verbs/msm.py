"""`msm SUMMARY ~ TERMS`: a marginal structural model, pooled over `over` and time."""

from __future__ import annotations

from functools import partial
from typing import TYPE_CHECKING, Any

from causal_logic.engine.context import Context
from causal_logic.engine.estimating import OPTIONS, estimated
from causal_logic.engine.signature import Signature, one_of
from causal_logic.question.queries import Query
from causal_logic.results.estimate import CurvePoint
from causal_logic.results.identification import identified_fields
from causal_logic.results.marginal import MsmResult

if TYPE_CHECKING:
    from causal_logic.estimation.equations.inference import Plan
    from causal_logic.estimation.marginal.fitting import Marginal
    from causal_logic.estimation.models.scope import Scope

_OWN = {name: kind for name, kind in OPTIONS.items() if name not in ("normalize", "stabilize", "modifiers")}
SIGNATURE = Signature(("ipw", "aipw"), _OWN | {"goal": one_of("max", "min")}, adjusting=True, pools=True)


def answer(query: Query, context: Context) -> MsmResult:
    from causal_logic.estimation.marginal.fitting import fit_marginal
    from causal_logic.estimation.marginal.pieces import identified_pieces

    method = query.method or "ipw"
    identify = partial(identified_pieces, query, context.study, method)
    pieces, identification = context.memory.recall_for(query, identified_pieces, identify)
    if not pieces:
        return MsmResult(**identified_fields(identification))
    report = partial(_reported, query, identified_fields(identification) | {"method": method})
    return estimated(query, context, method, lambda scope: fit_marginal(scope, pieces, method), report)


def _reported(query: Query, fields: dict[str, Any], scope: Scope, plan: Plan, model: Marginal) -> MsmResult:
    from causal_logic.estimation.diagnostics.measuring import diagnose
    from causal_logic.estimation.equations.inference import infer
    from causal_logic.estimation.marginal.rules import implied_rules
    from causal_logic.estimation.marginal.survival import survival_curves

    pieces = model.pieces
    inference = infer(scope.run, model.coefficients, plan, scope.guards, sizes=scope.run[model.sizes])
    goal = str(query.options.get("goal", "min" if pieces[0].outcome in scope.study.events else "max"))
    rule = tuple(implied_rules(scope, model, [each.estimate for each in inference.intervals], goal))
    pairs = zip(model.columns, inference.intervals, strict=True)
    return MsmResult(
        **fields,
        coefficients={column.label: CurvePoint({}, *interval) for column, interval in pairs},
        link=model.link,
        survival=tuple(CurvePoint(at, *point) for at, point in survival_curves(scope, model, inference, plan.level)),
        rule=rule,
        goal=goal if rule else None,
        level=plan.level,
        inference=plan.se,
        n=scope.table.n,
        adjusted=tuple(dict.fromkeys(x for piece in pieces for step in piece.route.steps for x in step.covariates)),
        diagnostics=diagnose(scope, model.coefficients),
        covariance=inference.covariance,
        warnings=(*scope.warnings, *inference.warnings),
    )
