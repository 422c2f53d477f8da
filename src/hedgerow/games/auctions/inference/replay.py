"""The logged bids, frozen, and cleared under the log's rules or others."""

from typing import Any

import numpy as np

from hedgerow.games.auctions.inference.book import Book, Log, frozen
from hedgerow.games.auctions.pricing import RULES, TIE, Cleared, clear, slots_of
from hedgerow.numerics.arrays import Floats


def book_under(log: Log, rule: str | None = None, click_rates: Any = None, reserve: float | None = None) -> Book:
    """Its ranking stays the log's. Where the logged reserve varies, `reserve` is for an auction of the mean scale."""
    book = log.book
    if reserve is not None:
        scales = log.by_auction(book.scales)
        logged = log.mirror * scales - book.reserves if log.mirror else book.reserves
        reserves = reserve * scales / log.mean_scale() if np.ptp(logged) > 1e-9 * logged.max() else reserve
        book = book._replace(reserves=frozen(np.maximum(log.mirror * scales - reserves, 0) if log.mirror else reserves))
    slots = book.slots if click_rates is None else slots_of(np.asarray(click_rates, dtype=np.float64))
    return book._replace(rule=RULES[rule or log.terms.rule], slots=slots)


def replay_rows(log: Log, rule: str | None = None, click_rates: Any = None, reserve: float | None = None) -> Cleared:
    """On the book's side of the mirror."""
    book = book_under(log, rule, click_rates, reserve)
    bids, rates = np.where(book.bids * (1 - TIE) <= book.limits, book.bids, -1.0), book.slots.rates[:-1]
    return clear(rule or log.terms.rule, rates, bids, book.starts, book.scores, book.qualities, book.reserves)


def payments(log: Log, clicks: Floats, cost: Floats) -> Floats:
    """By row, on the user's side of the mirror."""
    return log.mirror * log.book.scales * clicks - cost if log.mirror else cost


def surplus(log: Log, values: Floats) -> Floats:
    """By row: the welfare of a click. A contract is taken to be worth its logged reserve to the buyer."""
    return values - log.reserves if log.mirror else values


def replay(log: Log, values: Floats, first: int = 0, **rules: Any) -> dict[str, float]:
    """Means over the auctions from `first` on. `values` are each row's welfare per click and unit of scale."""
    book, cleared = log.book, replay_rows(log, **rules)
    later, weights = slice(book.starts[first], None), log.by_row(book.weights)
    # These auctions may be larger or smaller than the log's mean, at which a fitted market plays.
    size = log.mean_scale(first) / (scale := log.mean_scale())
    auctions = log.by_auction(book.weights)[first:].sum() * size
    revenue, welfare = payments(log, cleared.clicks, cleared.cost), values * book.scales * cleared.clicks
    return {
        "revenue": float(revenue[later] @ weights[later] / auctions),
        "welfare": float(welfare[later] @ weights[later] / auctions),
        "mean_bid": float(np.average((log.column("bid") / book.scales)[later], weights=weights[later]) * scale),
    }
