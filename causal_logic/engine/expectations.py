"""Whether a result meets its query's `expect`."""

from __future__ import annotations

import math

from causal_logic.errors import SourceError, suggest
from causal_logic.question.queries import Query
from causal_logic.results.base import Result
from causal_logic.results.layout import braces

ROUNDING = 1e-9  # the tolerance without `within`


def unmet(query: Query, result: Result) -> str | None:
    """Why the expectation fails, or None when it holds."""
    if query.expect is None:
        return None
    wanted, within = query.expect.value, query.expect.within
    if isinstance(wanted, str):
        return None if _holds(wanted, query, result) else f"expected {wanted}, but the answer is: {result.headline()}"
    if sets := [value for value in wanted if isinstance(value, frozenset)]:
        if set(map(frozenset, result.name_sets() or ())) == set(sets):
            return None
        return f"expected {', '.join(braces(sorted(names)) for names in sets)}, but the answer is: {result.headline()}"
    numbers, found = [value for value in wanted if not isinstance(value, frozenset)], result.numbers()
    each = numbers * len(found) if len(numbers) == 1 else numbers
    if found and len(each) == len(found) and all(_close(*pair, within) for pair in zip(found, each, strict=True)):
        return None
    shown = ", ".join("none" if value is None else f"{value:.10g}" for value in found) or result.headline()
    tolerance = "" if within is None else f" within {within:g}"
    return f"expected {', '.join(f'{value:.10g}' for value in numbers)}{tolerance}, but the answer is: {shown}"


def _holds(words: str, query: Query, result: Result) -> bool:
    verdicts = result.verdicts()
    if words in verdicts:
        return verdicts[words]
    if words.removeprefix("not ") in verdicts:
        return not verdicts[words.removeprefix("not ")]
    known = f"; it can be {', '.join(verdicts)}" if verdicts else ""
    place = query.places.get("expect")
    raise SourceError(f'the answer to {query.verb} is never "{words}"{known}', place, suggest(words, verdicts))


def _close(found: float | None, wanted: float, within: float | None) -> bool:
    return found is not None and math.isclose(found, wanted, rel_tol=ROUNDING, abs_tol=(within or 0) + ROUNDING)
