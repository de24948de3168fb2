import random
from collections import defaultdict
from itertools import combinations, product

import pytest

from causal_logic.errors import SourceError
from causal_logic.graph.equivalence import cpdag, difference, equivalent_dags, markov_equivalent
from causal_logic.graph.graph import CycleError, Graph
from causal_logic.graph.separation import d_separated
from tests.graph import oracle


def implied(graph, names):
    pairs = combinations(sorted(names), 2)
    return frozenset(
        (a, b, z) for a, b in pairs for z in oracle.subsets(set(names) - {a, b}) if d_separated(graph, a, b, z)
    )


def orientations(graph):
    for edges in product(*((edge, edge[::-1]) for edge in graph.edges)):
        try:
            yield Graph(edges, nodes=graph.nodes)
        except CycleError:
            continue


def test_equivalent_dags_and_the_cpdag_equal_brute_force():
    rng = random.Random(8)
    larger = (oracle.random_graph(rng, 5, arcs=0, latent=0) for _ in range(40))
    for graph in (*oracle.every_graph(4, bidirected=False), *(g for g in larger if len(g.edges) < 8)):
        model = implied(graph, graph.nodes)
        same = {other for other in orientations(graph) if implied(other, graph.nodes) == model}
        assert oracle.once(equivalent_dags(graph)) == same
        assert set(cpdag(graph).directed) == set.intersection(*(set(other.edges) for other in same))
        assert {other for other in orientations(graph) if markov_equivalent(graph, other)} == same


def test_equivalence_with_hidden_causes_equals_brute_force():
    rng, agreed = random.Random(9), defaultdict(int)
    for _ in range(700):
        graph = oracle.random_graph(rng, 5, arcs=0.25, latent=0)
        if not graph.edges:
            continue
        edge, *edges = rng.sample(graph.edges, len(graph.edges))
        other = Graph(
            [*edges, ("U", edge[0]), ("U", edge[1])], nodes=graph.nodes, bidirected=graph.bidirected, latent="U"
        )
        odd, witness = implied(graph, graph.nodes) ^ implied(other, graph.nodes), difference(graph, other)
        assert (*sorted(witness[:2]), frozenset(witness.given)) in odd if odd else witness is None
        agreed[not odd] += 1
    assert min(agreed[True], agreed[False]) > 100


def test_the_projection_keeps_separations_and_causes():
    for graph in oracle.small_graphs(300, latent=0.35):
        projection = graph.projection()
        assert set(projection.nodes) == set(graph.nodes) - graph.latent
        assert implied(projection, projection.nodes) == implied(graph, projection.nodes)
        edges, arcs = set(), set()
        for a, b in product(projection.nodes, repeat=2):
            for path in oracle.all_paths(graph, {a}, {b}):
                if a != b and set(path.nodes[1:-1]) <= graph.latent and not path.colliders:
                    edges |= {(a, b)} if path.causal else set()
                    arcs |= {(a, b)} if path.arrows[0] != "->" and path.arrows[-1] != "<-" else set()
        assert projection == Graph(edges, nodes=projection.nodes, bidirected=arcs)


def test_refusals():
    with pytest.raises(SourceError, match="A <-> B"):
        cpdag(Graph(bidirected=[("A", "B")]))
    with pytest.raises(SourceError, match="B is measured in only one"):
        markov_equivalent(Graph([("A", "B")]), Graph([("A", "C")]))
