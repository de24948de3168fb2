"""From a study and its data to a `Table`."""

from __future__ import annotations

import os
from pathlib import Path
from typing import Any

from causal_logic.errors import DataError
from causal_logic.estimation.tables.frames import frame_sheet
from causal_logic.estimation.tables.table import Table
from causal_logic.estimation.tables.units import Units
from causal_logic.question.study import Study


def load_table(
    study: Study, data: Any = None, *, independent_ends: bool = False, scheduler: str | None = None
) -> Table:
    """`data` is a path, a frame or a dict of columns; None means the file of the study's `data` line.

    `independent_ends` lets a unit's rows stop early with no event or censoring. A table in several parts is
    worked on by the Dask cluster at `scheduler`, if there is one.
    """
    data = study.source.path if data is None else data
    if data is None:
        raise DataError('there is no table: add a line `data "file.csv"`, or pass one')
    if isinstance(data, str | os.PathLike):
        from causal_logic.estimation.tables.files import file_sheet

        sheet = file_sheet(Path(data), study)
    else:
        sheet = frame_sheet(data)
    table = Units(sheet, study, independent_ends)
    if not table.size:
        raise DataError(f"{sheet.name} has no unit" + " that meets `where`" * (study.source.where is not None))
    return table
