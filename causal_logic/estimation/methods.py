"""From an identified estimand to the quantity that estimates it, by the method asked for."""

from __future__ import annotations

from dataclasses import replace

from causal_logic.estimation.equations.nodes import Quantity
from causal_logic.estimation.models.scope import Scope
from causal_logic.estimation.plugin.nodes import Plugged
from causal_logic.estimation.sequential.course import Unsuited
from causal_logic.estimation.sequential.estimators import estimate_summary
from causal_logic.estimation.structural.gestimation import gestimated
from causal_logic.estimation.structural.instruments import check_levels, instrumented, instrumented_mean
from causal_logic.estimation.structural.mediation import mediated
from causal_logic.formula.expressions import Expr, Op, rewrite
from causal_logic.identification.answer import Identification
from causal_logic.identification.criteria.instruments import mean_of
from causal_logic.identification.routes import Instrumented, Mediated, Route
from causal_logic.question.estimands import Summary, regimes, summaries
from causal_logic.question.text import describe, describe_regime


def estimator(scope: Scope, answer: Identification, method: str) -> Quantity:
    """The whole estimand. Its terms share their fits with each other and with all else on the scope."""
    assert answer.formula
    for route in answer.routes.values():
        if isinstance(route, Instrumented):
            check_levels(scope, route)
    if method == "plugin" or answer.terms is None:
        return Plugged(answer.formula)
    return scope.data(with_estimates(scope, answer.terms, answer, method))


def with_estimates(scope: Scope, terms: Expr, answer: Identification, method: str) -> Expr:
    """The expression with a quantity in the place of each part that has a route."""

    def estimated(node: Expr) -> Quantity | None:
        if route := answer.routes.get(node):
            return scope.once((node, route, method), lambda: routed(scope, node, route, method))
        if isinstance(node, Summary):
            raise Unsuited(f"{describe(node)} has only a general formula", hint="use `using plugin`")
        return None

    return rewrite(terms, estimated)


def routed(scope: Scope, term: Expr, route: Route, method: str) -> Quantity:
    """One summary, or for an instrument one difference."""
    if isinstance(route, Instrumented):
        one = mean_of(term)
        return instrumented_mean(scope, route, one[2]) if one else instrumented(scope, route)
    assert isinstance(term, Summary)
    if term.kind == "quantile" and scope.choices.link == "log":  # the link suits the outcome, not its indicators
        scope = replace(scope, choices=replace(scope.choices, link=None))
    name = "; ".join(map(describe_regime, regimes(term))) or "as observed"
    if isinstance(route, Mediated):
        return mediated(scope, term, route, method, describe(term.of))
    if method == "gestimation":
        return gestimated(scope, term, route, name)
    return estimate_summary(
        scope, term, route, "ipw" if not route.steps else "aipw" if method == "iv" else method, name
    )


def default_methods(answer: Identification) -> tuple[str, ...]:
    """The methods to try in turn when the query names none."""
    routes = list(answer.routes.values())
    if any(isinstance(route, Instrumented) for route in routes):
        return ("iv",)
    return ("aipw", "gformula", "plugin") if routes else ("plugin",)


def is_ratio(estimand: Expr) -> bool:
    """Whether an interval belongs on the log scale: the estimand is an odds, or a ratio of summaries or of ratios."""
    if not isinstance(estimand, Op):
        return False
    parts = (isinstance(part, Summary) or is_ratio(part) for part in estimand.args)
    return estimand.name in ("/", "odds") and all(parts) and bool(summaries(estimand))
