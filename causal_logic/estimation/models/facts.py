"""All that the building of an estimator learns of its table goes through here.

Building is deterministic, so on another table that gives the same answers it would make the same nodes.
"""

from __future__ import annotations

from collections.abc import Callable
from typing import TypeVar

from causal_logic.errors import DataError
from causal_logic.estimation.equations.run import Run

Answer = TypeVar("Answer")


class Facts:
    """The questions that were asked of a run, with their answers. They are `complete` if it was read no other way."""

    def __init__(self, run: Run) -> None:
        self._run = run
        self._answers: list[tuple[Callable[[Run], object], object]] = []
        self.complete = True

    def read_freely(self) -> Run:
        self.complete = False
        return self._run

    def ask(self, question: Callable[[Run], Answer]) -> Answer:
        """The question must read the table only through the run that it is given."""
        complete, self.complete = self.complete, False  # so it stays, if an error is raised and caught
        answer = question(self._run)
        self._answers.append((question, answer))
        self.complete = complete
        return answer

    def __len__(self) -> int:
        return len(self._answers)

    def hold(self, run: Run, first: int) -> bool:
        """Turn to another run, and say whether it gives the `first` answers. Any later ones are forgotten."""
        self._run = run
        del self._answers[first:]
        try:
            return all(question(run) == answer for question, answer in self._answers)
        except DataError:
            return False

    def close(self) -> None:
        self._run.close()
