"""Simultaneous auctions, in each of which the highest bids win one unit apiece."""

from typing import Any, NamedTuple

import numpy as np

from hedgerow._numba.compile import inline
from hedgerow._numba.packs import where
from hedgerow.core.game import Play
from hedgerow.games.auctions.bidders import RESERVE, REVENUE, RULE, VALUE, Bidders, note_bid
from hedgerow.games.auctions.heaps import push, replace_least
from hedgerow.games.auctions.pricing import reaches, unit_cost
from hedgerow.numerics.arrays import Floats, Ints, SmallInts

_LAST_IN, _FIRST_OUT, _ABOVE, _AT_LAST_IN, _AT_FIRST_OUT = range(5)
_NONE = -1.0


class Book(NamedTuple):
    supplies: Ints
    starts: Ints
    """By good, and one more: where its heap of the best bids begins."""
    goods: SmallInts
    """By run and offer, or -1. Each seat has the same number of offers."""
    bids: Floats
    values: Floats
    counts: Ints
    """By run and good: the size of its heap."""
    keys: Floats
    labels: SmallInts
    margins: Floats
    """By run and good: the lowest winning and highest losing bid, and the numbers of bids above and at them."""
    sales: Floats


def new_book(runs: int, size: int, offers_per_seat: int, supplies: Ints) -> Book:
    starts = np.concatenate([[0], np.cumsum(supplies + 1)])
    offers, goods, heaps = (runs, size * offers_per_seat), (runs, len(supplies)), (runs, starts[-1])
    return Book(
        supplies=supplies,
        starts=starts,
        goods=np.zeros(offers, dtype=np.int32),
        bids=np.zeros(offers),
        values=np.zeros(offers),
        counts=np.zeros(goods, dtype=np.int64),
        keys=np.zeros(heaps),
        labels=np.zeros(heaps, dtype=np.int32),
        margins=np.zeros((*goods, _AT_FIRST_OUT + 1)),
        sales=np.zeros((*goods, 2)),
    )


@inline
def place(book: Book, bidders: Bidders, run: int, offer: int, good: int, value: float, bid: float) -> None:
    """Make an offer for a good, or none if that is -1."""
    accepted = good >= 0 and reaches(bid, bidders.terms[RESERVE])
    book.goods[run, offer], book.bids[run, offer], book.values[run, offer] = good if accepted else -1, bid, value
    if good >= 0:
        note_bid(bidders, run, value, bid)


@inline
def hurdle(book: Book, run: int, good: int, own: float, reserve: float) -> tuple[float, float]:
    """The bid to beat for a good and the chance of winning by matching it, for one whose own bid there is `own`.

    `own` is negative if there is none.
    """
    margin, supply = book.margins[run, good], book.supplies[good]
    level, above, tied = margin[_LAST_IN], margin[_ABOVE], margin[_AT_LAST_IN]
    if own >= 0.0 and reaches(own, level):
        if not reaches(margin[_FIRST_OUT], level):
            level, above, tied = margin[_FIRST_OUT], supply - 1.0, margin[_AT_FIRST_OUT]
        elif reaches(level, own):
            tied -= 1.0
        else:
            above -= 1.0
    return (reserve, 1.0) if level == _NONE else (level, (supply - above) / (tied + 1.0))


@inline
def outcome(rule: int, reserve: float, level: float, chance_at_level: float, bid: Any) -> tuple[Any, Any]:
    """The chance of winning and the cost, for a bid or a pack of them."""
    chance = where(reaches(bid, level), where(reaches(level, bid), chance_at_level, 1.0), 0.0)
    return chance, where(reaches(bid, reserve), unit_cost(rule, chance, bid, level), 0.0)


@inline
def _find_margins(book: Book, run: int) -> None:
    counts, margins = book.counts[run], book.margins[run]
    for good in range(len(counts)):
        counts[good] = 0
    for offer in range(book.goods.shape[1]):
        good, bid = book.goods[run, offer], book.bids[run, offer]
        if good >= 0:
            keys, labels = book.keys[run, book.starts[good] :], book.labels[run, book.starts[good] :]
            if counts[good] <= book.supplies[good]:
                push(keys, labels, counts[good], bid, 0)
                counts[good] += 1
            elif bid > keys[0]:
                replace_least(keys, labels, counts[good], bid, 0)
    for good in range(len(counts)):
        keys, margin, spare = book.keys[run, book.starts[good] :], margins[good], book.supplies[good] - counts[good]
        margin[_LAST_IN], margin[_FIRST_OUT] = keys[0] if spare == 0 else _NONE, _NONE
        if spare < 0:
            margin[_LAST_IN], margin[_FIRST_OUT] = min(keys[1], keys[min(2, counts[good] - 1)]), keys[0]
        margin[_ABOVE] = margin[_AT_LAST_IN] = margin[_AT_FIRST_OUT] = 0.0
    for offer in range(book.goods.shape[1]):
        good, bid = book.goods[run, offer], book.bids[run, offer]
        if good >= 0:
            margin = margins[good]
            wins, is_above = reaches(bid, margin[_LAST_IN]), not reaches(margin[_LAST_IN], bid)
            margin[_ABOVE] += is_above
            margin[_AT_LAST_IN] += wins & (not is_above)
            margin[_AT_FIRST_OUT] += reaches(bid, margin[_FIRST_OUT]) & (not wins)


@inline
def clear_book(book: Book, bidders: Bidders, play: Play, run: int) -> None:
    """Once every offer is placed, find the margins and write the round's welfare and revenue."""
    _find_margins(book, run)
    rule, reserve, welfare, revenue = int(bidders.terms[RULE]), bidders.terms[RESERVE], 0.0, 0.0
    for offer in range(book.goods.shape[1]):
        good, bid = book.goods[run, offer], book.bids[run, offer]
        if good >= 0:
            level, chance = hurdle(book, run, good, bid, reserve)
            chance, cost = outcome(rule, reserve, level, chance, bid)
            welfare, revenue = welfare + chance * book.values[run, offer], revenue + cost
            book.sales[run, good, 0] += chance
            book.sales[run, good, 1] += cost
    play.series[VALUE, run], play.series[REVENUE, run] = welfare, revenue
