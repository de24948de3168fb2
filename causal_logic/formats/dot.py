"""Reading Graphviz's DOT. An edge means what its arrowheads show."""

from __future__ import annotations

from causal_logic.errors import Place
from causal_logic.formats.chains import Attributes, ChainReader, parser
from causal_logic.formats.diagram import Diagram
from causal_logic.formats.sketch import Sketch

_DIRECTIONS = {"->": "forward", "<-": "back", "<->": "both", "--": "none"}
_ARROWS = {(False, True): "->", (True, False): "<-", (True, True): "<->"}


def read_dot(text: str, place: Place | None = None) -> Diagram:
    sketch = Sketch(text, place)
    (whole,) = sketch.parse(parser("dot"), "DOT")
    _Reader(sketch).draw(whole.statements, {})
    return sketch.diagram()


class _Reader(ChainReader):
    def mark(self, name: str, attributes: Attributes) -> None:
        self.sketch.mark(name, attributes)
        if "pos" in attributes:
            self.sketch.position(name, attributes["pos"], upwards=True)

    def arrow(self, edge: str, at: int, attributes: Attributes) -> str | None:
        if "invis" in attributes.get("style", "").lower():
            self.sketch.warnings["invisible edges only shape a drawing, so they are left out"] = None
            return None
        direction = attributes.get("dir", _DIRECTIONS[edge]).lower()
        tail = attributes.get("arrowtail", "normal").lower() if direction in ("back", "both") else "none"
        head = attributes.get("arrowhead", "normal").lower() if direction in ("forward", "both") else "none"
        if "odot" in (tail, head):
            raise self.sketch.no_dag("a PAG (a partial ancestral graph), by this edge's circle", at, 2)
        if tail == head == "none":
            raise self.sketch.no_dag("a CPDAG or an undirected graph, by this edge with no arrowhead", at, 2)
        return _ARROWS[tail != "none", head != "none"]
