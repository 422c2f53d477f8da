"""All extreme equilibria of a two-player game, from the vertices of its two best-reply polytopes.

Vertices are found by reverse search with a lexicographic ratio test, which is right on degenerate polytopes if the
arithmetic is exact. One walk serves three kinds of number, the quickest that can be trusted: floats that hold
whole numbers exactly; rounded floats, given up at the first near tie; and Python's integers, without compilation.
"""

from typing import Any

import numpy as np

from hedgerow._numba.compile import compiled, inline
from hedgerow.equilibria.payoffs import Profile, shortfalls
from hedgerow.equilibria.whole_numbers import whole_shortfalls
from hedgerow.numerics.arrays import Floats, Ints
from hedgerow.numerics.exact import as_integers
from hedgerow.numerics.lp import NEVER, Deadline, TooLarge

MOST_ACTIONS = 63
MOST_EQUILIBRIA = 100_000
# In tableau entries written, and pairs of vertices compared: a few seconds each.
_COMPILED_WORK, _INTEGER_WORK, _MOST_PAIRS = 400_000_000, 5_000_000, 3_000_000_000
_DEEPEST = 600
_NEAR = 1e-9
_CALLS_PER_WALK = 32
_DEPTH, _COUNT = range(2)
_IN_DOUBT, _TOO_DEEP, _FINISHED, _PAUSED = -1, -2, 0, 1
# Floats hold whole numbers exactly up to twice this.
_WHOLE = 2.0**52


class Unfinished(TooLarge):
    """Time ran out on a game that is small enough to list."""


@inline
def _quotient(top: Any, bottom: Any) -> Any:
    if isinstance(top, int):
        return top // bottom
    return top / bottom


@inline
def _wrapped(a: Any, b: Any, c: Any, d: Any) -> Any:
    """a b - c d for whole numbers, modulo 2^64: exact if the difference is small, however large the products."""
    return np.int64(np.uint64(np.int64(a)) * np.uint64(np.int64(b)) - np.uint64(np.int64(c)) * np.uint64(np.int64(d)))


@inline
def _compare(a: Any, b: Any, c: Any, d: Any, exact: bool) -> int:
    """The sign of a b - c d. Unless `exact`, it is 0 too where rounding could hide it."""
    left, right = a * b, c * d
    if not exact and abs(left - right) <= _NEAR * (abs(left) + abs(right)):
        return 0
    # Rounding keeps the order of two products, but may make them equal.
    if left == right and isinstance(left, float):
        return np.sign(_wrapped(a, b, c, d))
    return 1 if left > right else -1 if left < right else 0


@inline
def _leaving_row(table: Any, basic: Ints, nonbasic: Ints, column: int, exact: bool) -> int:
    """The row that blocks `column` first. Ties go by the slacks' columns in turn, as if each bound were nudged."""
    width, best = len(nonbasic), _IN_DOUBT
    for row in range(len(basic)):
        if table[row, column] > 0:
            if best < 0:
                best = row
                continue
            order = _compare(table[row, width], table[best, column], table[best, width], table[row, column], exact)
            if order == 0 and not exact:
                return _IN_DOUBT
            if order == 0:
                first = width + len(basic)
                if basic[row] >= width:
                    first, order = basic[row], 1
                if width <= basic[best] < first:
                    first, order = basic[best], -1
                for at in range(width):
                    if width <= nonbasic[at] < first:
                        sign = _compare(table[row, at], table[best, column], table[best, at], table[row, column], True)
                        if sign != 0:
                            first, order = nonbasic[at], sign
            if order < 0:
                best = row
    return best


@inline
def _pivot(table: Any, divisor: Any, row: int, column: int, out: Any) -> None:
    """Pivot without fractions: entries are kept times the basis's determinant."""
    pivot = table[row, column]
    for line in range(len(table)):
        factor = table[line, column]
        for at in range(table.shape[1]):
            out[line, at] = (
                table[row, at] if line == row else _quotient(table[line, at] * pivot - factor * table[row, at], divisor)
            )
        out[line, column] = divisor if line == row else -factor


