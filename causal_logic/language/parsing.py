"""From a file or a text to statements."""

from __future__ import annotations

from pathlib import Path
from typing import TYPE_CHECKING

from causal_logic.errors import Place, SourceError
from causal_logic.language.building import GraphFile, PastedGraph
from causal_logic.language.parser import next_sentence, sentences
from causal_logic.language.shortcut import PlainEdges
from causal_logic.language.tokens import Tokens
from causal_logic.question.faults import Faults
from causal_logic.question.program import collector_paused
from causal_logic.question.statements import Imported, MarkKind, QueryStatement, Statement
from causal_logic.sources import clean
from causal_logic.sources import read_source as read_source

if TYPE_CHECKING:
    from causal_logic.formats.diagram import Diagram


@collector_paused()
def parse_source(text: str, file: str = "<text>", folder: Path = Path()) -> tuple[Statement, ...]:
    """The statements of a `.cg` text. The graph files that it names, relative to `folder`, are read."""
    faults = Faults()
    statements: list[Statement] = []
    source = Tokens(clean(text), file)
    plain_edges = PlainEdges(source)
    while not source.exhausted:
        statements += plain_edges.take()
        sentence = next_sentence(source)
        if sentence.fault:
            faults.add(sentence.fault)
        elif isinstance(sentence.statement, GraphFile | PastedGraph):
            with faults.at(sentence.statement.place):
                statements += statements_of(diagram_of(sentence.statement, folder), sentence.statement.place)
        elif sentence.statement:
            statements.append(sentence.statement)
    faults.raise_any()
    return tuple(statements)


def parse_query(text: str) -> QueryStatement:
    read = [sentence for sentence in sentences(clean(text), "<query>") if sentence.fault or sentence.statement]
    for sentence in read:
        if sentence.fault:
            raise sentence.fault
    if len(read) != 1:
        raise SourceError(
            "expected one query", read[1].tokens[0].place if read else None, "such as: identify E[Y(A=1)]"
        )
    if not isinstance(query := read[0].statement, QueryStatement):
        raise SourceError("this is a declaration, not a query", read[0].tokens[0].place, "put it in the source")
    return query


def statements_of(diagram: Diagram, place: Place | None = None) -> tuple[Statement, ...]:
    marks: dict[MarkKind, tuple[str, ...]] = {
        "selected": diagram.selected,
        "exposure": diagram.exposures,
        "outcome": diagram.outcomes,
        "adjusted": diagram.adjusted,
    }
    return (Imported(diagram.graph, marks, diagram.positions, diagram.warnings, place=place),)


def diagram_of(statement: GraphFile | PastedGraph, folder: Path) -> Diagram:
    from causal_logic.formats.dagitty import read_dagitty
    from causal_logic.formats.reading import read_graph

    if isinstance(statement, GraphFile):
        return read_graph(folder / statement.path)
    return read_dagitty(statement.text, statement.place)
