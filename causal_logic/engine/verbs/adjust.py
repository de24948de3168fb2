"""`adjust`: find adjustment sets, or test one."""

from __future__ import annotations

from collections.abc import Iterable, Mapping
from typing import Any

from causal_logic.engine.context import Context
from causal_logic.engine.graphical import CHOICE, CONSTRAINTS, LIMIT, in_order, set_fields, sides, unmeasured
from causal_logic.engine.signature import Signature, one_of
from causal_logic.errors import SourceError
from causal_logic.graph.adjustment import adjustment_flaw, adjustment_sets, effect_of, optimal_adjustment_set
from causal_logic.graph.backdoor import Flaw
from causal_logic.identification.answer import Witness
from causal_logic.question.queries import Query, Sides
from causal_logic.question.study import Study
from causal_logic.results.layout import braces
from causal_logic.results.sets import AdjustResult, NameSet, ValidityResult

_SEARCH = CHOICE | CONSTRAINTS | LIMIT
SIGNATURE = Signature(
    options={"effect": one_of("total", "direct"), "covariates": one_of("sample", "population"), **_SEARCH},
    adjusting=True,
)


def answer(query: Query, context: Context) -> AdjustResult | ValidityResult:
    study, settings = context.study, SIGNATURE.settings(query)
    asked = sides(query, study)
    x, y = asked.left + _indicators(asked, study), asked.right
    effect: dict[str, Any] = {
        "selected": study.selected,
        "direct": settings["effect"] == "direct",
        "external": settings["covariates"] == "population",
    }
    if query.adjusting is not None:
        for option in filter(_SEARCH.__contains__, query.options):
            message = f"{option} guides a search for sets, so it cannot go with adjusting"
            raise SourceError(message, query.places.get(option))
        flaw = adjustment_flaw(study.graph, x, y, query.adjusting, **effect)
        return ValidityResult(
            treatment=asked.left,
            outcome=y,
            adjusting=query.adjusting,
            valid=flaw is None,
            witness=_witness(flaw, str(flaw)) if flaw else None,
            path=flaw.path if flaw else None,
            warnings=_warnings(asked, study, [query.adjusting]),
        )
    effect |= {"must": settings["must"], "never": settings["never"]}
    listing = adjustment_sets(study.graph, x, y, sets=settings["sets"], costs=settings["costs"], **effect)
    found = set_fields(listing, settings, study)
    optimal = optimal_adjustment_set(study.graph, x, y, **effect)
    return AdjustResult(
        treatment=asked.left,
        outcome=y,
        noun="adjustment set",
        optimal=None if optimal is None else in_order(optimal, study),
        witness=None if found["sets"] else _obstacle(study, x, y, effect),
        warnings=_warnings(asked, study, found["sets"]),
        **found,
    )


def _indicators(asked: Sides, study: Study) -> NameSet:
    """What decides whether the treatment and the outcome are recorded. The question sets these too, to 0."""
    ends = asked.left + asked.right
    deciding = {indicator for name in ends for indicator in study.indicators.get(name, ())}
    deciding |= study.censoring & study.graph.ancestors(deciding & study.censoring)
    return in_order(deciding.difference(ends), study)


def _warnings(asked: Sides, study: Study, sets: Iterable[NameSet]) -> tuple[str, ...]:
    warnings = list(unmeasured(asked, study))
    if indicators := _indicators(asked, study):
        warnings.append(f"the question is about a world without loss, so {braces(indicators)} counts as a treatment")
    if gappy := in_order({name for names in sets for name in names if study.indicators.get(name)}, study):
        warnings.append(f"a set is valid as if {braces(gappy)} had no gaps; identify takes the gaps into account")
    return tuple(warnings)


def _obstacle(study: Study, x: NameSet, y: NameSet, options: Mapping[str, Any]) -> Witness | None:
    bits = study.graph.bits
    effect = effect_of(study.graph, x, y, study.selected, options["direct"], options["external"])
    must, never = bits.mask(options["must"]), bits.mask(options["never"])
    if (flaw := effect.obstacle(must, never)) is None:
        return None
    remedies = ["identify may find another formula; so may frontdoor or instruments"]
    if (rescue := effect._replace(external=True).minimal_set(must, never)) is not None:
        known = "if its distribution in the whole population is known: with covariates=population"
        remedies.insert(0, f"{braces(bits.names_of(rescue))} is valid {known}")
    text = str(flaw) if flaw.variable else f"even with every usable ancestor adjusted for, {flaw}"
    return _witness(flaw, text, tuple(remedies))


def _witness(flaw: Flaw, text: str, remedies: tuple[str, ...] = ()) -> Witness:
    variables = flaw.path.nodes if flaw.path else (str(flaw.variable),)
    path = str(flaw.path) if flaw.path else None
    return Witness(flaw.kind, text, variables, path, remedies=remedies)
