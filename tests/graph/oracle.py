"""Small graphs, and the definitions written out by brute force."""

import math
import random
from functools import cache
from itertools import chain, combinations, product

import numpy as np
from hypothesis import settings
from hypothesis import strategies as st

from causal_logic.graph.graph import Graph
from causal_logic.graph.path import Path

quick = settings(max_examples=150, derandomize=True, deadline=None, database=None)


def subsets(items):
    items = sorted(items)
    return [frozenset(c) for c in chain.from_iterable(combinations(items, k) for k in range(len(items) + 1))]


def minimal(sets):
    return {s for s in sets if not any(t < s for t in sets)}


def every_graph(size, bidirected=True):
    """All graphs whose topological order is A, B, C, ..."""
    names = "ABCDEFG"[:size]
    pairs = list(combinations(names, 2))
    for edges, arcs in product(subsets(pairs), subsets(pairs) if bidirected else [()]):
        yield Graph(edges, nodes=list(names), bidirected=arcs)


def random_graph(rng, size, arcs=0.12, latent=0.12):
    names = rng.sample("ABCDEFGHIJKLMNOPQRSTUVWXYZ"[:size], size)
    pairs, density = list(combinations(names, 2)), rng.uniform(1, 3.5) / size
    return Graph(
        [pair for pair in pairs if rng.random() < density],
        nodes=sorted(names),
        bidirected=[pair for pair in pairs if rng.random() < arcs],
        latent=[v for v in names if rng.random() < latent],
    )


def small_graphs(count, **shares):
    """Every graph of three nodes, every DAG of four, and `count` seeded graphs of up to seven."""
    rng = random.Random(0)
    yield from chain(every_graph(3), every_graph(4, bidirected=False))
    yield from (random_graph(rng, rng.randint(4, 7), **shares) for _ in range(count))


@st.composite
def split_graphs(draw, parts):
    """A graph, and `parts` disjoint sets of its nodes."""
    graph = random_graph(random.Random(draw(st.integers(0, 10**6))), draw(st.integers(parts, 8)))
    part = {v: draw(st.integers(0, parts + 1)) for v in graph.nodes}
    return graph, *({v for v in graph.nodes if part[v] == i} for i in range(parts))


def steps(graph):
    yield from ((a, "->", b) for a, b in graph.edges)
    yield from ((b, "<-", a) for a, b in graph.edges)
    yield from ((a, "<->", b) for pair in graph.bidirected for a, b in (pair, pair[::-1]))


def all_paths(graph, xs, ys):
    """The paths from xs to ys that do not return to xs."""
    edges, todo = list(steps(graph)), [Path((x,), ()) for x in xs]
    for path in todo:
        for a, arrow, b in edges:
            if a == path.nodes[-1] and b not in path.nodes and b not in xs:
                todo.append(Path((*path.nodes, b), (*path.arrows, arrow)))
    return [path for path in todo if path.nodes[-1] in ys]


def below(graph, names):
    found = set(names)
    while more := {b for a, b in graph.edges if a in found} - found:
        found |= more
    return found


def is_open(graph, path, given):
    for before, node, after in zip(path.arrows, path.nodes[1:], path.arrows[1:], strict=False):
        collider = before.endswith(">") and after.startswith("<")
        if not below(graph, [node]) & set(given) if collider else node in given:
            return False
    return True


def separated_by_paths(graph, xs, ys, given):
    return not any(is_open(graph, path, given) for path in all_paths(graph, xs, ys))


def without_edges_from(graph, names):
    edges = [edge for edge in graph.edges if edge[0] not in names]
    return Graph(edges, nodes=graph.nodes, bidirected=graph.bidirected, latent=graph.latent)


def questions(count, **shares):
    """(graph, x, y, the other nodes). In the larger graphs x and y may have two members, and x tends to come first."""
    rng = random.Random(7)
    for graph in small_graphs(count, **shares):
        xs, ys = (rng.choice([1, 1, 1, 2]) if len(graph.nodes) > 4 else 1 for _ in "xy")
        chosen = rng.sample(graph.nodes, xs + ys)
        if rng.random() < 0.8:
            chosen.sort(key=graph.order.index)
        rest = [v for v in graph.nodes if v not in chosen]
        yield graph, set(chosen[:xs]), set(chosen[xs:]), rng.sample(rest, len(rest))


def constraints(rng, names):
    """Variables that must and must not be used; often none."""
    draws = {v: rng.random() for v in names}
    return {v for v in names if draws[v] < 0.08}, {v for v in names if draws[v] > 0.92}


def once(listing):
    """The items of a listing, none of which may come twice."""
    items = list(listing)
    assert len(set(items)) == len(items)
    return set(items)


def total(table, graph, names):
    return table.sum(axis=tuple(graph.nodes.index(v) for v in names), keepdims=True)


def binary_law(graph, rng):
    """`law(names, given, do, ones)` in a random binary model: an array with an axis for each node."""
    causes = [*graph.nodes, *graph.bidirected]
    tables = {}
    for v in causes:
        reads = {a for a, b in graph.edges if b == v} | {pair for pair in graph.bidirected if v in pair}
        p = rng.uniform(0.05, 0.95, [2 if w in reads else 1 for w in causes])
        tables[v] = np.concatenate([1 - p, p], axis=causes.index(v))

    @cache
    def joint(do):
        whole = math.prod((table for v, table in tables.items() if v not in do), start=np.ones([2] * len(causes)))
        return whole.sum(axis=tuple(range(len(graph.nodes), len(causes))))

    def law(names, given=frozenset(), do=frozenset(), ones=()):
        table = total(joint(frozenset(do)), graph, set(graph.nodes) - {*names, *given, *do})
        table = table / total(table, graph, names)
        return table[tuple(slice(1, 2) if v in ones else slice(None) for v in graph.nodes)]

    return law
