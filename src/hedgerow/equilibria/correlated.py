"""Correlated and coarse correlated equilibria that are best or worst for a linear objective."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike

from hedgerow.equilibria.payoffs import Sense, finite, objective_of, shortfalls, sign_of, unit_of, utilities
from hedgerow.equilibria.programs import best_distribution, incentive_rows, unsolved
from hedgerow.equilibria.zero_sum import is_constant_sum, minimax
from hedgerow.errors import InputError
from hedgerow.numerics.arrays import Floats
from hedgerow.numerics.constraints import Block
from hedgerow.numerics.lp import NEVER, Deadline


@dataclass(frozen=True, eq=False)
class Correlated:
    """A distribution over profiles, and the objective's mean under it.

    `gap` is the most that a player gains by disobeying. `bound` is a value that duality shows no equilibrium passes.
    """

    distribution: Floats
    value: float
    gap: float
    bound: float


def _by_action(table: Floats, player: int) -> Floats:
    """A row for each of the player's actions and a column for each profile of the others'."""
    return np.moveaxis(table, player, 0).reshape(table.shape[player], -1)


def _listed(players: Sequence[int] | None, count: int) -> Sequence[int]:
    if players is not None and not set(players) <= set(range(count)):
        raise InputError(f"players must be numbers from 0 to {count - 1}; got {players}")
    return range(count) if players is None else players


def correlated_gap(
    payoffs: ArrayLike,
    distribution: ArrayLike,
    sense: Sense = "welfare",
    *,
    coarse: bool = False,
    players: Sequence[int] | None = None,
) -> float:
    """The largest swap regret of any player under a distribution over profiles; external regret if `coarse`."""
    table, weights = utilities(payoffs, sense), finite(distribution, "distribution")
    if weights.shape != table.shape[1:]:
        raise InputError(f"distribution must have shape {table.shape[1:]}; got {weights.shape}")
    gap = 0.0
    for player in _listed(players, len(table)):
        own, told = _by_action(table[player], player), _by_action(weights, player)
        own = own - own.max(axis=0)
        best = (own @ told.sum(axis=0)).max() if coarse else (told[told.any(axis=1)] @ own.T).max(axis=1).sum()
        gap = max(gap, float(best - np.vdot(told, own)))
    return gap


def correlated_equilibrium(
    payoffs: ArrayLike,
    sense: Sense = "welfare",
    *,
    coarse: bool = False,
    worst: bool = False,
    objective: ArrayLike | None = None,
    players: Sequence[int] | None = None,
    deadline: Deadline = NEVER,
) -> Correlated:
    """The best or worst correlated equilibrium: nobody gains by swapping a recommended action for another.

    In a `coarse` one, nobody gains by playing one action throughout. `objective` gives a number for each profile,
    the sum of the payoffs by default; best is highest for the sense "welfare" and lowest for "cost".
    With `players`, only their incentives count.

    >>> chicken = [[[6, 2], [7, 0]], [[6, 7], [2, 0]]]
    >>> round(correlated_equilibrium(chicken).value, 9)
    10.5
    """
    table = utilities(payoffs, sense)
    values = objective_of(payoffs, objective)
    if len(table) == 2 and objective is None and players is None and is_constant_sum(table):
        # Every equilibrium has the same value, and the program would be at its most degenerate.
        optimal = minimax(table[0], deadline)
        weights = np.outer(optimal.row, optimal.column)
        value = float(np.vdot(weights, values))
        return Correlated(weights, value, correlated_gap(table, weights, coarse=coarse), value)
    blocks, cells = [], np.arange(values.size)
    for player in _listed(players, len(table)):
        behind = shortfalls(table[player], player)
        behind /= unit_of(behind)
        actions, stride = values.shape[player], int(np.prod(values.shape[player + 1 :]))
        told, others = cells // stride % actions, cells // (stride * actions) * stride + cells % stride
        blocks.append(Block(_by_action(behind, player), others, behind.ravel(), told * (not coarse)))
    sign = sign_of(sense) * (-1 if worst else 1)
    best = best_distribution(incentive_rows(blocks, values.size), sign * values.ravel(), deadline)
    if best.weights is None:
        raise unsolved()
    weights = best.weights.reshape(values.shape)
    gap = correlated_gap(table, weights, coarse=coarse, players=players)
    return Correlated(weights, float(np.vdot(weights, values)), gap, sign * best.bound)