@inline
def _mend(table: Floats, divisor: float, row: int, column: int, out: Floats) -> bool:
    """Take the rounding of large products out of a pivot on whole numbers. False if an entry is too large to hold."""
    for line in range(len(table)):
        for at in range(table.shape[1]):
            size = abs(table[line, at] * table[row, column]) + abs(table[line, column] * table[row, at])
            if size >= _WHOLE and line != row and at != column:
                if not abs(out[line, at]) < _WHOLE:
                    return False
                near = np.int64(out[line, at])
                top = _wrapped(table[line, at], table[row, column], table[line, column], table[row, at])
                out[line, at] = near + np.rint(_wrapped(top, 1, near, divisor) / divisor)
                if not abs(out[line, at]) < _WHOLE:
                    return False
    return True


@inline
def _drifted(start: Floats, point: Floats, tight: int) -> bool:
    """Whether a rounded vertex fails to meet exactly its own bounds and clearly to miss the others."""
    for row in range(len(start) - 1):
        slack = 1.0
        for at in range(len(point)):
            slack -= start[row, at] * point[at]
        if abs(slack) > _NEAR / 100 if tight >> (len(point) + row) & 1 else slack < _NEAR:
            return True
    return False


def _walk(tables: Any, divisors: Any, path: Any, exact: bool, whole: bool, labels: Ints, points: Floats) -> int:
    """Write each basis's vertex and the bits of its zero variables, from the origin's tableau in `tables[0]`.

    The last row is an objective that is best at the origin. The search tree reverses the paths by which the
    least-index rule leads there. When `labels` is full the walk pauses, and `path` holds its place.
    """
    height, width = tables.shape[1] - 1, tables.shape[2] - 1
    basics, nonbasics, tried, place = path
    depth, count = place[_DEPTH], place[_COUNT]
    while depth >= 0 and count < len(labels):
        table, basic, nonbasic, column = tables[depth], basics[depth], nonbasics[depth], tried[depth]
        tried[depth] += 1
        if column == width:
            depth -= 1
            continue
        if table[height, column] <= 0:
            continue
        row = _leaving_row(table, basic, nonbasic, column, exact)
        if row < 0:
            return _IN_DOUBT
        order = 1
        for at in range(width):
            if at != column and nonbasic[at] < basic[row]:
                order = _compare(table[height, at], table[row, column], table[height, column], table[row, at], exact)
                if order == 0 and not exact:
                    return _IN_DOUBT
                if order < 0:
                    break
        if order < 0:
            continue
        if depth + 1 == _DEEPEST:
            return _TOO_DEEP
        depth += 1
        _pivot(table, divisors[depth - 1], row, column, tables[depth])
        if whole and not _mend(table, divisors[depth - 1], row, column, tables[depth]):
            return _IN_DOUBT
        divisors[depth], tried[depth], tight = table[row, column], 0, 0
        for at in range(width):
            nonbasics[depth, at] = basic[row] if at == column else nonbasic[at]
            tight |= 1 << nonbasics[depth, at]
            points[count, at] = 0.0
        for line in range(height):
            variable = basics[depth, line] = nonbasic[column] if line == row else basic[line]
            if tables[depth, line, width] == 0:
                tight |= 1 << variable
            if variable < width:
                points[count, variable] = tables[depth, line, width] / divisors[depth]
        if not exact and _drifted(tables[0], points[count], tight):
            return _IN_DOUBT
        labels[count] = tight
        count += 1
    place[_DEPTH], place[_COUNT] = depth, count
    return _PAUSED if depth >= 0 else _FINISHED


_compiled_walk = compiled(_walk)


