"""Exact expected costs against mixed strategies.

A load is a sum of independent weighted coin flips. Their cumulants add, so leaving one player out is a
subtraction, and a polynomial cost needs only the first few moments.
"""

from hedgerow._numba.compile import inline
from hedgerow.core.game import Play, Seat
from hedgerow.games.congestion.kernels import VALUE, Crowd, resources
from hedgerow.numerics.arrays import Floats
from hedgerow.numerics.rows import copy

SPARE_ROWS = 2
"""Rows of `Crowd.moments` after one per resource."""


@inline
def _carried(cumulants: Floats, moments: Floats, order: int) -> float:
    """The moment of this order less its cumulant, which follows from the lower orders."""
    carried, ways = 0.0, 1.0
    for lower in range(1, order):
        carried += ways * cumulants[lower] * moments[order - lower]
        ways *= (order - lower) / lower
    return carried


@inline
def _flip_cumulants(weight: float, chance: float, cumulants: Floats, moments: Floats) -> None:
    for order in range(1, len(moments)):
        chance *= weight
        moments[order] = chance
        cumulants[order] = chance - _carried(cumulants, moments, order)


@inline
def _chances_of_use(crowd: Crowd, play: Play, seat: int, run: int) -> None:
    """Leave in `loads` the chance that this player uses each resource."""
    kind, chances = crowd.types[seat, run], crowd.loads[run]
    for resource in range(len(chances)):
        chances[resource] = 0.0
    for option in range(crowd.first_option[kind], crowd.first_option[kind + 1]):
        for resource in resources(crowd, option):
            chances[resource] += play.strategies[seat, run, option - crowd.first_option[kind]]


@inline
def price_strategies(crowd: Crowd, play: Play, run: int) -> None:
    sums, own, moments, chances = crowd.moments[run], crowd.moments[run, -2], crowd.moments[run, -1], crowd.loads[run]
    for resource in range(len(chances)):
        for order in range(len(own)):
            sums[resource, order] = 0.0
    for seat in range(len(crowd.types)):
        _chances_of_use(crowd, play, seat, run)
        for resource in range(len(chances)):
            _flip_cumulants(crowd.weights[crowd.types[seat, run]], chances[resource], own, moments)
            for order in range(1, len(own)):
                sums[resource, order] += own[order]
    play.series[VALUE, run] = 0.0
    for seat in range(len(crowd.types)):
        kind = crowd.types[seat, run]
        weight, first = crowd.weights[kind], crowd.first_option[kind]
        _chances_of_use(crowd, play, seat, run)
        for resource in range(len(chances)):
            _flip_cumulants(weight, chances[resource], own, moments)
            cost = crowd.costs[resource, 0]
            for order in range(1, len(own)):
                own[order] = sums[resource, order] - own[order] + (weight if order == 1 else 0.0)
                moments[order] = own[order] + _carried(own, moments, order)
                cost += crowd.costs[resource, order] * moments[order]
            chances[resource] = cost
        for option in range(first, crowd.first_option[kind + 1]):
            cost = 0.0
            for resource in resources(crowd, option):
                cost += chances[resource]
            crowd.payoffs[run, seat, option - first] = -weight * cost
            play.series[VALUE, run] += play.strategies[seat, run, option - first] * weight * cost


@inline
def expected_payoffs(crowd: Crowd, seat: Seat) -> None:
    copy(crowd.payoffs[seat.run, seat.number], seat.payoffs)
