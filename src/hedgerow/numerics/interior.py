"""Mehrotra's interior-point method for the programs of `simplex.py`, for when thousands of rows bind.

The worst correlated equilibrium of a large two-player game is such a program. The simplex method needs tens of
thousands of pivots there; this needs some twenty Cholesky factorisations, of a matrix built group by group.
"""

from collections.abc import Iterator

import numpy as np

from hedgerow.numerics.arrays import Floats
from hedgerow.numerics.constraints import Rows, dense_groups, times_columns, times_rows
from hedgerow.numerics.lp import Deadline

MOST_COLUMNS = 12_500


def interior_work(rows: Rows) -> float:
    """How much work the simplex method deserves before this method is the better bet."""
    columns = rows.own.shape[1]
    forming = float(np.diff(rows.first_row) @ np.diff(rows.first_member) ** 2.0)
    return columns**3 / 20 + 8 * forming if columns <= MOST_COLUMNS else np.inf


def _longest_step(point: Floats, direction: Floats) -> float:
    return 1 / max(1.0, float((-direction / point).max()) / 0.995)


def _solved(rows: Rows, factor: Floats, stiffness: Floats, error: Floats, accuracy: float) -> Floats:
    """Solve the normal equations. Conjugate gradients mend the factor's rounding, which grows near the optimum."""
    from scipy.linalg import blas

    width = len(error)
    all_rows, all_columns = np.arange(len(rows.floors)), np.arange(width)
    move, direction, before = np.zeros(width), np.zeros(width), 1.0
    for _ in range(30):
        if np.abs(error).max() <= accuracy:
            break
        guess = blas.dtrsv(factor, blas.dtrsv(factor, error, lower=True), lower=True, trans=1)
        now = guess @ error
        direction, before = guess + now / before * direction, now
        effect = times_rows(rows, all_rows, stiffness[width:] * times_columns(rows, all_columns, direction))
        effect += stiffness[:width] * direction
        step = now / (direction @ effect)
        move, error = move + step * direction, error - step * effect
    return move


def interior_points(rows: Rows, costs: Floats, deadline: Deadline) -> Iterator[tuple[Floats, Floats]]:
    """Ever better primal and dual solutions, from the first that is nearly optimal."""
    from scipy.linalg import blas, lapack

    height, width = len(rows.floors), len(costs)
    all_rows, all_columns, groups = np.arange(height), np.arange(width), list(dense_groups(rows))
    # A row of zeros can never have slack, and its price would grow until it drowned the others.
    floors = rows.floors - np.concatenate([~part.any(axis=1) for _, _, part in groups])
    # The columns and then the slacks, and the price of each.
    primal, dual = np.full(width + height, 1 / width), np.ones(width + height)
    normal = np.empty((width, width), order="F")
    for _ in range(80):
        deadline.check()
        x, y, products = primal[:width], dual[width:], primal * dual
        unmet = floors + primal[width:] - times_columns(rows, all_columns, x)
        unpriced = costs - times_rows(rows, all_rows, y) - dual[:width]
        if products.sum() < 1e-8:
            yield np.where(x > dual[:width] / width, x, 0.0), y
        if not 1e-16 < products.sum() < 1e30:
            return
        stiffness = dual / primal
        normal.fill(0.0)
        for which, columns, part in groups:
            weighted = part * np.sqrt(stiffness[width + which])[:, None]
            if len(columns) == width:
                blas.dsyrk(1.0, weighted.T, 1.0, normal, lower=True, overwrite_c=True)
            else:
                normal.T[columns[:, None], columns] += weighted.T @ weighted
        normal[all_columns, all_columns] = normal.diagonal() * (1 + 1e-14) + stiffness[:width]
        if lapack.dpotrf(normal, lower=True, clean=False, overwrite_a=True)[1]:
            return
        target = -products
        for accuracy in (1e-4, 1e-12):  # Mehrotra's predictor, then the corrector.
            pull = target / primal
            wanted = times_rows(rows, all_rows, pull[width:] + stiffness[width:] * unmet) + pull[:width] - unpriced
            move = _solved(rows, normal, stiffness, wanted, accuracy)
            primal_move = np.concatenate((move, times_columns(rows, all_columns, move) - unmet))
            dual_move = pull - stiffness * primal_move
            next_primal = primal + _longest_step(primal, primal_move) * primal_move
            next_dual = dual + _longest_step(dual, dual_move) * dual_move
            centring = (next_primal @ next_dual / products.sum()) ** 3
            target = centring * products.mean() - products - primal_move * dual_move
        primal, dual = next_primal, next_dual
