"""The printers, on hand-built trees. What a formula is worth is tested by its number elsewhere."""

import pytest

from causal_logic.formula.expressions import Const, Op, Symbol, Var
from causal_logic.formula.formula import Formula
from causal_logic.formula.tree import Apply, Binding, Mean, Prob, Sum, product, ratio


def at(*names):
    return tuple(Binding(name, Symbol(name.lower(), name)) for name in names)


def chain(times, past):
    return product(Prob(at(f"L[{k}]"), at(*(f"L[{j}]" for j in past(k)))) for k in times)


A, B, C = (Prob(at(name)) for name in "ABC")


@pytest.mark.parametrize(
    ("body", "text"),
    [
        (Op("-", (A, Op("-", (B, C)))), "P(a) - (P(b) - P(c))"),
        (Op("+", (A, Op("neg", (Op("+", (B, C)),)))), "P(a) - (P(b) + P(c))"),
        (ratio(A, product([B, C])), "P(a) / (P(b) P(c))"),
        (product([Sum((Symbol("a", "A"),), A), B]), "P(b) Σ_a P(a)"),
        (product([A, Const(2)]), "P(a) * 2"),
        (Op("^", (Const(-1), Const(2))), "(-1)^2"),
        (Mean(Op(">", (Var("Y"), Const(0.5))), (Binding("V", Const('a "b"')),)), 'P(Y > 0.5 | V="a ""b""")'),
        (Prob(at("Age"), (Binding("age", Symbol("age′", "age")),)), "P(Age=age | age=age′)"),
        (chain(range(5), range), "P(l[0]) Π_{k=1..4} P(l[k] | l[0..k-1])"),
        (chain(range(1, 5), lambda k: [k - 1]), "Π_{k=1..4} P(l[k] | l[k-1])"),
        (chain([1, 2, 3, 5], lambda k: [0]), "P(l[5] | l[0]) Π_{k=1..3} P(l[k] | l[0])"),
        (Prob(at("L[0]", "L[1]", "L[3]", "L[4]", "W")), "P(w, l[0..1], l[3..4])"),
        (Apply("Q", tuple(value for _, value in at("L[2]", "L[0]", "L[1]", "A"))), "Q(l[2], l[0..1], a)"),
    ],
)
def test_text(body, text):
    assert Formula(body).text == text


def test_latex_keeps_a_users_text_as_text():
    latex = Formula(Mean(Var(r"50%_{x}\input"), (Binding("radical", Const("$&#")),))).latex
    assert latex == r"E\left[\text{50\%\_\{x\}\textbackslash{}input} \mid \mathit{radical}=\text{\$\&\#}\right]"
