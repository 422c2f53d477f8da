"""The Walrasian mechanism: the best allocation for the declared values, at the lowest prices that support it.

A round is solved once. What another declaration would bring follows from a few shortest paths among the goods, where
a step from a to b is one bidder giving up a for b. Only the few bidders nearest to each such swap are looked at, so
the work for one bidder does not grow with the market.

Declared values are whole numbers of a tiny quantum plus a fresh random tie-breaker, so all sums are exact.
"""

from typing import NamedTuple

import numpy as np

from hedgerow.games.auctions.bidders import RESERVE, REVENUE, VALUE, Bidders, good_of, note_bid
from hedgerow.games.auctions.matching import Matching, new_matching, rematch
from hedgerow.games.auctions.pricing import reaches
from hedgerow.games.base import Play, Seat
from hedgerow.numerics.arrays import Flags, Floats, Ints
from hedgerow.numerics.compile import compiled, inline
from hedgerow.numerics.packs import padded
from hedgerow.numerics.rows import copy
from hedgerow.numerics.streams import branch, uniform

_QUANTA, _TIE_BREAKERS = 2.0**45, 2.0**16
_SELLER = -1


class Exchange(NamedTuple):
    """Working state, with a leading axis for the run. The last "good" stands for holding nothing."""

    demand: int
    declared: Floats
    """By seat and good, above the reserve; minus infinity if not wanted."""
    tie_breakers: Floats
    holds: Ints
    """By seat and good: 1 if held. For the last, how many more the bidder can take."""
    unsold: Ints
    nearest: Ints
    """By two goods: the seats that lose least by swapping the first for the second, then -1."""
    moves: Ints
    """By seat: how many logged moves are its own. `nearest` is out of date for a seat with any."""
    log: Ints
    """Seat, good given up and good taken. Row 0 holds the count."""
    losses: Floats
    movers: Ints
    """By two goods: the least loss of a swap, and whose it is."""
    distances: Floats
    onward: Ints
    """By good: the length of the shortest path, and the neighbour on it that is nearer to holding nothing."""


class Walrasian(NamedTuple):
    bidders: Bidders
    exchange: Exchange
    supplies: Ints
    reports: Floats
    """Declared types by seat and run, as a matching reads them."""
    reported: Flags
    allocation: Matching
    payoffs: Floats
    sales: Floats
    matching: Matching
    optima: Floats


def new_walrasian(bidders: Bidders, demand: int, supplies: Ints, matching: Matching, optima: Floats) -> Walrasian:
    (size, runs), nodes = bidders.changed.shape, len(supplies) + 1

    def whole(*shape: int) -> Ints:
        return np.zeros((runs, *shape), dtype=np.int64)

    exchange = Exchange(
        demand=demand,
        declared=np.zeros((runs, size, nodes)),
        tie_breakers=np.zeros((runs, size, nodes)),
        holds=whole(size, nodes),
        unsold=whole(nodes),
        nearest=whole(nodes, nodes, 2 * demand + 2),
        moves=whole(size),
        log=whole(2 * demand * (nodes + 1) + 1, 3),
        losses=np.zeros((runs, nodes, nodes)),
        movers=whole(nodes, nodes),
        distances=np.zeros((runs, nodes)),
        onward=whole(nodes),
    )
    allocation = new_matching(runs, size, bidders.wants, demand, supplies)
    payoffs, sales = np.zeros((size, runs, padded(len(bidders.grid.bids)))), np.zeros((runs, nodes - 1, 2))
    reports, reported = bidders.types.copy(), bidders.changed.copy()
    return Walrasian(bidders, exchange, supplies, reports, reported, allocation, payoffs, sales, matching, optima)


@inline
def _loss(market: Exchange, run: int, seat: int, given: int, taken: int) -> float:
    holds, declared = market.holds[run, seat], market.declared[run, seat]
    can = holds[given] > 0 and (taken == len(holds) - 1 or holds[taken] == 0)
    return declared[given] - declared[taken] if can else np.inf


@inline
def _list_nearest(market: Exchange, run: int) -> None:
    nodes, length = market.nearest.shape[2:]
    for given in range(nodes):
        for taken in range(nodes):
            seats, count = market.nearest[run, given, taken], 0
            for seat in range(market.moves.shape[1] if given != taken else 0):
                loss, place = _loss(market, run, seat, given, taken), count
                if loss < np.inf:
                    while place > 0 and _loss(market, run, seats[place - 1], given, taken) > loss:
                        if place < length:
                            seats[place] = seats[place - 1]
                        place -= 1
                    if place < length:
                        seats[place], count = seat, min(count + 1, length)
            if count < length:
                seats[count] = -1


