"""Regret as a function of the value, and the estimates that follow from it.

The best constant bid earns U(v), the largest v * clicks - cost over the hull's corners. That is the sum, over the
hull's *edges*, of width * max(v - slope, 0), so several contexts just pool their edges. Regret is U(v) less what the
logged bids earned: convex, and linear between the slopes.
"""

import math

import numpy as np

from hedgerow._numba.compile import compiled, inline
from hedgerow.games.auctions.inference.curves import CLICKS, COST, WEIGHT
from hedgerow.games.auctions.inference.ordering import order_within
from hedgerow.numerics.arrays import Floats, Ints

SLOPE, WIDTH = range(2)
LOW, HIGH, REGRET, RATIO, RATIO_LOW, RATIO_HIGH, QUANTAL, FORGONE, NEAR_LOW, NEAR_HIGH, OUTSIDE = range(11)
TOLERATED_LOW, TOLERATED_HIGH = 11, 12
"""Columns of an estimate. `RATIO` is multiplicative regret, and `FORGONE` the share of the most clicks to be
had that the bidder went without, or just some share above `FEW_CLICKS`.
From `NEAR_LOW` to `NEAR_HIGH`, regret is at most its least plus the size of that. Between the tolerated values it
is at most that or a given tolerance, whichever is more."""
ROUNDING = 1e-9
FEW_CLICKS = 0.05
_CLEAR_RISE = 1e-4


@compiled
def _find_edges(corners: Floats, groups: Ints, edges: Floats) -> None:
    for group in range(len(groups) - 1):
        for corner in range(groups[group], groups[group + 1] - 1):
            width = corners[corner + 1, CLICKS] - corners[corner, CLICKS]
            edges[corner - group, SLOPE] = max((corners[corner + 1, COST] - corners[corner, COST]) / width, 0.0) + 0.0
            edges[corner - group, WIDTH] = width


def pool_edges(corners: Floats, groups: Ints, bidders: Ints) -> tuple[Floats, Ints]:
    """Each bidder's edges by slope, and where each bidder's begin. `bidders` says where its groups begin."""
    edges, starts = np.empty((len(corners) - len(groups) + 1, 2)), groups[bidders] - bidders
    _find_edges(corners, groups, edges)
    return edges if len(bidders) == len(groups) else edges[order_within(edges, starts)], starts


@inline
def _additive(edges: Floats, won: float, paid: float, lowest: float, highest: float, out: Floats) -> None:
    """Regret falls while the best bid gets fewer clicks than the logged ones did, and rises once it gets more."""
    low, high, reach, slack = np.inf, np.inf, 0.0, ROUNDING * won
    for edge in range(len(edges)):
        reach += edges[edge, WIDTH]
        if reach >= won - slack:
            low = min(low, edges[edge, SLOPE])
        if reach > won + slack:
            high = min(high, edges[edge, SLOPE])
            if reach - won > FEW_CLICKS * reach:
                break
    low = low if won > 0.0 else -np.inf
    out[FORGONE], out[OUTSIDE] = 1.0 - won / reach if reach else 1.0, low > highest or high < lowest
    out[LOW], out[HIGH] = min(max(low, lowest), highest), min(max(high, lowest), highest)
    if out[LOW] == np.inf:
        out[LOW], out[REGRET] = max(edges[len(edges) - 1, SLOPE], lowest) if len(edges) else lowest, -np.inf
        return
    value, best = out[LOW], 0.0
    for edge in range(len(edges)):
        if edges[edge, SLOPE] >= value:
            break
        best += edges[edge, WIDTH] * (value - edges[edge, SLOPE])
    regret = best - (value * won - paid)
    out[REGRET] = regret if abs(regret) > ROUNDING * (paid + value * won) else 0.0


@inline
def _within(edges: Floats, won: float, paid: float, regret: float, out: Floats) -> tuple[float, float]:
    """Against each corner of the hull regret is a line in the value, which bounds it from below or from above."""
    rise, room = -won, regret - paid
    low, high = room / rise if won > 0.0 else -np.inf, np.inf
    for edge in range(len(edges)):
        if edges[edge, SLOPE] > high:
            break
        rise, room = rise + edges[edge, WIDTH], room + edges[edge, WIDTH] * edges[edge, SLOPE]
        if rise > ROUNDING * won:
            high = min(high, room / rise)
        elif rise < -ROUNDING * won and edges[edge, SLOPE] < low:
            low = max(low, room / rise)
    return min(low, out[LOW]), max(high, out[HIGH])


