import unicodedata
from itertools import pairwise

import pytest
from click.testing import CliRunner
from hypothesis import given
from hypothesis import strategies as st

import causal_logic as cl
from causal_logic.cli import main
from causal_logic.formats.dagitty import read_dagitty
from causal_logic.formats.diagram import Diagram
from causal_logic.formats.dot import read_dot
from causal_logic.formats.reading import read_graph
from causal_logic.formats.writing import graph_text
from tests.graph import oracle

AWKWARD = (
    "dag pdag graph node subgraph latent variable position at if time data E L L[0] L[1] 1 -1 1e5 a.b a..b bb k last"
)
names = st.one_of(
    st.sampled_from(AWKWARD.split()),
    st.text('ab"`\\\n #{}[]<>-+/;,', min_size=1, max_size=4),
    st.text(st.characters(exclude_categories=["Cs"], exclude_characters="\0\r"), min_size=1, max_size=3),
).map(lambda name: unicodedata.normalize("NFC", name))
coordinates = st.floats(-1e20, 1e20)


def read_cg(text):
    study = cl.parse(text).study
    return Diagram(study.graph, study.exposures, study.outcomes, study.adjusted, study.selected, study.positions)


@pytest.mark.parametrize(("language", "read"), [("cg", read_cg), ("dagitty", read_dagitty), ("dot", read_dot)])
@oracle.quick
@given(st.lists(names, min_size=6, max_size=6, unique=True), coordinates, coordinates)
def test_a_round_trip_keeps_the_diagram_whatever_its_names(language, read, nodes, x, y):
    a, b, c, d, e, f = nodes
    graph = cl.Graph([(a, b), (c, a), (b, d)], nodes=nodes, bidirected=[(b, e)], latent=[e])
    diagram = Diagram(graph, (a,), (b,), (c,), (d,), {f: (x, y)})
    assert read(graph_text(diagram, language)) == diagram


def test_graphviz_reads_what_is_written():
    pygraphviz = pytest.importorskip("pygraphviz")
    graph = cl.Graph([("node", 'say "a"'), ("1x", "é -> b")])
    assert set(pygraphviz.AGraph(string=graph_text(graph, "dot")).edges()) == set(graph.edges)


def test_a_name_that_no_file_keeps_is_refused():
    with pytest.raises(cl.SourceError, match="cannot keep"):
        graph_text(cl.Graph(nodes=["a\rb"]), "dot")


def convert(*arguments):
    return CliRunner().invoke(main, ["convert", *map(str, arguments)])


def test_convert_through_every_format(tmp_path):
    files = [tmp_path / name for name in ("first.dagitty", "second.cg", "third.dot", "last.dagitty")]
    files[0].write_text('dag { "warm up" [exposure, pos="1,2"] U [latent] "warm up" -> Y <-> U; S [selected] }')
    assert [convert(a, "-o", b).exit_code for a, b in pairwise(files)] == [0, 0, 0]
    assert read_graph(files[-1]) == read_graph(files[0])
    assert convert(files[0]).output == files[1].read_text()
    assert convert(files[1], "--to", "dot").output == files[2].read_text()


def test_convert_spoils_no_file(tmp_path):
    (source := tmp_path / "study.cg").write_text(text := "A -> Y\nadjust A -> Y\n")
    for target, message in ((source, "file being read"), (tmp_path / "out.png", "which format")):
        result = convert(source, "-o", target)
        assert (result.exit_code, message in result.output) == (2, True)
    assert [path.read_text() for path in tmp_path.iterdir()] == [text]
