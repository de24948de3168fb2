"""On random graphs and exact models, the truth lies within the bounds, and the formulas give the numbers."""

import itertools

import numpy as np
import pytest
import sympy

import causal_logic as cl
from causal_logic.testing import exact_model


def random_question(seed):
    random = np.random.default_rng(seed)
    names = [f"V{i}" for i in range(random.integers(3, 6))]
    y, a = names[-1], names[random.integers(len(names) - 1)]
    w = random.choice([name for name in names if name not in (a, y)])
    pairs = list(itertools.combinations(names, 2))
    edges = [pair for pair in pairs if random.random() < (0.85 if pair == (a, y) else 0.4)]
    lines = [f"variable {', '.join(names)}", *(f"{p} -> {q}" for p, q in edges)]
    lines += [f"{p} <-> {q}" for p, q in pairs if random.random() < (0.8 if (p, q) == (a, y) else 0.12)]
    lines += [f"assume monotone {p} -> {q}" for p, q in edges if random.random() < 0.15]
    numeric = random.random() < 0.2
    lines += [f"binary {', '.join(names[:-1])}", f"bounded {y} in -1..3" if numeric else f"binary {y}"]
    if random.random() < 0.2:
        lines += [f"missing {y} when C; {random.choice([a, y])} -> C; {y} <-> C"]
    early = names.index(w) < names.index(a)
    rules = [f"{a} ~ bernoulli(0.2 + 0.3 * {w})", f"{a} = {w} or natural({a})"] if early else [f"{a} = 1, {w} = 0"]
    lines.append(f"regime g: {random.choice(rules)}")
    treated, control = f"{y}({a}=1)", f"{y}({a}=0)"
    estimands = [
        f"E[{treated}] - E[{control}]",
        f"E[{treated} - {control} | {a}=1]",
        f"E[{treated} | {w}=1]",
        f"P({treated} > 0, {control} <= 0)",
        f"P({treated} > 0) / P({control} > 0)",
        f"odds(P({treated} > 0)) / odds(P({control} > 0))",
        f"E[{y}(g)]",
        f"E[{y}({a}=1, {w}={w}({a}=0))]",
        f"E[{treated} - {control} | {w}({a}=1) = 1, {w}({a}=0) = 1]",
    ]
    return exact_model("\n".join(lines), seed, levels={y: 3} if numeric else 2), estimands[seed % len(estimands)]


def value(formula, model):
    """The sympy form with the model's law put in."""

    def chance(event):
        names = list(event)
        return model.joint(*names)[tuple(model.levels[name].index(event[name]) for name in names)] if names else 1.0

    expanded = formula.sympy().doit() if "Σ" in formula.text else formula.sympy()
    numbers = {p: sympy.Float(chance({**p.given, **p.event}) / chance(p.given)) for p in expanded.atoms(cl.Probability)}
    return float(expanded.xreplace(numbers))


@pytest.mark.parametrize("seed", range(135))
def test_the_truth_lies_within_the_bounds(seed):
    model, estimand = random_question(seed)
    result = model.query(f"bound {estimand} with se=none")
    assert result.lower - 1e-7 <= model.truth(estimand) <= result.upper + 1e-7


IV = "Z -> A -> Y; A <-> Y; binary A, Y; "
EFFECT = "E[Y(A=1)] - E[Y(A=0)]"