@inline
def _consider(value: float, ratio: float, out: Floats) -> None:
    if ratio < out[RATIO] - ROUNDING:
        out[RATIO], out[RATIO_LOW], out[RATIO_HIGH] = ratio, value, value
    elif ratio <= out[RATIO] + ROUNDING:
        out[RATIO], out[RATIO_HIGH] = min(ratio, out[RATIO]), value


@inline
def _multiplicative(edges: Floats, won: float, paid: float, lowest: float, highest: float, out: Floats) -> None:
    """Regret over U(v) is monotone between slopes, so its least is at a slope or at an end. It has only one dip."""
    out[RATIO], out[RATIO_LOW], out[RATIO_HIGH] = np.inf, np.nan, np.nan
    clicks = cost = 0.0
    for edge in range(len(edges)):
        clicks, cost = clicks + edges[edge, WIDTH], cost + edges[edge, WIDTH] * edges[edge, SLOPE]
        left = max(edges[edge, SLOPE], lowest)
        right = min(edges[edge + 1, SLOPE] if edge + 1 < len(edges) else np.inf, highest)
        if right - left > ROUNDING * left:
            best, earned = left * clicks - cost, left * won - paid
            if best > ROUNDING * cost:
                _consider(left, 1.0 - earned / best, out)
                if earned > 0.0 and best - earned > (out[RATIO] + _CLEAR_RISE) * best + ROUNDING * cost:
                    return
            elif earned >= -ROUNDING * paid:
                # The limit where U(v) vanishes.
                _consider(left, -np.inf if earned > ROUNDING * paid else 1.0 - won / clicks, out)
            if right == highest:
                share = won / clicks if right == np.inf else (right * won - paid) / (right * clicks - cost)
                _consider(right, 1.0 - share, out)


@inline
def _quantal(edges: Floats, won: float, paid: float, lowest: float, highest: float, rate: float, least: float) -> float:
    """The mean of v under exp(-rate * regret), in closed form on each piece, counted from its lower end."""
    rise, offset, mass, moment = -won, paid - least, 0.0, 0.0
    for edge in range(-1, len(edges)):
        if edge >= 0:
            rise, offset = rise + edges[edge, WIDTH], offset - edges[edge, WIDTH] * edges[edge, SLOPE]
        left = max(edges[edge, SLOPE], lowest) if edge >= 0 else lowest
        right = min(edges[edge + 1, SLOPE] if edge + 1 < len(edges) else np.inf, highest)
        if right <= left:
            continue
        if right == np.inf and rise <= ROUNDING * won:
            return np.nan
        length, decay, end = right - left, rate * abs(rise), left if rise >= 0.0 else right
        fall = decay * length
        if fall < 1e-4:
            area, middle = length * (1.0 - fall / 2.0 + fall * fall / 6.0), length * (0.5 - fall / 12.0)
        else:
            area, middle = -math.expm1(-fall) / decay, 1.0 / decay - (length / math.expm1(fall) if fall < 700 else 0.0)
        area *= math.exp(-rate * max(rise * end + offset, 0.0))
        mass, moment = mass + area, moment + area * (end + middle if rise >= 0.0 else end - middle)
    return moment / mass


@compiled
def _estimate(
    edges: Floats,
    starts: Ints,
    earned: Floats,
    lowest: float,
    highest: float,
    rationality: float,
    slack: float,
    out: Floats,
) -> None:
    for bidder in range(len(earned)):
        own, row = edges[starts[bidder] : starts[bidder + 1]], out[bidder]
        weight, won, paid = earned[bidder, WEIGHT], earned[bidder, CLICKS], earned[bidder, COST]
        _additive(own, won, paid, lowest, highest, row)
        _multiplicative(own, won, paid, lowest, highest, row)
        if row[REGRET] > -np.inf:
            near = row[REGRET] + abs(row[REGRET])
            row[NEAR_LOW], row[NEAR_HIGH] = _within(own, won, paid, near, row)
            if slack:
                row[TOLERATED_LOW], row[TOLERATED_HIGH] = _within(own, won, paid, max(near, slack * weight), row)
            if rationality:
                row[QUANTAL] = _quantal(own, won, paid, lowest, highest, rationality / weight, row[REGRET])
        row[REGRET] /= weight


def estimate(
    edges: Floats, starts: Ints, earned: Floats, span: tuple[float, float], rationality: float, tolerance: float = 0.0
) -> Floats:
    """A row for each bidder, from its edges and the sums of what it earned. Values lie within `span`."""
    out = np.full((len(earned), TOLERATED_HIGH + 1), np.nan)
    _estimate(edges, starts, earned, *span, rationality, tolerance, out)
    return out
