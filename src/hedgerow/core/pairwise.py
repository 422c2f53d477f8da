"""Sums of two-player games, laid out for kernels."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from hedgerow._numba.compile import inline
from hedgerow._numba.packs import padded
from hedgerow.core.game import Seat
from hedgerow.core.matrix_kernels import add_rows
from hedgerow.numerics.arrays import Floats, Ints, aligned_zeros
from hedgerow.numerics.rows import fill

Bundle = tuple[Ints, Floats]
"""Pairs (player, opponent), and the matrix by own action and opponent's action that pays the player in each."""


class Arcs(NamedTuple):
    """Who is paid against whom. Arcs go by player."""

    cells: Floats
    """For each matrix, one padded row of the player's payoffs per action of the opponent."""
    first: Ints
    opponents: Ints
    matrices: Ints
    """By arc, where its matrix starts in `cells`."""
    actions: Ints


def lay_out(bundles: Sequence[Bundle], actions: Ints) -> Arcs:
    starts = np.cumsum([0] + [padded(len(matrix)) * matrix.shape[1] for _, matrix in bundles])
    cells = aligned_zeros(int(starts[-1]))
    for start, end, (_, matrix) in zip(starts, starts[1:], bundles, strict=False):
        cells[start:end].reshape(matrix.shape[1], -1)[:, : len(matrix)] = matrix.T
    players, opponents = np.concatenate([pairs for pairs, _ in bundles]).T
    order = np.argsort(players, kind="stable")
    first = np.searchsorted(players[order], np.arange(len(actions) + 1))
    return Arcs(cells, first, opponents[order], np.repeat(starts[:-1], [len(p) for p, _ in bundles])[order], actions)


@inline
def expected_payoffs(arcs: Arcs, seat: Seat) -> None:
    fill(seat.payoffs, 0.0)
    for arc in range(arcs.first[seat.number], arcs.first[seat.number + 1]):
        opponent = np.uint64(arcs.opponents[arc])
        chances = seat.play.strategies[opponent, seat.run]
        add_rows(arcs.cells[np.uint64(arcs.matrices[arc]) :], chances, arcs.actions[opponent], 1.0, seat.payoffs)


class Pairwise(NamedTuple):
    arcs: Arcs
    tables: list[Floats]
    actions: Sequence[tuple[str, ...]]
    """Each player's, by name."""