@pytest.mark.parametrize(
    ("source", "estimand"),
    [
        (IV + "binary Z", EFFECT),
        (IV + "levels Z in {0, 1, 2}", EFFECT),
        (IV + "levels Z in {0, 1, 2, 3}", EFFECT),
        (IV + "binary Z; assume monotone Z -> A; assume monotone A -> Y", EFFECT),
        (IV + "binary Z", "E[Y(A=1) - Y(A=0) | A=1]"),
        (IV + "binary Z, L; L -> {Z, A, Y}", EFFECT),
        (IV + "binary Z, L, V; {L, V} -> {Z, A, Y}", "E[Y(A=1) | V=1]"),
        (IV + "binary Z, L; L -> {Z, A, Y}; regime g: A = L", "E[Y(g)]"),
        ("A -> Y; binary A, Y", "P(Y(A=0) = 0 | A=1, Y=1)"),
        ("A -> M -> Y; A -> Y; M <-> Y; binary A, M, Y", "E[Y(A=1, M=M(A=0))] - E[Y(A=0)]"),
        ("A -> {Y, C}; Y <-> C; missing Y when C; binary A, Y, C", EFFECT),
        ("A -> Y; A <-> Y; binary A; levels Y in {-1, 0.1, 7}", EFFECT),
        ("A -> Y; A <-> Y; binary A; bounded Y in 2..10", EFFECT),
    ],
)
@pytest.mark.parametrize("seed", range(2))
def test_the_formula_gives_the_numbers(source, estimand, seed):
    model = exact_model(source, seed)
    formula, result = cl.parse(source).query(f"bound {estimand}").formula, model.query(f"bound {estimand} with se=none")
    assert formula.sharp and result.sharp
    if "bounded" in source:
        formula = (
            cl.parse(source.replace("bounded Y in 2..10", "levels Y in {2, 10}")).query(f"bound {estimand}").formula
        )
    assert value(formula.lower, model) == pytest.approx(result.lower, abs=1e-9)
    assert value(formula.upper, model) == pytest.approx(result.upper, abs=1e-9)


def test_the_formula_of_a_ratio_is_never_narrower_than_its_numbers():
    model = exact_model(IV + "binary Z")
    result = model.query("bound E[Y(A=1)] / E[Y(A=0)]")
    assert result.sharp and not result.formula.sharp
    assert value(result.formula.lower, model) <= result.lower + 1e-9
    assert value(result.formula.upper, model) >= result.upper - 1e-9


def test_a_formula_of_hundreds_of_terms_is_left_out():
    result = exact_model(IV.replace("A, Y", "A, Z") + "levels Y in 0..3").query(f"bound {EFFECT} with se=none")
    assert result.formula is None and result.sharp and result.lower < result.upper


def test_balke_and_pearls_bounds_have_eight_terms():
    formula = cl.parse(IV + "binary Z").query(f"bound {EFFECT}").formula
    lower, upper = formula.sympy()
    assert (lower.func, len(lower.args), upper.func, len(upper.args)) == (sympy.Max, 8, sympy.Min, 8)
    assert r"max}\left(" in formula.to_dict()["latex"] and "min(" in formula.to_dict()["text"]


@pytest.mark.parametrize(
    ("source", "estimand"),
    [
        ("time k in 0..2; A -> D[k]; A <-> D[0]; event D[k]; censoring C[k]; C[k] <-> D[k]", "E[D[2](A=1)]"),
        ("time k in 0..2; A[k] -> Y; absorbing A[k]; A[k] <-> Y; Z -> A[0]", "E[Y(A[..]=1)]"),
        (IV.replace("binary A, Y", 'levels A in {"low", "high"}') + "assume monotone Z -> A", 'E[Y(A="high")]'),
        ("Z -> A -> Y; A <-> Y; levels Y in {0, 1, 5}", "quantile(Y(A=1), 0.5) - quantile(Y(A=0), 0.5)"),
        ("Z -> A -> Y; A <-> Y; levels Y in {0, 1, 5}", "Var[Y(A=1)]"),
        ("Z -> A -> Y; A <-> Y; levels Z in 0..7", EFFECT),
        ("A -> M -> Y; A <-> M", "P(Y(A=1) = 1, Y(A=0) = 0)"),
        ("A -> M -> Y; A <-> M", "P(Y(A=0) = 0 | A=1, Y=1)"),
        ("A -> M -> W -> Y; M -> Y; A <-> M; regime g: A ~ bernoulli(0.3)", "E[Y(g)] - E[Y]"),
    ],
)
def test_the_truth_lies_within_the_bounds_of_other_questions(source, estimand):
    model = exact_model(source, 3)
    result = model.query(f"bound {estimand} with se=none")
    assert not result.identified
    assert result.lower - 1e-7 <= model.truth(estimand) <= result.upper + 1e-7
