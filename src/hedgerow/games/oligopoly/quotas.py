"""The most profitable coarse correlated equilibrium of quantity competition, by column generation.

Given total output, a joint move's worth at the current dual prices is a sum over firms. So a knapsack finds the
best move for each total, and the search ends when no move is worth adding.
"""

import numpy as np

from hedgerow.errors import InputError, SolverError
from hedgerow.numerics.arrays import Floats, Ints
from hedgerow.numerics.compile import compiled
from hedgerow.numerics.lp import maximise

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


def _promising_moves(grid: Floats, prices: Floats, costs: Floats, duals: Floats) -> tuple[Floats, Ints]:
    """For each total output, the joint move of the highest worth at these prices of the firms' incentives."""
    firms, own = len(costs), np.arange(len(grid))
    sales, scale = duals * grid, 1 + duals.sum(axis=1, keepdims=True)
    tempted = np.array([np.correlate(prices, row) for row in sales]) - (sales.sum(axis=1) * costs)[:, None]
    worths, moves = np.empty(len(prices)), np.empty((len(prices), firms), dtype=np.int64)
    scratch = np.empty((firms + 1, len(prices)))
    for total, price in enumerate(prices):
        worth = scale * grid * (price - costs[:, None]) - tempted.take(total - own, axis=1, mode="clip")
        worths[total] = _best_split(worth, total, scratch, moves[total])
    return worths, moves


def best_quota_lottery(grid: Floats, prices: Floats, costs: Floats) -> tuple[Floats, Ints]:
    """The shares of joint moves, and each firm's output in them. `prices` is by total output, in steps."""
    firms = len(costs)
    if len(prices) - 1 > _MOST_FIRMS_TIMES_STEPS:
        limit = f"size times steps may be at most {_MOST_FIRMS_TIMES_STEPS:,}"
        raise InputError(f"to find the best agreement in a cournot game, {limit}; got {len(prices) - 1:,}")
    grid = grid / max(float((grid * (prices[: len(grid)] - costs.min())).max()), 1e-9 * grid[-1] * prices[0])
    moves, penalty = np.zeros((1, firms), dtype=np.int64), 10.0
    for _ in range(_MOST_ROUNDS):
        options = fixed_quantity_profits(grid, prices, costs, moves)
        earned = np.take_along_axis(options, moves[..., None], axis=2)
        # A last column buys every firm's obedience at a penalty, so the program is feasible from the start.
        gains = (options - earned).reshape(len(moves), -1).T
        matrix = np.block([[gains, -np.ones((len(gains), 1))], [np.ones(len(moves)), 0]])
        last = np.arange(len(matrix)) == len(gains)
        found = maximise(np.append(earned.sum(axis=(1, 2)), -penalty), matrix, np.where(last, 1, -np.inf), last)
        worths, offers = _promising_moves(grid, prices, costs, np.maximum(found.duals[:-1], 0).reshape(firms, -1))
        known = set(map(bytes, moves))
        fresh = [at for at in np.argsort(-worths) if worths[at] > found.value + _TOLERANCE]
        if fresh := [at for at in fresh if bytes(offers[at]) not in known][:_MOVES_PER_ROUND]:
            moves = np.concatenate([moves, offers[fresh]])
        elif found.x[-1] > _TOLERANCE / 1000:
            penalty *= 10
        else:
            used = np.flatnonzero(found.x[:-1] > 1e-13)
            return found.x[used] / found.x[used].sum(), moves[used]
    raise SolverError(f"the best agreement was not found in {_MOST_ROUNDS} rounds of column generation")
