"""A table of payoffs laid out for kernels, and what each action pays against sampled or mixed play."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from hedgerow._numba.compile import inline
from hedgerow._numba.machine import prefetch
from hedgerow._numba.packs import packs, padded, shifted, span
from hedgerow._numba.vectors import LANES
from hedgerow._numba.views import Together, row_at
from hedgerow.core.game import Play, Seat
from hedgerow.numerics.arrays import Floats, Ints, aligned_zeros
from hedgerow.numerics.rows import copy_from, fill

RUNS_AT_ONCE, _PANEL = 4, 2 * LANES


class Tables(NamedTuple):
    """For each player, one padded row of its own payoffs per profile of the others."""

    cells: Floats
    first: Ints
    strides: Ints
    """By player and other player: the step in `cells` for one action. Zero for the player itself."""
    actions: Ints
    faced: NDArray[np.uint64]
    """By player and run: where the row for the others' actions starts."""


@inline
def menu(tables: Tables, seat: Seat) -> int:
    return tables.actions[seat.number]


@inline
def find_rows(tables: Tables, play: Play, task: int) -> None:
    players, runs = tables.faced.shape
    for player in span(0, players):
        faced, first = tables.faced[player], tables.first[player]
        for run in range(runs):
            faced[run] = first
        for other in span(0, players):
            if other != player:
                stride, actions = tables.strides[player, other], play.actions[other]
                for run in range(runs):
                    faced[run] += np.uint64(stride * actions[run])


@inline
def sampled_payoffs(tables: Tables, seat: Seat) -> None:
    copy_from(tables.cells, tables.faced[seat.number, seat.run], seat.payoffs)


@inline
def add_rows(cells: Floats, chances: Floats, rows: int, scale: float, payoffs: Floats) -> None:
    """Add `rows` consecutive rows, weighted by `scale * chances`, a padded row. Four at a time saves stores."""
    width = len(payoffs)
    for row in range(0, rows, 4):
        p, q, r, s = chances[row], chances[row + 1], chances[row + 2], chances[row + 3]
        if p + q + r + s > 0.0:
            # Past the last row the chances are zero, so it can stand in for the missing ones.
            a, last = row * width, (rows - 1) * width
            b, c, d = min(a + width, last), min(a + 2 * width, last), min(a + 3 * width, last)
            for k in packs(payoffs):
                early = p * cells[shifted(k, a)] + q * cells[shifted(k, b)]
                payoffs[k] += scale * (early + (r * cells[shifted(k, c)] + s * cells[shifted(k, d)]))


@inline
def expected_payoffs(tables: Tables, seat: Seat) -> None:
    me, strategies = seat.number, seat.play.strategies
    last = len(tables.actions) - 1 - (me == len(tables.actions) - 1)
    fill(seat.payoffs, 0.0)
    row = tables.first[me]
    while row < tables.first[me + 1]:
        chance = 1.0
        for other in range(last):
            if other != me:
                action = (row - tables.first[me]) // tables.strides[me, other] % tables.actions[other]
                chance *= strategies[other, seat.run, action]
        add_rows(tables.cells[np.uint64(row) :], strategies[last, seat.run], tables.actions[last], chance, seat.payoffs)
        row += tables.actions[last] * len(seat.payoffs)


def lay_out(payoffs: Floats) -> Tables:
    players, actions = len(payoffs), np.array(payoffs.shape[1:])
    sizes = [payoffs[0].size // count * padded(count) for count in actions]
    first = np.concatenate([[0], np.cumsum(sizes)])
    cells, strides = aligned_zeros(first[-1]), np.zeros((players, players), dtype=np.int64)
    for player, count in enumerate(actions):
        own = np.moveaxis(payoffs[player], player, -1)
        rows = cells[first[player] : first[player + 1]].reshape(*own.shape[:-1], padded(count))
        rows[..., :count] = own
        strides[player, np.arange(players) != player] = np.array(rows.strides[:-1]) // 8
    return Tables(cells, first, strides, actions, np.zeros((players, 0), dtype=np.uint64))


class Products(NamedTuple):
    """Two players' expected payoffs in many runs, as one product of matrices for each."""

    panels: Floats
    """Flat, by player, panel of 16 own actions, the other's action, and own action."""
    paid: Floats
    """Flat, by player, run and own action."""
    actions: Ints
    width: int
    """Either player's actions, in whole panels."""


def lay_out_panels(payoffs: Floats) -> Floats:
    most = max(payoffs.shape[1:])
    panels = aligned_zeros(2, -(-most // _PANEL), most, _PANEL)
    for own, table in zip(panels, (payoffs[0].T, payoffs[1]), strict=True):
        for panel, first in zip(own, range(0, table.shape[1], _PANEL), strict=False):
            panel[: len(table), : table.shape[1] - first] = table[:, first : first + _PANEL]
    return panels


def products_for(panels: Floats, actions: Ints, runs: int) -> Products:
    width = panels.shape[1] * _PANEL
    return Products(panels.reshape(-1), aligned_zeros(2 * runs * width), actions, width)


@inline
def multiply(products: Products, play: Play, player: int) -> None:
    """Four runs and two vectors of actions at a time, so that the sums stay in registers."""
    chances, theirs, width = play.strategies[1 - player], products.actions[1 - player], products.width
    runs, most, step = len(chances), max(products.actions[0], products.actions[1]), width // LANES
    for first in range(0, products.actions[player], _PANEL):
        cells = row_at(Together(products.panels, (player * width + first) * most), 0, 2 * theirs)
        # The next panel is fetched bit by bit, as the runs go over this one.
        ahead, pace = (player * width + first + _PANEL) * most, -(-_PANEL * RUNS_AT_ONCE // runs)
        for start in range(0, runs, RUNS_AT_ONCE):
            run = min(start, runs - RUNS_AT_ONCE)
            p, q, r, s = chances[run], chances[run + 1], chances[run + 2], chances[run + 3]
            p0 = p1 = q0 = q1 = r0 = r1 = s0 = s1 = 0.0
            for action in span(0, theirs):
                prefetch(products.panels, ahead := ahead + pace)
                low, high = cells[2 * action], cells[2 * action + 1]
                p0, p1, q0, q1 = (
                    p0 + p[action] * low,
                    p1 + p[action] * high,
                    q0 + q[action] * low,
                    q1 + q[action] * high,
                )
                r0, r1, s0, s1 = (
                    r0 + r[action] * low,
                    r1 + r[action] * high,
                    s0 + s[action] * low,
                    s1 + s[action] * high,
                )
            paid = row_at(Together(products.paid, (player * runs + run) * width + first), 0, 3 * step + 2)
            paid[0], paid[1], paid[step], paid[step + 1] = p0, p1, q0, q1
            paid[2 * step], paid[2 * step + 1], paid[3 * step], paid[3 * step + 1] = r0, r1, s0, s1


@inline
def multiplied_payoffs(products: Products, seat: Seat) -> None:
    copy_from(products.paid, (seat.number * seat.play.actions.shape[1] + seat.run) * products.width, seat.payoffs)
