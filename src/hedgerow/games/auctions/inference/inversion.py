"""The value behind each bid, for bidders whose values vary between auctions.

A bid b is best for the value dC/dX at b, where X and C are the clicks and cost that a bid brings. At first price that
is b + X / X', as in Guerre, Perrigne and Vuong. The markup is measured between quantiles of the bids to beat, and its
logarithm is smoothed against that of the bid's height above the lowest. Where bids follow a power law this is a
straight line, so heavy smoothing costs little and there is no bias at the ends.
"""

import numpy as np
from scipy.optimize import isotonic_regression

from hedgerow.games.auctions.inference.book import Log
from hedgerow.games.auctions.inference.curves import BID, CLICKS, COST, Jumps
from hedgerow.games.auctions.inference.ordering import order_by_label
from hedgerow.numerics.arrays import Flags, Floats, SmallInts

_MOST_BINS, _FEWEST_IN_BIN, _MOST_ROWS = 60, 12, 100_000
_PENALTIES = 10.0 ** np.arange(7, -4, -1.0)
_COST_OF_FREEDOM = 4.0


def _smoothed(x: Floats, y: Floats, weights: Floats, noise: float | None) -> Floats:
    """A smoothing spline's heights at `x`, with the penalty chosen as by Mallows. `noise` is the variance at weight 1."""
    if len(x) < 4:
        return np.full(len(x), np.average(y, weights=weights))
    slopes = np.diff(np.eye(len(x)), axis=0) / np.diff(x)[:, None]
    bends = np.diff(slopes, axis=0) / np.sqrt((x[2:] - x[:-2])[:, None] * weights)
    _, sizes, basis = np.linalg.svd(bends)
    parts = basis @ (y * np.sqrt(weights))
    # The first parts are the roughest, and all noise.
    noise = float(np.mean(parts[: len(x) // 2] ** 2)) if noise is None else noise
    kept = 1 / (1 + np.outer(_PENALTIES, np.append(sizes, [0, 0]) ** 2))
    risks = np.square((1 - kept) * parts).sum(axis=1) + _COST_OF_FREEDOM * noise * kept.sum(axis=1)
    return basis.T @ (kept[risks.argmin()] * parts) / np.sqrt(weights)


def _extended(at: Floats, x: Floats, y: Floats) -> Floats:
    """Straight on below the first point, as long as that falls, and for one more step above the last."""
    if len(x) < 2:
        return np.full(len(at), y[0])
    first, last = np.diff(y)[[0, -1]] / np.diff(x)[[0, -1]]
    return np.interp(at, x, y) + max(first, 0) * np.minimum(at - x[0], 0) + last * np.clip(at - x[-1], 0, x[-1] - x[-2])


def _values(jumps: Floats, bids: Floats, pays_bid: bool) -> Floats:
    """For one strategy's rising `bids`, from its jumps in order. NaN if it met too few rivals."""
    places, lowest = jumps[:, BID], jumps[0, BID] if len(jumps) else np.inf
    # Above its highest bid a strategy has nothing to explain, and at the lowest jump there is no slope.
    first, end = np.searchsorted(places, [lowest * (1 + 1e-9), bids[-1]], "right")
    first, end = max(first, 1), max(end, min(first + 4 * _FEWEST_IN_BIN, len(places)))
    count = min((end - first) // _FEWEST_IN_BIN, _MOST_BINS)
    if count < 1:
        return np.full(len(bids), np.nan)
    # Finer at both ends, where the bids to beat are sparse.
    shares = (1 - np.cos(np.linspace(0, np.pi, count + 1))) / 4 + np.linspace(0, 0.5, count + 1)
    start = first - 1 + _FEWEST_IN_BIN // 2 * (first == 1)
    cuts = np.unique(np.searchsorted(places, places[(start + shares * (end - 1 - start)).astype(int)], "right") - 1)
    origin = min(lowest, bids[0]) if lowest * (1 + 1e-9) < places[first - 1 + (first == 1)] and first == 1 else lowest
    origin -= 1e-4 * (places[end - 1] - origin)
    heights, clicks, cost = np.log(places[cuts] - origin), *(np.cumsum(jumps[:, k])[cuts] for k in (CLICKS, COST))
    x, rises = (heights[1:] + heights[:-1]) / 2, np.diff(clicks)
    with np.errstate(divide="ignore", invalid="ignore"):
        weights = rises**2 / np.diff(np.cumsum(jumps[:, CLICKS] ** 2)[cuts])
        if pays_bid:
            y = x + np.log(np.diff(heights) / np.diff(np.log(clicks)))
        else:
            y = np.log(np.diff(cost) / np.diff(np.cumsum(jumps[:, CLICKS] * places)[cuts]))
    if not (known := np.isfinite(y + weights) & (rises > 0)).any():
        return np.full(len(bids), np.nan)
    y = _smoothed(x[known], y[known], weights[known], None)
    at = np.log(np.maximum(bids - origin, 1e-300))
    if pays_bid:
        return isotonic_regression(bids + np.exp(_extended(at, x[known], y))).x
    return isotonic_regression(bids * np.exp(np.maximum(np.interp(at, x[known], y), 0))).x


def inverted(log: Log, labels: SmallInts, used: Flags) -> Floats:
    """By row, on the book's side of the mirror and per unit of scale. Rows with one label follow one strategy.

    Only the `used` rows' rivals are looked at. A value is NaN where they are too few.
    """
    book = log.book._replace(tick=0.0)
    offers = book.bids / book.scales
    if log.terms.is_truthful:
        return offers
    values, (order, edges) = np.full(len(offers), np.nan), order_by_label(labels, int(labels.max()) + 1)
    for rows in np.split(order, edges[1:-1]):
        if len(sample := rows[used[rows]]):
            sample = np.ascontiguousarray(sample[:: 1 + len(sample) // _MOST_ROWS])
            jumps = Jumps.of(book, sample, ends := np.array([0, len(sample)]), ends)
            levels, places = np.unique(offers[rows], return_inverse=True)
            values[rows] = _values(jumps.table[jumps.order], levels, log.terms.pays_bid)[places]
    return np.minimum(values, log.mirror or np.inf)
