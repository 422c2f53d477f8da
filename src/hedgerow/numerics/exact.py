"""The programs of `simplex.py` in Python's integers: slow, but sure where payoffs span many orders of magnitude."""

from fractions import Fraction
from typing import Any

import numpy as np

from hedgerow.numerics.arrays import Floats
from hedgerow.numerics.constraints import Rows, entries
from hedgerow.numerics.lp import Deadline

MOST_ENTRIES = 25_000


def as_integers(values: Floats) -> Any:
    """Python integers in exact proportion to the floats."""
    fractions = [Fraction(value) for value in values.flat]
    common = max(fraction.denominator for fraction in fractions)
    return np.array([int(fraction * common) for fraction in fractions], dtype=object).reshape(values.shape)


def exact_minimum(rows: Rows, costs: Floats, deadline: Deadline) -> Floats | None:
    """The x that minimises `costs @ x` with Ax at least the floors and the last row met exactly; None if none does.

    This is the dual simplex method without fractions. Every entry of the last row must be 1.
    """
    height, width = len(rows.floors), len(costs)
    everything = np.arange(height), np.arange(width)
    # The two terms of each entry are converted apart, since their difference would be rounded.
    gains = entries(rows._replace(own=0 * rows.own), *everything)
    losses = entries(rows._replace(tables=0 * rows.tables), *everything)
    gains, losses = as_integers(
        np.array([np.column_stack((gains, rows.floors)), np.column_stack((losses, 0 * rows.floors))])
    )
    prices = as_integers(np.append(costs, 1.0))
    # With positive costs, the weights sum to no more than they must.
    table = np.vstack((-(gains + losses), np.append(prices[:-1] - prices[:-1].min() + prices[-1], 0)))
    basic, nonbasic, divisor = list(range(width, width + height)), list(range(width)), 1
    pivots = 0
    while short := [row for row in range(height) if table[row, -1] < 0]:
        deadline.check()
        # The least-index rule cannot cycle, but it is slow, so it takes over only late.
        pivots += 1
        row = min(short, key=lambda row: basic[row] if pivots > 5 * width else table[row, -1])
        helpful = [column for column in range(width) if table[row, column] < 0]
        if not helpful:
            return None
        column = min(helpful, key=lambda column: (Fraction(table[-1, column], -table[row, column]), nonbasic[column]))
        pivot, line, entering = table[row, column], table[row], table[:, column]
        table = (table * pivot - np.outer(entering, line)) // divisor
        table[row], table[:, column], table[row, column] = line, -entering, divisor
        table, divisor = -table, -pivot
        basic[row], nonbasic[column] = nonbasic[column], basic[row]
    x = np.zeros(width + height)
    x[basic] = [table[row, -1] / divisor if variable < width else 0.0 for row, variable in enumerate(basic)]
    return x[:width]
