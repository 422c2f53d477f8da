"""One equilibrium of a large two-player game, by Lemke and Howson's complementary pivoting."""

from collections.abc import Iterator

import numpy as np

from hedgerow._numba.compile import compiled, inline
from hedgerow.equilibria.payoffs import Profile, distribution
from hedgerow.numerics.arrays import Floats, Ints
from hedgerow.numerics.constraints import add_scaled
from hedgerow.numerics.lp import Deadline

_WORK_PER_CALL = 500_000_000


@inline
def _exchange(table: Floats, basic: Ints, nonbasic: Ints, label: int) -> int:
    """Bring in the variable with this label, and return the label that leaves; -1 if rounding lost the way."""
    column, row, least = 0, -1, np.inf
    for at in range(len(nonbasic)):
        if nonbasic[at] == label:
            column = at
    for line in range(len(table)):
        if table[line, column] > 1e-10 and table[line, len(nonbasic)] < least * table[line, column]:
            row, least = line, table[line, len(nonbasic)] / table[line, column]
    if row < 0:
        return -1
    pivot_row, reciprocal = table[row], 1 / table[row, column]
    pivot_row[column] = 1.0
    for at in range(len(pivot_row)):
        pivot_row[at] *= reciprocal
    for line in range(len(table)):
        if line != row:
            factor, table[line, column] = table[line, column], 0.0
            add_scaled(table[line], -factor, pivot_row)
    nonbasic[column], basic[row] = basic[row], label
    return nonbasic[column]


@compiled
def _follow(first: Floats, second: Floats, labels: Ints, dropped: int, label: int, pivots: int) -> int:
    """Pivot in the two tableaux by turns; stop at the `dropped` label, or return the one to go on with."""
    height, width = len(second), len(first)
    for _ in range(pivots):
        label = _exchange(first, labels[0, height:], labels[0, :height], label)
        if label < 0 or label == dropped:
            break
        label = _exchange(second, labels[1, :height], labels[1, height : height + width], label)
        if label < 0 or label == dropped:
            break
    return label


def _on_support(matrix: Floats, played: Ints, best: Ints) -> Floats:
    weights = np.zeros(matrix.shape[1])
    weights[played] = np.linalg.lstsq(matrix[np.ix_(best, played)], np.ones(len(best)))[0]
    return weights


def path_ends(behind: Floats, deadline: Deadline) -> Iterator[Profile]:
    """Likely equilibria for these shortfalls, for the caller to check.

    Paths from different actions differ hugely in length, so each is tried briefly before any is tried for long.
    """
    _, height, width = behind.shape
    pays = [1.125 - own / (own.max() or 1) for own in (behind[1].T, behind[0])]
    # Random bounds break every tie; the answer is then solved afresh from its support.
    generator = np.random.default_rng(0)
    starts = [np.column_stack((own, 1 + 1e-8 * generator.random(len(own)))) for own in pays]
    burst = max(1, _WORK_PER_CALL // behind.size)
    for patience in (8 * 4**power for power in range(10)):
        for dropped in range(height + width):
            # Dropping a column is dropping a row of the game with the players exchanged.
            flipped = dropped >= height
            first, second = (start.copy() for start in (starts[::-1] if flipped else starts))
            labels, rows = np.tile(np.arange(height + width), (2, 1)), len(second)
            label = missing = dropped - height * flipped
            for _ in range(0, patience, burst):
                deadline.check()
                label = _follow(first, second, labels, missing, label, min(burst, patience))
                if label in (missing, -1):
                    break
            if label == missing:
                own, other = np.setdiff1d(np.arange(rows), labels[0, :rows]), labels[1, :rows]
                other = other[other >= rows] - rows
                x, y = (other, own) if flipped else (own, other)
                weights = _on_support(pays[0], x, y), _on_support(pays[1], y, x)
                if min(part.max() for part in weights) > 0:
                    yield tuple(map(distribution, weights))
