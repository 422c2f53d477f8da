"""A dual simplex method for the linear programs of games: minimise c.x subject to Ax >= b and x >= 0, with c > 0.

These programs have many rows and columns, of which few bind or are used. So the method keeps only the inverse of
the square block of binding rows and used columns, and never forms A: it reads each entry from a payoff table.
It is quick rather than careful. Callers check its answer by duality, and turn to HiGHS if the check fails.
"""

from dataclasses import dataclass
from typing import Any

import numpy as np

from hedgerow._numba.compile import inline
from hedgerow.numerics.arrays import Floats, Ints
from hedgerow.numerics.constraints import (
    Rows,
    add_column,
    add_scaled,
    clear,
    entries,
    entry_at,
    mix_rows,
    times_columns,
    times_rows,
    vectorised,
)
from hedgerow.numerics.lp import Deadline

_FEASIBLE = 1e-12
_SMALLEST_PIVOT = 1e-10
_WORK_PER_CALL = 400_000_000
_RUNNING, _OPTIMAL, _CUT_OFF = range(3)


@inline
def _pivot_work(rows: Rows, size: int) -> int:
    height = len(rows.floors)
    return 3 * size * size + size * len(rows.tables) // height + 8 * (height + rows.own.shape[1])


@inline
def _most_violated(values: Floats, norms: Floats, used: Ints, width: int) -> int:
    """The basic variable to drive out, by dual steepest edge; -1 if none is negative."""
    chosen, score = -1, 0.0
    for index in range(width - len(used), len(values)):
        variable = index if index >= width else used[width - 1 - index]
        shortfall = min(values[variable] + _FEASIBLE, 0.0)
        if shortfall * shortfall > score * norms[variable]:
            chosen, score = variable, shortfall * shortfall / norms[variable]
    return chosen


@inline
def _new_norm(old: float, ratio: float, leaving: float, overlap: float) -> float:
    return max(old + ratio * (ratio * leaving - 2 * overlap), 1e-8)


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


@vectorised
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
    slacks, slack_norms = values[width:], norms[width:]
    slopes, moves, overlaps = np.zeros(width), np.zeros(len(slacks)), np.zeros(len(slacks))
    row, column, factors, mixed = np.zeros(room), np.zeros(room), np.zeros(room), np.zeros(len(rows.tables))
    heads, links = np.zeros(len(rows.group_block), np.int64), np.zeros(room, np.int64)
    work = count = 0
    while work < _WORK_PER_CALL and size + 1 < room and count < 2000:
        work += _pivot_work(rows, size)
        count += 1
        leaving = _most_violated(values, norms, used[:size], width)
        if leaving < 0:
            return _OPTIMAL, size, count
        # How the leaving variable depends on the binding slacks (`row`) and on the unused columns (`slopes`).
        rho, place, adds_row = row[:size], size, int(leaving >= width)
        clear(rho)
        for index in range(size):
            factor = entry_at(rows, leaving - width, used[index]) if adds_row else 1.0 * (used[index] == leaving)
            if factor != 0:
                add_scaled(rho, factor, inverse[index])
                place = size if adds_row else index
        norm = float(adds_row)
        for index in range(size):
            factors[index] = -rho[index]
            norm += rho[index] * rho[index]
        binding[size], factors[size] = leaving - width, 1.0
        mix_rows(rows, binding[: size + adds_row], factors, slopes, mixed, heads, links)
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
            add_scaled(duals[:size], -step, rho)
            duals[size] = step
            return _CUT_OFF, size + adds_row, count
        headroom += step * values[leaving]
        add_scaled(reduced, -step, slopes)
        add_scaled(duals[:size], -step, rho)

        # How every basic variable moves with the entering one, and the inverse's update, in one pass.
        clear(moves)
        clear(overlaps)
        amount, reciprocal = -values[leaving] / pivot, 1 / pivot
        for index in range(size):
            column[index] = -entry_at(rows, binding[index], entering) if entering >= 0 else 1.0 * (index == released)
        for index in range(size):
            line, move, overlap = inverse[index], 0.0, 0.0
            for other in range(size):
                move += line[other] * column[other]
                overlap += line[other] * rho[other]
            add_scaled(line[:size], -move * reciprocal, rho)
            line[size] = move * reciprocal
            values[used[index]] += amount * move
            norms[used[index]] = _new_norm(norms[used[index]], move * reciprocal, norm, overlap)
            add_column(rows, used[index], move, moves, overlap, overlaps)
        if entering >= 0:
            add_column(rows, entering, 1.0, moves, 0.0, overlaps)
        for index in range(len(slacks)):
            slacks[index] += amount * moves[index]
            slack_norms[index] = _new_norm(slack_norms[index], moves[index] * reciprocal, norm, overlaps[index])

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


def _lengthened(values: Any, length: int) -> Any:
    return np.concatenate((values, np.zeros(length - len(values), values.dtype)))


def dual_simplex(rows: Rows, costs: Floats, cutoff: float, most_work: float, deadline: Deadline) -> Basis | None:
    """Minimise until the optimum is found or known to exceed `cutoff`. None if work or precision runs out."""
    height, width = len(rows.floors), len(costs)
    used: Ints = np.zeros(0, np.int64)
    duals: Floats = np.zeros(0)
    binding, inverse, reduced = used, np.eye(0), costs.copy()
    values, norms = np.concatenate((np.zeros(width), -rows.floors)), np.ones(width + height)
    size = pivots = work = 0
    while pivots < 1000 + 50 * (width + height) and work < max(most_work, _WORK_PER_CALL):
        deadline.check()
        headroom = cutoff - duals @ rows.floors[binding]
        room = 2 * size + 136
        spacious = np.empty((room, room))
        spacious[:size, :size] = inverse
        used, binding, duals = _lengthened(used, room), _lengthened(binding, room), _lengthened(duals, room)
        status, size, count = _pivot(rows, size, used, binding, spacious, values, norms, reduced, duals, headroom)
        used, binding, duals = used[:size], binding[:size], duals[:size]
        if not np.isfinite(duals).all():
            return None
        if status != _RUNNING:
            return Basis(status == _OPTIMAL, used, binding, duals)
        pivots, work = pivots + count, work + count * _pivot_work(rows, size)
        # Start afresh from the basis, so that rounding does not build up.
        try:
            inverse = np.asarray(np.linalg.inv(entries(rows, binding, used)), float)
        except np.linalg.LinAlgError:
            return None
        x, duals = inverse @ rows.floors[binding], costs[used] @ inverse
        values = np.concatenate((np.zeros(width), times_columns(rows, used, x) - rows.floors))
        values[used], values[width + binding] = x, 0.0
        reduced = np.maximum(costs - times_rows(rows, binding, duals), 0.0)
        duals = np.maximum(duals, 0.0)
    return None
