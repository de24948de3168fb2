"""A design matrix is never stored whole: it is a list of columns, read in blocks that fit the processor's cache."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np

from causal_logic.estimation.equations.nodes import Node, Quantity
from causal_logic.estimation.equations.run import Run
from causal_logic.formula.arrays import Array, Index

BLOCK_CELLS = 200_000
FEW = 4  # so few columns are quicker to read where they lie than to copy into a block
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
        result = np.zeros((*coefficients.shape[:-1], self.size))
        if len(self.columns) <= FEW:
            for column, coefficient in zip(self.columns, coefficients.T[..., None], strict=True):
                result += coefficient * column
            return result
        for rows, block in self.blocks():
            result[..., rows] = coefficients @ block
        return result

    def sums(self, weights: Array) -> Array:
        """The weighted sum of each column."""
        if self.size <= self.step and len(self.columns) > FEW:
            return next(self.blocks())[1] @ weights
        return np.array([column @ weights if column.ndim else column * weights.sum() for column in self.columns])


class Records(NamedTuple):
    """The rows that a regression is fitted on."""

    matrix: Matrix
    responses: Array  # one row for each response
    weights: Array

    def head(self, size: int) -> Records:
        columns, weights = [each[:size] if each.ndim else each for each in self.matrix.columns], self.weights[:size]
        return Records(Matrix(columns, len(weights)), self.responses[:, :size], weights)


def stacked(pool: Sequence[Records]) -> Records:
    """Several sets of rows as one, without the rows whose weight is 0."""
    kept = []
    for matrix, responses, weights in pool:
        used = (weights != 0).nonzero()[0]
        kept.append((matrix.rows(used), responses.take(used, axis=1), weights[used]))
    block, responses, weights = (np.concatenate(each, axis=-1) for each in zip(*kept, strict=True))
    return Records(Matrix(list(block), len(weights)), responses, weights)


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
