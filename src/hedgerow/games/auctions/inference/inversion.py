"""The value behind each bid, for bidders whose values vary between auctions.

A bid b is best for the value dC/dX at b, where X and C are the clicks and cost that a bid brings. At first price that
is b + X / X', as in Guerre, Perrigne and Vuong. The markup is measured between quantiles of the bids to beat, as a
multiple of the bid's height above the lowest, and its logarithm is smoothed. Where bids follow a power law that is a
constant, so heavy smoothing costs little and there is no bias at the ends.
"""

import numpy as np
from scipy.optimize import isotonic_regression
from scipy.special import ndtri

from hedgerow.games.auctions.inference.book import Log
from hedgerow.games.auctions.inference.curves import BID, CLICKS, COST, Jumps
from hedgerow.games.auctions.inference.ordering import order_by_label
from hedgerow.games.auctions.inference.pools import correlation_within_auctions
from hedgerow.numerics.arrays import Flags, Floats, Ints, SmallInts

_MOST_BINS, _FEWEST_IN_BIN, _MOST_ROWS = 60, 12, 100_000
_MOST_INDEPENDENT = 30
_PENALTIES = 10.0 ** np.arange(7, -4, -1.0)
_COST_OF_FREEDOM = 4.0


def _smoothed(y: Floats, weights: Floats) -> Floats:
    """A smoothing spline through bins, against the normal scores of their ranks. Mallows' rule sets the penalty."""
    if len(y) < 4:
        return np.full(len(y), np.average(y, weights=weights))
    x = ndtri((np.cumsum(weights) - weights / 2) / weights.sum())
    slopes = np.diff(np.eye(len(x)), axis=0) / np.diff(x)[:, None]
    bends = np.diff(slopes, axis=0) / np.sqrt((x[2:] - x[:-2])[:, None] * weights)
    _, sizes, basis = np.linalg.svd(bends)
    parts = basis @ (y * np.sqrt(weights))
    # The first parts are the roughest, and all noise.
    noise = float(np.mean(parts[: len(x) // 2] ** 2))
    kept = 1 / (1 + np.outer(_PENALTIES, np.append(sizes, [0, 0]) ** 2))
    risks = np.square((1 - kept) * parts).sum(axis=1) + _COST_OF_FREEDOM * noise * kept.sum(axis=1)
    return basis.T @ (kept[risks.argmin()] * parts) / np.sqrt(weights)


def _extended(at: Floats, x: Floats, y: Floats) -> Floats:
    """Straight on below the first point, as long as that falls, and for one more step above the last."""
    if len(x) < 2:
        return np.full(len(at), y[0])
    first, last = np.diff(y)[[0, -1]] / np.diff(x)[[0, -1]]
    return np.interp(at, x, y) + max(first, 0) * np.minimum(at - x[0], 0) + last * np.clip(at - x[-1], 0, x[-1] - x[-2])


def _cuts(places: Floats, top: float, lowest: float) -> tuple[Ints, Floats, float]:
    """Quantiles of the rising `places`: their indices, their log heights above an origin, and that origin.

    Above its `top` bid a strategy has nothing to explain, and at the lowest place there is no slope.
    """
    first, end = np.searchsorted(places, [places[0] * (1 + 1e-9), top], "right")
    end = max(end, min(first + 4 * _FEWEST_IN_BIN, len(places)))
    count, start = min((end - first) // _FEWEST_IN_BIN, _MOST_BINS), max(first - 1, _FEWEST_IN_BIN // 2)
    if count < 1:
        return np.zeros(0, dtype=np.int64), np.zeros(0), 0.0
    # Finer at both ends, where the bids to beat are sparse.
    shares = (1 - np.cos(np.linspace(0, np.pi, count + 1))) * 0.45 + np.linspace(0, 0.1, count + 1)
    cuts = np.unique(np.searchsorted(places, places[(start + shares * (end - 1 - start)).astype(int)], "right") - 1)
    # Many jumps at the lowest place are the reserve, where bids begin.
    origin = places[0] if first > 1 else min(places[0], lowest)
    origin -= 1e-4 * (places[end - 1] - origin)
    return cuts, np.log(places[cuts] - origin), origin


@np.errstate(divide="ignore", invalid="ignore")
def _from_first_prices(bids: Floats, heights: Floats, origin: float, clicks: Floats, weights: Floats) -> Floats:
    x, y = (heights[1:] + heights[:-1]) / 2, np.log(np.diff(heights) / np.diff(np.log(clicks)))
    if not (known := np.isfinite(y + weights) & (weights > 1e-6)).any():
        return np.full(len(bids), np.nan)
    y = x[known] + _smoothed(y[known], weights[known])
    return bids + np.exp(_extended(np.log(np.maximum(bids - origin, 1e-300)), x[known], y))


@np.errstate(divide="ignore", invalid="ignore")
def _from_jumps(jumps: Floats, bids: Floats, pays_bid: bool) -> Floats:
    """For one strategy's rising `bids`, from its jumps in order. NaN if it met too few rivals."""
    if not len(jumps):
        return np.full(len(bids), np.nan)
    cuts, heights, origin = _cuts(jumps[:, BID], bids[-1], bids[0])
    steps = jumps[:, CLICKS]
    clicks, cost, squares, paid = (
        np.cumsum(each)[cuts] for each in (steps, jumps[:, COST], steps**2, steps * jumps[:, BID])
    )
    weights = np.maximum(np.diff(clicks), 0) ** 2 / np.diff(squares)
    if pays_bid:
        return _from_first_prices(bids, heights, origin, clicks, weights)
    x, y = (heights[1:] + heights[:-1]) / 2, np.log(np.diff(cost) / np.diff(paid))
    if not (known := np.isfinite(y + weights) & (weights > 1e-6)).any():
        return np.full(len(bids), np.nan)
    y = np.interp(np.log(np.maximum(bids - origin, 1e-300)), x[known], _smoothed(y[known], weights[known]))
    return bids * np.exp(np.maximum(y, 0))


def has_independent_bids(log: Log, labels: SmallInts) -> bool:
    """Whether one item goes to the highest bid, and each strategy's bids are draws that ignore the others'."""
    book = log.book
    if len(log.terms.rates) > 1 or book.has_limits or labels.max() >= _MOST_INDEPENDENT:
        return False
    if max(len(book.scores), len(book.qualities), len(book.weights)) > 1 or np.ptp(log.reserves / book.scales) > 1e-9:
        return False
    # Bids per unit of scale rank as the bids do only where an auction has one scale.
    if len(book.scales) > 1 and (book.scales != book.scales[book.starts[book.auctions]]).any():
        return False
    correlation, error = correlation_within_auctions(log, labels)
    return abs(correlation) < 4 * error


def _from_rivals(log: Log, labels: SmallInts, used: Flags, label: int, bids: Floats) -> Floats:
    """With independent bids the chance of winning is a product over rivals, so every bid informs, not just the best."""
    book, count = log.book, int(labels.max()) + 1
    offers = np.maximum(book.bids, log.reserves) / book.scales
    present = np.bincount(book.auctions[used] * np.int64(count) + labels[used], minlength=len(book.entered) * count)
    present = present.reshape(-1, count)
    fields, times = np.unique(present[present[:, label] > 0], axis=0, return_counts=True)
    times, fields = times * fields[:, label], fields - (np.arange(count) == label)
    rivals = np.flatnonzero(fields.any(axis=0))
    if not len(rivals):
        return np.full(len(bids), np.nan)
    samples = [np.sort(offers[used & (labels == rival)]) for rival in rivals]
    places = np.sort(np.concatenate(samples))
    cuts, heights, origin = _cuts(places, bids[-1], bids[0])
    below = np.array([np.searchsorted(each, places[cuts], "right") / len(each) for each in samples])
    chances = times @ np.exp(fields[:, rivals] @ np.log(np.maximum(below, 1e-300)))
    return _from_first_prices(bids, heights, origin, chances, np.diff(cuts).astype(np.float64))


def inverted(log: Log, labels: SmallInts, used: Flags) -> Floats:
    """By row, on the book's side of the mirror and per unit of scale. Rows with one label follow one strategy.

    Only the `used` rows' rivals are looked at. A value is NaN where they are too few.
    """
    book = log.book._replace(tick=0.0)
    offers = book.bids / book.scales
    if log.terms.is_truthful:
        return offers
    values, (order, edges) = np.full(len(offers), np.nan), order_by_label(labels, int(labels.max()) + 1)
    whole = np.add.reduceat(used, book.starts[:-1], dtype=np.int64)[book.auctions] > 0
    is_independent = log.terms.pays_bid and has_independent_bids(log, labels)
    for label, rows in enumerate(np.split(order, edges[1:-1])):
        if not len(sample := rows[used[rows]]):
            continue
        levels, places = np.unique(offers[rows], return_inverse=True)
        if is_independent:
            found = _from_rivals(log, labels, whole, label, levels)
        else:
            sample = np.ascontiguousarray(sample[:: 1 + len(sample) // _MOST_ROWS])
            jumps = Jumps.of(book, sample, ends := np.array([0, len(sample)]), ends)
            found = _from_jumps(jumps.table[jumps.order], levels, log.terms.pays_bid)
        values[rows] = isotonic_regression(found).x[places]
    return np.minimum(values, log.mirror or np.inf)