def _search(behind: Any, exact: bool, deadline: Deadline) -> tuple[Ints, Floats] | None:
    """The vertices but the origin, or None if this kind of number cannot be trusted with them."""
    height, width = behind.shape
    integers = behind.dtype == object
    tables, divisors = np.empty((_DEEPEST, height + 1, width + 1), behind.dtype), np.ones(_DEEPEST, behind.dtype)
    # A constant for each of the mixing player's actions changes no best reply, and makes the polytope bounded.
    top = behind.max() or 1
    ceilings = behind.max(axis=0) + (1 if exact and not integers else top // 8 + 1 if integers else top / 8)
    tables[0] = 1
    tables[0, :-1, :-1] = ceilings - behind if exact else (ceilings - behind) / top
    if integers:
        tables[0, :-1, -1] = top
    if not exact:
        tables[0, -1] += np.random.default_rng(0).random(width + 1)
    most = min((_INTEGER_WORK if integers else _COMPILED_WORK) // tables[0].size, 1_500_000)
    labels, points = np.empty(most, np.int64), np.empty((most, width))
    basics, nonbasics = np.empty((_DEEPEST, height), np.int64), np.empty((_DEEPEST, width), np.int64)
    nonbasics[0], basics[0], place = np.arange(width), width + np.arange(height), np.zeros(2, np.int64)
    path, walk = (basics, nonbasics, np.zeros(_DEEPEST, np.int64), place), _walk if integers else _compiled_walk
    for end in np.linspace(0, most, _CALLS_PER_WALK + 1, dtype=int)[1:]:
        status = walk(tables, divisors, path, exact, exact and not integers, labels[:end], points)
        if status != _PAUSED:
            break
        try:
            deadline.check()
        except TooLarge as late:
            raise Unfinished(f"listing them all was {late}") from None
    if status == _IN_DOUBT:
        return None
    if status != _FINISHED:
        raise TooLarge(f"a best-reply polytope has more than {most:,} bases")
    distinct, first = np.unique(labels[: place[_COUNT]], return_index=True)
    return distinct, points[first]


def _vertices(own: Floats, deadline: Deadline) -> tuple[Ints, Ints, Floats]:
    """For a player whose actions are the rows: the opponent's unplayed actions, the best replies, and the points."""
    whole = whole_shortfalls(own)
    behind = shortfalls(own, 0) if whole is None else whole
    found = _search(behind, True, deadline) if whole is not None and whole.max() < _WHOLE / 2 else None
    found = found or _search(behind, False, deadline) or _search(as_integers(behind), True, deadline)
    assert found is not None
    labels, points = found
    return labels & (1 << own.shape[1]) - 1, labels >> own.shape[1], points


@compiled
def _covering(first: Ints, second: Ints, everything: int, out: Ints) -> int:
    """Write the pairs of vertices that have every label between them, and return how many there are."""
    count = 0
    for one in range(len(first)):
        for two in range(len(second)):
            if first[one] | second[two] == everything:
                if count < len(out):
                    out[count, 0], out[count, 1] = one, two
                count += 1
    return count


def extreme_equilibria(table: Floats, deadline: Deadline = NEVER) -> list[Profile]:
    """For utilities of shape (2, rows, columns). Raises `TooLarge` rather than give part of the list."""
    _, height, width = table.shape
    if height + width > MOST_ACTIONS:
        raise TooLarge(f"listing all equilibria is limited to {MOST_ACTIONS} undominated actions in all")
    unplayed_rows, best_columns, xs = _vertices(table[1].T, deadline)
    unplayed_columns, best_rows, ys = _vertices(table[0], deadline)
    first, second = unplayed_rows | best_columns << height, best_rows | unplayed_columns << height
    everything = (1 << height + width) - 1
    # Vertices with no label to spare can only pair with their exact complement.
    spare_first, spare_second = np.bitwise_count(first) > height, np.bitwise_count(second) > width
    plain = np.flatnonzero(~spare_first)
    _, ones, twos = np.intersect1d(everything ^ first[plain], second, assume_unique=True, return_indices=True)
    pairs = np.column_stack((plain[ones], twos)).tolist()
    for some, others in ((np.flatnonzero(spare_first), np.arange(len(second))), (plain, np.flatnonzero(spare_second))):
        if len(some) * len(others) > _MOST_PAIRS:
            raise TooLarge("the game is too degenerate to pair all its vertices")
        if len(some) and len(others):
            found = np.empty((MOST_EQUILIBRIA + 1, 2), np.int64)
            found = found[: _covering(first[some], second[others], everything, found)]
            pairs += np.column_stack((some[found[:, 0]], others[found[:, 1]])).tolist()
    if len(pairs) > MOST_EQUILIBRIA:
        raise TooLarge(f"there are more than {MOST_EQUILIBRIA:,} extreme equilibria")
    return [(xs[one] / xs[one].sum(), ys[two] / ys[two].sum()) for one, two in pairs]
