"""The proof of a back-door formula or a g-formula: exchangeability, positivity and consistency."""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from typing import Any

from causal_logic.formula.expressions import Var, variables
from causal_logic.formula.tree import Binding
from causal_logic.identification.answer import Explanation, ProofStep
from causal_logic.identification.explaining.proofs import CONSISTENCY, bar, finished, separation
from causal_logic.identification.kernels import Algebra
from causal_logic.identification.routes import Sequence
from causal_logic.identification.setting import Setting
from causal_logic.question.estimands import Counterfactual, Summary, regimes
from causal_logic.question.regimes import Regime, Rule
from causal_logic.question.text import QuestionPrinter, describe_names, describe_rule
from causal_logic.question.worlds import World, leaves, place_of

_LABELLED = 8  # a longer history is listed by name, without counterfactual labels
_FORMS = {
    "ipw": "That sum is the mean, over the units that follow the regime, of the outcome divided by their chance of "
    "following it: the weighted form.",
    "aipw": "Add the weighted residuals, whose mean is zero. The total stays right if either the regressions or the "
    "treatment probabilities are replaced by anything else.",
}


def of_sequence(setting: Setting, summary: Summary, route: Sequence, algebra: Algebra, method: str) -> Explanation:
    rules, goal = tuple(step.rule for step in route.steps), variables(route.outcome, *route.conditions)
    steps = list(_irrelevance(setting, summary))
    if not rules:
        taken = any(setting.world(each).causes(setting.bits.mask(goal))[1] for each in regimes(summary))
        reason = "These units took the assigned treatment anyway" if taken else "Nothing is left to intervene on"
        steps.append(ProofStep("observed", f"{reason}, so the observed law gives the answer."))
        return finished(setting, algebra, [CONSISTENCY] if taken else [], steps)
    name = next((each.name for each in regimes(summary)), "")
    regime = Regime(rules, name and name + (", no loss" if set(setting.loss) & set(rules) else ""))
    steps.append(_split(regime))
    if route.backdoor and len(rules) > 1:
        covariates = route.steps[0].covariates
        claim = f"{{{describe_names(covariates)}}} closes every path from the treatments that carries no effect"
        text = f"Exchangeability: {claim}, and holds nothing that a variable on a causal path causes."
        steps.append(separation("adjustment", text, regime.treatments, goal, covariates))
    else:
        found = list(_exchangeability(setting, route, regime, goal))
        claim = found[0][0] if len(found) == 1 else "given its history, each treatment is as good as randomised"
        steps += [step for _, step in found]
    who = "At each step in turn, those" if len(rules) > 1 else "So those"
    text = f"{who} who take the assigned value stand for all who share their history. By positivity there are some."
    steps.append(ProofStep("positivity", text))
    averaging = "Averaging over the covariates" if any(step.covariates for step in route.steps) else "That"
    text = f"By consistency their counterfactual values are the observed ones. {averaging} gives the formula."
    steps.append(ProofStep("consistency", text))
    steps += [ProofStep(method, _FORMS[method])] if method in _FORMS else []
    assumptions = [f"Exchangeability: {claim}, as the graph implies.", CONSISTENCY, *_positivity(route)]
    absorbing = setting.study.absorbing - setting.study.censoring
    if lasting := [name for name in regime.treatments if name in absorbing]:
        assumptions.append(f"Nobody stops {describe_names(lasting)}, so positivity needs a regime that never does.")
    return finished(setting, algebra, assumptions, steps)


def _irrelevance(setting: Setting, summary: Summary) -> Iterator[ProofStep]:
    """For each world of the question, the treatments that do not reach what is asked of it."""
    asked: dict[Regime, dict[str, None]] = {}
    for variable, regime in map(place_of, leaves(summary)):
        asked.setdefault(regime, {})[variable] = None
    for regime, names in asked.items():
        kept = setting.world(regime).label(setting.bits.mask(names))
        if idle := tuple(name for name in regime.treatments if name not in kept):
            text = f"Setting {describe_names(idle)} does not reach {describe_names(names)}, so it can be left out."
            facts = {"idle": idle, "outcomes": tuple(names), "rules": _rule_facts(kept.values())}
            yield ProofStep("irrelevance", text, facts)


def _rule_facts(rules: Iterable[Rule]) -> tuple[dict[str, Any], ...]:
    return tuple({"treatment": r.treatment, "reads": r.inputs, "reads_natural": r.natural_inputs} for r in rules)


def _split(regime: Regime) -> ProofStep:
    printer, static = QuestionPrinter(), all(rule.is_fixed for rule in regime.rules)
    text = (
        f"Draw the {'SWIG' if static else 'd-SWIG'} for {printer.regime(regime)}: split "
        f"{printer.names(regime.treatments)} into the natural value, which keeps the arrows in, and the assigned "
        f"value, which takes the arrows out{'' if static else ' and has an arrow from each input of its rule'}."
    )
    return ProofStep("swig", text, {"rules": _rule_facts(regime.rules)})


def _exchangeability(
    setting: Setting, route: Sequence, regime: Regime, goal: tuple[str, ...]
) -> Iterator[tuple[str, ProofStep]]:
    """The independence that each step needs, alone and as a step of the proof."""
    printer, world, history = QuestionPrinter(), World(setting.bits, regime.rules), list[str]()

    def labelled(name: str) -> str:
        label = tuple(world.label(setting.bits.mask(name)).values())
        return printer.truth(Counterfactual(name, Regime(label, regime.name)) if label else Var(name))

    outcomes = {name: labelled(name) for name in goal}
    for step in route.steps:
        treatment = step.rule.treatment
        history += step.covariates
        if left := [name for name in goal if name != treatment and name not in history]:
            short = len(history) <= _LABELLED
            own = labelled(treatment) if short else printer.name(treatment)
            given = ", ".join(map(labelled, history)) if short else printer.names(history)
            claim = f"{', '.join(outcomes[name] for name in left)} ⊥ {own}{bar(given)}"
            text = f"Exchangeability: {claim}, by d-separation in that graph."
            yield claim, separation("exchangeability", text, left, [treatment], history)
        history.append(treatment)


def _positivity(route: Sequence) -> Iterator[str]:
    printer, history, varies = QuestionPrinter(), list[Binding](), False
    for step in route.steps:
        rule = step.rule
        history += [Binding(name, Var(name)) for name in step.covariates]
        varies |= bool(step.covariates)
        own = Binding(rule.treatment, rule.value if rule.is_fixed else Var(rule.treatment))
        levels = "" if rule.is_fixed else f" for each level that `{describe_rule(rule)}` assigns"
        where = ", in every such stratum that the regime reaches" if varies else ""
        yield f"Positivity: P({printer.listing([own])}{bar(printer.listing(history[:]))}) > 0{levels}{where}."
        history.append(own)
        varies |= not rule.is_fixed