@inline
def _offer_swap(market: Exchange, run: int, seat: int, given: int, taken: int) -> None:
    loss = _loss(market, run, seat, given, taken)
    if loss < market.losses[run, given, taken]:
        market.losses[run, given, taken], market.movers[run, given, taken] = loss, seat


@inline
def _price_swaps(market: Exchange, run: int, absent: int) -> None:
    log, nodes = market.log[run], market.unsold.shape[1]
    for given in range(nodes):
        for taken in range(nodes):
            free = given == nodes - 1 or (taken == nodes - 1 and market.unsold[run, given] > 0)
            market.losses[run, given, taken], market.movers[run, given, taken] = 0.0 if free else np.inf, _SELLER
            for seat in market.nearest[run, given, taken]:
                if seat < 0:
                    break
                if seat != absent and not market.moves[run, seat]:
                    _offer_swap(market, run, seat, given, taken)
                    break
            else:
                for seat in range(market.moves.shape[1]):
                    if seat != absent:
                        _offer_swap(market, run, seat, given, taken)
    for entry in range(1, log[0, 0] + 1):
        seat = log[entry, 0]
        for given in range(nodes if seat != absent and seat != _SELLER else 0):
            for taken in range(nodes if market.holds[run, seat, given] else 0):
                _offer_swap(market, run, seat, given, taken)


@compiled
def _find_paths(market: Exchange, run: int, absent: int, freeing: bool) -> None:
    """For each good, the least loss of freeing a unit, or else of placing an extra one. `absent` makes no swap."""
    _price_swaps(market, run, absent)
    losses, distances, onward = market.losses[run], market.distances[run], market.onward[run]
    nothing, improved = len(distances) - 1, True
    for good in range(nothing):
        distances[good], onward[good] = losses[good, nothing] if freeing else losses[nothing, good], nothing
    while improved:
        improved = False
        for good in range(nothing):
            for other in range(nothing):
                distance = distances[other] + (losses[good, other] if freeing else losses[other, good])
                if distance < distances[good]:
                    distances[good], onward[good], improved = distance, other, True


@inline
def _shift(market: Exchange, run: int, seat: int, given: int, taken: int, count: int) -> None:
    """Make a move, or with a count of -1 take it back."""
    holds = market.unsold[run] if seat == _SELLER else market.holds[run, seat]
    holds[given] -= count
    holds[taken] += count
    if seat != _SELLER:
        market.moves[run, seat] += count


@inline
def _move(market: Exchange, run: int, seat: int, given: int, taken: int) -> None:
    log = market.log[run]
    log[0, 0] += 1
    log[log[0, 0], 0], log[log[0, 0], 1], log[log[0, 0], 2] = seat, given, taken
    _shift(market, run, seat, given, taken, 1)


@inline
def _undo(market: Exchange, run: int, kept: int) -> None:
    log = market.log[run]
    for entry in range(log[0, 0], kept, -1):
        _shift(market, run, log[entry, 0], log[entry, 1], log[entry, 2], -1)
    log[0, 0] = kept


@inline
def _follow(market: Exchange, run: int, good: int, freeing: bool) -> None:
    while good != market.unsold.shape[1] - 1:
        other = market.onward[run, good]
        given, taken = (good, other) if freeing else (other, good)
        _move(market, run, market.movers[run, given, taken], given, taken)
        good = other


@inline
def _lowest_price(market: Exchange, run: int, good: int) -> float:
    """In quanta above the reserve: what one more unit would add, without the tie-breakers."""
    price = -market.distances[run, good]
    while good != market.unsold.shape[1] - 1:
        other = market.onward[run, good]
        seat = market.movers[run, other, good]
        if seat != _SELLER:
            price += market.tie_breakers[run, seat, other] - market.tie_breakers[run, seat, good]
        good = other
    return max(price, 0.0)


@inline
def _declare(data: Walrasian, run: int, seat: int, fraction: float, quantum: float) -> None:
    bidders, market, reserve = data.bidders, data.exchange, data.bidders.terms[RESERVE]
    for want in range(bidders.wants):
        good, bid = good_of(bidders, seat, run, want), fraction * bidders.types[seat, run, want]
        quanta = -np.inf
        if bid > 0.0 and reaches(bid, reserve):
            quanta = np.rint(max(bid - reserve, 0.0) / quantum) + market.tie_breakers[run, seat, good]
        data.reports[seat, run, want], data.reports[seat, run, bidders.wants + want] = quanta, good
        if good >= 0:
            market.declared[run, seat, good] = quanta


