"""CSV and TSV files. The separator and the header row are those under which most of the study's names appear."""

from __future__ import annotations

import csv
import tempfile
import threading
from functools import cache
from itertools import chain, islice
from pathlib import Path

import numpy as np

from causal_logic.errors import DataError
from causal_logic.estimation.tables import sql
from causal_logic.estimation.tables.cells import GAPS, spelling_of
from causal_logic.estimation.tables.headers import header_row, loose
from causal_logic.estimation.tables.sheets import Sheet, Spelling
from causal_logic.formula.arrays import Value
from causal_logic.formula.names import split_time
from causal_logic.question.study import Study
from causal_logic.sources import decoded

SEPARATORS = ",;\t|"
TOP_ROWS = 100  # the header is among these
SAMPLE_ROWS, SAMPLE_CHARACTERS = 1_000, 4_000_000
_DIALECT = """quote='"', escape='"', header=false, auto_detect=false, hive_partitioning=false, null_padding=true"""
_LAST = "(the end of the rows)"


def delimited_sheet(path: Path, study: Study) -> Sheet:
    text = _decoded(path, study.source.encoding)
    lines = [line + "\n" for line in text[:SAMPLE_CHARACTERS].split("\n", TOP_ROWS + SAMPLE_ROWS)[:-1]]
    try:
        found = {separator: header_row(_split(lines[:TOP_ROWS], separator), study) for separator in SEPARATORS}
        separator = max(SEPARATORS, key=lambda mark: (found[mark][0], "".join(lines[:TOP_ROWS]).count(mark)))
        rows = csv.reader(lines, delimiter=separator, skipinitialspace=True)
        headers = tuple(map(str.strip, next(islice(rows, found[separator][1], None), [])))
        body, sample = text[sum(map(len, lines[: rows.line_num])) :], list(rows)
    except csv.Error as error:
        raise DataError(f"cannot read {path.name} as a table: {error}") from None
    if not any(headers):
        raise DataError(f"{path.name} has no header row: is it empty?")
    del text
    width = max([len(headers), *map(len, sample)])
    cursor, size = _stored(body, separator, width, path.name)
    spelling = spelling_of(set(chain.from_iterable(sample)), separator)
    verbatim, lock = _verbatim(study), threading.Lock()

    @cache
    def fetch(position: int) -> Value:
        with lock, sql.reading(path.name):
            if loose(headers[position]) in verbatim:
                return sql.fetch_text(cursor, f"c{position}", "cells")
            return _cells(cursor, f"c{position}", spelling)

    sheet = Sheet(path.name, headers, size, fetch, spelling)
    surplus = ", ".join(f"c{position}" for position in range(len(headers), width + 1))
    if (too_long := sql.fetch_numbers(cursor, f"trim(concat({surplus})) != ''", "cells")).any():
        raise DataError(f"{sheet.row_name(int(too_long.argmax()))} has more cells than the header's {len(headers)}")
    return sheet


def _decoded(path: Path, encoding: str | None) -> str:
    """The text, with every line ending in a line feed, the last too."""
    content = path.read_bytes()
    try:
        text = content.decode(encoding) if encoding else (decoded(content) or [None])[0]
    except (LookupError, ValueError) as error:
        raise DataError(f'cannot read {path.name} with encoding "{encoding}": {error}') from None
    if text is None:
        raise DataError(f'{path.name} is not text in a usual encoding: name its own with `encoding "..."`')
    return text.removeprefix("\ufeff").replace("\r\n", "\n").replace("\r", "\n") + "\n"


def _split(lines: list[str], separator: str) -> list[list[str]]:
    return list(csv.reader(lines, delimiter=separator, skipinitialspace=True))


def _stored(body: str, separator: str, width: int, name: str) -> tuple[sql.Connection, int]:
    """A cursor whose table `cells` has the rows as text in columns c0, c1, ... and one to spare; and how many rows.

    DuckDB silently drops all that follows a quote which is never closed, so an added last row must come through.
    """
    cursor = sql.database().cursor()
    columns = ", ".join(f"c{position}: 'VARCHAR'" for position in range(width + 1))
    options = f"columns={{{columns}}}, delim={sql.literal(separator)}, parallel={chr(34) not in body}, {_DIALECT}"
    with tempfile.TemporaryDirectory() as folder, sql.reading(name):
        draft = Path(folder, "rows")
        with draft.open("w", encoding="utf-8", newline="") as file:
            file.writelines([body, separator * width, _LAST])
        query = f"CREATE TEMP TABLE cells AS FROM read_csv({sql.file_literal(draft)}, {options})"
        [(size,)] = cursor.execute(query).fetchall()
        if cursor.execute(f"DELETE FROM cells WHERE c{width} = '{_LAST}'").fetchall() != [(1,)]:
            raise DataError(f"a quotation mark near data row {max(size, 1)} of {name} is never closed")
    return cursor, size - 1


def _cells(cursor: sql.Connection, column: str, spelling: Spelling) -> Value:
    """Numbers where every cell is plainly one or a gap; else the text, for `cells.read_column` to judge."""
    barred = "_" + "." * (spelling.decimal == "," or "." in spelling.doubtful)
    plain = " AND ".join(f"NOT contains({column}, '{mark}')" for mark in barred)
    pointed = f"replace({column}, ',', '.')" if spelling.decimal == "," else column
    number = f"coalesce(CASE WHEN {plain} THEN try_cast({pointed} AS DOUBLE) END, {_gap_or_infinity(column)})"
    values = sql.fetch_numbers(cursor, number, "cells")
    return sql.fetch_text(cursor, column, "cells") if np.isinf(values).any() else values


def _gap_or_infinity(column: str) -> str:
    gaps = ", ".join(map(sql.literal, GAPS))
    return f"CASE WHEN lower(trim({column})) NOT IN ({gaps}) THEN 'inf'::DOUBLE END"


def _verbatim(study: Study) -> set[str]:
    """The columns in which 01 and 1 differ."""
    texts = [name for name, levels in study.levels.items() if any(isinstance(level, str) for level in levels)]
    names = [*texts, *(split_time(name)[0] for name in texts), study.source.id, study.source.cluster]
    return {loose(name) for name in names if name}
