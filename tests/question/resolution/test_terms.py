import pytest

from causal_logic.formula.expressions import Const, Var
from causal_logic.language.parsing import parse_query
from causal_logic.question.study import Term
from tests.question.resolution.reading import POINT, VISITS, fault, op, program, study


@pytest.mark.parametrize(
    ("written", "labels"),
    [
        ("A*V + L^2", "A V A:V L^2"),
        ("(A + L):V + V:A", "A:V L:V"),
        ("A * (L + L^2)", "A L L^2 A:L A:L^2"),
        ("A*L*V", "A L A:L V A:V L:V A:L:V"),
        ("1", ""),
        ("1 + A + A:A", "A"),
    ],
)
def test_terms_expand(written, labels):
    assert [term.label for term in study(f"{POINT}model Y ~ {written}").models["Y"].terms] == labels.split()


def test_arithmetic_is_inside_calls():
    terms = study(POINT + "derive z = x\nmodel Y ~ log(L + 1) + I(L*V) + spline(z, 4):A + (L > 2)").models["Y"].terms
    assert terms == (
        Term("log(L + 1)", (op("log", op("+", "L", 1)),)),
        Term("I(L * V)", (op("*", "L", "V"),)),
        Term("spline(z, 4):A", (op("spline", "z", 4), Var("A"))),
        Term("(L > 2)", (op(">", "L", 2),)),
    )


def test_a_pooled_line_has_absent_terms_outside_the_range():
    models = study(VISITS + "model A[k] ~ L[k-1]:L[k] + mean(L[..k-1]) + k").models
    assert models["A[0]"].terms == (
        Term("L[k-1]:L[k]", (), absent=True, present=(None, Var("L[0]"))),
        Term("mean(L[..k-1])", (), absent=True, present=(None,)),
        Term("k", (Const(0),)),
    )
    assert [term.factors for term in models["A[1]"].terms] == [(Var("L[0]"), Var("L[1]")), (Var("L[0]"),), (Const(1),)]
    assert {line.pool for line in models.values()} == {"A[k]"}


def test_an_earlier_treatment_is_zero_and_not_absent():
    made = program(VISITS + "model L[k] ~ A[k-1] + L[k-1]")
    query = made.resolve(parse_query("estimate E[Y(A[..]=1)]"))
    terms = (Term("A[k-1]", (Const(0),)), Term("L[k-1]", (), absent=True, present=(None,)))
    assert made.study_for(query).models["L[0]"].terms == terms
    assert not study(VISITS + "model L[k] ~ A[k-1]; regime g: A[k] = 1").models["L[0]"].terms[0].absent


def test_a_line_for_one_time_overrides_and_a_range_gives_a_term_a_time():
    models = study(VISITS + "model A[0] ~ 1; model A[k] ~ L[k]; model Y ~ A[1..]").models
    assert [(name, line.pool, len(line.terms)) for name, line in models.items()] == [
        ("A[0]", "A[0]", 0), ("A[1]", "A[k]", 1), ("A[2]", "A[k]", 1), ("Y", "Y", 2),
    ]  # fmt: skip


@pytest.mark.parametrize(
    ("source", "words"),
    [
        (POINT + "model Y ~ A + age", "unknown name age"),
        (POINT + "model Z ~ A", "unknown name Z"),
        (POINT + "model Y ~ A - 1", "intercept"),
        (POINT + "model Y ~ (A + L)^2", "not a term"),
        (POINT + "model Y ~ A + log(Y)", "itself"),
        (POINT + "model Y ~ L; latent L", "latent"),
        (POINT + "model Y ~ spline(L)", "spline(age, 4)"),
        (POINT + "model Y ~ A; model Y ~ L", "two model lines"),
        (POINT + 'model Y ~ eval("1")', "not a function"),
        (VISITS + "model A[k] ~ L[..k]", "sum, mean"),
        (VISITS + "model Y ~ L[k]", "no value here"),
    ],
)
def test_faults(source, words):
    error = fault(source)
    assert error.line == 2
    assert words in str(error)
