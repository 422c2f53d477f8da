"""When a log's bidders were in the market, and whether they meet by chance or on keywords of their own."""

from typing import NamedTuple

import numpy as np
from scipy import sparse

from hedgerow.games.auctions.inference.book import Log
from hedgerow.numerics.arrays import Ints

_MOST_BIDDERS, _MOST_MEETINGS = 1000, 3 * 10**7
_UNEVEN, _ERRORS = 0.1, 5
_GAPS_TO_BE_GONE = 10


class Stays(NamedTuple):
    """By bidder: from which auction up to which it was in the market, and in how many it bid."""

    first: Ints
    end: Ints
    bids: Ints


def stays_of(log: Log) -> Stays:
    """A bidder is new, or gone, only if it is missed for far longer than its usual gap between bids."""
    bidders, auctions, total = log.column("bidder"), log.book.auctions, len(log.book.entered)
    bids = np.bincount(bidders)
    first, last = np.full(len(bids), total, dtype=np.int32), np.zeros(len(bids), dtype=np.int32)
    np.minimum.at(first, bidders, auctions)
    np.maximum.at(last, bidders, auctions)
    patience = _GAPS_TO_BE_GONE * ((last - first + 1) / bids - 1)
    return Stays(np.where(first > patience, first, 0), np.where(last + 1 + patience < total, last + 1, total), bids)


def _attendance(log: Log) -> sparse.csr_array:
    """Auction by bidder."""
    return sparse.csr_array((np.ones(len(log.book.bids)), (log.book.auctions, log.column("bidder"))))


def meet_unevenly(log: Log) -> bool:
    """Whether pairs of the busiest bidders meet far more or less often than chance would have it while both are there.

    The measure is the variance between pairs of the ratio of the two, less what counting alone adds to it.
    """
    stays = stays_of(log)
    busiest = np.argsort(-stays.bids, kind="stable")[:_MOST_BIDDERS]
    present = _attendance(log)[:, busiest]
    share = min(_MOST_MEETINGS / (present.sum(axis=1) ** 2).sum(), 1.0)
    present = present[np.flatnonzero(np.random.default_rng(0).random(present.shape[0]) < share)]
    first, end, bids = (column[busiest] for column in stays)
    overlap = np.maximum(np.minimum.outer(end, end) - np.maximum.outer(first, first), 0)
    pairs, rates = np.triu_indices(len(busiest), 1), bids / (end - first)
    met, expected = (present.T @ present).toarray()[pairs], (np.outer(rates, rates) * overlap)[pairs]
    if not met.any():
        return False
    expected *= met.sum() / expected.sum()
    weights = 1 / (expected + 1)
    excess, noise = weights @ ((met - expected) ** 2 - met), np.sqrt(2) * np.linalg.norm(weights * expected)
    return bool(excess > max(_UNEVEN * weights @ expected**2, _ERRORS * noise))
