"""The assumptions and the numbered proof of each route. docs/identification.md lists the facts of each kind of step."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator, Mapping
from typing import Any

from causal_logic.formula.expressions import Expr, Var, variables
from causal_logic.formula.names import spell_variable
from causal_logic.identification.answer import Explanation, ProofStep
from causal_logic.identification.attempts import Solution
from causal_logic.identification.general import Factored
from causal_logic.identification.kernels import Algebra
from causal_logic.identification.rewriting import Rewrite
from causal_logic.identification.routes import Instrumented, Mediated, Sequence
from causal_logic.identification.setting import Setting
from causal_logic.question.estimands import Counterfactual, Summary, regimes
from causal_logic.question.regimes import Regime, Rule
from causal_logic.question.text import QuestionPrinter, describe, describe_names, describe_rule
from causal_logic.question.worlds import World

CONSISTENCY = "Consistency: a unit that took the assigned treatment shows its outcome under that treatment."
CROSS_WORLD = (
    "Cross-world independence: the noise behind each variable is independent of the others' across all worlds at "
    "once, except where the graph draws a hidden cause. No experiment can test this."
)
_LABELLED = 8  # a longer history is listed by name, without counterfactual labels
_FORMS = {
    "ipw": "Each term of that sum is the mean, over the units that follow the regime, of the outcome divided by their "
    "chance of following it. That is the weighted form.",
    "aipw": "Add the weighted residuals, whose mean is zero. The sum stays right if either the regressions or the "
    "treatment probabilities are replaced by anything else.",
}


def separation(
    rule: str, text: str, left: Iterable[str], right: Iterable[str], given: Iterable[str], **more: Any
) -> ProofStep:
    return ProofStep(rule, text, {"left": tuple(left), "right": tuple(right), "given": tuple(given), **more})


def _bar(given: str) -> str:
    return f" | {given}" if given else ""


def of_terms(estimand: Expr, terms: Expr, solutions: Mapping[Expr, Solution]) -> Explanation:
    assumptions: dict[str, None] = {}
    steps, proved = [], dict[str, str]()
    if terms != estimand:
        reason = "Means add up, and a treatment that cannot reach a variable leaves it as it is"
        steps.append(ProofStep("algebra", f"{reason}: {describe(estimand)} = {describe(terms)}."))
    for term, solution in solutions.items():
        explanation, name = solution.explain(), describe(term)
        assumptions |= dict.fromkeys(explanation.assumptions)
        shape = repr([(step.rule, step.facts) for step in explanation.proof]) if len(solutions) > 1 else ""
        if shape in proved:
            steps.append(ProofStep("likewise", f"The steps for {proved[shape]} give {name} in the same way."))
        else:
            proved[shape] = name
            first, *rest = explanation.proof
            steps += [first._replace(text=f"For {name}: {first.text}") if len(solutions) > 1 else first, *rest]
    return Explanation(tuple(assumptions), tuple(steps))


def of_rewrite(summary: Summary, identity: Rewrite, terms: Expr, rest: Callable[[], Explanation]) -> Explanation:
    assumptions, steps, _ = rest()
    first = ProofStep("algebra", f"{identity.reason}: {describe(summary)} = {describe(terms)}.")
    return Explanation(((identity.assumption,) if identity.assumption else ()) + assumptions, (first, *steps))


def of_sequence(setting: Setting, summary: Summary, route: Sequence, algebra: Algebra, method: str) -> Explanation:
    rules, goal = [step.rule for step in route.steps], variables(route.outcome, *route.conditions)
    printer, steps = QuestionPrinter(), list(_irrelevance(setting, summary, rules, goal))
    if not rules:
        steps.append(ProofStep("observed", "Nothing is left to intervene on, so the observed law gives the answer."))
        return _finished(setting, algebra, [], steps)
    name = next((regime.name for regime in regimes(summary)), "") if not setting.loss else ""
    world, regime = World(setting.bits, rules), Regime(tuple(rules), name)
    steps.append(_split(regime, printer))

    def labelled(names: Iterable[str]) -> str:
        labels = ((each, world.label(setting.bits.mask(each))) for each in names)
        nodes = (
            Counterfactual(each, Regime(tuple(label.values()), name)) if label else Var(each) for each, label in labels
        )
        return ", ".join(map(printer.truth, nodes))

    history: list[str] = []
    claims, positivity = [], []
    outcomes = {each: labelled([each]) for each in goal}
    for step in route.steps:
        treatment = step.rule.treatment
        history += step.covariates
        listed = printer.names(history)
        left = [each for each in goal if each != treatment and each not in history]
        own, given = (labelled([treatment]), labelled(history)) if len(history) <= _LABELLED else (treatment, listed)
        if left:
            claims.append(f"{', '.join(outcomes[each] for each in left)} ⊥ {own}{_bar(given)}")
            text = f"Exchangeability: {claims[-1]}, by d-separation in that graph."
            steps.append(separation("exchangeability", text, left, [treatment], history))
        positivity.append(_positivity(step.rule, listed))
        history.append(treatment)
    if route.backdoor and len(rules) > 1:
        claims = [f"{{{printer.names(route.steps[0].covariates)}}} closes every back-door path from the treatments"]
        text = f"Exchangeability: {claims[0]}, and holds no effect of a variable on a causal path."
        steps[-len(rules) :] = [separation("adjustment", text, regime.treatments, goal, route.steps[0].covariates)]
    once = "At each step in turn, those" if len(rules) > 1 else "So those"
    steps += [
        ProofStep(
            "positivity",
            f"{once} who take the assigned value stand for all who share their history. "
            "Positivity says that there are some.",
        ),
        ProofStep(
            "consistency",
            "By consistency their counterfactual values are the observed ones. "
            + ("Averaging over the covariates gives the formula." if history[:-1] else "That gives the formula."),
        ),
    ]
    steps += [ProofStep(method, _FORMS[method])] if method in _FORMS else []
    exchangeable = claims[0] if len(claims) == 1 else "of each treatment given the history before it"
    assumptions = [f"Exchangeability: {exchangeable}, which the graph implies.", CONSISTENCY, *positivity]
    return _finished(setting, algebra, assumptions, steps)


def _irrelevance(setting: Setting, summary: Summary, rules: list[Rule], goal: tuple[str, ...]) -> Iterator[ProofStep]:
    kept = {rule.treatment for rule in rules}
    idle = [name for regime in regimes(summary) for name in regime.treatments if name not in kept]
    if idle := list(dict.fromkeys(idle)):
        text = f"Setting {describe_names(idle)} does not reach {describe_names(goal)}, so it can be left out."
        yield ProofStep("irrelevance", text, {"idle": tuple(idle), "outcomes": goal, "rules": _rule_facts(rules)})


def _rule_facts(rules: Iterable[Rule]) -> tuple[dict[str, Any], ...]:
    return tuple({"treatment": r.treatment, "reads": r.inputs, "reads_natural": r.natural_inputs} for r in rules)


def _split(regime: Regime, printer: QuestionPrinter) -> ProofStep:
    kind = "SWIG" if all(rule.is_fixed for rule in regime.rules) else "d-SWIG"
    text = (
        f"Draw the {kind} for {printer.regime(regime)}: split {printer.names(regime.treatments)} into the natural "
        "value, which keeps the arrows in, and the assigned value, which takes the arrows out"
    )
    text += "." if kind == "SWIG" else " and has an arrow from each input of its rule."
    return ProofStep("swig", text, {"rules": _rule_facts(regime.rules)})


def _positivity(rule: Rule, history: str) -> str:
    where = f", at each value of {history} that the regime reaches" if history else ""
    name = spell_variable(rule.treatment)
    if rule.is_fixed:
        return f"Positivity: P({name}={describe(rule.value)}{_bar(history)}) > 0{where}."
    return f"Positivity: P({name}{_bar(history)}) > 0 for each level that `{describe_rule(rule)}` assigns{where}."


def of_mediated(setting: Setting, route: Mediated, algebra: Algebra) -> Explanation:
    x, mediators, w = (route.treatment,), route.mediators, route.covariates
    y = tuple(name for name in variables(route.outcome) if name not in w)
    a, m, outcome, given = map(describe_names, (x, mediators, y, w))
    text = f"No back-door path from {a} to {m} is open{given and f' given {given}'}, so P({m} | {', '.join(filter(None, (a, given)))}) is the effect of {a} on {m}."
    steps = [separation("separation", text, x, mediators, w, cut=x)]
    positivity = f"Positivity: P({a}, {m}{_bar(given)}) > 0 at each combination that the formula reaches."
    if route.for_outcome is None:
        text = f"Every causal path from {a} to {outcome} runs through {m}."
        steps.insert(0, ProofStep("interception", text, {"left": x, "right": y, "through": mediators}))
        text = f"Given {describe_names((*x, *w))}, no back-door path from {m} to {outcome} is open, so adjusting for them gives the effect of {m} on {outcome}."
        steps.append(separation("separation", text, mediators, y, (*x, *w), cut=mediators))
        steps.append(ProofStep("frontdoor", "Chaining the two effects gives the front-door formula."))
        return _finished(setting, algebra, [CONSISTENCY, positivity], steps)
    text = f"With {a} and {m} both set, {outcome} is separated from their natural values{given and f' given {given}'}, so the regression of {outcome} on them is causal."
    steps.append(separation("separation", text, (*x, *mediators), y, w, cut=(*x, *mediators)))
    text = f"The same separation holds across worlds, so {m} under one level of {a} can be combined with {outcome} under another: the mediation formula."
    steps.append(ProofStep("cross-world", text))
    return _finished(setting, algebra, [CROSS_WORLD, CONSISTENCY, positivity], steps)


def of_instrument(setting: Setting, route: Instrumented, algebra: Algebra) -> Explanation:
    z, a, y = map(spell_variable, (route.instrument, route.treatment, route.outcome))
    own, x, w, given = (route.instrument,), (route.treatment,), route.covariates, _bar(describe_names(route.covariates))
    steps = [
        separation("connection", f"{z} is connected to {a}{given}, and {a} does not cause it.", own, x, w),
        separation(
            "separation",
            f"In the SWIG for {a}, {y}({a}) ⊥ {z}{given}: {z} is an instrument.",
            own,
            (route.outcome,),
            w,
            cut=x,
        ),
    ]
    if route.assumption.kind == "monotone":
        text = f"In the SWIG for {z} and {a}, {z} is separated from {a}({z}) too{given}, so its arms are comparable."
        steps.append(separation("separation", text, own, (route.treatment, route.outcome), w, cut=(*own, *x)))
        stated = f"Monotonicity: {z} never lowers {a}, so there are no defiers. {a} has just the two levels compared."
        conclusion = f"Only compliers differ between the arms. The difference in {a} is their share, and the difference in {y} is that share times their effect."
    elif route.assumption.kind == "constant":
        stated = f"Constant effect: each unit of {a} adds the same amount β to {y} for everyone."
        conclusion = f"So {y} - β {a} does not covary with {z}{given}. Solving for β gives the ratio."
    else:
        stated = f"No effect modification: the effect of {a} among the treated is the same at each level of {z}. {a} is 0 or 1."
        conclusion = f"Removing the effect β from the treated leaves {y}({a}=0), whose mean does not vary with {z}{given}. Solving for β gives the ratio."
    steps.append(ProofStep("iv", conclusion))
    relevance = f"Relevance: {z} does move {a}, so that the denominator is not zero."
    return _finished(setting, algebra, [stated, relevance, CONSISTENCY, f"Positivity: {z} varies{given}."], steps)


def of_general(setting: Setting, summary: Summary, found: Factored, algebra: Algebra) -> Explanation:
    names, printer = setting.bits.names_of, QuestionPrinter()

    def braced(mask: int) -> str:
        return f"{{{printer.names(names(mask))}}}"

    text = (
        "Under the intervention the answer depends on these districts alone, which share no hidden cause: "
        f"{', '.join(map(braced, found.districts)) or 'none'}. So its law is the product of their kernels."
    )
    text += f" The factors of {braced(found.cancelled)} cancel from the conditional." if found.cancelled else ""
    facts = {"districts": tuple(map(names, found.districts)), "cancelled": names(found.cancelled)}
    steps = [ProofStep("districts", text, facts)]
    for district, sets in algebra.recursions:
        text = f"{braced(sets[0])} is a district among its own ancestors, so its kernel is the product of each member's observed probability given its past."
        for needed, smaller in zip(sets[1::2], sets[2::2], strict=True):
            text += f" Only {braced(needed)} leads to {braced(district)} within it: sum out the rest"
            text += "." if smaller == needed else f", and keep its district {braced(smaller)}."
        steps.append(ProofStep("kernel", text, {"district": names(district), "sets": tuple(map(names, sets))}))
    steps.append(ProofStep("sum", "Multiply the kernels at the assigned values, and sum out what is not asked for."))
    positivity = "Positivity: each event that the formula conditions on has a positive probability where it is reached."
    crossing = [CROSS_WORLD] if setting.target(summary) is None else []
    return _finished(setting, algebra, [*crossing, CONSISTENCY, positivity], steps)


def _finished(setting: Setting, algebra: Algebra, assumptions: list[str], steps: list[ProofStep]) -> Explanation:
    """With a step for each separation that shortened the formula, or that recovered it from the recorded data."""
    bits, printer = setting.bits, QuestionPrinter()
    recording = bits.mask([*setting.study.selected, *(rule.treatment for rule in setting.loss)])
    for masks in dict.fromkeys(algebra.separations):
        left, right, given = map(bits.names_of, masks)
        claim = f"{printer.names(left)} ⊥ {printer.names(right)}{_bar(printer.names(given))}"
        use = (
            "lets the recorded data stand for the whole"
            if (masks[0] | masks[1]) & recording
            else "shortens the formula"
        )
        steps.append(separation("separation", f"In the graph, {claim}. That {use}.", left, right, given, cut=()))
    if recording:
        assumptions = [
            *assumptions,
            "Recording: units are missing or selected only for the reasons that the graph draws, and every kind of unit has some chance of being recorded.",
        ]
    return Explanation(tuple(assumptions), tuple(steps))