@inline
def _allocate(data: Walrasian, play: Play, run: int, quantum: float) -> None:
    bidders, market, nothing = data.bidders, data.exchange, len(data.supplies)
    for seat in range(len(play.actions)):
        key = branch(branch(play.keys[run], play.round), seat)
        for good in range(nothing):
            market.declared[run, seat, good], market.holds[run, seat, good] = -np.inf, 0
            market.tie_breakers[run, seat, good] = int(uniform(key, good) * _TIE_BREAKERS) + 1
        market.holds[run, seat, nothing], data.reported[seat, run] = market.demand, True
        _declare(data, run, seat, bidders.grid.bids[play.actions[seat, run]], quantum)
    rematch(data.allocation, run, data.reports, data.reported)
    for good in range(nothing):
        market.unsold[run, good] = data.supplies[good]
    for seat in range(len(play.actions)):
        for want in range(bidders.wants):
            if data.allocation.held[run, seat * bidders.wants + want]:
                good = good_of(bidders, seat, run, want)
                market.holds[run, seat, good] = 1
                market.holds[run, seat, nothing] -= 1
                market.unsold[run, good] -= 1
    _list_nearest(market, run)


@inline
def _settle(data: Walrasian, run: int, seat: int, quantum: float, records: bool) -> tuple[float, float]:
    """The value of what a bidder holds and its cost, once paths for placing a unit are found."""
    gain = cost = 0.0
    for want in range(data.bidders.wants):
        good = good_of(data.bidders, seat, run, want)
        if good >= 0 and data.exchange.holds[run, seat, good]:
            price = data.bidders.terms[RESERVE] + quantum * _lowest_price(data.exchange, run, good)
            gain, cost = gain + data.bidders.types[seat, run, want], cost + price
            if records:
                data.sales[run, good, 0] += 1.0
                data.sales[run, good, 1] += price
    return gain, cost


@inline
def _take_best(market: Exchange, run: int, seat: int) -> bool:
    """Give the bidder the good that adds most to the declared welfare, if any adds to it."""
    _find_paths(market, run, seat, True)
    nothing, best, most = market.unsold.shape[1] - 1, -1, 0.0
    for good in range(nothing):
        added = -_loss(market, run, seat, nothing, good) - market.distances[run, good]
        if added > most:
            best, most = good, added
    if best >= 0:
        _follow(market, run, best, True)
        _move(market, run, seat, nothing, best)
    return best >= 0


@inline
def _try_every_fraction(data: Walrasian, play: Play, run: int, seat: int, quantum: float) -> None:
    market, fractions, nothing = data.exchange, data.bidders.grid.bids, len(data.supplies)
    for good in range(nothing):
        if market.holds[run, seat, good]:
            _find_paths(market, run, seat, False)
            _move(market, run, seat, good, nothing)
            _follow(market, run, good, False)
    without, loses = market.log[run, 0, 0], False
    for action in range(len(fractions) - 1, -1, -1):
        gain = cost = 0.0
        if not loses:
            _declare(data, run, seat, fractions[action], quantum)
            while market.holds[run, seat, nothing] and _take_best(market, run, seat):
                pass
            # What wins nothing wins nothing when scaled down.
            loses = market.log[run, 0, 0] == without
            _find_paths(market, run, _SELLER, False)
            gain, cost = _settle(data, run, seat, quantum, False)
            _undo(market, run, without)
        data.payoffs[seat, run, action] = gain - cost
    _undo(market, run, 0)
    _declare(data, run, seat, fractions[play.actions[seat, run]], quantum)


@inline
def clear(data: Walrasian, play: Play, run: int) -> None:
    bidders, highest = data.bidders, 1e-200
    for seat in range(len(play.actions)):
        for want in range(bidders.wants):
            value = bidders.types[seat, run, want]
            highest = max(highest, value * bidders.grid.bids[-1])
            if value > 0.0:
                note_bid(bidders, run, value, value * bidders.grid.bids[play.actions[seat, run]])
    quantum, welfare, revenue = highest / _QUANTA, 0.0, 0.0
    _allocate(data, play, run, quantum)
    _find_paths(data.exchange, run, _SELLER, False)
    for seat in range(len(play.actions)):
        gain, cost = _settle(data, run, seat, quantum, True)
        welfare, revenue = welfare + gain, revenue + cost
    play.series[VALUE, run], play.series[REVENUE, run] = welfare, revenue
    for seat in range(len(play.actions)):
        _try_every_fraction(data, play, run, seat, quantum)


@inline
def menu(data: Walrasian, seat: Seat) -> int:
    return len(data.bidders.grid.bids)


@inline
def payoffs(data: Walrasian, seat: Seat) -> None:
    copy(data.payoffs[seat.number, seat.run], seat.payoffs)
