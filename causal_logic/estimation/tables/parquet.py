"""A Parquet file, or a folder of them, as one run of rows that can be cut anywhere."""

from __future__ import annotations

import math
import re
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cache, partial
from pathlib import Path
from typing import NamedTuple

import numpy as np

from causal_logic.errors import DataError
from causal_logic.estimation.tables import sql
from causal_logic.estimation.tables.files import PARQUET
from causal_logic.estimation.tables.sheets import EXACT, Sheet
from causal_logic.formula.arrays import Value

_NUMERIC = re.compile(r"BOOLEAN|FLOAT|DOUBLE|U?[A-Z]*INT(EGER)?|DECIMAL\(\d+, ?\d+\)")


class Field(NamedTuple):
    header: str
    name: str  # in SQL
    kind: str


@dataclass(frozen=True)
class Rows:
    """The rows from `start` up to `stop`, counted through all the files."""

    root: Path
    files: tuple[Path, ...]
    ends: tuple[int, ...]  # where each file stops
    fields: tuple[Field, ...]
    start: int
    stop: int

    @property
    def headers(self) -> tuple[str, ...]:
        return tuple(field.header for field in self.fields)

    def between(self, start: int, stop: int) -> Rows:
        return replace(self, start=start, stop=min(stop, self.ends[-1]))

    def cuts(self, most: int) -> list[int]:
        """Where parts of at most `most` rows begin and end. They follow the files, and very many files share parts."""
        cuts = [0]
        for stop in (*self.ends[:: math.ceil(len(self.ends) / 32)], self.ends[-1]):
            parts = math.ceil((stop - cuts[-1]) / most)
            cuts += np.linspace(cuts[-1], stop, parts + 1)[1:].astype(int).tolist()
        return cuts

    def __call__(self) -> Sheet:
        size = self.stop - self.start
        return Sheet(self.root.name, self.headers, size, cache(self._fetch), first_row=self.start)

    def _fetch(self, position: int) -> Value:
        _, name, kind = self.fields[position]
        column, rows = '"' + name.replace('"', '""') + '"', self._source()
        with sql.reading(self.root.name), sql.database().cursor() as cursor:
            if _NUMERIC.fullmatch(kind):
                values = sql.fetch_numbers(cursor, column, rows)
                if "INT" not in kind or not (np.abs(values) >= EXACT).any():
                    return values
            return sql.fetch_text(cursor, column, rows)

    def _source(self) -> str:
        first, last = np.searchsorted(self.ends, [min(self.start + 1, self.stop), self.stop]).tolist()
        starts, scan = (0, *self.ends), _scan(self.root, self.files[first : last + 1])
        if (self.start, self.stop) == (starts[first], self.ends[last]):
            return scan
        if hiding := {"file_row_number", "file_index"}.intersection(header.lower() for header in self.headers):
            raise DataError(f"{self.root.name} cannot be read in parts while it has a column {min(hiding)}: rename it")
        after = f"file_row_number >= {self.start - starts[first]}"
        before = f"file_row_number < {self.stop - starts[last]}"
        if last > first:
            after, before = f"(file_index > 0 OR {after})", f"(file_index < {last - first} OR {before})"
        return f"{scan} WHERE {after} AND {before}"


def parquet_rows(root: Path) -> Rows:
    """In a folder, files are taken in natural order, and a subfolder such as `site=3` gives a column."""
    root = root.absolute()
    files = sorted(filter(partial(_is_data, root), root.rglob("*")), key=_natural) if root.is_dir() else [root]
    if not files:
        raise DataError(f"{root} is a folder with no .parquet file")
    with sql.reading(root.name), sql.database().cursor() as cursor:
        described = cursor.sql(f"DESCRIBE FROM {_scan(root, files)}").fetchall()
        written = {name for (name,) in cursor.sql(f"SELECT name FROM parquet_schema({_list(files[:1])})").fetchall()}
        sizes = dict(cursor.sql(f"SELECT file_name, num_rows FROM parquet_file_metadata({_list(files)})").fetchall())
    fields = tuple(Field(_as_written(name, written), name, kind) for name, kind, *_ in described)
    ends = tuple(np.cumsum([sizes[str(path)] for path in files]).tolist())
    return Rows(root, tuple(files), ends, fields, 0, ends[-1])


def _as_written(name: str, written: set[str]) -> str:
    """DuckDB ignores case, so beside `age` it calls the column `Age` by the name `Age_1`."""
    stem = name.rpartition("_")[0]
    return stem if name not in written and stem in written else name


def _scan(root: Path, files: Sequence[Path]) -> str:
    hive = "=" in str(files[0].parent.relative_to(root)) if files[0] != root else False
    return f"read_parquet({_list(files)}, union_by_name=true, hive_partitioning={hive})"


def _list(files: Sequence[Path]) -> str:
    return "[" + ", ".join(map(sql.file_literal, files)) + "]"


def _is_data(root: Path, path: Path) -> bool:
    hidden = any(name.startswith((".", "_")) and "=" not in name for name in path.relative_to(root).parts)
    return path.is_file() and path.suffix.lower() in PARQUET and not hidden


def _natural(path: Path) -> list[tuple[str, int]]:
    return [(text, int(digits or -1)) for text, digits in re.findall(r"(\D*)(\d*)", str(path))]
