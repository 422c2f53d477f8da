"""A dual simplex method for the linear programs of games: minimise c.x subject to Ax >= b and x >= 0, with c > 0.

These programs have many rows and columns, of which few bind or are used. So the method keeps only the inverse of
the square block of binding rows and used columns, and never forms A: it reads each entry from a payoff table.
It is quick rather than careful. Callers check its answer by duality, and turn to HiGHS if the check fails.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from hedgerow.numerics.arrays import Floats, Ints
from hedgerow.numerics.compile import dispatcher, inline
from hedgerow.numerics.lp import Deadline

_FEASIBLE = 1e-12
_SMALLEST_PIVOT = 1e-10
_WORK_PER_CALL = 400_000_000
_RUNNING, _OPTIMAL, _CUT_OFF = range(3)


@dataclass(frozen=True, eq=False)
class Block:
    """Rows of A. Column c is in one of the block's groups, each of which has a row for every row d of `table`.

    Its entry there is `table[d, place[c]] - own[c]`; in the rows of other groups it is 0.
    """

    table: Floats
    place: Ints
    own: Floats
    group: Ints
    floor: float = 0.0


class Rows(NamedTuple):
    """Blocks laid out for the kernels. `own` may be overwritten between solves."""

    tables: Floats
    transposed: Floats
    table_start: Ints
    widths: Ints
    place: Ints
    own: Floats
    group: Ints
    group_block: Ints
    first_row: Ints
    first_member: Ints
    members: Ints
    row_group: Ints
    floors: Floats


def rows_of(blocks: Sequence[Block]) -> Rows:
    """Stack blocks, in order, into one matrix."""
    counts = np.array([block.group.max() + 1 for block in blocks])
    group = np.array([block.group for block in blocks]) + (np.cumsum(counts) - counts)[:, None]
    heights = np.repeat([len(block.table) for block in blocks], counts)
    return Rows(
        tables=np.concatenate([block.table.ravel() for block in blocks]),
        transposed=np.concatenate([block.table.T.ravel() for block in blocks]),
        table_start=np.cumsum([0] + [block.table.size for block in blocks]),
        widths=np.array([block.table.shape[1] for block in blocks]),
        place=np.array([block.place for block in blocks]),
        own=np.array([block.own for block in blocks]),
        group=group,
        group_block=np.repeat(np.arange(len(blocks)), counts),
        first_row=np.concatenate(([0], np.cumsum(heights))),
        first_member=np.concatenate(([0], np.cumsum(np.bincount(group.ravel())))),
        members=np.argsort(group, axis=1, kind="stable").ravel(),
        row_group=np.repeat(np.arange(len(heights)), heights),
        floors=np.repeat(np.repeat([block.floor for block in blocks], counts), heights),
    )


def entries(rows: Rows, which: Ints, columns: Ints) -> Floats:
    """The dense part of A in the given rows and columns."""
    group = rows.row_group[which]
    block = rows.group_block[group]
    start = rows.table_start[block] + (which - rows.first_row[group]) * rows.widths[block]
    values = rows.tables[start[:, None] + rows.place[:, columns][block]] - rows.own[:, columns][block]
    return values * (rows.group[:, columns][block] == group[:, None])


def sparse_matrix(rows: Rows) -> Any:
    """All of A, for another solver."""
    from scipy import sparse

    parts = []
    for group in range(len(rows.group_block)):
        columns = rows.members[rows.first_member[group] : rows.first_member[group + 1]]
        part = sparse.coo_array(entries(rows, np.arange(rows.first_row[group], rows.first_row[group + 1]), columns))
        parts.append(sparse.coo_array((part.data, (part.row, columns[part.col])), (part.shape[0], rows.own.shape[1])))
    return sparse.vstack(parts, format="csr")


@inline
def _entry(rows: Rows, row: int, column: int) -> float:
    group = rows.row_group[row]
    block = rows.group_block[group]
    if rows.group[block, column] != group:
        return 0.0
    start = rows.table_start[block] + (row - rows.first_row[group]) * rows.widths[block]
    return rows.tables[start + rows.place[block, column]] - rows.own[block, column]


@inline
def _add_scaled(target: Floats, factor: float, source: Floats) -> None:
    for index in range(len(target)):
        target[index] += factor * source[index]


@inline
def _clear(values: Floats) -> None:
    for index in range(len(values)):
        values[index] = 0.0


@inline
def _add_column(rows: Rows, column: int, factor: float, out: Floats, second_factor: float, second: Floats) -> None:
    """Add multiples of one column of A to two vectors, reading it once."""
    for block in range(len(rows.widths)):
        group = rows.group[block, column]
        top, height = rows.first_row[group], rows.first_row[group + 1] - rows.first_row[group]
        source = rows.transposed[rows.table_start[block] + rows.place[block, column] * height :]
        one, two, own = out[top:], second[top:], rows.own[block, column]
        for index in range(height):
            entry = source[index] - own
            one[index] += factor * entry
            two[index] += second_factor * entry


@inline
def _mix_rows(rows: Rows, which: Ints, factors: Floats, out: Floats, mixed: Floats, heads: Ints, links: Ints) -> None:
    """Set `out` to a weighted sum of rows of A. Rows of one group are summed in their table first."""
    _clear(out)
    for group in range(len(heads)):
        heads[group] = -1
    for index in range(len(which)):
        links[index], heads[rows.row_group[which[index]]] = heads[rows.row_group[which[index]]], index
    for group in range(len(heads)):
        index, block, total = heads[group], rows.group_block[group], 0.0
        if index >= 0:
            line = mixed[: rows.widths[block]]
            _clear(line)
            while index >= 0:
                start = rows.table_start[block] + (which[index] - rows.first_row[group]) * len(line)
                _add_scaled(line, factors[index], rows.tables[start:])
                total, index = total + factors[index], links[index]
            for member in range(rows.first_member[group], rows.first_member[group + 1]):
                column = np.uint64(rows.members[member])
                out[column] += line[np.uint64(rows.place[block, column])] - total * rows.own[block, column]


def _vectorised(function: Any) -> Any:
    return dispatcher(function, fastmath={"reassoc", "contract", "nsz"})


@_vectorised
def times_columns(rows: Rows, columns: Ints, x: Floats) -> Floats:
    """A[:, columns] @ x."""
    out, unused = np.zeros(len(rows.floors)), np.zeros(len(rows.floors))
    for index in range(len(columns)):
        _add_column(rows, columns[index], x[index], out, 0.0, unused)
    return out


@_vectorised
def times_rows(rows: Rows, which: Ints, y: Floats) -> Floats:
    """y @ A[which]."""
    out, mixed = np.zeros(rows.own.shape[1]), np.zeros(len(rows.tables))
    heads, links = np.zeros(len(rows.group_block), np.int64), np.zeros(len(which), np.int64)
    _mix_rows(rows, which, y, out, mixed, heads, links)
    return out


@inline
def _most_violated(values: Floats, norms: Floats) -> int:
    """The basic variable to drive out, by dual steepest edge; -1 if none is negative."""
    chosen, score = -1, 0.0
    for variable in range(len(values)):
        shortfall = min(values[variable] + _FEASIBLE, 0.0)
        if shortfall * shortfall > score * norms[variable]:
            chosen, score = variable, shortfall * shortfall / norms[variable]
    return chosen


@inline
def _least_ratio(reduced: Floats, slopes: Floats, limit: float) -> float:
    for index in range(len(slopes)):
        if reduced[index] + _FEASIBLE < limit * slopes[index] and slopes[index] > _SMALLEST_PIVOT:
            limit = max(reduced[index] + _FEASIBLE, 0.0) / slopes[index]
    return limit


@inline
def _steepest_within(reduced: Floats, slopes: Floats, limit: float) -> tuple[int, float]:
    chosen, steepest = -1, _SMALLEST_PIVOT
    for index in range(len(slopes)):
        if reduced[index] <= limit * slopes[index] and slopes[index] > steepest:
            chosen, steepest = index, slopes[index]
    return chosen, steepest


@_vectorised
def _pivot(
    rows: Rows,
    size: int,
    used: Ints,
    binding: Ints,
    inverse: Floats,
    values: Floats,
    norms: Floats,
    reduced: Floats,
    duals: Floats,
    headroom: float,
) -> tuple[int, int, int]:
    """Pivot until optimal, until the objective has risen by `headroom`, or for a while; give status, size and count.

    `values` and `norms` cover the columns and then the rows' slacks. `inverse[i, j]` is the rise of column `used[i]`
    per unit of slack in row `binding[j]`, whose price is `duals[j]`.
    """
    width, room = len(reduced), len(used)
    slopes, moves, overlaps = np.zeros(width), np.zeros(len(values)), np.zeros(len(values))
    row, column, factors, mixed = np.zeros(room), np.zeros(room), np.zeros(room), np.zeros(len(rows.tables))
    heads, links = np.zeros(len(rows.group_block), np.int64), np.zeros(room, np.int64)
    work = count = 0
    while work < _WORK_PER_CALL and size + 1 < room and count < 2000:
        work += 3 * size * size + (size * len(rows.tables)) // max(len(rows.floors), 1) + 8 * len(values)
        count += 1
        leaving = _most_violated(values, norms)
        if leaving < 0:
            return _OPTIMAL, size, count
        # How the leaving variable depends on the binding slacks (`row`) and on the unused columns (`slopes`).
        rho, place, adds_row = row[:size], size, int(leaving >= width)
        _clear(rho)
        for index in range(size):
            factor = _entry(rows, leaving - width, used[index]) if adds_row else 1.0 * (used[index] == leaving)
            if factor != 0:
                _add_scaled(rho, factor, inverse[index])
                place = size if adds_row else index
        norm = float(adds_row)
        for index in range(size):
            factors[index] = -rho[index]
            norm += rho[index] * rho[index]
        binding[size], factors[size] = leaving - width, 1.0
        _mix_rows(rows, binding[: size + adds_row], factors, slopes, mixed, heads, links)
        for index in range(size):
            slopes[used[index]] = 0.0

        # Harris's ratio test: of the nearly tied, the largest pivot enters.
        limit = _least_ratio(duals, rho, _least_ratio(reduced, slopes, 1e200))
        entering, pivot = _steepest_within(reduced, slopes, limit)
        released, other_pivot = _steepest_within(duals, rho, limit)
        if other_pivot > pivot:
            entering, pivot = -1, other_pivot
        stuck = entering < 0 and released < 0
        step = np.inf if stuck else max(reduced[entering] if entering >= 0 else duals[released], 0.0) / pivot
        if -step * values[leaving] >= headroom:
            step = min(step, -2 * headroom / values[leaving])
            _add_scaled(duals[:size], -step, rho)
            duals[size] = step
            return _CUT_OFF, size + adds_row, count
        headroom += step * values[leaving]
        _add_scaled(reduced, -step, slopes)
        _add_scaled(duals[:size], -step, rho)

        # How every basic variable moves with the entering one, and the inverse's update, in one pass.
        _clear(moves)
        _clear(overlaps)
        row_moves, row_overlaps = moves[width:], overlaps[width:]
        for index in range(size):
            column[index] = -_entry(rows, binding[index], entering) if entering >= 0 else 1.0 * (index == released)
        for index in range(size):
            line, move, overlap = inverse[index], 0.0, 0.0
            for other in range(size):
                move += line[other] * column[other]
                overlap += line[other] * rho[other]
            _add_scaled(line[:size], -move / pivot, rho)
            line[size], moves[used[index]], overlaps[used[index]] = move / pivot, move, overlap
            _add_column(rows, used[index], move, row_moves, overlap, row_overlaps)
        if entering >= 0:
            _add_column(rows, entering, 1.0, row_moves, 0.0, row_overlaps)
        amount, reciprocal = -values[leaving] / pivot, 1 / pivot
        for variable in range(len(values)):
            values[variable] += amount * moves[variable]
            ratio = moves[variable] * reciprocal
            norms[variable] = max(norms[variable] + ratio * (ratio * norm - 2 * overlaps[variable]), 1e-8)

        # Grow the block by a row and a column, then drop the row and column that are not wanted.
        for index in range(size):
            inverse[size, index], values[width + binding[index]] = -rho[index] * reciprocal, 0.0
        inverse[size, size], used[size], duals[size], values[leaving] = reciprocal, entering, step, 0.0
        basic = entering if entering >= 0 else width + binding[released]
        values[basic], norms[basic] = amount, norm * reciprocal * reciprocal
        if entering >= 0:
            reduced[entering] = 0.0
        if not adds_row:
            reduced[leaving] = step
            source = size if entering >= 0 else size - 1
            used[place] = used[source]
            for index in range(size + 1):
                inverse[place, index] = inverse[source, index]
        if entering < 0:
            source = size if adds_row else size - 1
            binding[released], duals[released] = binding[source], duals[source]
            for index in range(size):
                inverse[index, released] = inverse[index, source]
        size += adds_row - int(entering < 0)
    return _RUNNING, size, count


@dataclass(frozen=True, eq=False)
class Basis:
    """Where the method stopped: at an optimum, or else with `duals` on the `binding` rows that pass the cutoff."""

    optimal: bool
    used: Ints
    binding: Ints
    duals: Floats


def dual_simplex(rows: Rows, costs: Floats, cutoff: float, deadline: Deadline) -> Basis | None:
    """Minimise until the optimum is found or known to exceed `cutoff`. None if rounding defeats the method."""
    height, width = len(rows.floors), len(costs)
    used = binding = np.zeros(0, np.int64)
    inverse, duals, reduced = np.zeros((0, 0)), np.zeros(0), costs.copy()
    values, norms = np.concatenate((np.zeros(width), -rows.floors)), np.ones(width + height)
    size = pivots = 0
    while pivots < 1000 + 50 * (width + height):
        deadline.check()
        headroom = cutoff - duals @ rows.floors[binding]
        room = 2 * size + 72
        spacious = np.empty((room, room))
        spacious[:size, :size] = inverse
        used, binding, duals = (
            np.concatenate((part, np.zeros(room - size, part.dtype))) for part in (used, binding, duals)
        )
        status, size, count = _pivot(rows, size, used, binding, spacious, values, norms, reduced, duals, headroom)
        used, binding, duals = used[:size], binding[:size], duals[:size]
        if not np.isfinite(duals).all():
            return None
        if status != _RUNNING:
            return Basis(status == _OPTIMAL, used, binding, duals)
        pivots += count
        # Start afresh from the basis, so that rounding does not build up.
        try:
            inverse = np.linalg.inv(entries(rows, binding, used))
        except np.linalg.LinAlgError:
            return None
        x, duals = inverse @ rows.floors[binding], costs[used] @ inverse
        values = np.concatenate((np.zeros(width), times_columns(rows, used, x) - rows.floors))
        values[used], values[width + binding] = x, 0.0
        reduced = np.maximum(costs - times_rows(rows, binding, duals), 0.0)
        duals = np.maximum(duals, 0.0)
    return None
