"""Whether a log's bidders meet by chance, as those of a fitted market do, or on keywords of their own."""

import numpy as np
from scipy import sparse

from hedgerow.games.auctions.inference.book import Log
from hedgerow.games.auctions.inference.market import stays_of

_MOST_BIDDERS, _MOST_MEETINGS = 1000, 3 * 10**7
_UNEVEN, _ERRORS = 0.1, 5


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
