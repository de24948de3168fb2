"""Exact models, and the two models that back a refusal."""

import itertools
import random

from harness import Row, cpu_seconds, show

import causal_logic as cl
from causal_logic.testing import exact_model

HIV = """
time k in 0..5
H -> {L[k], D[k]}
{L[..k], A[k-1]} -> A[k]
{A[k-1], L[k-1]} -> L[k]
{L[k], A[k]} -> {C[k], D[k]}; C[k] -> D[k]
latent H; absorbing A[k]; censoring C[k]; event D[k]
regime when_low: A[k] = A[k-1] or L[k] = 0
"""


def random_model(size: int, arcs: int) -> cl.Model:
    """A chain with further short edges, whose first link is confounded."""
    rng, names = random.Random(size), [f"V{i}" for i in range(size)]
    pairs = [(a, b) for i, b in enumerate(names) for a in names[max(0, i - 8) : i]]
    edges = [*itertools.pairwise(names), *rng.sample(pairs, size)]
    return cl.Model(cl.Graph(edges, bidirected=[("V0", "V1"), *rng.sample(pairs, arcs)]))


def rows():
    twelve, hiv = random_model(12, 6), cl.parse(HIV)
    work = {
        "True effect, 12 ternary variables": lambda: exact_model(twelve, levels=3).truth("E[V11(V2=1)]"),
        "Exact table, 12 binary variables": lambda: exact_model(twelve).table(),
        "True risk, six visits": lambda: exact_model(hiv, levels=3).truth("P(D[5](when_low) = 1)"),
        "Exact table, six visits": lambda: exact_model(hiv, levels=3).table(),
        "Long sample of 100,000, six visits": lambda: exact_model(hiv).sample(100_000, long=True),
    }
    for name, call in work.items():
        yield Row(name, cpu_seconds(call))
    for size in (10, 30, 300):
        model, query = random_model(size, size // 2), f"identify E[V{size - 1}(V0=1)] with witness=models"
        yield Row(f"Two models, {size} variables", cpu_seconds(lambda model=model, query=query: model.query(query)))


if __name__ == "__main__":
    show(rows())
