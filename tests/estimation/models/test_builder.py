"""A model that has seen other tables must answer exactly as a new one does."""

import gc
import weakref
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

import causal_logic as cl
from causal_logic import limits
from causal_logic.errors import DataError, LimitError
from causal_logic.estimation.models.scope import Scope

SOURCE = "{L, V} -> {A, Y}; A -> Y"
EFFECT = "estimate E[Y(A=1)] - E[Y(A=0)]"
QUERIES = [
    *(f"{EFFECT} using {method}" for method in ("aipw", "ipw", "gformula", "tmle", "montecarlo", "gestimation")),
    f"{EFFECT} using ipw with truncate=0.05",
    f"{EFFECT} with se=bootstrap, draws=5",
    "estimate E[Y(A=a) | V = v]",
    "estimate E[Y(A=1) - Y(A=0) | A = 1]",
    "estimate quantile(Y(A=1), 0.5) using ipw",
    "msm E[Y(A=a)] ~ a",
]


def table(seed, size=300, **changes):
    random = np.random.default_rng(seed)
    level, group = random.normal(size=size), random.integers(2, size=size)
    treated = (random.random(size) < 0.3 + 0.4 * (level > 0)).astype(int)
    columns = {"L": level, "V": group, "A": treated, "Y": treated + level + group + random.normal(size=size)}
    return columns | {name: change(columns) for name, change in changes.items()}


TABLES = [
    table(0),
    table(1, size=257),
    table(2, Y=lambda t: t["Y"] > 1),  # another link
    table(3, V=lambda t: t["V"] + (t["L"] > 1)),  # another kind, and more strata
    table(4, V=lambda t: np.where(t["V"], "north", "south")),
    table(5, V=lambda t: np.where(t["V"], "east", "west")),
    table(6, L=lambda t: np.sign(t["L"]) + (t["L"] > 1)),  # a number with few values
    table(7),
    table(8, A=lambda t: t["A"] * t["V"]),  # positivity fails
    table(9),
    table(10, A=lambda t: t["L"] > 0),  # separation
    table(11),
    table(12, L=lambda t: 3.5 * t["V"]),  # collinearity
    table(13),
    table(14, Y=lambda t: np.where(t["L"] > 2, np.nan, t["Y"])),
    table(15),
    table(16, A=lambda t: 0 * t["A"]),
    table(17, A=lambda t: t["A"] + t["L"] / 3 + np.sin(t["Y"])),  # a dose
    table(18),
]


def outcome(model, query, data):
    try:
        return model.query(query, data).to_dict()
    except (DataError, cl.SourceError) as error:
        return str(error)


@pytest.fixture
def builds(monkeypatch):
    tables, new_scope = [], Scope.of
    monkeypatch.setattr(Scope, "of", lambda table, choices: tables.append(table.size) or new_scope(table, choices))
    return tables


@pytest.mark.parametrize("query", QUERIES)
def test_earlier_tables_change_no_answer_and_no_error(query):
    model = cl.parse(SOURCE)
    found = [outcome(model, query, data) for data in TABLES]
    assert found == [outcome(cl.parse(SOURCE), query, data) for data in TABLES]
    assert isinstance(found[-1], dict) and any(isinstance(each, str) for each in found)


def test_the_knots_of_a_spline_come_from_each_table():
    source = SOURCE + "\nmodel Y ~ A + V + spline(L, 3)"
    model, tables = cl.parse(source), [table(0), table(0, L=lambda t: np.exp(t["L"]))]
    assert [outcome(model, EFFECT, each) for each in tables] == [outcome(cl.parse(source), EFFECT, x) for x in tables]


def test_like_tables_of_any_size_share_one_estimator(builds):
    model = cl.parse(SOURCE)
    estimates = {model.query(EFFECT, table(seed, size=300 + seed)).estimate for seed in range(4)}
    assert len(estimates) == 4 and builds == [300]


def test_a_frame_that_is_changed_in_place_is_read_again():
    model, frame = cl.parse(SOURCE), pytest.importorskip("pandas").DataFrame(table(0))
    first = model.query(EFFECT, frame).estimate
    frame.loc[:, "Y"] *= 2
    assert model.query(EFFECT, frame).estimate == pytest.approx(2 * first)


def test_a_limit_is_checked_on_each_table(monkeypatch):
    model = cl.parse(SOURCE)
    model.query(EFFECT, table(0))
    monkeypatch.setattr(limits, "MODEL_COLUMNS", 3)
    with pytest.raises(LimitError, match="coefficients in the model of Y"):
        model.query(EFFECT, table(1))


@pytest.mark.parametrize("later", [TABLES[1], TABLES[2]], ids=["like", "unlike"])
def test_no_column_outlives_its_query(later):
    model = cl.parse(SOURCE)
    model.query(EFFECT, table(0))
    column = later["L"].copy()
    alive = weakref.ref(column)
    gc.disable()
    try:
        model.query(EFFECT, later | {"L": column})
        del column
        assert alive() is None
    finally:
        gc.enable()


def test_threads_may_share_a_model():
    model, tables = cl.parse(SOURCE), TABLES * 3
    with ThreadPoolExecutor(4) as pool:
        found = list(pool.map(lambda data: outcome(model, EFFECT, data), tables))
    assert found == [outcome(cl.parse(SOURCE), EFFECT, data) for data in tables]
