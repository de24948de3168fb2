"""A sketch laid out: outlines, arrows and labels at their final places."""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from typing import NamedTuple

from causal_logic import limits
from causal_logic.graph.graph import Graph
from causal_logic.render.pictures import styles
from causal_logic.render.pictures.geometry import Box, Curve, leaving, polyline, samples
from causal_logic.render.pictures.labels import SIZE, Label, Runs, named, plain, swig_labels, width
from causal_logic.render.pictures.placement import place
from causal_logic.render.pictures.routing import Router
from causal_logic.render.pictures.sketch import Link, Role, Sketch
from causal_logic.render.pictures.styles import Pen

_HEIGHT, _PADDING, _MARGIN = 32.0, 9.0, 6.0
_SPLIT, _WIDE_SPLIT = 4.0, 22.0  # between two halves, and between two that an arrow joins
_KEY_SIZE = 11.0


class Node(NamedTuple):
    name: str
    box: Box
    pen: Pen


class Arrow(NamedTuple):
    curve: Curve  # to the very tips
    pen: Pen
    both_ways: bool = False

    @property
    def head_length(self) -> float:
        return 5.2 + 2.2 * self.pen.width

    def strokes(self) -> Iterator[tuple[Curve, Pen]]:
        """The shaft and the filled heads."""
        curve, length = self.curve, self.head_length
        for _ in range(1 + self.both_ways):
            tip = curve[-1]
            curve = leaving(curve[::-1], Box(tip, 0, 0), 0.7 * length)
            back = (curve[0] - tip) / 0.7
            head = polyline(tip, tip + back * (1 + 0.36j), tip + back * 0.74, tip + back * (1 - 0.36j), tip)
            yield head, Pen(self.pen.colour, 0, fill=self.pen.colour)
        yield curve, self.pen


class Text(NamedTuple):
    """`at` is on the baseline. There the base ends and its scripts begin, so that they meet in any font."""

    label: Label
    at: complex
    align: str  # "end" for a label with scripts, "middle" for one without, and "start" in the key
    size: float = SIZE


class Scene(NamedTuple):
    """Arrows lie beneath nodes, and text on top. `low` and `high` are the corners of the paper."""

    arrows: list[Arrow]
    nodes: list[Node]
    texts: list[Text]
    low: complex = 0j
    high: complex = 0j

    def strokes(self) -> Iterator[tuple[Curve, Pen]]:
        for arrow in self.arrows:
            yield from arrow.strokes()
        yield from ((node.box.outline(), node.pen) for node in self.nodes)


def compose(sketch: Sketch, *, key: bool = True) -> Scene:
    graph, swig, links = sketch.graph, sketch.swig, sketch.links
    limits.require_within(limits.DRAWN, len(graph.nodes) + len(links), "nodes and edges to draw")
    labels, world = swig_labels(swig) if swig else ({name: named(name) for name in graph.nodes}, "")
    assigned = {name: half for half, name in sketch.treatment_of.items() if name in graph}
    rule_edges = set(swig.rule_edges if swig else ())
    marks: dict[Role, frozenset[str]] = {"latent": graph.latent, "assigned": frozenset(assigned.values())}
    roles = {node: [role for role, nodes in {**marks, **sketch.roles}.items() if node in nodes] for node in graph.nodes}

    boxes = {node: _box(labels[node], square=bool(styles.SQUARE.intersection(roles[node]))) for node in graph.nodes}
    sizes = {name: complex(boxes[name].width, _HEIGHT) for name in sketch.source.nodes if name in graph}
    for name, half in assigned.items():
        gap = _WIDE_SPLIT if (name, half) in rule_edges else _SPLIT
        boxes[name], boxes[half] = _halves(boxes[name], boxes[half], gap)
        sizes[name] = complex(boxes[name].width + gap + boxes[half].width, _HEIGHT)
    variable = {name: name for name in sizes} | sketch.treatment_of
    between = [(variable[tail], variable[head]) for tail, head in graph.edges if variable[tail] != variable[head]]
    centres, detours = place(Graph(between, nodes=list(sizes), latent=graph.latent), sizes, sketch.positions)
    boxes = {node: box.moved(centres[variable[node]]) for node, box in boxes.items()}

    router = Router(boxes, {**assigned, **sketch.treatment_of}, len(links))
    arrows = []
    for link in sorted(
        links, key=lambda link: (link.bidirected, abs(boxes[link.tail].centre - boxes[link.head].centre))
    ):
        curve = router.route(link, None if link.bidirected else detours.get((link.tail, link.head)))
        arrows.append(Arrow(curve, _arrow_pen(link, sketch, link[:2] in rule_edges), link.bidirected))
    arrows.sort(key=lambda arrow: arrow.pen.colour == styles.VERMILION)
    nodes = [Node(node, box, styles.node_pen(roles[node])) for node, box in boxes.items()]
    scene = _framed(Scene(arrows, nodes, [_inside(labels[node], box) for node, box in boxes.items()]))
    return _with_key(scene, _key_entries(sketch, world)) if key else scene


