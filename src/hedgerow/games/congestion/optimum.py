"""The least total cost of an atomic congestion game.

Where all players weigh the same and each uses one resource, the problem is a convex transportation problem, and
chains of moves solve it exactly at any size. Otherwise it is NP-hard, and branch and bound runs within a fixed
amount of work.
"""

import itertools
from collections.abc import Sequence

import numpy as np
from numpy.typing import ArrayLike

from hedgerow.errors import InputError
from hedgerow.games.congestion.branching import branch_and_bound
from hedgerow.games.congestion.chains import shift_chains
from hedgerow.numerics.arrays import Ints


def _starts(lengths: ArrayLike) -> Ints:
    return np.concatenate(([0], np.cumsum(lengths))).astype(np.int64)


def least_total_cost(
    costs: ArrayLike,
    strategies: Sequence[Sequence[Sequence[int]]],
    counts: ArrayLike,
    weights: ArrayLike,
    chosen: Ints | None = None,
    gap: float = 0.0,
) -> tuple[float, bool]:
    """The least sum over resources of load x cost(load), and True; or a lower bound on it, and False.

    `costs[e]` holds the non-negative coefficients of resource e's polynomial, constant first. Each of the
    `counts[t]` players of type t adds `weights[t]` to the load of the resources in one of `strategies[t]`.
    `chosen` says how many players now take each strategy, type by type, and is changed to the best found.
    A bound within a share `gap` of the optimum is enough.
    """
    costs = np.array(costs, dtype=np.float64, order="C", ndmin=2)
    present = np.flatnonzero(counts)
    if not len(present):
        return 0.0, True
    players, weight = np.asarray(counts, dtype=np.int64)[present], np.asarray(weights, dtype=np.float64)[present]
    menus = [strategies[kind] for kind in present.tolist()]
    sizes = np.array([len(menu) for menu in menus])
    options = list(itertools.chain.from_iterable(menus))
    lengths = np.array([len(option) for option in options])
    uses = np.fromiter(itertools.chain.from_iterable(options), np.int64)
    if not (np.all(costs >= 0) and np.all(weight > 0) and players.min() > 0 and sizes.min() > 0):
        raise InputError("a congestion game needs non-negative coefficients, positive weights and a strategy per type")
    if np.any((uses < 0) | (uses >= len(costs))):
        raise InputError(f"strategies must name resources from 0 to {len(costs) - 1}")
    first, alike = _starts(sizes), bool(np.all(weight == weight[0]))
    owner = np.repeat(np.arange(len(menus)), sizes)
    taken = np.repeat(np.not_equal(counts, 0), [len(menu) for menu in strategies]) if chosen is not None else None
    flow = (players[owner] + np.arange(len(owner)) - first[owner]) // sizes[owner] if chosen is None else chosen[taken]
    value, exact = np.nan, True
    if alike and np.all(lengths == 1):
        per_player = costs * weight[0] ** np.arange(1, costs.shape[1] + 1)
        by_use = _starts(np.bincount(uses, minlength=len(costs)))
        value = shift_chains(per_player, first, uses, owner, by_use, np.argsort(uses), flow)
    if np.isnan(value):
        whole = np.all(weight == np.round(weight)) and weight.max() < 2**53
        unit = float(weight[0] if alike else np.gcd.reduce(weight.astype(np.int64)) if whole else 0)
        game = costs, first, _starts(lengths), uses, players.astype(float), weight
        value, exact = branch_and_bound(*game, unit, flow, gap)
    if chosen is not None:
        chosen[taken] = flow
    return value, exact
