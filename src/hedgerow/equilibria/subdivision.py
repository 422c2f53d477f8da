"""Where the equilibria with one support can lie, found by cutting each player's simplex of strategies into cells.

A cell is a simplex for each player. Payoffs are linear in each player's strategy, so their values at a cell's corners
bound them on all of it. The same holds for a step of Newton's method with a fixed matrix, which leaves an equilibrium
where it is. So a cell is either ruled out, or shrunk to the bounds of that step, or cut in two. Every test allows for
rounding, so no cell that holds an equilibrium is lost.

A cell is stored as a row for each corner of each player's simplex; `first[player]` is that player's first row.
"""

from typing import NamedTuple

import numpy as np

from hedgerow._numba.compile import compiled, inline
from hedgerow.numerics.arrays import Floats, Ints

HEAD, TAIL, KEPT = range(3)
# Relative to the sums of non-negative terms that are compared.
_NOISE = 1e-14
# Off the middle, where symmetric games have equilibria that both halves would then hold.
_CUT = 0.4871


class Support(NamedTuple):
    shortfalls: Floats
    """Flat, by profile of played actions and then by every action of every player: what it pays below the best."""
    first: Ints
    corners: Ints
    """By profile and player, the row of the cell."""
    rivals: Ints
    """Rows of two columns of `shortfalls`: a played action, and another that may not pay more."""
    ties: Ints
    """Likewise, the independent pairs that must pay the same."""


@inline
def _evaluate(support: Support, cell: Floats, values: Floats, spare: Floats) -> None:
    """The shortfalls at each profile of the cell's corners."""
    table, first = support.shortfalls, support.first
    for at in range(len(table)):
        values[at] = table[at]
    stride = len(table)
    for player in range(len(first) - 1):
        count = first[player + 1] - first[player]
        stride //= count
        if count > 1:
            for at in range(len(table)):
                spare[at], values[at] = values[at], 0.0
            for start in range(0, len(table), stride * count):
                for corner in range(count):
                    for action in range(count):
                        chance = cell[first[player] + corner, action]
                        # Unsigned, so that the loop has no test for a negative index and is vectorised.
                        to, source = np.uint64(start + corner * stride), np.uint64(start + action * stride)
                        for step in range(np.uint64(stride * (chance > 0))):
                            values[to + step] += chance * spare[source + step]


@inline
def _is_beaten(rivals: Ints, values: Floats) -> bool:
    """Whether a played action pays less than another wherever in the cell all played actions have some chance."""
    for pair in range(len(rivals)):
        beaten, somewhere = True, False
        for profile in range(len(values)):
            own = values[profile, rivals[pair, 0]]
            somewhere |= own > 0
            if own * (1 - _NOISE) < values[profile, rivals[pair, 1]]:
                beaten = False
                break
        if beaten and somewhere:
            return True
    return False


@inline
def _invert(matrix: Floats) -> None:
    """Gauss and Jordan's method on [A | I]. A zero pivot is made tiny, since any matrix gives true bounds."""
    size = len(matrix)
    for column in range(size):
        best = column
        for row in range(column + 1, size):
            if abs(matrix[row, column]) > abs(matrix[best, column]):
                best = row
        scale = 1 / matrix[best, column] if abs(matrix[best, column]) > 1e-20 else 1e20
        for at in range(2 * size):
            entry = matrix[best, at] * scale
            matrix[best, at] = matrix[column, at]
            matrix[column, at] = entry
        for row in range(size):
            factor = matrix[row, column] * (row != column)
            for at in range(2 * size):
                matrix[row, at] -= factor * matrix[column, at]


