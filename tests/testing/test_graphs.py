import runpy
from collections import Counter
from pathlib import Path

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import causal_logic as cl
from causal_logic.question.estimands import Counterfactual, Summary
from causal_logic.testing import cg_text, every_graph, exact_model
from causal_logic.testing.strategies import dags, disjoint_sets, graphs, regimes

QUICK = settings(derandomize=True, database=None, deadline=None, max_examples=40)


def test_each_dag_comes_once_up_to_renaming():
    assert Counter(len(graph.nodes) for graph in every_graph(5)) == {1: 1, 2: 2, 3: 6, 4: 31, 5: 302}


def test_each_graph_with_hidden_causes_comes_once_up_to_renaming():
    """By Burnside's lemma: of the 25 * 8 labelled graphs on three variables, a swap fixes 3 * 4 and a rotation 2."""
    sizes = Counter(len(graph.nodes) for graph in every_graph(3, bidirected=True))
    assert sizes == {1: 1, 2: 4, 3: (25 * 8 + 3 * 12 + 2 * 2) // 6}


def test_too_many_graphs_are_refused():
    with pytest.raises(cl.LimitError):
        every_graph(8)


@QUICK
@given(graphs(3, latent=2), st.data())
def test_what_is_drawn_reads_back_from_its_text(graph, data):
    regime = data.draw(regimes(graph))
    x, y, z = data.draw(disjoint_sets(graph, 1, 1, 0))
    assert x
    assert y
    assert len(x | y | z | graph.latent) == sum(map(len, (x, y, z, graph.latent)))
    exact = exact_model(cg_text(graph, regime))
    assert exact.model.graph == graph
    outcome = min(y)
    assert exact.truth(f"E[{outcome}(g)]") == pytest.approx(exact.truth(Summary("E", Counterfactual(outcome, regime))))


def test_a_failure_shrinks_and_prints_as_text():
    @QUICK
    @given(dags())
    def nothing_has_two_parents(graph):
        assert all(len(graph.parents(name)) < 2 for name in graph.nodes)

    with pytest.raises(AssertionError) as failure:
        nothing_has_two_parents()
    shown = [cl.parse(note).graph for note in failure.value.__notes__ if "->" in note]
    assert [(len(graph.nodes), len(graph.edges)) for graph in shown] == [(3, 2)]


def test_the_example_confirms_its_theorem_and_refutes_its_conjecture(capsys):
    runpy.run_path(str(Path(__file__).parents[2] / "examples" / "graph_theorems.py"), run_name="__main__")
    assert "<->" in capsys.readouterr().out
