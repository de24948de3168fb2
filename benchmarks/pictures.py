"""Drawing seeded random graphs and a d-SWIG in each format, through Python and the command line, and writing reports.

The peer is Graphviz alone, through pygraphviz, writing the same graph as SVG. It is left out where it takes minutes.
"""

import random
import tempfile
from functools import partial
from pathlib import Path

import pygraphviz
from harness import Row, cpu_seconds, process, show

import causal_logic as cl
from causal_logic.formats.writing import write_graph

EXAMPLES = Path(__file__).parents[1] / "examples"


def random_graph(nodes, edges):
    chance, pairs = random.Random(1), set()
    while len(pairs) < edges:
        pairs.add(tuple(f"V{end}" for end in sorted(chance.sample(range(nodes), 2))))
    return cl.Graph(pairs)


def svg(subject, query=None):
    return cl.draw(subject, query).svg()


def graphviz_svg(graph):
    drawing = pygraphviz.AGraph(directed=True, rankdir="LR")
    drawing.add_edges_from(graph.edges)
    return drawing.draw(format="svg", prog="dot")


def rows():
    for nodes, edges in ((10, 15), (100, 150), (100, 300), (100, 600), (100, 4950), (1000, 2000), (10_000, 19_000)):
        graph = random_graph(nodes, edges)
        theirs = cpu_seconds(partial(graphviz_svg, graph)) if edges <= 600 else None
        ours = cpu_seconds(partial(svg, graph))
        yield Row(f"SVG of {nodes:,} nodes and {edges:,} edges", ours, "dot", theirs, "1 s" if nodes == 100 else "")
    visits = cl.parse((EXAMPLES / "three_visits.cg").read_text().replace("0..2", "0..32"))
    yield Row("SVG of a d-SWIG of 101 nodes", cpu_seconds(partial(svg, visits, "swig start_below(350)")), goal="1 s")
    with tempfile.TemporaryDirectory() as folder:
        write_graph(random_graph(100, 200), source := f"{folder}/graph.cg")
        for ending in ("svg", "tikz", "pdf", "png"):
            seconds, megabytes = process("-m", "causal_logic", "draw", source, "-o", f"{folder}/graph.{ending}")
            yield Row(f"cg draw, 100 nodes and 200 edges, as {ending}", seconds, goal="1 s", megabytes=megabytes)
        for name in ("three_visits.cg", "hiv_when_to_start.cg"):
            seconds, megabytes = process("-m", "causal_logic", "report", str(EXAMPLES / name), "-o", f"{folder}/a.html")
            yield Row(f"cg report {name}", seconds, megabytes=megabytes)


if __name__ == "__main__":
    show(rows())
