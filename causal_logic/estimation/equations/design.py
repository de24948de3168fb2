"""A design matrix is never stored whole: it is a list of columns, read in blocks that fit the processor's cache."""

from __future__ import annotations

from collections.abc import Iterator, Sequence

import numpy as np

from causal_logic.estimation.equations.nodes import Node, Quantity
from causal_logic.estimation.equations.run import Run
from causal_logic.formula.arrays import Array

BLOCK_CELLS = 100_000


def block_rows(columns: int) -> int:
    return max(1024, BLOCK_CELLS // columns)


class Matrix:
    """The columns of one part. A block has one row for each column."""

    def __init__(self, columns: Sequence[Array], size: int) -> None:
        self.columns, self.size = columns, size
        self.step = block_rows(len(columns))
        self._kept: dict[bytes, Array] = {}  # by centre, of a matrix that is one block

    def blocks(self, centre: Array | None = None) -> Iterator[tuple[slice, Array]]:
        """Each block less `centre`, with the rows that it covers. The next block overwrites it."""
        centre = np.zeros(len(self.columns)) if centre is None else centre
        if self.size <= self.step:
            if (key := centre.tobytes()) not in self._kept:
                self._kept[key] = self._filled(np.empty((len(centre), self.size)), slice(None), centre)
            yield slice(0, self.size), self._kept[key]
            return
        buffer = np.empty((len(centre), self.step))
        for start in range(0, self.size, self.step):
            rows = slice(start, min(start + self.step, self.size))
            yield rows, self._filled(buffer[:, : rows.stop - start], rows, centre)

    def _filled(self, block: Array, rows: slice, centre: Array) -> Array:
        for line, column, middle in zip(block, self.columns, centre.tolist(), strict=True):
            if not column.ndim:
                line.fill(column - middle)
            elif middle:
                np.subtract(column[rows], middle, out=line)
            else:
                line[:] = column[rows]
        return block

    def times(self, coefficients: Array) -> Array:
        """For each row, the sum of coefficient times column; for a matrix of coefficients, one such for each."""
        result = np.empty((*coefficients.shape[:-1], self.size))
        for rows, block in self.blocks():
            result[..., rows] = coefficients @ block
        return result

    def sums(self, weights: Array) -> Array:
        """The weighted sum of each column."""
        if self.size <= self.step:
            return next(self.blocks())[1] @ weights
        return np.array([column @ weights if column.ndim else column * weights.sum() for column in self.columns])


class Design(Node[Matrix]):
    """The columns of a regression."""

    def __init__(self, columns: Sequence[Quantity]) -> None:
        super().__init__(*columns)
        self.columns, self.per_row = tuple(columns), True

    def compute(self, run: Run) -> Matrix:
        return Matrix([run[column] for column in self.columns], run.table.size)
