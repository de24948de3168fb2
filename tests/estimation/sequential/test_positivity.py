"""Where the data cannot speak, there is an error or a mark, and never a plain number."""

import numpy as np
import pytest

import causal_logic as cl
from causal_logic.errors import DataError, SourceError

METHODS = ["gformula", "ipw", "aipw", "tmle", "montecarlo"]
SIZE = 600


def table(treated):
    random = np.random.default_rng(0)
    columns = {"U": random.integers(2, size=SIZE), "V": random.integers(2, size=SIZE), "X": random.normal(size=SIZE)}
    A = 1 * (treated(**columns) | (random.random(SIZE) < 0.5))
    return columns | {"A": A, "Y": 2 * A + columns["U"] + random.normal(size=SIZE)}


@pytest.mark.parametrize("method", METHODS)
@pytest.mark.parametrize(
    ("covariates", "treated", "stratum"),
    [
        ("U, V", lambda U, V, X: U == 1, "U=1"),
        ("U, X", lambda U, V, X: U == 1, "U=1"),
        ("U, V", lambda U, V, X: (U == 1) & (V == 0), "U=1, V=0"),
        ("U, V, X", lambda U, V, X: (U == 1) & (V == 0), "U=1, V=0"),
    ],
)
def test_an_always_treated_stratum_stops_only_the_value_that_it_lacks(covariates, treated, stratum, method):
    model, data = cl.parse(f"{{{covariates}}} -> {{A, Y}}; A -> Y; regime keep: A = U"), table(treated)
    with pytest.raises(DataError, match=f"positivity fails: no unit has A=0 where {stratum}"):
        model.query(f"estimate E[Y(A=0)] using {method}", data=data)
    for estimand, truth in [("Y(A=1)", 2.5), ("Y(keep)", 1.5), ("Y(A=0) | U=0", 0)]:
        result = model.query(f"estimate E[{estimand}] using {method}", data=data)
        assert result.estimate == pytest.approx(truth, abs=0.3) and 0.02 < result.se < 0.15


def test_empty_strata_are_bridged_only_on_request():
    data = table(lambda U, V, X: (U == 1) & (V == 0))
    query = "estimate E[Y(A=1)] - E[Y(A=0)] using gformula with strata=bridged"
    assert cl.parse("{U, V} -> {A, Y}; A -> Y").query(query, data=data).estimate == pytest.approx(2, abs=0.3)


@pytest.mark.parametrize("method", METHODS)
def test_a_threshold_in_a_continuous_covariate_is_an_error(method):
    data = table(lambda U, V, X: X > 0)
    with pytest.raises(DataError, match="positivity fails: no unit has A=0 where X="):
        cl.parse("X -> {A, Y}; A -> Y").query(
            f"estimate E[Y(A=0)] using {method}", data=data | {"A": 1 * (data["X"] > 0)}
        )


@pytest.mark.parametrize("method", METHODS)
@pytest.mark.parametrize(("level", "A"), [(2, [0, 1]), (1, [0, 0]), ('"c"', ["a", "b"])])
def test_a_level_that_nobody_has_is_an_error(level, A, method):
    data = table(lambda U, V, X: U < 0) | {"A": np.resize(A, SIZE)}
    with pytest.raises(DataError, match=f"no unit has A={level}|no level {level}"):
        cl.parse("X -> {A, Y}; A -> Y").query(f"estimate E[Y(A={level})] using {method}", data=data)


@pytest.mark.parametrize("method", METHODS)
def test_a_regime_that_nobody_follows_to_the_end(method):
    data = table(lambda U, V, X: U < 0)
    data["B"] = data["V"] * (1 - data["A"])
    model, query = cl.parse("A -> X -> B -> Y; {A, X} -> Y; A -> B"), f"estimate E[Y(A=1, B=1)] using {method}"
    if method in ("gformula", "montecarlo"):
        result = model.query(query, data=data)
        assert result.diagnostics.extrapolation and "nobody follows the regime through B" in result.warnings[0]
    else:
        with pytest.raises(DataError, match="positivity"):
            model.query(query, data=data)


def test_a_dose_is_standardised_and_marked_outside_its_range():
    data = table(lambda U, V, X: U < 0)
    model, data = cl.parse("U -> {X, Y}; X -> Y"), data | {"Y": 3 * data["X"] + data["U"]}
    inside, outside = (model.query(f"estimate E[Y(X={dose})]", data=data) for dose in (1, 10))
    assert (inside.method, inside.estimate) == ("gformula", pytest.approx(3 + data["U"].mean()))
    assert outside.diagnostics.extrapolation and not inside.diagnostics.extrapolation
    with pytest.raises(SourceError, match="msm"):
        model.query("estimate E[Y(X=1)] using ipw", data=data)


def test_an_outcome_that_an_event_leaves_undefined_is_an_error():
    data = table(lambda U, V, X: U < 0)
    data = {"A": data["A"], "D0": data["U"], "Y": np.where(data["U"], np.nan, data["Y"])}
    model = cl.parse("time k in 0..0; A -> {D[k], Y}; D[k] -> Y; event D[k]")
    with pytest.raises(DataError, match="Y has no value"):
        model.query("estimate E[Y(A=1)]", data=data)
    survivors = np.nanmean(data["Y"][data["A"] == 1])
    assert model.query("estimate E[Y(A=1, D[..]=0)]", data=data).estimate == pytest.approx(survivors)


@pytest.mark.parametrize("method", METHODS)
def test_independent_ends_give_the_kaplan_meier_risk(method):
    random = np.random.default_rng(1)
    death, end, A = random.integers(6, size=SIZE), random.integers(4, size=SIZE), random.integers(2, size=SIZE)
    last = np.minimum(np.minimum(death, end), 2)
    rows = [(i, k, A[i], 1 * (death[i] == k)) for i in range(SIZE) for k in range(last[i] + 1)]
    data = dict(zip(("id", "k", "A", "D"), np.array(rows).T, strict=True))
    model = cl.parse('time k in 0..2; A -> D[k]; event D[k]; data "unused.csv" id id time k')
    for subject, among in [("D[2] = 1", A >= 0), ("D[2](A=1) = 1", A == 1)]:
        risk = 1 - np.prod([1 - np.mean(death[among & (last >= k)] == k) for k in range(3)])
        result = model.query(f"estimate P({subject}) using {method} with ends=independent", data=data)
        assert result.estimate == pytest.approx(risk, abs=0.02 if "A" in subject else 1e-9)
