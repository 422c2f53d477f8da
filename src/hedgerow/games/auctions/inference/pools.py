"""Which of a log's bids are taken to follow one strategy."""

from typing import Any

import numpy as np

from hedgerow.games.auctions.inference.book import Log
from hedgerow.games.auctions.inference.meetings import meet_unevenly
from hedgerow.numerics.arrays import Flags, Floats, Ints, SmallInts

FEWEST_BIDS = 40
"""For a strategy of one's own."""
_EXPLAINED, _CLEARLY = 0.01, 6.0
# The Kolmogorov-Smirnov statistic that samples of one distribution pass once in a thousand times.
_UNLIKE, _MOST_COMPARED = 1.95, 50


def numbered(*keys: Any) -> SmallInts:
    """Numbers from 0, which are equal where all the keys are. Keys are whole numbers from 0."""
    labels = np.zeros(len(keys[0]), dtype=np.int64)
    for key in keys:
        labels = labels * (int(key.max()) + 1) + key
        if labels.max() < 4 * len(labels):
            labels = (np.cumsum(np.bincount(labels) > 0) - 1)[labels]
        else:
            labels = np.unique(labels, return_inverse=True)[1]
    return labels.astype(np.int32)


def sizes_of(labels: SmallInts) -> Ints:
    """By row: how many rows share its label."""
    return np.bincount(labels)[labels]


def means_of(labels: SmallInts, numbers: Any) -> Floats:
    """By label."""
    return np.bincount(labels, numbers) / np.maximum(np.bincount(labels), 1)


def participants(log: Log, labels: SmallInts | None = None) -> SmallInts:
    """By auction: a number for the set of its bidders, or of its rows' labels."""
    labels = log.column("bidder") if labels is None else labels
    marks = np.random.default_rng(0).integers(2**63, size=int(labels.max()) + 1, dtype=np.uint64)
    sums = np.add.reduceat(marks[labels], log.book.starts[:-1])
    return np.unique(sums, return_inverse=True)[1].astype(np.int32)


def _explains(labels: SmallInts, finer: SmallInts, bids: Floats) -> bool:
    """An analysis of variance: whether bids differ between the finer labels by more than chance."""
    total, left = (float(np.square(bids - means_of(each, bids)[each]).sum()) for each in (labels, finer))
    added, free = int(finer.max() - labels.max()), len(bids) - int(finer.max()) - 1
    if not added or total <= 1e-12 * (bids @ bids) or np.median(sizes_of(finer)) < FEWEST_BIDS:
        return False
    excess = total - left - added * left / free
    return bool(excess > max(_EXPLAINED * total, _CLEARLY * np.sqrt(2 * added) * left / free))


def owners(log: Log) -> SmallInts:
    """By row: its bidder, or for a rare bidder its group. Without groups, all the rare ones are one."""
    bidders = log.column("bidder")
    groups = log.column("group") if log.has("group") else np.zeros_like(bidders)
    return numbered(np.where(sizes_of(bidders) < FEWEST_BIDS, groups, groups.max() + 1 + bidders))


def situations(log: Log) -> SmallInts:
    """By row: what its bidder saw. That is its context, and who or how many took part if bids depend on it."""
    seen = log.column("context") if log.has("context") else np.zeros_like(log.book.auctions)
    sizes, bids = np.diff(log.book.starts), log.book.bids / log.book.scales
    if (sizes == len(log.rows.names)).all():
        return seen
    own = numbered(owners(log), seen)
    for feature in (sizes, participants(log)):
        finer = numbered(own, feature[log.book.auctions])
        # Under turnover the participants only tell the time.
        if _explains(own, finer, bids) and (feature is sizes or meet_unevenly(log)):
            seen, own = numbered(seen, feature[log.book.auctions]), finer
    return seen


def strategies(who: SmallInts, seen: SmallInts) -> SmallInts:
    """By row: its owner in its situation. An owner's rare situations are one."""
    return numbered(who, np.where(sizes_of(numbered(who, seen)) < FEWEST_BIDS, 0, seen + 1))


def _are_alike(first: Floats, second: Floats) -> bool:
    both = np.concatenate([first, second])
    shares = [np.searchsorted(each, both, "right") / len(each) for each in (first, second)]
    return bool(np.abs(shares[0] - shares[1]).max() < _UNLIKE * np.sqrt(1 / len(first) + 1 / len(second)))


def merged(log: Log, who: SmallInts) -> SmallInts:
    """Owners whose bids, scores and rivals cannot be told apart become one, which sharpens their estimates."""
    if who.max() >= _MOST_COMPARED:
        return who
    book, scores = log.book, log.by_row(log.book.scores)
    offers = book.bids / book.scales
    rivals = np.add.reduceat(offers * scores, book.starts[:-1])[book.auctions] - offers * scores
    samples = [[np.sort(each[who == one]) for each in (offers, scores, rivals)] for one in range(who.max() + 1)]
    leaders = np.arange(len(samples))
    for one, own in enumerate(samples):
        earlier = (other for other in np.unique(leaders[:one]) if all(map(_are_alike, own, samples[other])))
        leaders[one] = next(earlier, one)
    return numbered(leaders[who])


def has_steady_score(log: Log, labels: SmallInts) -> Flags:
    """By row: whether its score is the same throughout its label, so that the bidder knows which bid is accepted."""
    scores = log.by_row(log.book.scores)
    return (means_of(labels, np.abs(scores / means_of(labels, scores)[labels] - 1)) < 1e-6)[labels]


def correlation_within_auctions(log: Log, labels: SmallInts) -> tuple[float, float]:
    """Of two bids in one auction, each against its label's mean. Also the standard error, were they independent."""
    offers, sizes = log.book.bids / log.book.scales, np.diff(log.book.starts)
    offsets = offers - means_of(labels, offers)[labels]
    offsets = np.clip(offsets, *np.quantile(offsets[:: 1 + len(offsets) // 10_000], [0.02, 0.98]))
    offsets -= offsets.mean()
    pairs, spread = max(int(sizes @ (sizes - 1)), 1), offsets.var() or np.inf
    shared = np.square(np.add.reduceat(offsets, log.book.starts[:-1])).sum() - offsets @ offsets
    return float(shared / pairs / spread), float(np.sqrt(2 / pairs))
