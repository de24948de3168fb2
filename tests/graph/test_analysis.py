import random
from itertools import combinations, permutations

import numpy as np
import pytest

from causal_logic.errors import SourceError
from causal_logic.graph.analysis import frontdoor_sets, independencies, instruments, markov_blanket, paths, separators
from causal_logic.graph.graph import Graph
from causal_logic.graph.separation import d_separated
from tests.graph import oracle


def separating_sets(graph, x, y):
    return {z for z in oracle.subsets(set(graph.nodes) - graph.latent - x - y) if d_separated(graph, x, y, z)}


def test_separators_equal_brute_force(either_search):
    rng = random.Random(4)
    for graph, x, y, rest in oracle.questions(900):
        must, never = oracle.constraints(rng, rest)
        valid = {z for z in separating_sets(graph, x, y) if must <= z and not never & z}
        assert oracle.once(separators(graph, x, y, sets="all", must=must, never=never)) == valid
        assert oracle.once(separators(graph, x, y, must=must, never=never)) == oracle.minimal(valid)


def test_minimal_separators_of_larger_graphs():
    rng, most = random.Random(5), 0
    for _ in range(40):
        graph = oracle.random_graph(rng, 12, arcs=0.03, latent=0.05)
        x, y = max(permutations(graph.order[-4:], 2), key=lambda pair: len(list(separators(graph, *pair))))
        found = oracle.once(separators(graph, x, y))
        assert found == oracle.minimal(separating_sets(graph, {x}, {y}))
        most = max(most, len(found))
    assert most > 5


def test_independencies_and_blankets_equal_brute_force():
    for graph in oracle.small_graphs(150):
        measured = [v for v in graph.nodes if v not in graph.latent]
        wanted = {
            (a, b, z) for a, b in combinations(measured, 2) for z in oracle.minimal(separating_sets(graph, {a}, {b}))
        }
        assert oracle.once((a, b, frozenset(z)) for a, b, z in independencies(graph)) == wanted
        for v in graph.nodes:
            others = set(measured) - {v}
            shields = {z for z in oracle.subsets(others) if d_separated(graph, v, others - z, z)}
            assert {markov_blanket(graph, v)} == oracle.minimal(shields)


def test_paths_equal_brute_force_and_come_shortest_first():
    for graph, x, y, rest in oracle.questions(500):
        given = set(rest[: len(rest) // 2])
        wanted = {(path, oracle.is_open(graph, path, given)) for path in oracle.all_paths(graph, x, y)}
        found = list(paths(graph, x, y, given))
        assert oracle.once(marked[:2] for marked in found) == wanted
        assert found == sorted(found, key=lambda marked: len(marked.path.nodes))
        assert oracle.once(paths(graph, x, y, given, only_open=True)) == {marked for marked in found if marked.open}


def test_paths_do_not_wander_into_dead_ends():
    maze = list(combinations(["X", "M", *(f"v{i}" for i in range(40))][1:], 2))
    found, complete = paths(Graph([("X", "M"), ("M", "Y"), *maze]), "X", "Y").take()
    assert ([str(marked.path) for marked in found], complete) == (["X -> M -> Y"], True)


def test_instruments_equal_brute_force(either_search):
    rng = random.Random(6)
    for graph in oracle.small_graphs(1500, arcs=0.15):
        x, y = sorted(rng.sample(graph.order[-3:], 2), key=graph.order.index)
        must, never = oracle.constraints(rng, [v for v in graph.nodes if v not in (x, y)])
        cut = oracle.without_edges_from(graph, x)
        usable = set(graph.nodes) - oracle.below(graph, x) - graph.latent - never - {y}
        wanted = set()
        for z in usable:
            sets = [w for w in oracle.subsets(usable - {z}) if must <= w and d_separated(cut, z, y, w)]
            wanted |= {(z, w) for w in oracle.minimal([w for w in sets if not d_separated(graph, z, x, w)])}
        assert oracle.once(instruments(graph, x, y, must=must, never=never)) == wanted, (graph, x, y, must, never)
        nearest = oracle.once(instruments(graph, x, y, must=must, never=never, nearest=True))
        assert nearest <= wanted
        assert must or bool(nearest) == bool(wanted)


def test_an_instrument_may_need_a_collider_opened():
    graph = Graph([("Z", "C"), ("X", "Y")], bidirected=[("C", "X"), ("X", "Y")])
    assert set(instruments(graph, "X", "Y")) == {("C", frozenset()), ("Z", frozenset("C"))}
    with pytest.raises(SourceError, match="one treatment"):
        instruments(graph, ["X", "Z"], "Y")


def frontdoor_covariates(graph, x, y, mediators):
    if any(path.causal and not mediators & set(path.nodes) for path in oracle.all_paths(graph, x, y)):
        return set()
    first, second = oracle.without_edges_from(graph, x), oracle.without_edges_from(graph, mediators)
    pool = set(graph.nodes) - oracle.below(graph, x) - graph.latent - y
    return {
        w
        for w in oracle.subsets(pool)
        if d_separated(first, x, mediators, w) and d_separated(second, mediators, y, w | x)
    }


def test_frontdoor_sets_equal_brute_force_and_give_the_effect():
    rng, count = np.random.default_rng(2), 0
    for graph, x, y, _ in oracle.questions(1200, arcs=0.08):
        between = {v for path in oracle.all_paths(graph, x, y) if path.causal for v in path.nodes} - x - y
        valid = {m: w for m in oracle.subsets(between - graph.latent) if (w := frontdoor_covariates(graph, x, y, m))}
        assert oracle.once(m for m, _ in frontdoor_sets(graph, x, y)) == oracle.minimal(valid)
        found = list(frontdoor_sets(graph, x, y, minimal=False))
        assert oracle.once(m for m, _ in found) == set(valid)
        for m, w in found:
            assert w in oracle.minimal(valid[m])
            law, count = oracle.binary_law(graph, rng), count + bool(m and w)
            inner = oracle.total(law(y, given=x | m | w) * law(x, given=w), graph, x)
            assert np.allclose(oracle.total(law(w) * law(m, given=x | w) * inner, graph, m | w), law(y, do=x))
    assert count > 5
