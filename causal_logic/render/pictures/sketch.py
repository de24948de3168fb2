"""What a picture shows: a graph or a SWIG, and the marks on it."""

from __future__ import annotations

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Literal, NamedTuple, TypeAlias

from causal_logic.formula.names import split_time
from causal_logic.graph.graph import Graph
from causal_logic.graph.path import Path
from causal_logic.question.swig import Swig

Role: TypeAlias = Literal[
    "latent", "assigned", "subject", "given", "selected", "mediator", "instrument", "culprit", "core"
]


class Link(NamedTuple):
    tail: str
    head: str
    bidirected: bool = False


@dataclass(frozen=True)
class Sketch:
    """`roles` gives the nodes that have each role, and `key` the words for it; the key of `stressed` is "path"."""

    source: Graph
    swig: Swig | None = None
    positions: Mapping[str, tuple[float, float]] = field(default_factory=dict)
    roles: Mapping[Role, frozenset[str]] = field(default_factory=dict)
    stressed: frozenset[Link] = frozenset()  # a bidirected link is here both ways round
    key: Mapping[Role | Literal["path"], str] = field(default_factory=dict)
    times: range | None = None  # only these are shown

    @cached_property
    def graph(self) -> Graph:
        """What is shown."""
        whole = self.swig.graph if self.swig else self.source
        if self.times is None:
            return whole
        kept = {node for node in whole.nodes if (time := self.time_of(node)) is None or time in self.times}
        edges, bidirected = (filter(kept.issuperset, pairs) for pairs in (whole.edges, whole.bidirected))
        nodes = [node for node in whole.nodes if node in kept]
        return Graph(edges, nodes=nodes, bidirected=bidirected, latent=whole.latent & kept)

    @cached_property
    def treatment_of(self) -> dict[str, str]:
        """For each assigned half, its treatment."""
        return {half: name for name, half in self.swig.assigned.items()} if self.swig else {}

    @property
    def essence(self) -> object:
        """What two sketches that look alike share."""
        return replace(self, swig=None), self.swig and self.swig.labels

    def time_of(self, node: str) -> int | None:
        return split_time(self.treatment_of.get(node, node))[1]

    @property
    def links(self) -> list[Link]:
        return [*(Link(*edge) for edge in self.graph.edges), *(Link(*ends, True) for ends in self.graph.bidirected)]

    def marked(self, role: Role, nodes: Iterable[str], words: str = "") -> Sketch:
        chosen = frozenset(node for node in nodes if node in self.graph)
        if not chosen:
            return self
        return replace(self, roles={**self.roles, role: chosen}, key={**self.key, role: words} if words else self.key)

    def stressing(self, links: Iterable[Link], words: str) -> Sketch:
        stressed = frozenset(way for link in links for way in _ways(link))
        return replace(self, stressed=stressed, key={**self.key, "path": words} if stressed and words else self.key)

    def along(self, paths: Iterable[Path], words: str) -> Sketch:
        """With these paths stressed."""
        steps = (step for path in paths for step in zip(path.nodes, path.arrows, path.nodes[1:], strict=False))
        return self.stressing((Link(b, a) if way == "<-" else Link(a, b, way == "<->") for a, way, b in steps), words)


def _ways(link: Link) -> tuple[Link, ...]:
    return (link, Link(link.head, link.tail, True)) if link.bidirected else (link,)
