"""The most profitable coarse correlated equilibrium of price competition, on grids too fine for a table.

Losers may as well ask one step more than the winners: that changes no profit and makes deviating no better. So a
joint move is a price and a set of winners, and among firms of equal cost only the number of winners matters.
"""

import itertools
import math

import numpy as np

from hedgerow.errors import InputError
from hedgerow.games.oligopoly.turns import turns
from hedgerow.numerics.arrays import Floats, Ints
from hedgerow.numerics.lp import Deadline, maximise

_MOST_ENTRIES, _MOST_INCENTIVES = 3_000_000, 20_020
_MOST_CELLS_IN_LOTTERY = 50_000_000


def _numbers_of_winners(counts: Ints, prices: int) -> Ints:
    """By pattern and kind of firm. The last pattern is everyone, and is the only one needed among equal firms."""
    patterns, incentives = math.prod((counts + 1).tolist()) if len(counts) > 1 else 1, prices * len(counts)
    if incentives > _MOST_INCENTIVES or patterns * incentives > _MOST_ENTRIES:
        raise InputError(
            f"the best agreement among {counts.sum():,} firms with {len(counts):,} distinct cost(s) on {prices:,} "
            "prices is too large to find; use fewer steps, or give more firms the same cost"
        )
    return np.array(list(itertools.product(*map(range, counts + 1))))[1:] if len(counts) > 1 else counts[None]


def _best_weights(profits: Floats, counts: Ints, winners: Ints, deadline: Deadline) -> Floats:
    """By pattern and price. Further variables hold the chance that the price is above each step, and the profits."""
    from scipy import sparse

    (kinds, prices), patterns = profits.shape, len(winners)
    sellers, wins = winners.sum(axis=1), winners / counts
    same, after = sparse.eye_array(prices), sparse.eye_array(prices, k=-1)
    # Profits are in units of the monopoly's, shared among the firms.
    profits = profits * counts.sum() / max(np.abs(profits).max(), 1e-300)
    blocks = [[sparse.hstack([same] * patterns), same - after, None]]
    for kind in range(kinds):
        tied = wins[:, kind] / sellers + (1 - wins[:, kind]) / (sellers + 1)
        alone = wins[:, kind] * (sellers == 1) / counts.sum() * (counts.sum() > 1)
        gain, own = sparse.diags_array(profits[kind]), np.eye(1, kinds, kind)
        shares = sparse.kron(tied[None], same) + sparse.kron(alone[None], after)
        blocks.append([gain @ shares, gain, sparse.csr_array(-np.ones((prices, 1)) * own)])
    earned = ((wins / sellers[:, None]).T[:, :, None] * profits[:, None]).reshape(kinds, -1)
    blocks.append([sparse.csr_array(earned), None, -sparse.eye_array(kinds)])
    first = np.eye(1, prices)[0]
    upper = np.concatenate([first, np.zeros(kinds * prices + kinds)])
    lower = np.concatenate([first, np.full(kinds * prices, -np.inf), np.zeros(kinds)])
    # Nobody can lose at the top price, and none is above it.
    most = np.full((patterns + 1, prices), np.inf)
    most[:-2, -1] = most[-1, -1] = 0.0
    objective = np.concatenate([np.zeros(most.size), counts / counts.sum()])
    bounds = (0.0, np.append(most, np.full(kinds, np.inf)))
    found = maximise(objective, sparse.block_array(blocks), lower, upper, bounds=bounds, deadline=deadline)
    return found.x[: patterns * prices]


def best_price_lottery(profits: Floats, kinds: Ints, deadline: Deadline) -> tuple[Floats, Ints]:
    """The shares of joint moves, and each firm's price in them. `profits` is by kind of firm and price."""
    counts, prices = np.bincount(kinds), profits.shape[1]
    if len(kinds) == 1:
        return np.ones(1), profits.argmax(axis=1)[None]
    winners = _numbers_of_winners(counts, prices)
    weights = _best_weights(profits, counts, winners, deadline).reshape(-1, prices)
    shares, actions, cells = [], [], 0
    for number, weight in zip(winners, weights, strict=True):
        used = np.flatnonzero(weight > 1e-13)
        for length, parts in turns(kinds, (number > 0) & (number < counts)) if len(used) else ():
            if (cells := cells + len(used) * len(kinds)) > _MOST_CELLS_IN_LOTTERY:
                raise InputError(f"the best agreement among {len(kinds):,} firms is too large to list; use fewer firms")
            shares.append(weight[used] * length)
            actions.append(used[:, None] + (parts >= number[kinds]))
    lottery = np.concatenate(shares)
    return lottery / lottery.sum(), np.concatenate(actions)


def best_fixed_prices(profits: Floats, kinds: Ints, shares: Floats, actions: Ints) -> Floats:
    """What each firm could earn at its best single price while the others follow the lottery."""
    prices = profits.shape[1]
    ordered = np.sort(np.column_stack([actions, np.full(len(actions), prices)]), axis=1)
    at_lowest, at_second = ((actions == ordered[:, [place]]).sum(axis=1) for place in range(2))
    best = np.empty(len(kinds))
    for firm, own in enumerate(actions.T):
        cheapest = own == ordered[:, 0]
        rival = np.where(cheapest, ordered[:, 1], ordered[:, 0])
        sharing = np.where(cheapest, at_second + (at_lowest == 1), at_lowest + 1)
        dearer = 1 - np.cumsum(np.bincount(rival, shares, prices + 1))
        best[firm] = (profits[kinds[firm]] * (dearer + np.bincount(rival, shares / sharing, prices + 1))[:-1]).max()
    return best
