"""Collecting faults, so that several are reported at once."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import contextmanager

from causal_logic.errors import Place, SourceError

MOST_FAULTS = 20


class Faults:
    def __init__(self) -> None:
        self._found: dict[tuple[str, Place | None], SourceError] = {}

    def add(self, fault: SourceError) -> None:
        self._found.setdefault((fault.message, fault.place), fault)
        if len(self._found) >= MOST_FAULTS:
            self.raise_any()

    @contextmanager
    def at(self, place: Place | None) -> Iterator[None]:
        """Record a fault of the block, at `place` unless it has its own, and go on after the block."""
        try:
            yield
        except SourceError as fault:
            self.add(fault.at(place))

    def raise_any(self) -> None:
        """Raise the earliest fault, with the rest attached."""
        ordered = sorted(self._found.values(), key=lambda fault: (fault.line or 0, fault.column or 0))
        if len(ordered) > 1:
            first, *others = ordered
            raise SourceError(first.message, first.place, first.hint, [*first.others, *others]) from None
        if ordered:
            raise ordered[0] from None
