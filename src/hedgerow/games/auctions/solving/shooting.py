"""First-price bids of unlike bidders, found by following their first-order conditions down from the highest bid.

A bidder with value v and risk r is content with the bid b if the logarithm of its chance of winning rises there at the
rate r / (v - b). Those conditions say how fast each kind's rank falls with the bid. From too high a start some value
meets its bid, and from too low a one the bids reach the bottom early. Errors grow on the way down, so the search starts
again wherever the two paths that bracket the answer part.
"""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from hedgerow._numba.compile import compiled, inline
from hedgerow.games.auctions.solving.kinds import Kind
from hedgerow.numerics.arrays import Floats
from hedgerow.numerics.lp import Deadline

_STEP, _GROWTH, _FIRST_STEP, _LONGEST_STEP, _DEPTH = 4e-4, 0.01, 1e-9, 0.01, 30.0
_HALVINGS, _APART, _MOST_STARTS = 44, 1e-6, 60


class Rivals(NamedTuple):
    """By kind."""

    ranks: Floats
    values: Floats
    counts: Floats
    risks: Floats


def _steps() -> Floats:
    """Falls in the logarithm of the chance that all bid less: fine in the upper tail, and coarse where few win."""
    steps, depth = [], 0.0
    while depth < _DEPTH:
        steps.append(min(_FIRST_STEP + _GROWTH * depth, _STEP * math.exp(depth / 4), _LONGEST_STEP))
        depth += steps[-1]
    return np.array(steps)


@inline
def _rate(counts: Floats, needs: Floats) -> float:
    """The rate S at which the log chance that all bid less rises with the bid, or 0 if no two bidders can compete.

    A kind's own log rank rises at S less its need, or not at all, and those rates sum to S.
    """
    limit = np.inf
    while True:
        bidders = total = highest = 0.0
        for kind in range(len(needs)):
            if needs[kind] < limit:
                bidders, total = bidders + counts[kind], total + counts[kind] * needs[kind]
                highest = max(highest, needs[kind])
        if bidders < 2.0:
            return 0.0
        rate = total / (bidders - 1.0)
        if highest <= rate:
            return rate
        limit = highest


@compiled
def _descend(rivals: Rivals, steps: Floats, bottom: float, path: Floats, needs: Floats, places: Floats) -> int:
    """Fill `path` on from its first row: each kind's rank, and then the bid. Returns the last row."""
    places[:] = rivals.ranks.shape[1] - 2
    for row in range(len(steps)):
        bid = path[row, -1]
        for kind in range(len(needs)):
            ranks, values, rank, place = rivals.ranks[kind], rivals.values[kind], path[row, kind], int(places[kind])
            while place > 0 and ranks[place] >= rank:
                place -= 1
            places[kind], part = place, (rank - ranks[place]) / max(ranks[place + 1] - ranks[place], 1e-300)
            margin = values[place] + part * (values[place + 1] - values[place]) - bid
            needs[kind] = rivals.risks[kind] / margin if margin > 0.0 and rank > ranks[0] else np.inf
        rate = _rate(rivals.counts, needs)
        if rate == 0.0 or bid <= bottom:
            return row
        fall = min(steps[row] / rate, bid - bottom)
        for kind in range(len(needs)):
            path[row + 1, kind] = path[row, kind] * math.exp(-fall * max(rate - needs[kind], 0.0))
        path[row + 1, -1] = bottom if fall == bid - bottom else bid - fall
    return len(steps)


def _lowest_winning_bid(kinds: Sequence[Kind]) -> float:
    """The reserve, unless some bidder is sure to be worth more: then the best bid of its lowest value."""
    sure = max(kinds, key=lambda kind: (kind.ranks[0] == 0, kind.values[0]))
    if sure.ranks[0] > 0:
        return sure.reserve
    values = np.concatenate([np.linspace(sure.reserve, sure.values[0], 2000), *(kind.values for kind in kinds)])
    bids = np.unique(values[values <= sure.values[0]])[::-1]
    gains = (sure.values[0] - bids) ** sure.risk
    for kind in kinds:
        gains *= np.interp(bids, kind.values, kind.ranks) ** (kind.seats - (kind is sure))
    return float(bids[gains.argmax()])


def first_price_bids(kinds: Sequence[Kind], deadline: Deadline) -> list[Floats]:
    """By kind and rank. The kinds face one reserve, and have no values below it."""
    width, bottom, steps = max(len(kind.ranks) for kind in kinds), _lowest_winning_bid(kinds), _steps()
    ranks, values = (
        np.array([np.pad(kind[part], (0, width - len(kind.ranks)), "edge") for kind in kinds]) for part in range(2)
    )
    rivals = Rivals(ranks, values, *np.array([(kind.seats, kind.risk) for kind in kinds]).T.copy())
    scale = max(float(np.interp(0.99, kind.ranks, kind.values)) for kind in kinds) or 1.0
    units, done = np.append(np.ones(len(kinds)), scale), np.zeros((0, len(kinds) + 1))

    def descend(start: Floats) -> Floats:
        path = np.empty((len(steps) + 1, len(start)))
        path[0] = start
        return path[: 1 + _descend(rivals, steps[len(done) :], bottom, path, *np.empty((2, len(kinds))))]

    low, high = (descend(np.append(np.ones(len(kinds)), bid)) for bid in (bottom, values.max()))
    for _ in range(_MOST_STARTS):
        deadline.check()
        for _ in range(_HALVINGS):
            path = descend((low[0] + high[0]) / 2)
            low, high = (path, high) if path[-1, -1] <= bottom else (low, path)
        shared = min(len(low), len(high))
        apart = np.flatnonzero((np.abs(low[:shared] - high[:shared]) > _APART * units).any(axis=1))
        if not len(apart) or apart[0] < 2:
            break
        done, low, high = np.concatenate([done, low[: apart[0] - 1]]), low[apart[0] - 1 :], high[apart[0] - 1 :]
    path = np.concatenate([done, low])[::-1]
    return [_bids_on(path[:, number], path[:, -1], kind, bottom + 1e-9 * scale) for number, kind in enumerate(kinds)]


def _bids_on(ranks: Floats, bids: Floats, kind: Kind, least: float) -> Floats:
    """Those below the path just beat the lowest winning bid if they can afford to, and otherwise bid their value."""
    # A kind that does not compete at the very top has its highest bid where its rank first falls.
    end = min(np.searchsorted(ranks, 1.0) + 1, len(ranks))
    return np.minimum(np.maximum(np.interp(kind.ranks, ranks[:end], bids[:end]), least), kind.values)
