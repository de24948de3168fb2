import itertools
import subprocess
import sys

import numpy as np
import pytest

import causal_logic as cl
from causal_logic.testing import exact_model

HIV = """
time k in 0..5
H -> {L[k], D[k]}
{L[k], A[k-1]} -> A[k]
{A[k-1], L[k-1]} -> L[k]
{L[k], A[k]} -> C[k] -> D[k]
{L[k], A[k]} -> D[k]
latent H; absorbing A[k]; censoring C[k]; event D[k]
regime when_low: A[k] = A[k-1] or L[k] = 0
"""


def units(exact):
    """Every kind of unit, as its share and a function that gives a variable under some settings."""
    kinds = []
    for mechanism in exact.mechanisms.values():
        rows = mechanism.rows[0]
        cuts = np.unique(np.append(rows.cumsum(-1).round(13), 0))
        shared = [
            (mechanism.rigid * (top - bottom), (rows.cumsum(-1) < (top + bottom) / 2).sum(-1))
            for bottom, top in itertools.pairwise(cuts)
        ]
        apart = [
            ((1 - mechanism.rigid) * rows[range(len(rows)), picks].prod(), picks)
            for picks in itertools.product(range(rows.shape[1]), repeat=len(rows))
        ]
        kinds.append(shared + apart)
    for unit in itertools.product(*kinds):
        responses = dict(zip(exact.mechanisms, (response for _, response in unit), strict=True))

        def value(name, responses=responses, **settings):
            mechanism = exact.mechanisms[name]
            parents = [settings[p] if p in settings else value(p, responses, **settings) for p in mechanism.parents]
            return responses[name][mechanism.row(parents)]

        yield np.prod([share for share, _ in unit]), value


@pytest.mark.parametrize(
    ("estimand", "outcome", "condition"),
    [
        ("E[Y(A=1)]", lambda v: v("Y", A=1), lambda v: True),
        ("E[Y(A=1) | A=0, Y=1]", lambda v: v("Y", A=1), lambda v: v("A") == 0 and v("Y") == 1),
        ("E[Y(A=1, M=M(A=0))]", lambda v: v("Y", A=1, M=v("M", A=0)), lambda v: True),
        ("P(Y(A=1) = 1, Y(A=0) = 0)", lambda v: v("Y", A=1) > v("Y", A=0), lambda v: True),
        ("E[Y(flip)]", lambda v: v("Y", A=1 - v("A")), lambda v: True),
        ("E[Y | do(A=1), M=0]", lambda v: v("Y", A=1), lambda v: v("M", A=1) == 0),
        (
            "E[Y(M=1) - Y(M=0) | M(A=1) > M(A=0)]",
            lambda v: v("Y", M=1) - v("Y", M=0),
            lambda v: v("M", A=1) > v("M", A=0),
        ),
    ],
)
def test_the_truth_is_the_mean_over_every_kind_of_unit(estimand, outcome, condition):
    exact = exact_model("A -> M -> Y; A -> Y; regime flip: A = 1 - natural(A)", 3)
    met = np.array([(share, outcome(value)) for share, value in units(exact) if condition(value)])
    assert exact.truth(estimand) == pytest.approx(np.average(met[:, 1], weights=met[:, 0]), abs=1e-11)


def test_given_tables_give_the_values_worked_out_on_paper():
    exact = exact_model(
        'L -> {A, Y}; A -> Y; levels Y in {0, 10, 20}; levels L in {"low", "high"}\n'
        'regime rule: A = L = "high"; regime coin: A ~ bernoulli(0.25)',
        tables={
            "L": {"parents": [], "table": [0.6, 0.4]},
            "A": lambda v: 0.9 if v["L"] == "high" else 0.2,
            "Y": {"parents": ["L", "A"], "table": [[[1, 0, 0], [0, 1, 0]], [[0, 1, 0], [0, 0.5, 0.5]]]},
        },
    )
    truths = {
        "E[Y(A=1)]": 12,
        "E[Y(A=1)] / E[Y(A=0)]": 3,
        "E[Y(rule)]": 6,
        "E[Y(coin)]": 6,
        "Var[Y(A=1)]": 16,
        "quantile(Y(A=1), 0.8)": 10,
        "quantile(Y(A=1), 0.81)": 20,
        "E[Y(A=1) - Y(A=0) | A=1]": (0.12 * 10 + 0.36 * 5) / 0.48,
    }
    assert {estimand: exact.truth(estimand) for estimand in truths} == pytest.approx(truths)
    assert exact.truth("P(Y | do(A))", y=20, a=1) == pytest.approx(0.2)


def test_the_law_is_positive_and_confounded():
    exact = exact_model("Z -> A -> Y; A <-> Y; H -> {Z, Y}; latent H", levels={"A": 3})
    law = exact.law()
    assert exact.observed == ("Z", "A", "Y")
    assert law.shape == (2, 3, 2)
    assert law.min() > 0
    assert np.allclose(law, exact.joint("Z", "A", "Y"))
    assert abs(exact.truth("E[Y(A=1)] - E[Y | A=1]")) > 1e-3


