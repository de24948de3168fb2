"""`--watch`: run again whenever an input changes."""

from __future__ import annotations

import time
from collections.abc import Callable, Iterator
from contextlib import suppress
from pathlib import Path
from typing import NoReturn

import click

from causal_logic.cli import complain
from causal_logic.errors import CausalLogicError
from causal_logic.language.building import GraphFile
from causal_logic.language.parser import sentences
from causal_logic.question.statements import Data
from causal_logic.sources import read_source

_PAUSE_SECONDS = 0.2


def watching(run: Callable[[], object], file: Path, data: Path | None) -> NoReturn:
    while True:
        stamps = {path: _stamp(path) for path in _inputs(file, data)}
        click.clear()
        try:
            run()
        except CausalLogicError as error:
            complain(error)
        while all(_stamp(path) == stamp for path, stamp in stamps.items()):
            time.sleep(_PAUSE_SECONDS)


def _inputs(file: Path, data: Path | None) -> Iterator[Path]:
    """The file and those that it names, even if some of its lines are at fault."""
    yield from filter(None, [file, data])
    with suppress(CausalLogicError):
        for sentence in sentences(read_source(file)):
            if isinstance(line := sentence.statement, GraphFile | Data) and line.path:
                yield file.parent / line.path


def _stamp(path: Path) -> list[int]:
    """When a file, or each file of a folder, was last changed."""
    try:
        return sorted(each.stat().st_mtime_ns for each in (path, *path.rglob("*")))
    except (OSError, ValueError):  # an editor may be replacing the file
        return []
