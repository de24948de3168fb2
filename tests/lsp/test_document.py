from contextlib import suppress
from pathlib import Path

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from causal_logic.errors import SourceError
from causal_logic.lsp.completion import completions
from causal_logic.lsp.document import Document
from causal_logic.lsp.names import renamed
from tests.language.sources import any_sources


def pointed(text):
    """The document, with the line and column of its ‸."""
    before = text[: text.index("‸")].split("\n")
    return Document(text.replace("‸", ""), Path("x.cg")), len(before), len(before[-1]) + 1


def rename(text, new):
    document, line, column = pointed(text)
    lines = list(document.lines)
    for place, spelling in sorted(renamed(document, line, column, new), reverse=True):
        old = lines[place.line - 1]
        lines[place.line - 1] = old[: place.column - 1] + spelling + old[place.column - 1 + place.length :]
    return "\n".join(lines)


@pytest.mark.parametrize(
    ("text", "result"),
    [
        ("‸E -> P # E\nidentify E[P(E=1) | E]", "n -> P # E\nidentify E[P(n=1) | n]"),
        (
            "A -> ‸log; model log ~ log(A); identify log(E[log(A=1)])",
            "A -> n; model n ~ log(A); identify log(E[n(A=1)])",
        ),
        ("A -> ‸all; adjust A -> all with sets=all", "A -> n; adjust A -> n with sets=all"),
        ("A -> Y; regime g(t): A = ‸t; regime h(t): A = t", "A -> Y; regime g(n): A = n; regime h(t): A = t"),
        ("time k in 0..1; A[‸k] -> Y; regime g: A[k] = k", "time n in 0..1; A[n] -> Y; regime g: A[n] = n"),
        ("A -> Y; regime g: A = 1; swig ‸g", "A -> Y; regime n: A = 1; swig n"),
    ],
)
def test_rename_changes_only_the_same_thing(text, result):
    assert rename(text, "n") == result


@pytest.mark.parametrize("text", ["‸A -> n", "‸A -> Y; latent", "dag { A -> B }; ‸A -> Y", "A -> Y; ‸binary A"])
def test_a_rename_that_is_not_safe_is_refused(text):
    with pytest.raises(SourceError):
        rename(text, "n")


@pytest.mark.parametrize(
    ("text", "offered", "withheld"),
    [
        ("age -> Y\n‸", "latent", "ipw"),
        ("age -> Y\nid‸", "identify", "log"),
        ("age -> Y; regime g: age = 1\nidentify E[Y(‸", "g", "latent"),
        ("`a b` -> Y\nidentify E[Y(a‸\nbinary Y", "`a b`", "latent"),
        ("dag { smoking -> Y }\nlatent ‸", "smoking", "latent"),
        ("A -> Y\nidentify E[Y] using g‸", "gformula", "A"),
        ("A -> Y\nadjust A -> Y with ‸", "sets", "A"),
        ("A -> Y\nassume ‸", "monotone", "A"),
    ],
)
def test_completion_follows_the_place(text, offered, withheld):
    found = completions(*pointed(text))
    assert offered in found
    assert withheld not in found


@pytest.mark.parametrize(
    ("query", "words"),
    [
        ("check A _||_ Y", "not separated"),
        ("estimate E[Y(A=1)] using tmle expect 3", "not identified"),
        ("msm E[Y(A=a)] ~ a", "not identified"),
        ("bound E[Y(A=1)]", "P("),
        ("falsify", "needs the data"),
    ],
)
def test_hover_gives_the_verdict_without_the_data(query, words):
    document, line, column = pointed(f'A -> Y; A <-> Y; binary A, Y; data "absent.csv"\n‸{query}')
    assert words in document.verdict(line, column)
    assert document.verdict(1, 1) is None


def test_limits_warnings_and_faults_of_other_files_have_places(tmp_path):
    (tmp_path / "g.dot").write_text("digraph { a -> }")

    def lines(text, kind):
        return [place.line for place, _ in kind(Document(text, tmp_path / "x.cg"))]

    assert lines("\n\ntime k in 0..99999999", Document.errors) == [3]
    assert lines('\ngraph "g.dot"', Document.errors) == [2]
    assert lines("smoking -> tar; smoking -> Y\nsmokng -> Y", Document.warnings) == [2]


@settings(max_examples=100, derandomize=True, deadline=None, database=None)
@given(any_sources, st.integers(1, 8), st.integers(1, 40))
def test_any_text_and_any_point(text, line, column):
    document = Document(text, Path("x.cg"))
    assert all(message for _, message in (*document.errors(), *document.warnings()))
    assert all(completions(document, line, column))
    with suppress(SourceError):
        assert renamed(document, line, column, "fresh")


@pytest.mark.parametrize(
    "query", ["adjust A -> Y with never=L", "projection with hide=L", "decide E[Y(A=a)] over a in {0, 1} with weight=L"]
)
def test_rename_reaches_a_variable_that_stands_alone_in_an_option(query):
    edits = renamed(Document(f"L -> A -> Y\n{query}", Path("s.cg")), 1, 1, "age")
    assert [(place.line, place.column) for place, _ in edits] == [(1, 1), (2, len(query))]
