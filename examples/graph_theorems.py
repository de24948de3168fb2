"""Confirm a theorem and refute a conjecture with `causal_logic.testing`. Run it with python or pytest."""

import pytest
from hypothesis import HealthCheck, Phase, assume, given, settings
from hypothesis import strategies as st

import causal_logic as cl
from causal_logic.testing import exact_model
from causal_logic.testing.strategies import disjoint_sets, graphs

SEEDED = settings(derandomize=True, database=None, deadline=None, phases=[Phase.generate, Phase.shrink])


def bias(graph, treatment, outcome, covariates):
    """How far the standardised risk lies from the true risk under treatment, in a random model of the graph."""
    model = exact_model(graph, seed=1)
    law = model.joint(treatment, outcome, *sorted(covariates))
    standardised = (law[1, 1] / law[1].sum(axis=0) * law.sum(axis=(0, 1))).sum()
    return abs(standardised - model.truth(f"E[{outcome}({treatment}=1)]"))


@SEEDED
@given(graphs(min_size=2, max_size=6), st.data())
def test_theorem(graph, data):
    """If a treatment has no hidden cause, adjusting for its parents removes all confounding."""
    treatment, outcome = sorted(map(min, data.draw(disjoint_sets(graph, 1, 1))), key=graph.order.index)
    arcs = [arc for arc in graph.bidirected if treatment not in arc]
    unconfounded = cl.Graph(graph.edges, nodes=graph.nodes, bidirected=arcs)
    assert bias(unconfounded, treatment, outcome, graph.parents(treatment)) < 1e-12


@settings(SEEDED, max_examples=1000, suppress_health_check=[HealthCheck.filter_too_much])
@given(graphs(min_size=3, max_size=5), st.data())
def conjecture(graph, data):
    """Where there is no confounding, it does no harm to adjust for variables that come before the treatment."""
    *ends, covariates = data.draw(disjoint_sets(graph, 1, 1, 1))
    treatment, outcome = sorted(map(min, ends), key=graph.order.index)
    assume(graph.descendants([treatment, outcome]).isdisjoint(covariates))
    assume(bias(graph, treatment, outcome, []) < 1e-12)
    assert bias(graph, treatment, outcome, covariates) < 1e-12


def test_conjecture_is_false():
    with pytest.raises(AssertionError) as failure:
        conjecture()
    print("The conjecture fails on:", *failure.value.__notes__, sep="\n")


if __name__ == "__main__":
    test_theorem()
    print("The theorem held on every graph tried.")
    test_conjecture_is_false()
