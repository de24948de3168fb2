import pytest

from causal_logic.formula.expressions import Const, Draw, Natural, Symbol, Var
from tests.question.resolution.reading import POINT, VISITS, fault, op, rules, subject


def test_an_earlier_treatment_is_zero_before_the_start():
    made = rules(VISITS + "regime g(limit): A[k] = A[k-1] or L[k] < limit", "g(350)")
    assert made["A[0]"] == op("<", "L[0]", 350)
    assert made["A[2]"] == op("or", "A[1]", op("<", "L[2]", 350))
    assert rules(VISITS + "regime g: A[k] = mean(A[k-2..k-1])")["A[1]"] == op("mean", 0, "A[0]")


@pytest.mark.parametrize(
    "rule", ["if k < 2 then 0 else L[k-2] > 1", "k >= 2 and L[k-2] > 1", "L[k-2] > 1 and k = last"]
)
def test_k_is_put_in_before_the_inputs_are_found(rule):
    assert rules(f"{VISITS}regime g: A[k] = {rule}") == {"A[0]": Const(0), "A[1]": Const(0), "A[2]": op(">", "L[0]", 1)}


def test_a_parameter_may_choose_the_branch_or_the_lag():
    source = VISITS + "regime g(lag): A[k] = if k < lag then 0 else L[k-lag]"
    assert rules(source, "g(1)") == {"A[0]": Const(0), "A[1]": Var("L[0]"), "A[2]": Var("L[1]")}


def test_the_more_particular_rule_overrides():
    made = rules(VISITS + "regime g: A[0] = 5, A[k] = L[k-1], A[2..] = k")
    assert made == {"A[0]": Const(5), "A[1]": Var("L[0]"), "A[2]": Const(2)}


@pytest.mark.parametrize(
    ("written", "value"),
    [
        ("1 + 2 * 3 ^ 2", 19),
        ("-2 ^ 2", -4),
        ("2 ^ 3 ^ 2", 512),
        ("2 ^ -1", 0.5),
        ("8 / 4 / 2", 1),
        ("8 / 4 * 2", 4),
        ("1 - 2 - 3 + 4", 0),
        ("1 - (2 - 3)", 2),
        ("not 1 = 2 and 3", 1),
        ("0 and 1 or TRUE", 1),
        ("1 < -1", 0),
        ('"a" != "b"', 1),
        ("max(1, abs(-3), sqrt(4)) + min(2, exp(0)) + log(1) + expit(0) + expit(-1e6)", 4.5),
        ("if 0 then 1/0 else if 1 then 2 else 3", 2),
    ],
)
def test_constants_are_worked_out(written, value):
    assert rules(f"A -> Y; regime g: A = {written}") == {"A": Const(value)}


def test_ranges_in_rules():
    made = rules(VISITS + "regime g: A[k] = sum(L[..k-1]) + any(A[..k-1]) + all(L[1..k])")
    assert made["A[0]"] == Const(1)
    assert made["A[2]"] == op("+", op("+", "L[0]", "L[1]"), op("or", "A[0]", "A[1]"), op("and", "L[1]", "L[2]"))


def test_a_lone_operand_of_or_is_still_a_truth():
    assert rules(POINT + "regime g: A = 0 or L") == {"A": op("!=", "L", 0)}


def test_natural_values_and_draws():
    assert rules(VISITS + "regime g: A[k] = natural(A[k]) - natural(A[k-1])")["A[1]"] == op(
        "-", Natural("A[1]"), Natural("A[0]")
    )
    assert rules(POINT + "regime g: A = natural(L)") == {"A": Var("L")}
    assert rules(POINT + "regime g(p): A ~ bernoulli(p)", "g(p)") == {"A": Draw("bernoulli", (Symbol("p"),), (0, 1))}
    drawn = rules(POINT + 'levels A in {"lo", "hi"}; regime g: A ~ categorical(0.25, 0.75), M ~ normal(L, 1)')
    assert (drawn["A"].levels, drawn["M"].levels) == (("lo", "hi"), ())


def test_a_regime_is_named_as_it_is_called():
    source = POINT + "regime g(t): A = L > t"
    assert subject(source, "swig g(300 + 50)").name == "g(350)"
    mixed = subject(source, "swig g(1), M=0")
    assert (mixed.name, mixed.treatments) == ("g(1), M=0", ("A", "M"))
    assert subject(source, "swig M=0, A=1") == subject(source, "swig A=1, M=0")


@pytest.mark.parametrize(
    ("source", "words"),
    [
        (VISITS + "regime g: A[k] = L[k-1]", "add a rule for that time: A[0] = ..."),
        (VISITS + "regime g(t): A[k] = L[k-1] < t", "add a rule for that time"),
        (VISITS + "regime g: A[k] = mean(L[..k-1])", "nothing to read"),
        (VISITS + "regime g: A[k] = mean(L[k-1..k])", "no L[-1]"),
        (VISITS + "regime g: A[k] = L[..k]", "several values"),
        (VISITS + "regime g: A[k] = 1 / k", "division by zero, when k is 0"),
        (VISITS + "regime g: A[k] = 1, A[k] = 0", "two rules"),
        (VISITS + "regime g: A[3] = 1", "outside the time line"),
        (VISITS + "regime g: A[..k] = 1", "again at each time"),
        (VISITS + "regime g: Y = k", "no value here"),
        (VISITS + "regime g: A[k] = if k > 5 then Lx[k] else 0", "unknown name Lx"),
        (VISITS + "regime g(k): A[k] = 1", "taken"),
        (POINT + "regime g: A = L / 0", "division by zero"),
        (POINT + "regime g: A = 9^9^9^9", "too large"),
        (POINT + "regime g: A = log(0)", "log has no value at 0"),
        (POINT + "regime g: A = (-1)^0.5", "no value"),
        (POINT + 'regime g: A = L < "x"', "text"),
        (POINT + "regime g: A = A + 1", "natural(A)"),
        (POINT + "regime g(t): A = Y > t", "reads Y, which A causes"),
        (POINT + "regime g: A = natural(M), M = 1", "reads M, which A causes"),
        ("A -> X; B -> W\nregime g: A = W, B = X", "none of them can be applied first"),
        ("variable A, B\nregime g: A = B, B = A", "none of them"),
        (POINT + "regime g: A = L; latent L", "latent"),
        (POINT + "regime g: A = if L then 2 else 0; binary A", "2 is not a level of A"),
        (POINT + 'regime g: A = L = "lo"; levels L in {"low", "high"}', "not a level of L"),
        (POINT + "regime g: A = 11; bounded A in 0..10", "bounds"),
        (POINT + "regime g: A ~ bernoulli(0.5); levels A in {1, 2}", "0 is not a level"),
        (POINT + "regime g: A ~ bernoulli(1.5)", "not a probability"),
        (POINT + "regime g: A ~ categorical(0.5, 0.4)", "add up to 0.9"),
        (POINT + "regime g: A ~ normal(0, 0)", "above 0"),
        (POINT + "regime g: A = bernoulli(0.5)", "~"),
        (POINT + "regime g: A = lg(L)", "did you mean log"),
        (POINT + "regime L: A = 1", "share the name"),
        (POINT + "regime g: A = 1; regime g: A = 0", "already"),
    ],
)
def test_faults_are_found_at_the_regime_even_when_it_is_unused(source, words):
    error = fault(source)
    assert error.line == 2
    assert words in str(error)
