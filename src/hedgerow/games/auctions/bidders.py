"""Bidders as every auction's kernels see them: their values, their open bids, and a record of the two."""

from typing import Any, NamedTuple

from hedgerow._numba.compile import inline
from hedgerow.core.game import Seat
from hedgerow.games.auctions.grid import Grid, bids_up_to
from hedgerow.games.auctions.values import Source, drifted, quantile, redrawn
from hedgerow.numerics.arrays import Flags, Floats
from hedgerow.numerics.streams import branch, uniform
from hedgerow.numerics.subsets import draw_subset

VALUE, REVENUE, OPTIMUM = range(3)
SERIES = ("value", "revenue", "optimum")
RULE, RESERVE = range(2)
VALUE_BINS = 64


class Bidders(NamedTuple):
    """Every auction's data has these as `bidders`."""

    types: Floats
    """By seat and run: the values and then, where they are for different goods, which goods. -1 is none."""
    changed: Flags
    """By seat and run: whether the type is new since the optimum was last found."""
    stale: Flags
    """By run: whether any is."""
    given: Floats
    """Types by seat, unless they are drawn."""
    source: Source
    wants: int
    """Values in a type."""
    goods: int
    """0 where all of a bidder's values are for units of one good, and so fall."""
    grid: Grid
    overbidding: int
    terms: Floats
    """The rule and the reserve, which events change in place."""
    curve: Floats
    """By run and bin of value: the number of bids, and the sums of their values and amounts."""
    bins_per_value: float


@inline
def _mark_changed(bidders: Bidders, seat: Seat) -> None:
    bidders.changed[seat.number, seat.run] = True
    bidders.stale[seat.run] = True


@inline
def _sort_units(bidders: Bidders, own: Floats) -> None:
    if bidders.goods == 0:
        for end in range(1, bidders.wants):
            for place in range(end, 0, -1):
                own[place - 1], own[place] = max(own[place - 1], own[place]), min(own[place - 1], own[place])


@inline
def arrive(data: Any, seat: Seat) -> None:
    bidders, own, wants = data.bidders, data.bidders.types[seat.number, seat.run], data.bidders.wants
    _mark_changed(bidders, seat)
    if len(bidders.given):
        for place in range(len(own)):
            own[place] = bidders.given[seat.number, place]
        return
    for want in range(wants):
        own[want] = quantile(bidders.source, uniform(seat.key, want))
    _sort_units(bidders, own)
    draw_subset(branch(seat.key, wants), bidders.goods, own[wants:])


@inline
def drift(data: Any, seat: Seat) -> None:
    bidders, own = data.bidders, data.bidders.types[seat.number, seat.run]
    _mark_changed(bidders, seat)
    for want in range(bidders.wants):
        own[want] = drifted(bidders.source, own[want], branch(seat.key, want))
    _sort_units(bidders, own)


@inline
def redraw(data: Any, seat: Seat) -> int:
    bidders = data.bidders
    _mark_changed(bidders, seat)
    bidders.types[seat.number, seat.run, 0], context = redrawn(bidders.source, uniform(seat.key, 0))
    return context


@inline
def good_of(bidders: Bidders, seat: int, run: int, want: int) -> int:
    return int(bidders.types[seat, run, bidders.wants + want])


@inline
def allowed_bids(bidders: Bidders, value: float) -> int:
    return len(bidders.grid.bids) if bidders.overbidding else bids_up_to(bidders.grid, value)


@inline
def note_bid(bidders: Bidders, run: int, value: float, bid: float) -> None:
    add_to_curve(bidders, bidders.curve[run], value, bid)


@inline
def add_to_curve(bidders: Bidders, curve: Floats, value: float, bid: float) -> None:
    sums = curve[int(min(value * bidders.bins_per_value, VALUE_BINS - 1.0))]
    sums[0] += 1.0
    sums[1] += value
    sums[2] += bid
