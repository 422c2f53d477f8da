"""The value and optimal strategies of a two-player zero-sum game."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike

from hedgerow.equilibria.payoffs import ROUNDING, distribution, finite, typical
from hedgerow.equilibria.programs import TOLERANCE, candidates, unsolved
from hedgerow.errors import InputError
from hedgerow.numerics.arrays import Floats
from hedgerow.numerics.constraints import Block, rows_of
from hedgerow.numerics.lp import NEVER, Deadline


@dataclass(frozen=True, eq=False)
class Minimax:
    """Optimal strategies. `gap` is what the column strategy concedes at most, less what the row strategy secures."""

    value: float
    row: Floats
    column: Floats
    gap: float


def is_constant_sum(table: Floats) -> bool:
    """Whether two players' payoffs have the same sum at every profile, up to rounding."""
    total, sizes = table[0] + table[1], np.abs(table[0]) + np.abs(table[1])
    surest = total.flat[sizes.argmin()]
    return bool(np.all(np.abs(total - surest) <= ROUNDING * np.maximum(sizes, typical(sizes))))


def _judged(matrix: Floats, row: Floats, column: Floats) -> Minimax:
    secured, conceded = float((row @ matrix).min()), float((matrix @ column).max())
    return Minimax((secured + conceded) / 2, row, column, max(conceded - secured, 0.0))


def minimax(matrix: ArrayLike, deadline: Deadline = NEVER) -> Minimax:
    """Solve the game in which the column player pays `matrix[i, j]` to the row player.

    >>> round(7 * minimax([[3, -1], [-2, 1]]).value, 9)
    1.0
    """
    matrix = finite(matrix, "matrix")
    if matrix.ndim != 2:
        raise InputError(f"matrix must have shape (rows, columns); got {matrix.shape}")
    height, width = matrix.shape
    floors, ceilings = matrix.min(axis=1), matrix.max(axis=0)
    low, high = floors.max(), ceilings.min()
    if high - low <= ROUNDING * abs(high):
        return _judged(matrix, np.eye(1, height, floors.argmax())[0], np.eye(1, width, ceilings.argmin())[0])
    # In these units the value v lies between 1 and 2, and 1 / v is the least total weight that secures 1.
    scaled = (matrix - low) / (high - low) + 1
    rows = rows_of([Block(scaled.T, np.arange(height), np.zeros(height), np.zeros(height, np.int64), floor=1.0)])
    for weights, which, prices in candidates(rows, np.ones(height), 0.0, 2.0, deadline):
        if weights is not None and weights.max() > 0 and prices.max() > 0:
            row, column = distribution(weights), distribution(np.bincount(which, prices, width).astype(float))
            if _judged(scaled, row, column).gap <= TOLERANCE:
                return _judged(matrix, row, column)
    raise unsolved()
