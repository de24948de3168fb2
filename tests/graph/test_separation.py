import random

import networkx
import pytest
from hypothesis import given

from causal_logic.errors import SourceError
from causal_logic.graph.bits import Bits
from causal_logic.graph.graph import Graph
from causal_logic.graph.masks import SparseTable
from causal_logic.graph.reach import relevant
from causal_logic.graph.separation import d_separated, d_separated_many, find_open_path, open_path, separated
from tests.graph import oracle


def sparse(bits):
    """The same graph, in the form that a huge one takes."""
    copy = Bits(bits.names, SparseTable(bits.parent_lists), SparseTable(bits.spouse_lists))
    copy.dense, copy.children = False, SparseTable(bits.child_lists)
    return copy


@oracle.quick
@given(oracle.split_graphs(3))
def test_agrees_with_path_enumeration_and_networkx(case):
    graph, x, y, z = case
    assert d_separated(graph, x, y, z) == oracle.separated_by_paths(graph, x, y, z)
    assert d_separated(graph, x, y, z) == networkx.is_d_separator(graph.to_networkx(), x, y, z)


@oracle.quick
@given(oracle.split_graphs(4))
def test_graphoid_axioms(case):
    graph, x, y, w, z = case
    both = d_separated(graph, x, y | w, z)
    assert both == d_separated(graph, y | w, x, z), "symmetry"
    assert both == (d_separated(graph, x, y, z) and d_separated(graph, x, w, z)), "decomposition, composition"
    assert both == (d_separated(graph, x, y, z | w) and d_separated(graph, x, w, z)), "weak union, contraction"
    assert both == (d_separated(graph, x, y, z | w) and d_separated(graph, x, w, z | y)), "intersection"


def test_every_question_on_small_graphs_with_its_witness():
    rng = random.Random(1)
    for graph in oracle.small_graphs(300):
        x, y, *rest = rng.sample(graph.nodes, len(graph.nodes))
        paths = oracle.all_paths(graph, {x}, {y})
        for z in oracle.subsets(rest):
            opened = [path for path in paths if oracle.is_open(graph, path, z)]
            assert d_separated(graph, x, y, iter(z)) == d_separated(graph, [x], [y], z) == (not opened)
            assert open_path(graph, x, y, z) in (opened or [None])


def test_a_batch_gives_the_same_answers():
    rng = random.Random(3)
    for size in [*range(4, 27)] * 2:
        graph = oracle.random_graph(rng, size, arcs=rng.choice([0, 0.03]))
        draws = [rng.sample(graph.nodes, rng.randint(3, min(size, 9))) for _ in range(100)]
        questions = [(v[0], v[1], v[2:]) if rng.random() < 0.5 else (v[:2], v[2], v[3:]) for v in draws]
        wanted = [d_separated(graph, *question) for question in questions]
        assert d_separated_many(graph, iter(questions)) == wanted
        assert d_separated_many(graph, questions[:1]) == wanted[:1]
    assert d_separated_many(Graph(), []) == []


def test_vetoed_edges_and_the_relevant_subset_in_both_forms():
    rng = random.Random(2)
    for graph in oracle.small_graphs(600):
        x, y, *rest = rng.sample(graph.nodes, len(graph.nodes))
        z, cut = ({v for v in pool if rng.random() < 0.4} for pool in (rest, graph.nodes))
        smaller = oracle.without_edges_from(graph, cut)
        opened = [path for path in oracle.all_paths(smaller, {x}, {y}) if oracle.is_open(smaller, path, z)]
        needed = {v for v in z if not oracle.separated_by_paths(smaller, {x}, {v}, z - {v})}
        for bits in (graph.bits, sparse(graph.bits)):
            masks = [bits.mask(names) for names in (x, y, z, cut)]
            assert separated(bits, *masks) == (not opened)
            assert find_open_path(bits, *masks) in (opened or [None])
            assert set(bits.names_of(relevant(bits, masks[0], *masks[2:]))) == needed


@pytest.mark.parametrize("span", [4, 10, 200])
def test_leaping_agrees_with_walking_on_larger_graphs(span):
    rng = random.Random(span)
    pairs = [(f"v{max(0, b - rng.randint(1, span))}", f"v{b}") for b in rng.choices(range(1, 200), k=410)]
    graph = Graph(pairs[:400], bidirected=pairs[400:] if span == 10 else ())
    bits, walked = graph.bits, sparse(graph.bits)
    for _ in range(300):
        x, y, *z = rng.sample(graph.nodes, rng.choice([2, 5, 12, 40]))
        start, end, stop = bits.mask(x), bits.mask(y), bits.mask(z)
        assert bits.ancestors(start | end, stop) == walked.ancestors(start | end, stop)
        assert bits.descendants(start, stop) == walked.descendants(start, stop)
        assert d_separated(graph, x, y, z) == separated(walked, start, end, stop)


def test_a_long_chain_of_colliders_needs_no_recursion():
    graph = Graph(bidirected=[(f"v{i}", f"v{i + 1}") for i in range(20_000)])
    assert open_path(graph, "v0", "v20000", graph.nodes[1:-1]).nodes == graph.nodes
    assert d_separated(graph, "v0", "v20000", graph.nodes[2:-1])
    assert not d_separated(graph, "v0", "v20000", graph.nodes[1:-1])
    with pytest.raises(SourceError, match="v0 stands in two places"):
        d_separated(graph, "v0", "v1", "v0")


def test_a_path_prints_its_arrows():
    path = open_path(Graph([("A", "B"), ("B", "D")], bidirected=[("B", "C")]), "A", "C", "D")
    assert (str(path), path.colliders, path.causal) == ("A -> B <-> C", ("B",), False)


@pytest.mark.parametrize(
    ("question", "message"),
    [
        (("Age", "smokes", []), "did you mean Smokes"),
        (("Age", "Smokes", ["Wt"]), "no variable Wt"),
        (("Age", "Age", []), "Age stands in two places"),
        (("Age", "Smokes", ["Age"]), "Age stands in two places"),
        (("Age", "Smokes", "Smokes"), "Smokes stands in two places"),
    ],
)
def test_bad_questions(question, message):
    graph = Graph([("Age", "Smokes")])
    with pytest.raises(SourceError, match=message):
        d_separated(graph, *question)
    with pytest.raises(SourceError, match=message):
        d_separated_many(graph, [question] * 5)
