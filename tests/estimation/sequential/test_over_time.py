"""What goes wrong only over time: first visits, early ends, and outcomes after an event."""

import numpy as np
import pytest
from scipy.special import expit

import causal_logic as cl
from causal_logic.errors import DataError

RANDOM, SIZE = np.random.default_rng(0), 2000


def draw(chance):
    return (RANDOM.random(SIZE) < chance).astype(float)


def test_a_simulation_refuses_an_outcome_after_an_event():
    treated = draw(0.5)
    dead = draw(0.3 - 0.2 * treated)
    table = {"A0": treated, "D0": dead, "Y": (1 - dead) * (50 + treated + RANDOM.normal(size=SIZE))}
    model = cl.parse("time k in 0..0; A[k] -> {D[k], Y}; D[k] -> Y; event D[k]")
    with pytest.raises(cl.SourceError, match=r"no model of Y in those who have had the event D\[0\]"):
        model.query("estimate E[Y(A[0]=1)] using montecarlo", table)
    survivors = model.query("estimate E[Y(A[0]=1) | D[0](A[0]=1) = 0] using montecarlo", table)
    assert survivors.estimate == pytest.approx(51, abs=0.15)


def test_the_msm_of_a_risk_allows_for_rows_that_stop():
    treated, going, rows = draw(0.5), np.ones(SIZE, bool), []
    for k in range(4):
        dead = draw(0.2 - 0.1 * treated)
        rows.append(np.array([np.arange(SIZE), np.full(SIZE, k), treated, dead])[:, going])
        going &= dead + draw(0.2) == 0
    table = dict(zip(["id", "t", "A", "D"], np.hstack(rows), strict=True))
    model = cl.parse("time k in 0..3; A -> D[k]; event D[k]; data id id time t")
    untreated = model.query("msm P(D[last](A=a) = 1) ~ a with ends=independent", table).coefficients["intercept"]
    same = model.query("estimate P(D[last](A=0) = 1) using ipw with ends=independent", table)
    assert untreated.estimate == pytest.approx(same.estimate) == pytest.approx(1 - 0.8**4, abs=0.05)


def lagged():
    table, before = {}, 0
    for k in range(3):
        level = 0.9 * before + RANDOM.normal(size=SIZE) * (0.3 if k else 3)
        treated = draw(expit(0.2 * level))
        table |= {f"L{k}": level, f"A{k}": treated, f"Y{k}": level + treated * (1 + before) + RANDOM.normal(size=SIZE)}
        before = level
    return table


LAGGED = lagged()
VISITS = "time k in 0..2; L[k-1] -> L[k] -> A[k] -> Y[k]; {L[k], L[k-1]} -> Y[k]; model Y[k] ~ L[k] + A[k] * L[k-1]"


def test_a_product_with_an_absent_factor_imputes_nothing():
    query = "estimate E[Y[k](A[..]=1)] - E[Y[k](A[..]=0)] using gformula"
    shifted = {name: values + 100 * name.startswith("L") for name, values in LAGGED.items()}
    assert cl.parse(VISITS).query(query, shifted).numbers() == pytest.approx(
        cl.parse(VISITS).query(query, LAGGED).numbers()
    )


def test_the_first_time_keeps_its_spread_to_itself():
    query = "estimate Var[L[2](A[..]=1)] using montecarlo with se=none"
    source = VISITS + "; A[k-1] -> L[k]; model L[{}] ~ L[k-1] + A[k-1]"
    pooled, later = (cl.parse(source.replace("{}", times)).query(query, LAGGED).estimate for times in ("k", "1.."))
    assert pooled == pytest.approx(later, rel=1e-3)


def test_a_term_that_rounding_hides_is_not_dropped():
    table, treated = {}, np.zeros(SIZE)
    for k in range(2000, 2004):
        treated = np.maximum(treated, draw(0.3))
        table |= {f"A{k}": treated, f"Y{k}": treated * (k - 2001) ** 2 + RANDOM.normal(size=SIZE)}
    source, query = (
        "time k in 2000..2003; A[k] -> Y[k]; absorbing A[k]; model Y[k] ~ A[k] * ",
        "estimate E[Y[last](A[..]=1)]",
    )
    with pytest.raises(DataError, match=r"nearly collinear .* centre it"):
        cl.parse(source + "(k + k^2)").query(query, table)
    assert cl.parse(source + "(k + I(k - 2000)^2)").query(query, table).estimate == pytest.approx(4, abs=0.2)


@pytest.mark.parametrize("options", ["", "with se=bootstrap, resamples=200, draws=2000"])
def test_the_error_of_simulating_counts_for_a_table_of_counts(options):
    cells = {"A": [0, 0, 1, 1], "Y": [0, 1, 0, 1], "n": [4e8, 1e8, 3e8, 2e8]}
    result = cl.parse("A -> Y; data count n").query(f"estimate E[Y(A=1)] using montecarlo {options}", cells)
    assert result.se == pytest.approx(result.diagnostics.simulation.error, rel=0.15)
    assert result.ci[0] < 0.4 < result.ci[1]


def test_a_written_term_may_repeat_the_column_for_an_absent_factor():
    query = "estimate E[Y[0](A[..]=1)] using gformula"
    written = cl.parse(VISITS + " + A[k]:I(k = 0)").query(query, LAGGED)
    assert written.estimate == pytest.approx(cl.parse(VISITS).query(query, LAGGED).estimate)


def test_a_pooled_line_serves_the_variance_at_one_time():
    query = "estimate Var[Y[2](A[..]=1)]"
    with_time = cl.parse(VISITS + " + A[k] * k").query(query, LAGGED)
    assert with_time.estimate == pytest.approx(cl.parse(VISITS).query(query, LAGGED).estimate, rel=0.01)


def test_a_sensitivity_curve_counts_the_error_of_simulating_too():
    model, cells = cl.parse("A -> Y; data count n"), {"A": [0, 0, 1, 1], "Y": [0, 1, 0, 1], "n": [4e8, 1e8, 3e8, 2e8]}
    (point,) = model.query("sensitivity E[Y(A=1)] over delta in {0} using montecarlo", cells).curve
    assert point.se == pytest.approx(model.query("estimate E[Y(A=1)] using montecarlo", cells).se)
    assert point.ci[0] < 0.4 < point.ci[1]
