"""The verbs that read the graph alone, as a user asks them."""

import json
import pickle
import subprocess
import sys

import pytest
from click.testing import CliRunner

import causal_logic as cl
from causal_logic.cli import main

STUDY = "L -> {A, Y}; Z -> A -> M -> Y; U -> {L, W}; W -> Y; latent U; M -> D; A -> K <- W"
MANY = "time k in 1..30; X <- P[k] -> Q[k] -> Y; X -> Y"
SELECTED = "C -> {X, Y, S}; X -> Y; selected S"


def picked(got, wanted):
    """The parts of `got` that `wanted` names."""
    if isinstance(wanted, dict):
        return {key: picked(got[key], value) for key, value in wanted.items()}
    return [picked(a, b) for a, b in zip(got, wanted, strict=True)] if isinstance(wanted, list) else got


@pytest.mark.parametrize(
    ("source", "query", "wanted", "said"),
    [
        (STUDY, "adjust A -> Y", {"sets": [["L"]], "optimal": ["L", "W"], "complete": True}, "1 minimal"),
        (STUDY, "adjust Z -> A", {"sets": [[]]}, "none needed"),
        (STUDY, "adjust A -> Y with never={L}", {"sets": [], "witness": {"path": "A <- L -> Y"}}, "no adjustment set"),
        (STUDY, "adjust A -> Y with must={D}", {"sets": [], "optimal": None}, "D descends from the mediator M"),
        (STUDY, "adjust A -> Y with must={K}", {"sets": [["L", "W", "K"]]}, "{L, W, K}"),
        (STUDY, "adjust A -> Y with effect=direct", {"sets": [["L", "M"]]}, "{L, M}"),
        (STUDY, "adjust A -> Y with sets=all, limit=2", {"complete": False}, "cut short"),
        (STUDY, "adjust A -> Y adjusting {L, K}", {"valid": False, "witness": {"path": "A -> K <- W -> Y"}}, "not a"),
        (STUDY, "adjust A -> Y adjusting {M}", {"valid": False, "witness": {"variables": ["M"]}}, "A -> M -> Y"),
        (STUDY, "adjust A -> Y adjusting {U}", {"valid": False}, "U is latent"),
        (STUDY, "adjust A -> Y adjusting {L}", {"valid": True, "witness": None}, "is a valid"),
        ("X <- P -> Q -> Y; X -> Y", "adjust X -> Y with costs={P=3, Q=2}", {"sets": [["Q"]], "cost": 2}, "costs 2"),
        ("{P, Q} -> X -> Y; {P, Q} <- R -> Y", "adjust X -> Y with sets=smallest", {"sets": [["R"]]}, "smallest"),
        ("Z -> {X, W}; X -> Y <-> W", "adjust X -> Y", {"sets": [[]], "optimal": None}, "names no best set"),
        (MANY, "adjust X -> Y", {"complete": False}, "1,000 minimal adjustment sets so far"),
        (SELECTED, "adjust X -> Y", {"sets": []}, "{C} is valid if its distribution"),
        (SELECTED, "adjust X -> Y with covariates=population", {"sets": [["C"]]}, "{C}"),
        ("A -> {C, Y}; L -> {C, Y}; missing Y when C", "adjust A -> Y", {"sets": [["L"]]}, "{L}"),
        (STUDY, "separators Z, M", {"sets": [["A"]]}, "1 minimal separator"),
        (STUDY, "separators L, W", {"sets": [], "witness": {"path": "L <- U -> W"}}, "no separator exists"),
        (STUDY, "instruments A -> Y", {"instruments": [{"instrument": "Z", "given": []}]}, "1 instrument"),
        ("A -> Y", "instruments A -> Y", {"instruments": [], "complete": True}, "no instrument exists"),
        ("U -> {Y, W}; W -> Z -> X -> Y", "instruments X -> Y", {"complete": True}, "2 instruments, in 3 ways"),
        ("time k in 0..40; P[k-1] -> P[k]; P[40] -> X -> Y", "instruments X -> Y", {"complete": True}, "41 instr"),
        ("A -> M -> Y <-> A; M <- W -> Y", "frontdoor A -> Y", {"sets": [{"mediators": ["M"], "given": ["W"]}]}, "{M}"),
        ("A -> Y", "frontdoor A -> Y", {"sets": []}, "no front-door set exists"),
        (
            "A -> Y; A -> K <- Y; K -> D",
            "paths A -> Y adjusting {D}",
            {"paths": [{"path": "A -> Y", "causal": True}, {"path": "A -> K <- Y", "causal": False, "open": True}]},
            "the collider K has a given descendant, D",
        ),
        ("A <- L -> Y", "paths A -> Y adjusting {L}", {"paths": [{"open": False}]}, "L is given"),
        ("A -> B -> C", "independencies", {"independencies": [{"x": "A", "y": "C", "given": ["B"]}]}, "A _||_ C | B"),
        (STUDY, "blanket M", {"blanket": ["L", "A", "W", "Y", "D"]}, "Markov blanket"),
        (STUDY, "cpdag", {"undirected": [["U", "L"], ["U", "W"]]}, "9 of 11"),
        ("A -> B", "equivalents", {"equivalents": [{"reversed": []}, {"edges": [["B", "A"]]}]}, "2 equivalent DAGs"),
        (
            "A <- U -> B -> C; latent U",
            "projection with hide={B}",
            {"edges": [], "bidirected": [["A", "C"]]},
            "A <-> C",
        ),
        (STUDY, "overview A -> Y", {"sets": [["L"]], "valid": None, "status": "identified"}, "Instruments"),
        (STUDY, "overview {Z, A} -> Y", {"instruments": None}, "{Z, A}"),
        (STUDY, "overview U -> Y", {"status": None}, "not measured"),
        (STUDY, "overview", {"variables": 9, "latent": ["U"]}, "No effect is marked"),
    ],
)
def test_answers(source, query, wanted, said):
    result = pickle.loads(pickle.dumps(cl.parse(source).query(query)))
    assert picked(json.loads(json.dumps(result.to_dict())), wanted) == wanted
    assert said in str(result)


