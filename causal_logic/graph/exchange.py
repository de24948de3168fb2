"""To and from networkx."""

from __future__ import annotations

from collections import Counter
from collections.abc import Mapping
from typing import TYPE_CHECKING

from causal_logic.errors import SourceError
from causal_logic.graph.graph import Graph

if TYPE_CHECKING:
    import networkx


def is_on(value: object) -> bool:
    """Whether an attribute's value, as a file or a program wrote it, means yes."""
    return str(value).casefold() not in ("no", "false", "0", "none")


def is_latent(attributes: Mapping[str, object]) -> bool:
    """Whether a node's attributes mark it as not measured, in this package's way or in DoWhy's."""
    return (
        any(is_on(attributes.get(key)) for key in ("latent", "unobserved", "hidden"))
        or not is_on(attributes.get("observed", True))
        or str(attributes.get("label")).casefold() == "unobserved confounders"
    )


def is_bidirected(attributes: Mapping[str, object]) -> bool:
    return is_on(attributes.get("bidirected")) or str(attributes.get("dir")).casefold() == "both"


def to_networkx(graph: Graph) -> networkx.DiGraph:
    import networkx

    result = networkx.DiGraph()
    result.add_nodes_from((v, {"latent": True, "observed": "no"} if v in graph.latent else {}) for v in graph.nodes)
    result.add_edges_from(graph.edges)
    for a, b in graph.bidirected:
        cause = f"{a}<->{b}"
        while cause in result:
            cause += "'"
        result.add_node(cause, latent=True, observed="no", bidirected=True)
        result.add_edges_from([(cause, a), (cause, b)])
    return result


def from_networkx(graph: networkx.DiGraph) -> Graph:
    if not hasattr(graph, "is_directed"):
        raise SourceError(f"expected a networkx graph, not a {type(graph).__name__}")
    if not graph.is_directed():
        raise SourceError("the graph is undirected, so it does not say what causes what")
    for name, count in Counter(map(str, graph)).most_common(1):
        if count > 1:
            raise SourceError(f"{count} nodes of the graph have the name {name}")
    causes = {
        v: [str(child) for child in graph.successors(v)]
        for v, marks in graph.nodes(data=True)
        if is_bidirected(marks) and (graph.in_degree(v), graph.out_degree(v)) == (0, 2)
    }
    nodes = {str(v): marks for v, marks in graph.nodes(data=True) if v not in causes}
    edges = [([str(a), str(b)], is_bidirected(marks)) for a, b, marks in graph.edges(data=True) if a not in causes]
    return Graph(
        [edge for edge, both in edges if not both],
        nodes=nodes,
        bidirected=[*causes.values(), *(edge for edge, both in edges if both)],
        latent=[v for v, marks in nodes.items() if is_latent(marks)],
    )
