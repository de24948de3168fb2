"""From a file or a text to statements."""

from __future__ import annotations

from pathlib import Path
from typing import TYPE_CHECKING

from causal_logic import limits
from causal_logic.errors import Place, SourceError
from causal_logic.language.building import GraphFile, PastedGraph
from causal_logic.language.parser import sentences
from causal_logic.question.faults import Faults
from causal_logic.question.statements import Imported, MarkKind, QueryStatement, Statement

if TYPE_CHECKING:
    from causal_logic.formats.diagram import Diagram


def read_source(path: Path | str) -> str:
    """The text of a file in UTF-8, UTF-16 or Windows-1252, with its lines ending in "\\n"."""
    try:
        limits.require_within(limits.SOURCE_BYTES, Path(path).stat().st_size, f"bytes in {path}")
        with open(path, "rb") as file:
            content = file.read(limits.SOURCE_BYTES + 1)  # a pipe has no size
    except (OSError, ValueError) as error:
        raise SourceError(f"cannot read {path}: {getattr(error, 'strerror', error)}") from None
    limits.require_within(limits.SOURCE_BYTES, len(content), f"bytes in {path}")
    try:
        text = content.decode()
    except UnicodeDecodeError:
        text = "\0"
    if "\0" in text:
        import charset_normalizer

        best = charset_normalizer.from_bytes(
            content, cp_isolation=["utf_16", "utf_16_le", "utf_16_be", "cp1252"], threshold=1
        ).best()
        if best is None or "\0" in (text := str(best)):
            raise SourceError(f"{path} is not a text file", hint="save it as UTF-8")
    return clean(text)


def clean(text: str) -> str:
    """The text without a byte order mark, and with every line ending in "\\n"."""
    limits.require_within(limits.SOURCE_BYTES, len(text), "bytes of source text")
    return text.removeprefix("\ufeff").replace("\r\n", "\n").replace("\r", "\n")


def parse_source(text: str, file: str = "<text>", folder: Path = Path()) -> tuple[Statement, ...]:
    """The statements of a `.cg` text. The graph files that it names, relative to `folder`, are read."""
    faults = Faults()
    statements: list[Statement] = []
    for sentence in sentences(clean(text), file):
        if sentence.fault:
            faults.add(sentence.fault)
        elif isinstance(sentence.statement, GraphFile | PastedGraph):
            with faults.at(sentence.statement.place):
                statements += statements_of(_diagram(sentence.statement, folder), sentence.statement.place)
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


def _diagram(statement: GraphFile | PastedGraph, folder: Path) -> Diagram:
    from causal_logic.formats.dagitty import read_dagitty
    from causal_logic.formats.reading import read_graph

    if isinstance(statement, GraphFile):
        return read_graph(folder / statement.path)
    place = statement.place
    assert place
    return read_dagitty("\n" * (place.line - 1) + " " * (place.column - 1) + statement.text, place.file)
