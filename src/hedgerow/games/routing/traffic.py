"""The state of the roads during a run, as its kernels see it."""

from typing import NamedTuple

import numpy as np

from hedgerow._numba.compile import inline
from hedgerow.games.routing.ledger import Leaders, Ledger
from hedgerow.games.routing.menus import Quotes
from hedgerow.games.routing.paths import Paths
from hedgerow.games.routing.trees import Forest, Graph
from hedgerow.numerics.arrays import Flags, Floats, Ints, SmallInts

TOTALS = ("value", "travel_time", "time_lost", "tolls_paid")
SERIES = (*TOTALS, "gap")
VALUE, TRAVEL_TIME, TIME_LOST, TOLLS_PAID, GAP = range(len(SERIES))


class Drivers(NamedTuple):
    pair: SmallInts
    """By seat; -1 where it is empty."""
    trip: Ints
    """By seat, its pair's entry of `codes`."""
    fresh: Flags
    """By seat, whether its driver is new to the ledgers."""
    weight: float
    """The trips that one driver stands for; 0 in a continuum."""
    share: Floats
    """By pair, the trips that one seat of a continuum stands for."""
    wanted: Floats
    """By pair, its largest demand in any stage."""
    cumulative: Floats
    present: Floats
    """By pair, this round's trips."""
    codes: Ints
    ends: Ints
    """By pair, its first and last vertex."""


class Links(NamedTuple):
    times: Floats
    prices: Floats
    """The curves of time and of price."""
    extra: Floats
    """The part of cost that is not time."""
    empty_price: Floats
    flow: Floats
    price: Floats
    joining: Floats
    """The price with one more driver."""


class Log(NamedTuple):
    """Sums for the result. A stage lasts from one event to the next."""

    flow: Floats
    link_cost: Floats
    """Over the rounds in which the link is open."""
    late_flow: Floats
    late_link_cost: Floats
    late_totals: Floats
    """Over the stage's last quarter, from round `late` on."""
    late: int
    costs: Floats
    """Total cost and tolls paid, each by round from the stage's `first`."""
    first: int
    audit: Ledger
    regret: Floats
    lived: Floats


@inline
def late_from(log: Log, round: int) -> int:
    """Where the late sums begin as of this round. Until the last quarter they start again whenever the stage has
    doubled in length, so that a run that ends early is described by its latest rounds too."""
    length = 1
    while 2 * length <= round - log.first:
        length *= 2
    return log.late if round >= log.late else log.first + min(length, round - log.first)


def empty_log(audit: Ledger) -> Log:
    flow, link_cost, late_flow, late_cost = np.zeros((4, audit.sums.shape[1]))
    regret, lived = np.zeros((2, len(audit.seats)))
    totals, costs = np.zeros(len(TOTALS)), np.zeros((2, 0))
    return Log(flow, link_cost, late_flow, late_cost, totals, 0, costs, 0, audit, regret, lived)


class Traffic(NamedTuple):
    graph: Graph
    forest: Forest
    links: Links
    drivers: Drivers
    menus: Paths
    quotes: Quotes
    usable: Flags
    """By route, whether all its links are open. Kept up only in runs where links close."""
    most_routes: int
    leaders: Leaders
    log: Log
