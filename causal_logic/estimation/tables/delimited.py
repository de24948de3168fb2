"""CSV and TSV files. The separator and the header row are those under which most of the study's names appear."""

from __future__ import annotations

import csv
import io
import tempfile
import threading
from functools import cache
from itertools import chain, islice
from pathlib import Path

import charset_normalizer
import numpy as np

from causal_logic.errors import DataError
from causal_logic.estimation.tables import sql
from causal_logic.estimation.tables.cells import GAPS, spelling_of
from causal_logic.estimation.tables.headers import header_row, loose
from causal_logic.estimation.tables.sheets import Sheet, Spelling
from causal_logic.formula.arrays import Value
from causal_logic.formula.names import split_time
from causal_logic.question.study import Study

SEPARATORS = ",;\t|"
TOP_ROWS = 100  # the header is among these
SAMPLE_ROWS = 1_000


def delimited_sheet(path: Path, study: Study) -> Sheet:
    lines = io.StringIO(_decoded(path, study.source.encoding), newline=None)
    top = list(islice(lines, TOP_ROWS))
    try:
        found = {separator: header_row(_split(top, separator), study) for separator in SEPARATORS}
        separator = max(SEPARATORS, key=lambda mark: (found[mark][0], "".join(top).count(mark)))
        rest = iter(top)
        rows = csv.reader(rest, delimiter=separator, skipinitialspace=True)
        headers = next(islice(rows, found[separator][1], None), [])
        first = [*rest, *islice(lines, SAMPLE_ROWS)]
        sample = _split(first, separator)
    except csv.Error as error:
        raise DataError(f"cannot read {path.name} as a table: {error}") from None
    if not headers:
        raise DataError(f"{path.name} is empty")
    width = max(map(len, [headers, *sample])) + 1
    cursor = _stored("".join(first) + lines.read(), separator, width, path.name)
    spelling = spelling_of(set(chain.from_iterable(sample)), separator)
    verbatim, lock = _verbatim(study), threading.Lock()

    @cache
    def fetch(position: int) -> Value:
        with lock, sql.reading(path.name):
            if loose(headers[position]) in verbatim:
                return sql.fetch_text(cursor, f"c{position}", "cells")
            return _cells(cursor, f"c{position}", spelling)

    surplus = ", ".join(f"c{position}" for position in range(len(headers), width))
    too_long = sql.fetch_numbers(cursor, f"trim(concat({surplus})) != ''", "cells")
    sheet = Sheet(path.name, tuple(map(str.strip, headers)), len(too_long), fetch, spelling)
    if too_long.any():
        raise DataError(f"{sheet.row_name(int(too_long.argmax()))} has more cells than the header's {len(headers)}")
    return sheet


def _decoded(path: Path, encoding: str | None) -> str:
    content = path.read_bytes()
    if encoding:
        try:
            return content.decode(encoding).removeprefix("\ufeff")
        except (LookupError, ValueError) as error:
            raise DataError(f'cannot read {path.name} with encoding "{encoding}": {error}') from None
    best = charset_normalizer.from_bytes(content, cp_isolation=["utf_8", "utf_16", "cp1252"], threshold=1).best()
    if best is None:
        raise DataError(f'{path.name} is not text in a usual encoding: name its own with `encoding "..."`')
    return str(best)


def _split(lines: list[str], separator: str) -> list[list[str]]:
    return list(csv.reader(lines, delimiter=separator, skipinitialspace=True))


def _stored(body: str, separator: str, width: int, name: str) -> sql.Connection:
    """A cursor whose table `cells` has the rows as text, in columns c0, c1, ..."""
    cursor = sql.database().cursor()
    columns = ", ".join(f"c{position}: 'VARCHAR'" for position in range(width))
    with tempfile.TemporaryDirectory() as folder, sql.reading(name):
        draft = Path(folder, "rows")
        draft.write_bytes(body.encode())
        cursor.execute(
            f"""CREATE TEMP TABLE cells AS FROM read_csv(
                {sql.file_literal(draft)}, columns={{{columns}}}, delim={sql.literal(separator)}, quote='"', escape='"',
                header=false, auto_detect=false, hive_partitioning=false, null_padding=true, parallel={'"' not in body})"""
        )
    return cursor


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
