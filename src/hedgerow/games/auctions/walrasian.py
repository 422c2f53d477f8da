"""The Walrasian mechanism: the best allocation for the declared values, at the lowest prices that support it.

A round is solved once. What another declaration would bring follows from a few moves in the `Exchange`.

Declared values are whole numbers of a tiny quantum plus a fresh random tie-breaker, so all sums are exact.
"""

from typing import NamedTuple

import numpy as np

from hedgerow._numba.compile import inline
from hedgerow._numba.packs import padded
from hedgerow.core.game import Play, Seat
from hedgerow.games.auctions.bidders import RESERVE, REVENUE, VALUE, Bidders, good_of, note_bid
from hedgerow.games.auctions.exchange import (
    SELLER,
    Exchange,
    find_paths,
    list_nearest,
    lowest_price,
    new_exchange,
    take_best,
    undo,
    withdraw,
)
from hedgerow.games.auctions.matching import Matching, new_matching, rematch
from hedgerow.games.auctions.pricing import reaches
from hedgerow.numerics.arrays import Flags, Floats, Ints
from hedgerow.numerics.rows import copy
from hedgerow.numerics.streams import branch, uniform

_QUANTA, _TIE_BREAKERS = 2.0**45, 2.0**16


class Walrasian(NamedTuple):
    bidders: Bidders
    exchange: Exchange
    supplies: Ints
    reports: Floats
    """Declared types by seat and run, as a matching reads them."""
    reported: Flags
    allocation: Matching
    quanta: Floats
    """By run."""
    payoffs: Floats
    sales: Floats
    matching: Matching
    optima: Floats


def new_walrasian(bidders: Bidders, demand: int, supplies: Ints, matching: Matching, optima: Floats) -> Walrasian:
    size, runs = bidders.changed.shape
    exchange = new_exchange(runs, size, demand, len(supplies))
    allocation = new_matching(runs, size, bidders.wants, demand, supplies)
    payoffs, sales = np.zeros((size, runs, padded(len(bidders.grid.bids)))), np.zeros((runs, len(supplies), 2))
    reports, reported = bidders.types.copy(), bidders.changed.copy()
    return Walrasian(
        bidders, exchange, supplies, reports, reported, allocation, np.zeros(runs), payoffs, sales, matching, optima
    )


@inline
def _declare(data: Walrasian, run: int, seat: int, fraction: float) -> None:
    bidders, market, reserve = data.bidders, data.exchange, data.bidders.terms[RESERVE]
    for want in range(bidders.wants):
        good, bid = good_of(bidders, seat, run, want), fraction * bidders.types[seat, run, want]
        quanta = -np.inf
        if bid > 0.0 and reaches(bid, reserve):
            quanta = np.rint(max(bid - reserve, 0.0) / data.quanta[run]) + market.tie_breakers[run, seat, good]
        data.reports[seat, run, want], data.reports[seat, run, bidders.wants + want] = quanta, good
        if good >= 0:
            market.declared[run, seat, good] = quanta


@inline
def allocate(data: Walrasian, play: Play, run: int) -> None:
    """The first step of a round: find the best allocation for what is declared."""
    bidders, market, highest = data.bidders, data.exchange, 1e-200
    for seat in range(len(play.actions)):
        for want in range(bidders.wants):
            value = bidders.types[seat, run, want]
            highest = max(highest, value * bidders.grid.bids[-1])
            if value > 0.0:
                note_bid(bidders, run, value, value * bidders.grid.bids[play.actions[seat, run]])
    data.quanta[run] = highest / _QUANTA
    for seat in range(len(play.actions)):
        key = branch(branch(play.keys[run], play.round), seat)
        for good in range(len(data.supplies)):
            market.declared[run, seat, good] = -np.inf
            market.tie_breakers[run, seat, good] = int(uniform(key, good) * _TIE_BREAKERS) + 1
        data.reported[seat, run] = True
        _declare(data, run, seat, bidders.grid.bids[play.actions[seat, run]])
    rematch(data.allocation, run, data.reports, data.reported)


@inline
def _settle(data: Walrasian, run: int, seat: int, records: bool) -> tuple[float, float]:
    """The value of what a bidder holds and its cost, once paths for placing a unit are found."""
    gain = cost = 0.0
    for want in range(data.bidders.wants):
        good = good_of(data.bidders, seat, run, want)
        if good >= 0 and data.exchange.holds[run, seat, good]:
            price = data.bidders.terms[RESERVE] + data.quanta[run] * lowest_price(data.exchange, run, good)
            gain, cost = gain + data.bidders.types[seat, run, want], cost + price
            if records:
                data.sales[run, good, 0] += 1.0
                data.sales[run, good, 1] += price
    return gain, cost


@inline
def hand_out(data: Walrasian, play: Play, run: int) -> None:
    """The second step: enter that allocation in the exchange."""
    bidders, market, nothing = data.bidders, data.exchange, len(data.supplies)
    for good in range(nothing):
        market.unsold[run, good] = data.supplies[good]
    for seat in range(len(play.actions)):
        for good in range(nothing):
            market.holds[run, seat, good] = 0
        market.holds[run, seat, nothing] = market.demand
        for want in range(bidders.wants):
            if data.allocation.held[run, seat * bidders.wants + want]:
                good = good_of(bidders, seat, run, want)
                market.holds[run, seat, good] = 1
                market.holds[run, seat, nothing] -= 1
                market.unsold[run, good] -= 1
    list_nearest(market, run)


@inline
def charge(data: Walrasian, play: Play, run: int) -> None:
    """The last step: what each bidder pays, and what it would have earned by each other declaration."""
    market, fractions, nothing = data.exchange, data.bidders.grid.bids, len(data.supplies)
    find_paths(market, run, SELLER, False)
    welfare = revenue = 0.0
    for seat in range(len(play.actions)):
        gain, cost = _settle(data, run, seat, True)
        welfare, revenue = welfare + gain, revenue + cost
    play.series[VALUE, run], play.series[REVENUE, run] = welfare, revenue
    for seat in range(len(play.actions)):
        withdraw(market, run, seat)
        without, loses = market.log[run, 0, 0], False
        for action in range(len(fractions) - 1, -1, -1):
            gain = cost = 0.0
            if not loses:
                _declare(data, run, seat, fractions[action])
                while market.holds[run, seat, nothing] and take_best(market, run, seat):
                    pass
                # What wins nothing wins nothing when scaled down.
                loses = market.log[run, 0, 0] == without
                find_paths(market, run, SELLER, False)
                gain, cost = _settle(data, run, seat, False)
                undo(market, run, without)
            data.payoffs[seat, run, action] = gain - cost
        undo(market, run, 0)
        _declare(data, run, seat, fractions[play.actions[seat, run]])


@inline
def menu(data: Walrasian, seat: Seat) -> int:
    return len(data.bidders.grid.bids)


@inline
def payoffs(data: Walrasian, seat: Seat) -> None:
    copy(data.payoffs[seat.number, seat.run], seat.payoffs)
