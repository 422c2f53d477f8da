"""The logged bids, frozen, and cleared under the log's rules or others."""

from typing import Any

import numpy as np

from hedgerow.games.auctions.inference.book import Log
from hedgerow.games.auctions.pricing import TIE, Cleared, clear
from hedgerow.numerics.arrays import Floats


def replay_rows(log: Log, rule: str | None = None, click_rates: Any = None, reserve: float | None = None) -> Cleared:
    """On the book's side of the mirror. With a value scale, `reserve` is for an auction of the mean scale."""
    book = log.book
    reserves = book.reserves
    if reserve is not None:
        scales = log.by_auction(book.scales)
        reserves = np.maximum(log.shown(reserve / scales.mean()), 0.0) * scales
    bids = np.where(book.bids * (1 - TIE) <= book.limits, book.bids, -1.0)
    rates = log.terms.rates if click_rates is None else click_rates
    return clear(rule or log.terms.rule, rates, bids, book.starts, book.scores, book.qualities, reserves)


def replay(log: Log, values: Floats, first: int = 0, **rules: Any) -> dict[str, float]:
    """Means over the auctions from `first` on. `values` are each bidder's contribution to welfare per click."""
    book, cleared = log.book, replay_rows(log, **rules)
    later, weights = slice(book.starts[first], None), log.by_row(book.weights)
    scales = log.by_auction(book.scales)
    # These auctions may be larger or smaller than the log's mean, at which a fitted market plays.
    size = scales[first:].mean() / scales.mean()
    auctions = log.by_auction(book.weights)[first:].sum() * size
    revenue = log.mirror * book.scales * cleared.clicks - cleared.cost if log.mirror else cleared.cost
    welfare = values[log.column("bidder")] * book.scales * cleared.clicks
    return {
        "revenue": float(revenue[later] @ weights[later] / auctions),
        "welfare": float(welfare[later] @ weights[later] / auctions),
        "mean_bid": float(np.average((log.column("bid") / book.scales)[later], weights=weights[later]) * scales.mean()),
    }
