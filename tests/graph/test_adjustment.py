import random
from itertools import islice

import numpy as np
import pytest

from causal_logic.errors import SourceError
from causal_logic.graph.adjustment import (
    adjustment_flaw,
    adjustment_sets,
    minimal_adjustment_set,
    optimal_adjustment_set,
)
from causal_logic.graph.graph import Graph
from tests.graph import oracle


def valid_sets(graph, x, y, direct=False):
    """The adjustment criterion, path by path."""
    paths = oracle.all_paths(graph, x, y)
    effect = [path for path in paths if path.causal and (path.nodes[1] in y or not direct)]
    forbidden = oracle.below(graph, y if direct else {v for path in effect for v in path.nodes[1:]})
    biasing = [path for path in paths if path not in effect]
    pool = set(graph.nodes) - forbidden - graph.latent - x - y
    return {z for z in oracle.subsets(pool) if not any(oracle.is_open(graph, path, z) for path in biasing)}


@pytest.mark.parametrize("direct", [False, True])
def test_every_listing_equals_brute_force(direct, either_search):
    rng = random.Random(3)
    for graph, x, y, rest in oracle.questions(900):
        must, never = oracle.constraints(rng, rest)
        options = {"must": must, "never": never, "direct": direct}
        valid = {z for z in valid_sets(graph, x, y, direct) if must <= z and not never & z}
        assert oracle.once(adjustment_sets(graph, x, y, sets="all", **options)) == valid
        assert oracle.once(adjustment_sets(graph, x, y, **options)) == oracle.minimal(valid)
        costs = {v: rng.choice([0, 0.1, 1, 2.5, 7]) for v in rest}
        for choice, cost in (({"sets": "smallest"}, len), ({"costs": costs}, lambda z: sum(map(costs.get, z)))):  # noqa: B023
            found = list(adjustment_sets(graph, x, y, **choice, **options))
            assert set(found) <= oracle.minimal(valid)
            assert [cost(z) for z in found] == pytest.approx(sorted(map(cost, valid))[:1])
        if not direct:
            assert minimal_adjustment_set(graph, x, y, must=must, never=never) in (oracle.minimal(valid) or {None})
        if not direct and len(x | y) == 2:
            assert minimal_adjustment_set(graph, *x, *y) in (oracle.minimal(valid_sets(graph, x, y)) or {None})


@pytest.mark.parametrize("direct", [False, True])
def test_one_set_is_judged_with_a_true_witness(direct):
    for graph, x, y, rest in oracle.questions(300):
        valid, edges = valid_sets(graph, x, y, direct), set(oracle.steps(graph))
        for z in oracle.subsets(rest):
            flaw = adjustment_flaw(graph, x, y, z, direct=direct)
            assert (flaw is None) == (z in valid)
            if flaw and flaw.path:
                assert set(zip(flaw.path.nodes, flaw.path.arrows, flaw.path.nodes[1:], strict=False)) <= edges
                assert flaw.variable in z & {*flaw.path.nodes} if flaw.variable else oracle.is_open(graph, flaw.path, z)


@pytest.mark.parametrize("external", [False, True])
def test_under_selection_a_set_is_valid_exactly_when_its_number_is_right(external):
    rng = np.random.default_rng(0)
    for graph, x, y, rest in oracle.questions(250, latent=0):
        if not rest:
            continue
        s, *rest = rest
        law = oracle.binary_law(graph, rng)
        truth = law(y, do=x)
        right = set()
        for z in oracle.subsets(rest):
            weights = law(z) if external else law(z, given={s}, ones={s})
            adjusted = oracle.total(law(y, given=x | z | {s}, ones={s}) * weights, graph, z)
            if np.allclose(adjusted, truth, rtol=0, atol=1e-11):
                right.add(z)
            assert (adjustment_flaw(graph, x, y, z, selected=s, external=external) is None) == (z in right), (
                graph,
                x,
                y,
                s,
                z,
            )
        assert oracle.once(adjustment_sets(graph, x, y, sets="all", selected=s, external=external)) == right
        assert oracle.once(adjustment_sets(graph, x, y, selected=s, external=external)) == oracle.minimal(right)


def variances(graph, x, y, sets, rng, models=200):
    """The asymptotic variance of least squares for each set, in random linear models."""
    causes = [(f"{a}{b}", end) for a, b in graph.bidirected for end in (a, b)]
    dag = Graph([*graph.edges, *causes], nodes=graph.nodes)
    at, size = {v: i for i, v in enumerate(dag.nodes)}, len(dag.nodes)
    weights = np.zeros((models, size, size))
    for tail, head in dag.edges:
        weights[:, at[head], at[tail]] = rng.choice([-1, 1], models) * np.exp(rng.normal(0, 1, models))
    mixing = np.linalg.inv(np.eye(size) - weights) * np.exp(rng.normal(0, 1, (models, 1, size)))
    covariance = mixing @ mixing.transpose(0, 2, 1)

    def residual(v, given):
        rows = [at[w] for w in (v, *sorted(given))]
        return 1 / np.linalg.inv(covariance[:, rows][:, :, rows])[:, 0, 0]

    return {z: residual(y, z | {x}) / residual(x, z) for z in sets}


def test_the_optimal_set_is_the_one_that_no_valid_set_ever_beats():
    rng, seen = np.random.default_rng(1), set()
    for graph in oracle.small_graphs(700, arcs=0.2):
        for x, y in graph.edges[-2:]:
            valid = set(adjustment_sets(graph, x, y, sets="all"))
            variance = variances(graph, x, y, valid, rng)
            best = {z for z in valid if all((variance[z] <= other * 1.0001).all() for other in variance.values())}
            assert optimal_adjustment_set(graph, x, y) in (best or {None}), (graph, x, y)
            seen.add((bool(valid), bool(best)))
    assert seen == {(True, True), (True, False), (False, False)}


def test_a_listing_is_lazy_and_says_when_it_is_cut():
    graph = Graph([edge for k in range(40) for edge in ((f"P{k}", "X"), (f"P{k}", f"Q{k}"), (f"Q{k}", "Y"))])
    assert len(set(islice(adjustment_sets(graph, "X", "Y"), 5))) == 5
    found, complete = adjustment_sets(graph, "X", "Y").take()
    assert (len(set(found)), complete) == (1000, False)
    one = adjustment_sets(Graph([("X", "Y")]), "X", "Y")
    assert (one.take(1), one.take(0)) == (([frozenset()], True), ([], False))


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"costs": {"L": -1}}, "cost of L"),
        ({"costs": {"L": float("nan")}}, "cost of L"),
        ({"costs": {"l": 1}}, "did you mean L"),
        ({"costs": {}, "sets": "all"}, "cannot go with"),
        ({"sets": "best"}, "sets must be"),
        ({"must": "L", "never": "L"}, "two places"),
    ],
)
def test_bad_options(options, message):
    with pytest.raises(SourceError, match=message):
        adjustment_sets(Graph([("L", "A"), ("A", "Y")]), "A", "Y", **options)


def test_a_rival_that_needs_a_hidden_collider_opened_is_no_rival():
    graph = Graph([("X", "Y"), ("X", "C"), ("U", "G")], bidirected=[("C", "U"), ("U", "Y")], latent="U")
    assert optimal_adjustment_set(graph, "X", "Y") == {"G"}
