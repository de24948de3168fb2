"""The statements that dagitty and DOT have in common: chains of nodes and groups, with attributes."""

from __future__ import annotations

import re
from collections.abc import Collection
from functools import cache
from typing import Any, NamedTuple, TypeAlias

import lark

from causal_logic import limits
from causal_logic.formats.sketch import Sketch
from causal_logic.grammars import load_parser

Attributes: TypeAlias = dict[str, str]  # keys in lower case; a key written alone has the value "true"


class Group(NamedTuple):
    statements: list[Statement]
    header: lark.Token | None = None  # of a whole graph, such as `dag {`


class Chain(NamedTuple):
    """Ends with an edge between each two, or one end alone."""

    parts: list[lark.Token | Group]
    attributes: Attributes


class Defaults(NamedTuple):
    target: str  # "node", "edge" or "graph"
    attributes: Attributes


Statement: TypeAlias = Chain | Group | Defaults | lark.Token  # the last is a run of plain lines

_QUOTED = re.compile(r'"((?:[^"\\]|\\.)*+)"', re.DOTALL)
_WORD = re.compile(r"\w+")
_PLAIN_EDGE = re.compile(r"\b(\w++) *+(->) *+(\w++)")
_ESCAPE = re.compile(r'\\(?:(["\\])|\n)')


def unquote(name: str) -> str:
    if name[0] == '"':
        return _ESCAPE.sub(r"\1", "".join(_QUOTED.findall(name))) if "\\" in name or "+" in name else name[1:-1]
    return name[1:-1] if name[0] == "<" else name[:]


def offset(token: lark.Token) -> int:
    return token.start_pos or 0


class _Statements(lark.Transformer[lark.Token, Any]):
    start = list

    def wrapper(self, children: list[Any]) -> Group:
        return Group([child for child in children[1:] if getattr(child, "type", "") != "NAME"], children[0])

    def group(self, statements: list[Statement]) -> Group:
        return Group(statements)

    def nodes(self, names: list[lark.Token]) -> Group:
        return Group([Chain([name], {}) for name in names])

    def chain(self, children: list[Any]) -> Chain:
        return Chain(children, children.pop() if isinstance(children[-1], dict) else {})

    def setting(self, _: object) -> Defaults:
        return Defaults("graph", {})

    def defaults(self, children: list[Any]) -> Defaults:
        return Defaults(children[0].lower(), children[1])

    def attributes(self, pairs: list[tuple[str, str]]) -> Attributes:
        return dict(pairs)

    def attribute(self, names: list[lark.Token]) -> tuple[str, str]:
        return unquote(names[0]).lower(), unquote(names[1]) if names[1:] else "true"


@cache
def parser(grammar: str) -> lark.Lark:
    return load_parser(grammar, transformer=_Statements())


class ChainReader:
    """Draws statements into a sketch. A format says what its attributes and its edges mean."""

    def __init__(self, sketch: Sketch) -> None:
        self.sketch = sketch

    def mark(self, name: str, attributes: Attributes) -> None:
        raise NotImplementedError

    def arrow(self, edge: str, at: int, attributes: Attributes) -> str | None:
        """The edge as "->", "<-" or "<->", or None to leave it out."""
        raise NotImplementedError

    def draw(self, statements: list[Statement], inherited: dict[str, Attributes], depth: int = 0) -> dict[str, None]:
        """Returns the names mentioned. `inherited` holds the default attributes of nodes and edges."""
        limits.require_within(limits.NESTING, depth, "levels of braces")
        defaults, mentioned = dict(inherited), dict[str, None]()
        for statement in statements:
            if isinstance(statement, Chain):
                for names in self._chain(statement, defaults, depth):
                    mentioned.update(names)
            elif isinstance(statement, lark.Token):
                mentioned.update(self._plain(statement, defaults))
            elif isinstance(statement, Defaults):
                defaults[statement.target] = defaults.get(statement.target, {}) | statement.attributes
            elif header := statement.header:
                hint = "keep one graph in a file, with nothing before or after it"
                raise self.sketch.fault("a graph begins here, among other text", offset(header), len(header), hint)
        return mentioned

    def _chain(self, chain: Chain, defaults: dict[str, Attributes], depth: int) -> list[dict[str, None]]:
        parts, attributes = chain
        ends = [
            self.draw(end.statements, defaults, depth + 1)
            if isinstance(end, Group)
            else {self._node(end, offset(end), defaults): None}
            for end in parts[::2]
        ]
        if len(ends) == 1 and attributes:
            for name in ends[0]:
                self.mark(name, attributes)
        for left, edge, right in zip(ends, parts[1::2], ends[1:], strict=False):
            assert not isinstance(edge, Group)
            self._edge(left, edge, right, offset(edge), defaults.get("edge", {}) | attributes)
        return ends

    def _plain(self, lines: lark.Token, defaults: dict[str, Attributes]) -> dict[str, None]:
        start = offset(lines)
        names = {word: self._node(word, start, defaults) for word in dict.fromkeys(_WORD.findall(lines))}
        for edge in _PLAIN_EDGE.finditer(lines):
            self._edge([names[edge[1]]], "->", [names[edge[3]]], start + edge.start(2), defaults.get("edge", {}))
        return dict.fromkeys(names.values())

    def _node(self, written: str, at: int, defaults: dict[str, Attributes]) -> str:
        known = len(self.sketch.nodes)
        name = self.sketch.node(unquote(written), at)
        if "node" in defaults and len(self.sketch.nodes) > known:
            self.mark(name, defaults["node"])
        return name

    def _edge(self, left: Collection[str], edge: str, right: Collection[str], at: int, attributes: Attributes) -> None:
        if arrow := self.arrow(edge, at, attributes) if attributes or edge != "->" else edge:
            tails, heads = (right, left) if arrow == "<-" else (left, right)
            self.sketch.join(tails, heads, at, both_ways=arrow == "<->")
