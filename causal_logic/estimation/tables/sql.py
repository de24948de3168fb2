"""Columns out of DuckDB, which is set to fetch nothing from the network."""

from __future__ import annotations

import glob
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache
from pathlib import Path

import duckdb
import numpy as np

from causal_logic.errors import DataError
from causal_logic.estimation.tables.sheets import text_cells
from causal_logic.formula.arrays import Array, Text

Connection = duckdb.DuckDBPyConnection


@cache
def database() -> Connection:
    """One for the process. Each user takes its own cursor, whose temporary tables go when it does."""
    off = ("autoinstall_known_extensions", "autoload_known_extensions", "python_enable_replacements")
    connection = duckdb.connect(config={"temp_directory": "", **dict.fromkeys(off, "false")})
    connection.execute("SET GLOBAL enable_external_file_cache = false")  # it would keep a whole file in memory
    return connection


@contextmanager
def reading(name: str) -> Iterator[None]:
    try:
        yield
    except duckdb.Error as error:
        cause = str(error).split("\n\n")[0].split("Possible")[0].split(": ", 1)[-1]
        raise DataError(f"cannot read {name}: {' '.join(cause.split())}") from None


def literal(text: str) -> str:
    return "'" + text.replace("'", "''") + "'"


def file_literal(path: Path) -> str:
    """An absolute path cannot be taken for a URL, and an escaped one matches only itself."""
    return literal(glob.escape(str(path.absolute())))


def fetch_numbers(cursor: Connection, value: str, rows: str) -> Array:
    query = f"SELECT coalesce(({value})::DOUBLE, 'nan') AS cell FROM {rows}"
    return np.asarray(cursor.sql(query).fetchnumpy()["cell"], dtype=float)


def fetch_text(cursor: Connection, value: str, rows: str) -> Text:
    """Each distinct text crosses into Python once."""
    text = f"coalesce(({value})::VARCHAR, '')"
    cursor.execute(f"CREATE OR REPLACE TEMP TYPE entry AS ENUM (SELECT DISTINCT {text} FROM {rows} UNION SELECT '')")
    entries = cursor.execute("SELECT enum_range(NULL::entry)").fetchall()[0][0]
    return text_cells(fetch_numbers(cursor, f"enum_code({text}::entry)", rows), entries)