@compiled
def _newton_bounds(support: Support, values: Floats, low: Floats, high: Floats) -> None:
    """Bound the weight that an equilibrium in the cell gives to each corner."""
    first, corners, ties = support.first, support.corners, support.ties
    size, profiles = len(ties), len(values)
    gaps, sizes, sums = np.zeros((size, profiles)), np.zeros(size), np.zeros((size, len(low)))
    matrix, weights, steps = np.zeros((size, 2 * size)), np.zeros((len(low), size)), np.zeros(profiles)
    for tie in range(size):
        for profile in range(profiles):
            one, other = values[profile, ties[tie, 0]], values[profile, ties[tie, 1]]
            gaps[tie, profile], sizes[tie] = one - other, max(sizes[tie], one + other)
            for player in range(len(first) - 1):
                sums[tie, corners[profile, player]] += one - other
        matrix[tie, size + tie] = 1.0
        for player in range(len(first) - 1):
            share = (first[player + 1] - first[player]) / profiles
            for row in range(first[player] + 1, first[player + 1]):
                matrix[tie, row - player - 1] = (sums[tie, row] - sums[tie, first[player]]) * share
    _invert(matrix)
    for player in range(len(first) - 1):
        for row in range(first[player] + 1, first[player + 1]):
            for tie in range(size):
                weights[row, tie] = matrix[row - player - 1, size + tie]
                weights[first[player], tie] -= weights[row, tie]
        for row in range(first[player], first[player + 1]):
            noise, least, most = _NOISE, np.inf, -np.inf
            for profile in range(profiles):
                steps[profile] = corners[profile, player] == row
            for tie in range(size):
                weight = weights[row, tie]
                noise += _NOISE * abs(weight) * sizes[tie]
                for profile in range(profiles):
                    steps[profile] -= weight * gaps[tie, profile]
            for profile in range(profiles):
                least, most = min(least, steps[profile]), max(most, steps[profile])
            # Written so that an overflow bounds nothing.
            low[row] = least - noise if least - noise > 0 else 0.0
            high[row] = most + noise if most + noise < 1 else 1.0


@inline
def _shrink(first: Ints, cell: Floats, low: Floats, high: Floats) -> float:
    """Shrink each simplex to its bounds. Returns the least share of its width that one keeps; negative if empty."""
    least = 1.0
    for player in range(len(first) - 1):
        start, end, room, share = first[player], first[player + 1], -1.0, 1.0
        if end - start == 1:
            continue
        for row in range(start, end):
            room += high[row]
        for row in range(start, end):
            low[row] = max(low[row], high[row] - room)
            share -= low[row]
            if high[row] < 0:
                return -1.0
        for action in range(end - start):
            base = 0.0
            for row in range(start, end):
                base += low[row] * cell[row, action]
            for row in range(start, end):
                cell[row, action] = base + share * cell[row, action]
        least = min(least, share)
    return least


@inline
def _longest_edge(first: Ints, cell: Floats) -> tuple[float, int, int]:
    longest, one, other = 0.0, 0, 0
    for player in range(len(first) - 1):
        for row in range(first[player], first[player + 1]):
            for before in range(first[player], row):
                length = 0.0
                for action in range(cell.shape[1]):
                    length += (cell[row, action] - cell[before, action]) ** 2
                if length > longest:
                    longest, one, other = length, row, before
    return np.sqrt(longest), one, other


@inline
def _copy(cell: Floats, out: Floats) -> None:
    for row in range(len(cell)):
        for action in range(cell.shape[1]):
            out[row, action] = cell[row, action]


@compiled
def subdivide(
    support: Support, cells: Floats, kept: Floats, place: Ints, width: float, steps: int, widest_first: bool
) -> None:
    """Work on `cells[place[HEAD] : place[TAIL]]`, and move those narrower than `width` to `kept`.

    It returns when none is left, after so many `steps`, or when either array is full.
    """
    first, profiles = support.first, len(support.corners)
    flat, spare = np.zeros(len(support.shortfalls)), np.zeros(len(support.shortfalls))
    values = flat.reshape(profiles, len(flat) // profiles)
    cell, low, high = np.zeros((first[-1], cells.shape[2])), np.zeros(first[-1]), np.zeros(first[-1])
    for _ in range(steps):
        if not place[HEAD] < place[TAIL] < len(cells) - 1 or place[KEPT] == len(kept):
            return
        _copy(cells[place[HEAD] if widest_first else place[TAIL] - 1], cell)
        place[HEAD] += widest_first
        place[TAIL] -= not widest_first
        share, rounds = 0.0, 0
        while 0 <= share < 0.7 and rounds < 30:
            _evaluate(support, cell, flat, spare)
            share, rounds = -1.0, rounds + 1
            if not _is_beaten(support.rivals, values):
                _newton_bounds(support, values, low, high)
                share = _shrink(first, cell, low, high)
        if share < 0:
            continue
        length, one, other = _longest_edge(first, cell)
        if length < width:
            _copy(cell, kept[place[KEPT]])
            place[KEPT] += 1
            continue
        for moved in (one, other):
            half = cells[place[TAIL]]
            _copy(cell, half)
            for action in range(cell.shape[1]):
                half[moved, action] = _CUT * cell[one, action] + (1 - _CUT) * cell[other, action]
            place[TAIL] += 1
