"""How variables and levels are spelt."""

from __future__ import annotations

import re

from causal_logic.formula.expressions import Level

_INDEXED = re.compile(r"(.+)\[(0|-?[1-9][0-9]{0,17})\]", re.DOTALL)
RESERVED = frozenset({"if", "not", "and", "or"})


def timed(series: str, time: int) -> str:
    return f"{series}[{time}]"


def split_time(name: str) -> tuple[str, int | None]:
    """("L", 3) for `L[3]`, and (name, None) for a name with no index."""
    match = _INDEXED.fullmatch(name) if name.endswith("]") else None
    return (match[1], int(match[2])) if match else (name, None)


def previous(name: str) -> str:
    """`L[2]` for `L[3]`."""
    series, time = split_time(name)
    return timed(series, (time or 0) - 1)


def primed(name: str) -> str:
    """Another copy of a symbol: x′ for x, and a′[3] for a[3]."""
    series, time = split_time(name)
    return f"{name}′" if time is None else timed(f"{series}′", time)


def is_plain(name: str) -> bool:
    """Whether `.cg` text can hold the name without backticks."""
    dotted = name.replace(".", "_").isidentifier() and all(name.split("."))
    return dotted and name not in RESERVED


def spell(name: str) -> str:
    """The name as `.cg` text, with no time index read into it. A backtick inside backticks is doubled."""
    return name if is_plain(name) else "`" + name.replace("`", "``") + "`"


def spell_variable(name: str) -> str:
    """The name as `.cg` text, with its time index outside any backticks."""
    series, time = split_time(name)
    return spell(name) if time is None else timed(spell(series), time)


def spell_level(level: Level) -> str:
    """The level as `.cg` text. A quote inside quotes is doubled."""
    if isinstance(level, str):
        return '"' + level.replace('"', '""') + '"'
    return str(int(level)) if abs(level) < 1e15 and level == int(level) else repr(float(level))
