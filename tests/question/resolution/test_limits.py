import tracemalloc

import pytest

from causal_logic import limits
from causal_logic.errors import LimitError
from causal_logic.formula.expressions import Const
from tests.question.resolution.reading import POINT, program, rules, study, subject

WIDE = ", ".join(f"x{i}" for i in range(40))


@pytest.mark.parametrize(
    ("source", "what"),
    [
        ("time k in 0..1000000000000; A[k] -> Y", "times"),
        ("time k in 0..10^300", "times"),
        ("time k in 0..600000; A[k] -> B[k]", "variables"),
        ("time k in 0..100000; A[..k] -> B[k]", "edges"),
        ("time k in 0..5000; A[..] <-> B[..]", "edges"),
        ("L[0..99999999999] -> Y", "variables"),
        ("time k in 0..2500; variable L[k], A[k]; regime g: A[k] = sum(L[..k])", "readings"),
        ("time k in 0..2500; variable L[k]; derive Z[k] = sum(L[..k])", "readings"),
        ("time k in 0..200; A[k] -> Y; check Y(A[..]=Y(A[..]=Y(A[..]=1))) _||_ Y", "readings"),
        ("time k in 0..500; A[k] -> Y; regime g(t): A[k] = t; identify E[Y(g(t))] over t in 1..9000", "readings"),
        (POINT + "identify E[Y(A=x)] over x in 0..1 step 1e-12", "points"),
        (POINT + "identify E[Y] over x in 1..1000, z in 1..1000", "points"),
        (POINT + "levels A in 1..1e12", "levels"),
        (f"{{{WIDE}}} -> Y; model Y ~ {WIDE.replace(',', ' *')}", "columns"),
        (POINT + "model Y ~ spline(L, 5000000)", "columns"),
        (POINT + "levels A, L, V in 1..200; model Y ~ A:L:V", "columns"),
        (POINT + "regime g: A = " + "(" * 100_000 + "1", "nesting"),
        (POINT + "regime g: A = " + "-" * 3000 + "1", "nesting"),
        (POINT + "regime g: A = L" + " ^ 2" * 1500, "nesting"),
        (POINT + "identify E[Y]" + " / 2" * 1500, "nesting"),
        ("L[" + "-" * 3000 + "1] -> Y", "nesting"),
    ],
    ids=lambda text: text[-40:],
)
def test_what_is_too_large_is_refused_before_the_memory_is_spent(source, what):
    program("A -> Y")
    tracemalloc.start()
    try:
        with pytest.raises(LimitError, match=f"<text>:.*too many.*{what}"):
            program(source)
        assert tracemalloc.get_traced_memory()[1] < 20e6
    finally:
        tracemalloc.stop()


def test_a_long_chain_is_not_deep():
    assert rules(POINT + "regime g: A = 1" + " + 2 - 1" * 2000) == {"A": Const(2001)}
    assert len(rules(POINT + "regime g: A = L" + " or V" * 2000)["A"].args) == 2001


def test_nesting_up_to_the_limit_is_read():
    depth = limits.NESTING - 4
    assert subject(POINT, "identify E[Y(A=" + "abs(" * depth + "-1" + ")" * depth + ")]") == subject(
        POINT, "identify E[Y(A=1)]"
    )


def test_a_limit_can_be_changed(monkeypatch):
    monkeypatch.setattr(limits, "EDGES", 4)
    assert len(study("{A, B} -> {C, D}").graph.edges) == 4
    with pytest.raises(LimitError, match="the limit is 4"):
        study("{A, B} -> {C, D}; A -> B")
