"""The most profitable coarse correlated equilibrium of quantity competition, by column generation.

Given total output, a joint move's worth at the current dual prices is a sum over firms. So a knapsack finds the
best move for each total, and the search ends when no move is worth adding.
"""

from collections import defaultdict

import numpy as np

from hedgerow._numba.compile import compiled
from hedgerow.errors import InputError, SolverError
from hedgerow.games.oligopoly.turns import turns
from hedgerow.numerics.arrays import Floats, Ints
from hedgerow.numerics.lp import Deadline, maximise

_MOST_FIRMS_TIMES_STEPS = 2500
_MOST_ROUNDS, _MOVES_PER_ROUND = 1000, 60
_TOLERANCE = 1e-9


@compiled
def _best_split(worth: Floats, total: int, best: Floats, split: Ints) -> float:
    """Write the outputs that add up to `total` with the highest sum of `worth[firm, output]`, and return that."""
    firms, actions = worth.shape
    for firm in range(firms + 1):
        for made in range(total + 1):
            best[firm, made] = 0.0 if firm + made == 0 else -np.inf
    for firm in range(firms):
        for action in range(min(actions, total + 1)):
            before, after, gain = best[firm], best[firm + 1, action:], worth[firm, action]
            for made in range(total + 1 - action):
                after[made] = max(after[made], before[made] + gain)
    left = total
    for firm in range(firms - 1, -1, -1):
        split[firm] = 0
        while best[firm, left - split[firm]] + worth[firm, split[firm]] < best[firm + 1, left]:
            split[firm] += 1
        left -= split[firm]
    return best[firms, total]


def fixed_quantity_profits(grid: Floats, prices: Floats, costs: Floats, moves: Ints) -> Floats:
    """By joint move, firm and the quantity to which the firm switches."""
    others = moves.sum(axis=1, keepdims=True) - moves
    return grid * (prices[others[..., None] + np.arange(len(grid))] - costs[:, None])


def _promising_moves(grid: Floats, prices: Floats, costs: Floats, duals: Floats, least: float) -> tuple[Floats, Ints]:
    """For each total output, the joint move of the highest worth at these prices of the firms' incentives.

    A total whose moves cannot be worth more than `least` gets no move and the worth -inf.
    """
    firms, own = len(costs), np.arange(len(grid))
    sales, scale = duals * grid, 1 + duals.sum(axis=1, keepdims=True)
    tempted = np.array([np.correlate(prices, row) for row in sales]) - (sales.sum(axis=1) * costs)[:, None]
    worths, moves = np.full(len(prices), -np.inf), np.empty((len(prices), firms), dtype=np.int64)
    scratch = np.empty((firms + 1, len(prices)))
    for total, price in enumerate(prices):
        worth = scale * grid * (price - costs[:, None]) - tempted.take(total - own, axis=1, mode="clip")
        # A charge on output above an equal share cancels over the firms, so their separate bests bound every move.
        # The bound is tight if the charge is about what one more step is worth at that share.
        even = min(total // firms, len(own) - 2)
        charge = (worth[:, even + 1] - worth[:, even]).mean() * (own - total / firms)
        if (worth - charge).max(axis=1).sum() > least:
            worths[total] = _best_split(worth, total, scratch, moves[total])
    return worths, moves


def _in_turns(shares: Floats, moves: Ints, kinds: Ints) -> tuple[Floats, Ints]:
    """The lottery in which firms of one kind exchange their outputs."""
    order, counts = np.argsort(kinds, kind="stable"), np.bincount(kinds)
    first, lottery = np.cumsum(counts) - counts, defaultdict[tuple[int, ...], float](float)
    for share, move in zip(shares, moves[:, order], strict=True):
        for length, parts in turns(kinds, np.maximum.reduceat(move, first) > np.minimum.reduceat(move, first)):
            lottery[tuple(move[first[kinds] + parts].tolist())] += share * length
    return np.array(list(lottery.values())), np.array(list(lottery))


def best_quota_lottery(grid: Floats, prices: Floats, costs: Floats, deadline: Deadline) -> tuple[Floats, Ints]:
    """The shares of joint moves, and each firm's output in them. `prices` is by total output, in steps."""
    firms = len(costs)
    if len(prices) - 1 > _MOST_FIRMS_TIMES_STEPS:
        limit = f"size times steps may be at most {_MOST_FIRMS_TIMES_STEPS:,}"
        raise InputError(f"to find the best agreement in a cournot game, {limit}; got {len(prices) - 1:,}")
    grid = grid / max(float((grid * (prices[: len(grid)] - costs.min())).max()), 1e-9 * grid[-1] * prices[0])
    # Firms of equal cost will take turns, so only the mean of their gains from each fixed quantity counts.
    _, kinds, counts = np.unique(costs, return_inverse=True, return_counts=True)
    mean_of_kind = (kinds == np.arange(len(counts))[:, None]) / counts[:, None]
    moves, penalty = np.zeros((1, firms), dtype=np.int64), 10.0
    for _ in range(_MOST_ROUNDS):
        options = fixed_quantity_profits(grid, prices, costs, moves)
        earned = np.take_along_axis(options, moves[..., None], axis=2)
        # A last column buys every firm's obedience at a penalty, so the program is feasible from the start.
        gains = (mean_of_kind @ (options - earned)).reshape(len(moves), -1).T
        matrix = np.block([[gains, -np.ones((len(gains), 1))], [np.ones(len(moves)), 0]])
        last = np.arange(len(matrix)) == len(gains)
        objective = np.append(earned.sum(axis=(1, 2)), -penalty)
        found = maximise(objective, matrix, np.where(last, 1, -np.inf), last, deadline=deadline)
        duals = mean_of_kind.T @ np.maximum(found.duals[:-1], 0).reshape(len(counts), -1)
        worths, offers = _promising_moves(grid, prices, costs, duals, found.value)
        known = set(map(bytes, moves))
        fresh = [at for at in np.argsort(-worths) if worths[at] > found.value + _TOLERANCE]
        if fresh := [at for at in fresh if bytes(offers[at]) not in known][:_MOVES_PER_ROUND]:
            moves = np.concatenate([moves, offers[fresh]])
        elif found.x[-1] > _TOLERANCE / 1000:
            penalty *= 10
        else:
            used = np.flatnonzero(found.x[:-1] > 1e-13)
            return _in_turns(found.x[used] / found.x[used].sum(), moves[used], kinds)
    raise SolverError(f"the best agreement was not found in {_MOST_ROUNDS} rounds of column generation")
