"""A Parquet file, or a folder of them, as one run of rows that can be cut anywhere."""

from __future__ import annotations

import math
import re
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cache
from pathlib import Path

import numpy as np

from causal_logic.errors import DataError
from causal_logic.estimation.tables import sql
from causal_logic.estimation.tables.files import PARQUET
from causal_logic.estimation.tables.frames import EXACT
from causal_logic.estimation.tables.sheets import Sheet
from causal_logic.formula.arrays import Value

_NUMERIC = re.compile(r"BOOLEAN|FLOAT|DOUBLE|U?[A-Z]*INT(EGER)?|DECIMAL\(\d+, ?\d+\)")


@dataclass(frozen=True)
class Rows:
    """The rows from `start` up to `stop`, counted through all the files."""

    root: Path
    files: tuple[Path, ...]
    ends: tuple[int, ...]  # where each file stops
    types: dict[str, str]  # by header
    start: int
    stop: int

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
        return Sheet(self.root.name, tuple(self.types), size, cache(self._fetch), first_row=self.start)

    def _fetch(self, position: int) -> Value:
        header, kind = list(self.types.items())[position]
        column, rows = '"' + header.replace('"', '""') + '"', self._source()
        with sql.reading(self.root.name), sql.database().cursor() as cursor:
            if _NUMERIC.fullmatch(kind):
                values = sql.fetch_numbers(cursor, column, rows)
                if "INT" not in kind or not (np.abs(values) >= EXACT).any():
                    return values
            return sql.fetch_text(cursor, column, rows)

    def _source(self) -> str:
        first, last = np.searchsorted(self.ends, [min(self.start + 1, self.stop), self.stop]).tolist()
        starts = (0, *self.ends)
        after = f"file_row_number >= {self.start - starts[first]}"
        before = f"file_row_number < {self.stop - starts[last]}"
        if last > first:
            after, before = f"(file_index > 0 OR {after})", f"(file_index < {last - first} OR {before})"
        return f"{_scan(self.root, self.files[first : last + 1])} WHERE {after} AND {before}"


def parquet_rows(root: Path) -> Rows:
    """In a folder, files are taken in natural order, and a subfolder such as `site=3` gives a column."""
    root = root.absolute()
    files = (
        sorted((path for path in root.rglob("*") if _is_data(root, path)), key=_natural) if root.is_dir() else [root]
    )
    if not files:
        raise DataError(f"the folder {root} holds no Parquet file")
    with sql.reading(root.name), sql.database().cursor() as cursor:
        types = {name: kind for name, kind, *_ in cursor.execute(f"DESCRIBE FROM {_scan(root, files)}").fetchall()}
        sizes = dict(
            cursor.execute(f"SELECT file_name, num_rows FROM parquet_file_metadata({_list(files)})").fetchall()
        )
    ends = tuple(np.cumsum([sizes[str(path)] for path in files]).tolist())
    return Rows(root, tuple(files), ends, types, 0, ends[-1])


def _scan(root: Path, files: Sequence[Path]) -> str:
    hive = "=" in str(files[0].parent.relative_to(root)) if files[0] != root else False
    return f"read_parquet({_list(files)}, union_by_name=true, hive_partitioning={hive})"


def _list(files: Sequence[Path]) -> str:
    return "[" + ", ".join(map(sql.file_literal, files)) + "]"


def _is_data(root: Path, path: Path) -> bool:
    hidden = any(name.startswith((".", "_")) and "=" not in name for name in path.relative_to(root).parts)
    return path.is_file() and path.suffix.lower() in ("", *PARQUET) and not hidden


def _natural(path: Path) -> list[tuple[str, int]]:
    return [(text, int(digits or -1)) for text, digits in re.findall(r"(\D*)(\d*)", str(path))]
