"""Finding what repeats over time in a formula, so that it prints once."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterable, Iterator
from typing import Any

from causal_logic.formula.expressions import Expr, Op, Symbol
from causal_logic.formula.names import split_time
from causal_logic.formula.tree import Density, Prob

# A template, the first and last time that it runs over (None for an item that stands alone), and its first item.
Run = tuple[str, int | None, int | None, Any]
SHORTEST_PRODUCT = 3


def time_of(factor: Expr) -> int | None:
    """The time of the variable that a factor is about."""
    if isinstance(factor, Prob):
        return split_time(factor.event[0].variable)[1]
    if isinstance(factor, Density):
        return time_of(factor.value)
    if isinstance(factor, Symbol):
        return split_time(factor.variable)[1]
    if isinstance(factor, Op):
        return next((time for time in map(time_of, factor.args) if time is not None), None)
    return None


def stretches(times: Iterable[int]) -> Iterator[tuple[int, int]]:
    """The first and last of each stretch of consecutive numbers."""
    ordered = sorted(times)
    if ordered[-1] - ordered[0] + 1 == len(set(ordered)):
        yield ordered[0], ordered[-1]
        return
    first = ordered[0]
    for time, following in zip(ordered, [*ordered[1:], None], strict=True):
        if following is None or following > time + 1:
            yield first, time
            first = following or 0


def runs(entries: list[tuple[str | None, int | None, Any]]) -> list[Run]:
    """Items with no time, in order; then, for each template, its stretches of times."""
    alone: list[Run] = [(template or "", None, None, item) for template, time, item in entries if time is None]
    if len(alone) == len(entries):
        return alone
    times: dict[str, list[int]] = {}
    for template, time, _ in entries:
        if template and time is not None:
            times.setdefault(template, []).append(time)
    return alone + [(template, *stretch, None) for template in sorted(times) for stretch in stretches(times[template])]


def runs_in_order(entries: list[tuple[str | None, int | None, Any]]) -> list[Run]:
    """The same for a list whose order matters, such as arguments: only neighbours join."""
    found: list[Run] = []
    for template, time, item in entries:
        if found and time is not None and found[-1][0] == template and found[-1][2] == time - 1:
            found[-1] = (found[-1][0], found[-1][1], time, None)
        else:
            found.append((template or "", time, time, item))
    return found


def anchors(factors: Iterable[tuple[int, list[Run]]]) -> frozenset[tuple[str, bool, int]]:
    """The ends of runs that stay put while the factor's time moves: the 0 of `l[0..k-1]`."""
    met = {
        (now, (template, is_last, end))
        for now, found in factors
        for template, first, last, _ in found
        for is_last, end in ((False, first), (True, last))
        if end is not None
    }
    half = len({now for now, _ in met}) / 2
    return frozenset(end for end, count in Counter(end for _, end in met).items() if count > max(half, 1))


def repeats(shapes: list[tuple[str, int, int]]) -> dict[tuple[int, int], tuple[list[int], list[str]]]:
    """From (text, time, place) of each factor: for each long stretch of times, the places and texts that fill it."""
    places: dict[str, dict[int, int]] = {}
    for text, time, place in shapes:
        places.setdefault(text, {}).setdefault(time, place)
    folds: dict[tuple[int, int], tuple[list[int], list[str]]] = {}
    for text, by_time in places.items():
        for first, last in stretches(by_time):
            if last - first + 1 >= SHORTEST_PRODUCT:
                folded, texts = folds.setdefault((first, last), ([], []))
                folded += [by_time[time] for time in range(first, last + 1)]
                texts.append(text)
    return dict(sorted(folds.items()))
