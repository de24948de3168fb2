import pickle

import pytest
import sympy

import causal_logic as cl
from causal_logic.testing import exact_model


def value(expression, model):
    """The expression with the model's observed probabilities put in."""

    def mass(event):
        cell = (model.levels[name].index(event[name]) if name in event else slice(None) for name in model.observed)
        return model.law()[tuple(cell)].sum()

    expanded = expression.doit()
    numbers = {p: mass(p.given | p.event) / mass(p.given) for p in expanded.atoms(cl.Probability)}
    return float(expanded.xreplace(numbers))


@pytest.mark.parametrize("method", ["gformula", "ipw", "ipw with normalize=false", "aipw"])
@pytest.mark.parametrize("estimand", ["E[Y(A=1)]", "Var[Y(A=0)]", "E[Y(g)]", "quantile(Y(A=1), 0.6)"])
def test_probabilities_put_in_give_the_evaluators_number(method, estimand):
    model = exact_model(
        'L -> {A, Y}; A -> Y; binary A; levels L in {"low", "high"}; levels Y in {0, 1.5, 4}\n'
        'regime g: A = if L = "low" then 1 else natural(A)'
    )
    expression = model.model.query(f"identify {estimand} using {method}").formula.sympy()
    assert value(expression, model) == pytest.approx(model.query(f"estimate {estimand} using plugin").estimate)
    assert pickle.loads(pickle.dumps(expression)) == expression


def test_substitution_never_captures_a_summed_symbol():
    model = exact_model("Z -> {X, Y}; X -> Y; binary X, Y, Z")
    x, y, z = sympy.symbols("x y z")
    expression = model.model.query("identify P(Y | do(X))").formula.sympy()
    assert expression.free_symbols == {x, y}
    assert value(expression.subs(x, z).subs({z: 1, y: 0}), model) == pytest.approx(model.truth("P(Y(X=1) = 0)"))


def test_undeclared_levels_stay_a_sum():
    expression = cl.parse("radical -> {A, Y}; A -> Y").query("identify E[Y(A=1)]").formula.sympy()
    assert expression.doit() == expression
    assert r"\sum_{\mathit{radical}}" in sympy.latex(expression)