def _box(label: Label, *, square: bool) -> Box:
    return Box(0j, max(_HEIGHT, sum(label.widths) + 2 * _PADDING - 4), _HEIGHT, not square, not square)


def _halves(random: Box, assigned: Box, gap: float) -> tuple[Box, Box]:
    """The two halves of a split node, side by side around the origin."""
    left = random._replace(centre=complex(-(assigned.width + gap) / 2), round_right=False)
    return left, assigned._replace(centre=complex((random.width + gap) / 2), round_left=False)


def _arrow_pen(link: Link, sketch: Sketch, by_rule: bool) -> Pen:
    usual = styles.RULE_ARROW if by_rule else styles.HIDDEN_ARROW if link.tail in sketch.source.latent else styles.ARROW
    pen = styles.BIDIRECTED if link.bidirected else usual
    return styles.stressed(pen) if link in sketch.stressed else pen


def _inside(label: Label, box: Box) -> Text:
    base, scripts = label.widths
    middle = box.centre + complex(1.5 * (box.round_left - box.round_right), 0.33 * SIZE)
    return Text(label, middle + (base - scripts) / 2, "end") if scripts else Text(label, middle, "middle")


def _framed(scene: Scene) -> Scene:
    points = [corner for node in scene.nodes for corner in node.box.corners] or [0j]
    for arrow in scene.arrows:
        points += samples(arrow.curve, abs(arrow.curve[0] - arrow.curve[-1]) / 12 + 1)
    xs, ys, margin = [p.real for p in points], [p.imag for p in points], complex(_MARGIN, _MARGIN)
    return scene._replace(low=complex(min(xs), min(ys)) - margin, high=complex(max(xs), max(ys)) + margin)


def _key_entries(sketch: Sketch, world: str) -> Iterator[tuple[Role | Pen | None, Runs]]:
    """A sample of each mark, as a node's role or an arrow's pen, with the words for it."""
    for mark, words in sketch.key.items():
        yield styles.stressed(styles.ARROW) if mark == "path" else mark, (plain(words),)
    if sketch.swig and sketch.swig.rule_edges:
        yield styles.RULE_ARROW, (plain("read by the rule"),)
    if world:
        yield None, (*named("g").base, plain(" is " + (world if len(world) < 80 else f"{world[:77]}…")))
    if sketch.times:
        yield None, (plain(f"only times {sketch.times[0]} to {sketch.times[-1]} are shown"),)


def _with_key(scene: Scene, entries: Iterable[tuple[Role | Pen | None, Runs]]) -> Scene:
    """With the entries in a line or two beneath."""
    arrows, nodes, texts, high = [*scene.arrows], [*scene.nodes], [*scene.texts], scene.high
    left = scene.low.real + _MARGIN
    at = complex(left, high.imag + 14)
    for sample, words in entries:
        indent = 32 if isinstance(sample, Pen) else 18 if sample else 0
        room = indent + width(words, _KEY_SIZE)
        if at.real > left and at.real + room > high.real:
            at = complex(left, at.imag + 18)
        if isinstance(sample, Pen):
            arrows.append(Arrow(polyline(at, at + 26), sample))
        elif sample:
            rounded = sample not in styles.SQUARE
            nodes.append(Node("", Box(at + 6, 12, 12, rounded, rounded), styles.node_pen([sample])))
        texts.append(Text(Label(words), at + complex(indent, 0.33 * _KEY_SIZE), "start", _KEY_SIZE))
        high = complex(max(high.real, at.real + room + _MARGIN), at.imag + 8 + _MARGIN)
        at += room + 14
    return Scene(arrows, nodes, texts, scene.low, high)
