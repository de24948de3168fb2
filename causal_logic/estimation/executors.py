"""Where independent tasks run: in this thread, on all cores, or on a Dask cluster.

Results come in the order of the tasks, so whatever is reduced from them is the same everywhere.
"""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from typing import Any, TypeVar

from causal_logic.errors import CausalLogicError, require_extra

Item = TypeVar("Item")
Result = TypeVar("Result")


@dataclass(frozen=True)
class Executor:
    """`Executor()` is serial. With `scheduler`, an address, it uses that cluster; else with `cores`, threads."""

    scheduler: str | None = None
    cores: bool = False

    def map(self, function: Callable[[Item], Result], items: Iterable[Item]) -> Iterator[Result]:
        """`function` of each item, in order. For a cluster both must pickle; closures do.

        The function is sent once, so let it hold what the tasks share. The first error is raised as it is.
        """
        if self.scheduler:
            return _on_cluster(self.scheduler, function, list(items))
        return _on_cores(function, items) if self.cores else map(function, items)


def _on_cores(function: Callable[[Item], Result], items: Iterable[Item]) -> Iterator[Result]:
    from joblib import Parallel, delayed

    yield from Parallel(n_jobs=-1, backend="threading", return_as="generator")(map(delayed(function), items))


def _on_cluster(address: str, function: Callable[[Item], Result], items: list[Item]) -> Iterator[Result]:
    with connected(address) as client:
        for future in client.map(function, items, pure=False):
            yield future.result()


def connected(address: str) -> Any:
    """A client of a cluster that is already running, to be closed by `with`."""
    distributed = require_extra("distributed", "dask")
    try:
        return distributed.Client(address, set_as_default=False, timeout=10)
    except (OSError, ValueError) as error:
        raise CausalLogicError(f"cannot reach the Dask scheduler at {address}: {error}") from None
