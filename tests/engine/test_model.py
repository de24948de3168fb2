import dataclasses
import json
import pickle
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import networkx
import pytest

import causal_logic as cl

EXAMPLES = Path(__file__).parents[2] / "examples"
STUDY = "time k in 0..3; A[k-1] -> L[k] -> A[k] -> Y; H -> {L[k], Y}; latent H; regime g: A[k] = L[k] < 1\n"
QUERIES = ("identify E[Y(g)]", "identify E[Y(g)] using backdoor", "swig g", "check Y(g) _||_ A[0]", "adjust A[3] -> Y")


@pytest.mark.parametrize("query", QUERIES)
def test_models_and_results_pickle_and_are_strict_json(query):
    model = cl.parse(STUDY)
    result = model.query(query)
    assert pickle.loads(pickle.dumps(model)).query(query).to_dict() == result.to_dict()
    assert pickle.loads(pickle.dumps(result)).to_dict() == json.loads(json.dumps(result.to_dict(), allow_nan=False))
    with pytest.raises(dataclasses.FrozenInstanceError):
        result.kind = "other"


@pytest.mark.parametrize("name", ["vitamin_a_bounds", "nhefs_weight_gain"])
def test_estimates_pickle(name):
    results = cl.load(EXAMPLES / f"{name}.cg").run()
    assert [result.to_dict() for result in pickle.loads(pickle.dumps(results))] == [r.to_dict() for r in results]


def test_a_lazy_answer_and_an_error_pickle():
    answer = cl.identify(cl.Graph([("A", "Y")], bidirected=[("A", "Y")]), "Y", do="A")
    assert pickle.loads(pickle.dumps(answer)).witness == answer.witness
    with pytest.raises(cl.SourceError) as caught:
        cl.parse("A -> Y\nlatent B")
    assert str(pickle.loads(pickle.dumps(caught.value))) == str(caught.value)


def test_one_model_serves_many_threads():
    expected = [cl.parse(STUDY).query(query).to_dict() for query in QUERIES]
    shared = cl.parse(STUDY)
    with ThreadPoolExecutor(8) as pool:
        assert list(pool.map(lambda query: shared.query(query).to_dict(), QUERIES * 8)) == expected * 8


def test_a_query_over_time_gives_a_curve():
    result = cl.parse(STUDY).query("check A[k] _||_ H | L[k] expect separated")
    assert [point["k"] for point in result.to_dict()["curve"]] == [0, 1, 2, 3]
    assert result.unmet is None


def test_a_model_takes_a_networkx_graph():
    assert cl.Model(networkx.DiGraph([("L", "A"), ("L", "Y"), ("A", "Y")])).query("adjust A -> Y").sets == (("L",),)


def test_data_are_not_read_until_a_number_is_asked_for():
    model = cl.parse('A -> Y; data "absent.csv"')
    assert model.query("identify E[Y(A=1)]").status == "identified"
    with pytest.raises(cl.DataError, match=r"absent\.csv"):
        model.query("estimate E[Y(A=1)]")
