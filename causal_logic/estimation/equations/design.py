"""A design matrix is never stored whole: it is a list of columns, read in blocks that fit the processor's cache."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np

from causal_logic.estimation.equations.nodes import Node, Quantity
from causal_logic.estimation.equations.run import Run
from causal_logic.formula.arrays import Array, Index

BLOCK_CELLS = 200_000
NARROW = 13  # up to this many columns, products with vectors are quicker than one product of matrices


class Matrix:
    """The columns of one part. A block has one row for each column."""

    def __init__(self, columns: Sequence[Array], size: int) -> None:
        self.columns, self.size = columns, size
        self.step = max(1024, BLOCK_CELLS // len(columns))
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

    def rows(self, chosen: Index) -> Array:
        """Some of the rows, as a block."""
        block = np.empty((len(self.columns), len(chosen)))
        for line, column in zip(block, self.columns, strict=True):
            line[:] = column[chosen] if column.ndim else column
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


class Records(NamedTuple):
    """The rows that a regression is fitted on."""

    matrix: Matrix
    responses: Array  # one row for each response
    weights: Array

    def at(self, rows: slice | Index) -> Records:
        columns, weights = [each[rows] if each.ndim else each for each in self.matrix.columns], self.weights[rows]
        return Records(Matrix(columns, len(weights)), self.responses[:, rows], weights)

    def weighing(self) -> Records:
        """Without the rows whose weight is 0."""
        return self if self.weights.all() else self.at((self.weights != 0).nonzero()[0])


def stacked(pool: Sequence[Records]) -> Records:
    """Several sets of rows as one."""
    matrices, responses, weights = zip(*pool, strict=True)
    block, start = np.empty((len(matrices[0].columns), sum(map(len, weights)))), 0
    for matrix in matrices:
        for line, column in zip(block[:, start : start + matrix.size], matrix.columns, strict=True):
            line[:] = column
        start += matrix.size
    return Records(Matrix(list(block), start), np.concatenate(responses, axis=1), np.concatenate(weights))


def squares(block: Array, weights: Array) -> Array:
    """The weighted products of a block's columns. A weight may be negative, as in a doubly robust equation."""
    if len(block) <= NARROW:
        result = np.empty((len(block), len(block)))
        for j, line in enumerate(block * weights):
            result[j, : j + 1] = result[: j + 1, j] = block[: j + 1] @ line
        return result
    if weights.min(initial=0) < 0:
        return block * weights @ block.T
    scaled = block * np.sqrt(weights)
    return scaled @ scaled.T  # a product with its own transpose takes half the work


class Design(Node[Matrix]):
    """The columns of a regression."""

    def __init__(self, columns: Sequence[Quantity]) -> None:
        super().__init__(*columns)
        self.columns, self.per_row = tuple(columns), True

    def compute(self, run: Run) -> Matrix:
        return Matrix([run[column] for column in self.columns], run.table.size)