def test_none_needed_and_none_exists_are_never_confused():
    for source, holds, fails in (("A -> Y", "needed", "exists"), ("A -> Y <-> A", "exists", "needed")):
        assert cl.parse(source).query(f"adjust A -> Y expect none {holds}").unmet is None
        assert cl.parse(source).query(f"adjust A -> Y expect none {fails}").unmet


def test_comparing_with_another_file(tmp_path):
    (tmp_path / "fork.dagitty").write_text("dag { A <- B -> C }")
    query = 'equivalents with to="fork.dagitty"'
    assert cl.parse("A -> B -> C", folder=tmp_path).query(query).equivalent
    assert "Only fork.dagitty implies A _||_ C | B" in str(cl.parse("A -> B <- C", folder=tmp_path).query(query))


@pytest.mark.parametrize(
    ("query", "message"),
    [
        ("adjust A -> Y adjusting {L} with sets=all", "cannot go with adjusting"),
        ("adjust A -> Y with must={L}, never={L}", "two places"),
        ("adjust A -> Y with costs={L=-1}", "cost of L"),
        ("adjust A -> Y with limit=0", "limit must be"),
        ("instruments {A, Z} -> Y", "one treatment"),
    ],
)
def test_bad_queries(query, message):
    with pytest.raises(cl.SourceError, match=message):
        cl.parse(STUDY).query(query)


def test_a_saved_graph_gets_an_overview_with_nothing_heavy_loaded(tmp_path):
    (file := tmp_path / "study.dagitty").write_text("dag { X [e] Y [o] M [a] Z -> X -> M -> Y  X <- C -> Y }")
    (result,) = json.loads(CliRunner().invoke(main, ["run", str(file), "--json"]).output)["results"]
    wanted = {"sets": [["C"]], "adjusted": ["M"], "valid": False, "instruments": [{"instrument": "Z"}]}
    assert picked(result, wanted) == wanted
    assert result["formula"]["text"]
    code = "import sys, causal_logic as cl; cl.load(sys.argv[1]).query('overview'); print(*sys.modules)"
    loaded = subprocess.run([sys.executable, "-c", code, file], capture_output=True, text=True, check=True).stdout
    assert {"numpy", "networkx", "sympy", "rich"}.isdisjoint(loaded.split())


@pytest.mark.parametrize(
    ("source", "query", "words"),
    [
        ("U -> {A, Y}; A -> Y; latent U", "adjust A -> Y", "U is latent"),
        ("L -> {A, Y}; A -> Y", "adjust A -> Y with never={L}", "L is ruled out"),
        ("A -> L -> {M, Y}; {A, M} -> Y", "adjust {A, M} -> Y", "L is a mediator"),
        ("A <-> M <-> Y; M -> A -> Y; M -> Y", "adjust A -> Y", "the collider M"),
    ],
)
def test_an_open_path_says_why_nothing_closes_it(source, query, words):
    assert words in cl.parse(source).query(query).witness.text


def test_graphs_become_frames_of_edges():
    assert cl.parse("A -> Y").query("cpdag").records() == [{"from": "A", "edge": "--", "to": "Y"}]
    assert cl.parse("A <-> Y").query("projection").records() == [{"from": "A", "edge": "<->", "to": "Y"}]


def test_a_huge_limit_is_refused_at_once():
    with pytest.raises(cl.LimitError, match="items asked of a listing"):
        cl.parse("A -> Y").query("paths A -> Y with limit=1000000000")
