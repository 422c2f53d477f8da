"""Who holds which goods, and what freeing or placing a unit of each would cost in declared value.

The answers are shortest paths among the goods, where a step from a to b is one bidder giving up a for b. Only the few
bidders nearest to each such swap are looked at, so the work for one bidder does not grow with the market.
"""

from typing import NamedTuple

import numpy as np

from hedgerow._numba.compile import compiled, inline, view
from hedgerow.numerics.arrays import Floats, Ints

SELLER = -1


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


def new_exchange(runs: int, size: int, demand: int, goods: int) -> Exchange:
    nodes = goods + 1

    def whole(*shape: int) -> Ints:
        return np.zeros((runs, *shape), dtype=np.int64)

    return Exchange(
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


@inline
def _loss(market: Exchange, run: int, seat: int, given: int, taken: int) -> float:
    holds, declared = market.holds[run, seat], market.declared[run, seat]
    can = holds[given] > 0 and (taken == len(holds) - 1 or holds[taken] == 0)
    return declared[given] - declared[taken] if can else np.inf


@inline
def list_nearest(market: Exchange, run: int) -> None:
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
            market.losses[run, given, taken], market.movers[run, given, taken] = 0.0 if free else np.inf, SELLER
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
        for given in range(nodes if seat != absent and seat != SELLER else 0):
            for taken in range(nodes if market.holds[run, seat, given] else 0):
                _offer_swap(market, run, seat, given, taken)


@compiled
def _find_paths(market: Exchange, run: int, absent: int, freeing: bool) -> None:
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


@view
def find_paths(market: Exchange, run: int, absent: int, freeing: bool) -> None:
    """For each good, the least loss of freeing a unit, or else of placing an extra one. `absent` makes no swap."""
    # Called with constants, a `compiled` function is compiled again for each.
    _find_paths(market, run, np.int64(absent), np.bool_(freeing))  # type: ignore[arg-type]


@inline
def _shift(market: Exchange, run: int, seat: int, given: int, taken: int, count: int) -> None:
    """Make a move, or with a count of -1 take it back."""
    holds = market.unsold[run] if seat == SELLER else market.holds[run, seat]
    holds[given] -= count
    holds[taken] += count
    if seat != SELLER:
        market.moves[run, seat] += count


@inline
def _move(market: Exchange, run: int, seat: int, given: int, taken: int) -> None:
    log = market.log[run]
    log[0, 0] += 1
    log[log[0, 0], 0], log[log[0, 0], 1], log[log[0, 0], 2] = seat, given, taken
    _shift(market, run, seat, given, taken, 1)


@inline
def undo(market: Exchange, run: int, kept: int) -> None:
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
def lowest_price(market: Exchange, run: int, good: int) -> float:
    """In quanta above the reserve: what one more unit would add, without the tie-breakers."""
    price = -market.distances[run, good]
    while good != market.unsold.shape[1] - 1:
        other = market.onward[run, good]
        seat = market.movers[run, other, good]
        if seat != SELLER:
            price += market.tie_breakers[run, seat, other] - market.tie_breakers[run, seat, good]
        good = other
    return max(price, 0.0)


@view
def take_best(market: Exchange, run: int, seat: int) -> bool:
    """Give the bidder the good that adds most to the declared welfare, if any adds to it."""
    find_paths(market, run, seat, True)
    nothing, best, most = market.unsold.shape[1] - 1, -1, 0.0
    for good in range(nothing):
        added = -_loss(market, run, seat, nothing, good) - market.distances[run, good]
        if added > most:
            best, most = good, added
    if best >= 0:
        _follow(market, run, best, True)
        _move(market, run, seat, nothing, best)
    return best >= 0


@view
def withdraw(market: Exchange, run: int, seat: int) -> None:
    """Pass all that a bidder holds to those who gain most from it."""
    nothing = market.unsold.shape[1] - 1
    for good in range(nothing):
        if market.holds[run, seat, good]:
            find_paths(market, run, seat, False)
            _move(market, run, seat, good, nothing)
            _follow(market, run, good, False)
