"""How efficient the logged allocation was, with no values known.

At a tolerance for regret, each bidder's value lies in an interval. The log's welfare is linear in the values and the
best welfare is convex in them, so their ratio is least at a corner of that box.
"""

import itertools
from typing import Any

import numpy as np

from hedgerow._numba.compile import compiled
from hedgerow.games.auctions.inference import pools
from hedgerow.games.auctions.inference.book import Log
from hedgerow.games.auctions.inference.curves import BID_SUM, WEIGHT
from hedgerow.games.auctions.inference.estimators import TOLERATED_HIGH, TOLERATED_LOW
from hedgerow.games.auctions.inference.fitting import Fit, fit, value_span
from hedgerow.games.auctions.inference.pacing import pacing_of
from hedgerow.games.auctions.inference.replay import surplus
from hedgerow.games.auctions.inference.valuation import Valuation, in_proportion
from hedgerow.games.auctions.pricing import TIE, clear
from hedgerow.numerics.arrays import Floats, Ints, SmallInts

_MOST_ROWS, _ALL_CORNERS_UP_TO, _STARTS, _MOST_STEPS = 40_000, 6, 4, 20
_TOLERANCE = 0.03
"""As a share of the revenue per bid."""
_UNBOUNDED = 1000.0
"""The multiple of its bids that stands for a value with no upper bound."""


@compiled
def _best_rates(worth: Floats, starts: Ints, rates: Floats, out: Floats) -> None:
    """The click rate that each row would get if slots went by worth."""
    for auction in range(len(starts) - 1):
        out[starts[auction] : starts[auction + 1]] = 0.0
        for rate in rates:
            best, most = -1, 0.0
            for row in range(starts[auction], starts[auction + 1]):
                if worth[row] > most and not out[row]:
                    best, most = row, worth[row]
            if best < 0:
                break
            out[best] = rate


class Sample:
    """Auctions spread evenly over the log."""

    def __init__(self, log: Log) -> None:
        book, count = log.book, len(log.book.entered)
        share = min(_MOST_ROWS / len(book.bids), 1.0)
        chosen = np.unique(np.linspace(0, count - 1, int(np.ceil(share * count))).round().astype(np.int64))
        sizes = book.starts[chosen + 1] - book.starts[chosen]
        self.starts, self.rates = np.append(0, np.cumsum(sizes)), np.array(log.terms.rates)
        self.rows = rows = np.repeat(book.starts[chosen] - self.starts[:-1], sizes) + np.arange(sizes.sum())
        bids, scores, limits, self.qualities, self.weights, self.scales = (
            log.by_row(each)[rows]
            for each in (book.bids, book.scores, book.limits, book.qualities, book.weights, book.scales)
        )
        reserves = np.broadcast_to(book.reserves, count)[chosen]
        bids = np.where(bids * (1 - TIE) <= limits, bids, -1.0)
        cleared = clear(log.terms.rule, self.rates, bids, self.starts, scores, self.qualities, reserves)
        self.zero = np.broadcast_to(-surplus(log, np.zeros(1)), len(book.bids))[rows]
        self.clicks, revenue = (
            cleared.clicks,
            np.average(cleared.cost - self.zero * cleared.clicks, weights=self.weights),
        )
        self.tolerance = max(_TOLERANCE * float(revenue), 1e-300)
        """For regret, in money per auction."""

    def ratio(self, values: Floats) -> tuple[float, Floats]:
        """Welfare over the best, and by row which way a higher value would move that."""
        worth, best = np.maximum(values - self.zero, 0.0), np.empty(len(values))
        _best_rates(worth * self.qualities, self.starts, self.rates, best)
        best *= self.qualities
        most = (worth * self.weights) @ best
        ratio = float((worth * self.weights) @ self.clicks / most) if most else 1.0
        return min(ratio, 1.0), (self.clicks - ratio * best) * self.weights


def _least(sample: Sample, owners: SmallInts, low: Floats, high: Floats) -> tuple[float, bool]:
    """Over corners, at which all of an owner's rows are low or high. Also whether every corner was tried."""
    count = int(owners.max()) + 1
    if count <= _ALL_CORNERS_UP_TO:
        corners = (np.array(corner)[owners] for corner in itertools.product([False, True], repeat=count))
        return min(sample.ratio(np.where(corner, high, low))[0] for corner in corners), True
    shares, least = pools.means_of(owners, sample.clicks), 1.0
    starts = [shares <= np.median(shares), shares < shares.max() / 2]
    for raised in [*starts, *(np.random.default_rng(0).random((_STARTS, count)) < 0.5)]:
        for _ in range(_MOST_STEPS):
            ratio, slopes = sample.ratio(np.where(raised[owners], high, low))
            least, before, raised = min(least, ratio), raised, np.bincount(owners, slopes * (high - low)) < 0
            if (raised == before).all():
                break
    return least, False


def efficiency(sample: Sample, valuation: Valuation, values: Floats, found: Fit | None) -> dict[str, Any]:
    """`values` go by row, per unit of scale. `found` is the fit by bidder, if values are fixed.

    Where they vary, each may be any multiple of its bid that the bidder's regret allows.
    """
    log = scaled = valuation.log
    rows, labels = sample.rows, log.column("bidder")
    values, owners = values[rows] * sample.scales, pools.numbered(labels[rows])
    if found is None:
        scaled, labels, owners = in_proportion(log), valuation.owners, np.arange(len(rows), dtype=np.int32)
        found = fit(scaled, labels, int(labels.max()) + 1, tolerance=sample.tolerance)
    own, scales = labels[rows], log.by_row(scaled.book.scales)[rows]
    bids = found.earned[:, BID_SUM] / found.earned[:, WEIGHT]
    low = np.fmax(found.estimates[:, TOLERATED_LOW], value_span(scaled)[0])[own] * scales
    high = np.fmin(found.estimates[:, TOLERATED_HIGH], _UNBOUNDED * np.maximum(bids, bids.mean()))[own] * scales
    high = np.minimum(high, log.mirror * sample.scales) if log.mirror else high
    paces = pacing_of(log).paces[log.column("bidder")[rows]].clip(1e-3)
    low, high = np.minimum(low, values) / np.nan_to_num(paces, nan=1.0), np.maximum(high, values) / paces
    least, is_complete = _least(sample, owners, low, np.where(np.isnan(high), _UNBOUNDED * values, high))
    estimate = sample.ratio(values / np.nan_to_num(paces, nan=1.0))[0]
    facts = {"at_least": min(least, estimate), "tolerance": sample.tolerance, "every_corner": is_complete}
    return {"estimate": None if np.isnan(paces).any() else estimate} | facts
