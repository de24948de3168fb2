"""What every reader shares: placing a fault in the text, and gathering a diagram piece by piece."""

from __future__ import annotations

import math
import re
from collections.abc import Collection, Mapping
from itertools import pairwise
from typing import Any
from unicodedata import normalize

import lark

from causal_logic import limits
from causal_logic.errors import Place, SourceError
from causal_logic.formats.diagram import Diagram
from causal_logic.graph.exchange import is_latent, is_on
from causal_logic.graph.graph import CycleError, Edge, Graph

ROLES = ("exposure", "outcome", "adjusted", "selected", "latent")

_WHY_NO_DAG = "it stands for a whole class of graphs, and the answers here need one DAG"
_ORIENT = "orient each edge from what you know, and write A <-> B for a hidden common cause"


class Sketch:
    """A diagram being read from `text`, which begins at `origin`. Each `at` is an offset into the text."""

    def __init__(self, text: str, origin: Place | None) -> None:
        self.text, self.origin = text, origin or Place("<text>", 1, 1, 0, "")
        self.nodes: dict[str, None] = {}
        self.edges: dict[Edge, int] = {}
        self.bidirected: dict[Edge, int] = {}
        self.roles: dict[str, dict[str, None]] = {role: {} for role in ROLES}
        self.positions: dict[str, tuple[float, float]] = {}
        self.warnings: dict[str, None] = {}
        self._drawn = 0

    def place(self, at: int, length: int = 1) -> Place:
        start, line = self.text.rfind("\n", 0, at) + 1, self.text.count("\n", 0, at)
        before = "" if line else self.origin.text[: self.origin.column - 1]
        shown = before + self.text[start:].partition("\n")[0]
        return Place(self.origin.file, self.origin.line + line, len(before) + at - start + 1, length, shown)

    def fault(self, message: str, at: int, length: int = 1, hint: str = "") -> SourceError:
        return SourceError(message, self.place(at, length), hint)

    def no_dag(self, kind: str, at: int, length: int) -> SourceError:
        return self.fault(f"this is {kind}, not a DAG: {_WHY_NO_DAG}", at, length, _ORIENT)

    def parse(self, parser: lark.Lark, language: str) -> Any:
        if not self.text.strip():
            raise self.fault("the text is empty, so the graph has no variables", 0)
        try:
            return parser.parse(self.text)
        except lark.UnexpectedInput as error:
            found = getattr(error, "token", None)
            if found is not None and found.type == "$END":
                message = f"the {language} text ends too soon: a bracket is not closed, or an edge has no end"
                raise self.fault(message, max(0, len(self.text.rstrip()) - 1)) from None
            at = error.pos_in_stream or 0
            found = found or self.text[at]
            hint = "a name with signs or spaces in it goes in straight double quotes, which must be closed"
            if re.compile(r"\bdag\s*\{").search(self.text, at):
                hint = "save the text from dag { to its closing brace, alone, in a file whose name ends in .dagitty"
            raise self.fault(f"{found[:40]} cannot stand here in {language}", at, len(found), hint) from None

    def node(self, name: str, at: int) -> str:
        """Add a variable, and return its name in the form in which names are compared."""
        if name not in self.nodes:
            if not name:
                raise self.fault("a variable's name is empty", at)
            self.nodes[name := normalize("NFC", name)] = None
            limits.require_within(limits.VARIABLES, len(self.nodes), "variables")
        return name

    def join(self, tails: Collection[str], heads: Collection[str], at: int, *, both_ways: bool = False) -> None:
        """Add an edge from each tail to each head."""
        self._drawn += len(tails) * len(heads)
        if self._drawn > limits.EDGES:
            limits.require_within(limits.EDGES, self._drawn, "edges", self.place(at))
        edges = self.bidirected if both_ways else self.edges
        for tail in tails:
            if both_ways and tail in heads:
                raise self.fault(f"{tail} <-> {tail} joins a variable to itself", at)
            for head in heads:
                edges[tail, head] = at

    def mark(self, name: str, attributes: Mapping[str, str]) -> None:
        """Give a variable the roles that its attributes name in full, or in DoWhy's way."""
        for role, names in self.roles.items():
            if is_latent(attributes) if role == "latent" else is_on(attributes.get(role)):
                names[name] = None

    def position(self, name: str, written: str, *, upwards: bool = False) -> None:
        """Note a position written as "x,y". The layout changes no answer, so one that is amiss is only a warning."""
        try:
            x, y = map(float, written.rstrip("!").split(",")[:2])
        except ValueError:
            x = y = math.nan
        if math.isfinite(x) and math.isfinite(y):
            self.positions[name] = (x, 0.0 - y if upwards else y)
        else:
            self.warnings[f"the position of {name} is not two numbers, so it is left out"] = None

    def diagram(self) -> Diagram:
        if not self.nodes:
            raise self.fault("the graph has no variables", 0)
        try:
            graph = Graph(self.edges, nodes=self.nodes, bidirected=self.bidirected, latent=self.roles["latent"])
        except CycleError as error:
            raise error.at(self.place(max(self.edges[edge] for edge in pairwise(error.cycle)))) from None
        exposures, outcomes, adjusted, selected, _ = map(tuple, self.roles.values())
        return Diagram(graph, exposures, outcomes, adjusted, selected, self.positions, tuple(self.warnings))