def test_selection_and_gaps_change_the_data_and_not_the_truth():
    graph = "A -> Y -> {C, S}; binary A, Y, C, S"
    whole, seen = exact_model(graph), exact_model(graph + "; selected S; missing Y when C")
    full = whole.law()[..., 1] / whole.law()[..., 1].sum()
    assert np.allclose(seen.law()[:, :2, 0, 1], full[:, :, 0])
    assert np.allclose(seen.law()[:, 2, 1, 1], full[:, :, 1].sum(1))
    assert seen.truth("E[Y(A=1)]") == whole.truth("E[Y(A=1)]")
    sample = seen.sample(20_000)
    assert set(sample["S"]) == {1}
    assert np.array_equal(np.isnan(sample["Y"]), sample["C"] == 1)
    assert sample["A"].mean() == pytest.approx(full[1].sum(), abs=0.015)


def test_assumptions_are_honoured():
    source = "Z -> A -> M -> Y; {W, Z} -> A; A -> Y; W -> Y; A <-> Y"
    free, held = exact_model(source), exact_model(source + "; assume monotone Z -> A; assume constant A -> Y")
    assert free.truth("P(A(Z=1) < A(Z=0))") > 0
    assert held.truth("P(A(Z=1) < A(Z=0))") == pytest.approx(0, abs=1e-12)
    assert held.truth("P(A(Z=1) > A(Z=0))") > 0
    assert held.truth("Var[Y(A=1) - Y(A=0)]") == pytest.approx(0, abs=1e-12)


def test_follow_up_ends_at_an_event_or_at_censoring():
    exact = exact_model(HIV, 1)
    table = exact.table()
    assert table["count"].sum() == pytest.approx(1e15)
    assert not (table["A[2]"] > table["A[3]"]).any()
    assert np.array_equal(np.isnan(table["L[3]"]), (table["C[2]"] == 1) | (table["D[2]"] == 1))
    risks = [exact.truth("P(D[k](when_low) = 1)", k=k) for k in range(6)]
    assert 0 < risks[0] < risks[1] < risks[5] < 1
    assert exact.truth("E[D[5](A[..]=a)]", a=1) == exact.truth("E[D[5](A[..]=1, C[..]=0)]")
    rows, units = exact.sample(20_000, long=True), exact.sample(20_000)
    assert list(rows) == ["id", "k", *dict.fromkeys(name[0] for name in exact.observed)]
    assert np.array_equal(rows["L"][rows["k"] == 3], units["L[3]"][~np.isnan(units["L[3]"])])
    assert np.mean(units["D[5]"] == 1) == pytest.approx(
        np.average(table["D[5]"] == 1, weights=table["count"]), abs=0.015
    )


def test_a_long_chain_needs_no_recursion():
    exact = exact_model("time k in 0..1100; X[k-1] -> X[k]")
    table = exact.mechanisms["X[1100]"].table
    assert exact.truth("E[X[1100]]") == pytest.approx(exact.joint("X[1099]") @ table[:, 1])


@pytest.mark.parametrize(
    ("tables", "words"),
    [
        ({"y": lambda v: 0.5}, "did you mean Y"),
        ({"A": [0.5, 0.5]}, "must be a function"),
        ({"Y": {"parents": ["A"], "table": [[1, 0], [1]]}}, "rows of one length"),
        ({"A": {"parents": [], "table": [0.5, 0.6]}}, "no distribution"),
        ({"Y": {"parents": ["A"], "table": [0.5, 0.5]}}, "shape"),
        ({"A": {"parents": ["Y"], "table": np.eye(2)}}, "no such arrow"),
        ({name: {"parents": ["U"], "table": np.eye(3)} for name in "AY"}, "A <-> Y"),
    ],
)
def test_tables_that_do_not_fit_the_graph_are_refused(tables, words):
    with pytest.raises(cl.SourceError, match=words):
        exact_model("A -> Y", tables=tables)


@pytest.mark.parametrize(
    ("estimand", "words"),
    [("E[Y(A=2)]", "not among its levels"), ("E[Y(A=a)]", "a has no value"), ("E[Y | A > 1]", "probability 0")],
)
def test_an_estimand_with_no_value_is_refused(estimand, words):
    with pytest.raises(cl.CausalLogicError, match=words):
        exact_model("A -> Y").truth(estimand)


def test_a_table_past_the_limit_is_refused():
    with pytest.raises(cl.LimitError):
        exact_model(cl.Graph([(f"X{i}", "Y") for i in range(30)]))


def test_exact_models_do_not_need_hypothesis():
    code = "import sys, causal_logic.testing; assert 'hypothesis' not in sys.modules"
    subprocess.run([sys.executable, "-c", code], check=True)
