"""Sheets on pandas, polars and pyarrow frames, and on a dict of columns. The frame is only ever read."""

from __future__ import annotations

import sys
from collections.abc import Mapping
from functools import cache
from typing import Any

import numpy as np
from numpy.typing import NDArray

from causal_logic.errors import DataError
from causal_logic.estimation.tables.sheets import EXACT, Sheet, text_cells
from causal_logic.formula.arrays import Value, floats


def frame_sheet(frame: Any, name: str = "the data frame") -> Sheet:
    if isinstance(frame, Mapping):
        return _dict_sheet(frame, name)
    if isinstance(frame, getattr(sys.modules.get("pandas"), "DataFrame", ())):
        return _pandas_sheet(frame, name)
    import narwhals

    try:
        wrapped = narwhals.from_native(frame, pass_through=True)
    except narwhals.exceptions.DuplicateError as error:
        raise DataError(f"{name} has more than one column of a name: {' '.join(str(error).split())}") from None
    if isinstance(wrapped, narwhals.LazyFrame):
        wrapped = wrapped.collect()
    if not isinstance(wrapped, narwhals.DataFrame):
        raise DataError(f"data must be a path, a data frame or a dict of columns, not {type(frame).__name__}")
    headers = tuple(wrapped.columns)
    return Sheet(name, headers, len(wrapped), cache(lambda position: _series_cells(wrapped[headers[position]])))


def _dict_sheet(columns: Mapping[Any, Any], name: str) -> Sheet:
    try:
        arrays = [np.asarray(column) for column in columns.values()]
    except ValueError as error:
        raise DataError(f"the columns must be flat: {error}") from None
    if len({array.shape for array in arrays}) != 1 or arrays[0].ndim != 1:
        shapes = ", ".join(f"{header} has {array.shape}" for header, array in zip(columns, arrays, strict=True))
        raise DataError(f"the columns must be flat and of one length: {shapes or 'there is none'}")
    return Sheet(name, tuple(map(str, columns)), len(arrays[0]), cache(lambda position: array_cells(arrays[position])))


def _pandas_sheet(frame: Any, name: str) -> Sheet:
    """pandas is read directly, as narwhals would cost more than a small estimate does. A named index is a column."""
    labels = frame.columns.tolist()
    indexes = [label for label in frame.index.names if label is not None and label not in labels]
    plain = frame.columns.is_unique

    def fetch(position: int) -> Value:
        if position >= len(labels):
            series = frame.index.get_level_values(indexes[position - len(labels)])
        else:
            series = frame[labels[position]] if plain else frame.iloc[:, position]
        values = series.values
        if isinstance(values, np.ndarray) and values.dtype.kind in "biuf":
            return array_cells(values)
        if values.dtype.kind in "biuf":
            cells = array_cells(series.to_numpy(float, na_value=np.nan))
            if values.dtype.kind == "f" or not (np.abs(floats(cells)) >= EXACT).any():
                return cells
        codes, entries = series.astype(str).where(series.notna()).factorize() if _nested(series) else series.factorize()
        return text_cells(codes, entries.tolist())

    return Sheet(name, tuple(map(str, labels + indexes)), len(frame), cache(fetch))


def _nested(series: Any) -> bool:
    """Whether the entries may be lists or other objects that cannot be told apart by hashing."""
    return bool(series.dtype == object) or str(series.dtype).startswith(("list", "struct"))


def _series_cells(series: Any) -> Value:
    import narwhals

    if series.null_count() == len(series):
        return np.full(len(series), np.nan)
    if series.dtype.is_numeric() and not (series.dtype.is_integer() and (series.abs().max() or 0) >= EXACT):
        return array_cells(series.cast(narwhals.Float64).to_numpy())
    if series.dtype.is_nested() or series.dtype.is_temporal():
        return array_cells(np.fromiter(series.to_list(), object))
    text = series.cast(narwhals.String).fill_null("")
    entries = text.unique().to_list()
    return text_cells(
        text.replace_strict(entries, range(len(entries)), return_dtype=narwhals.Int64).to_numpy(), entries
    )


def array_cells(array: NDArray[Any]) -> Value:
    """Floats with no copy where they are floats already; identifiers too long for a float stay text."""
    kind = array.dtype.kind
    if kind in "bf" or (kind in "iu" and (not array.size or -EXACT < array.min() <= array.max() < EXACT)):
        cells = array.astype(float, copy=False).view()
        cells.flags.writeable = False
        return cells
    position: dict[str, int] = {}
    spelt = ("" if entry is None or str(entry) == "NaT" else str(entry) for entry in array)
    return text_cells([position.setdefault(text, len(position)) for text in spelt], list(position))
