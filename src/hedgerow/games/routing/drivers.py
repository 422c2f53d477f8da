"""One driver's trip, menu and payoffs, as kernels for the engine."""

import numpy as np

from hedgerow._numba.compile import inline
from hedgerow._numba.machine import prefetch
from hedgerow.core.game import Seat
from hedgerow.games.routing.menus import FIRST, ROW, SIZE
from hedgerow.games.routing.traffic import Traffic
from hedgerow.games.routing.trees import unsigned
from hedgerow.numerics.arrays import SmallInts
from hedgerow.numerics.streams import pick, uniform

_AHEAD = 12


@inline
def arrive(traffic: Traffic, seat: Seat) -> None:
    drivers = traffic.drivers
    drivers.fresh[seat.number] = True
    if seat.play.round > 0 and drivers.weight > 0 and drivers.pair[seat.number] >= 0:
        drivers.pair[seat.number] = pick(drivers.cumulative, uniform(seat.key, 0))
        drivers.trip[seat.number] = drivers.codes[drivers.pair[seat.number]]


@inline
def follows(entries: SmallInts, seat: int) -> int:
    """1 for a follower of the perturbed leader, whose action 0 is that route and whose menu comes after it."""
    return len(entries) > 0 and entries[seat] >= 0


@inline
def menu(traffic: Traffic, seat: Seat) -> int:
    pair = traffic.drivers.pair[unsigned(seat.number)]
    return 0 if pair < 0 else traffic.quotes.places[unsigned(pair), SIZE] + follows(traffic.leaders.entry, seat.number)


@inline
def allow(traffic: Traffic, seat: Seat) -> None:
    place, shift = (
        traffic.quotes.places[traffic.drivers.pair[seat.number]],
        follows(traffic.leaders.entry, seat.number),
    )
    for route in range(place[SIZE]):
        seat.available[route + shift] = traffic.usable[place[FIRST] + route]


@inline
def start(traffic: Traffic, seat: Seat) -> None:
    """The first drivers split as the assignment does whose flows are still on the menus. Later ones know nothing."""
    place = traffic.quotes.places[traffic.drivers.pair[seat.number]]
    for route in range(place[SIZE]):
        seat.strategy[route] = traffic.menus.flow[place[FIRST] + route] if seat.play.round == 0 else 1.0


@inline
def payoffs(traffic: Traffic, seat: Seat) -> None:
    pairs, (places, prices) = traffic.drivers.pair, traffic.quotes
    if seat.number + 2 * _AHEAD < len(pairs):
        # Neighbouring seats have unrelated trips, so both lookups miss the cache unless they are begun early.
        soon, later = unsigned(max(pairs[unsigned(seat.number + _AHEAD)], 0)), pairs[unsigned(seat.number + 2 * _AHEAD)]
        prefetch(places, places.shape[1] * later)
        taken = seat.play.actions[unsigned(seat.number + _AHEAD), 0]
        prefetch(prices, places[soon, ROW] + places[soon, SIZE] * taken)
    pair = unsigned(pairs[unsigned(seat.number)])
    size = places[pair, SIZE]
    row = places[pair, ROW] + size * max(seat.action, 0)
    # Reading on past a short menu costs less than a loop of unforeseeable length.
    for route in range(len(seat.payoffs)):
        seat.payoffs[route] = -prices[np.uint64(row + min(route, size - 1))]


@inline
def payoffs_with_followers(traffic: Traffic, seat: Seat) -> None:
    if not follows(traffic.leaders.entry, seat.number):
        payoffs(traffic, seat)
        return
    leaders, menus, links = traffic.leaders, traffic.menus, traffic.links
    own = leaders.routes[leaders.entry[seat.number]][: leaders.lengths[leaders.entry[seat.number]]]
    place = traffic.quotes.places[traffic.drivers.pair[seat.number]]
    for action in range(min(place[SIZE] + 1, len(seat.payoffs))):
        path, cost = place[FIRST] + action - 1, 0.0
        for link in menus.links[menus.start[path] : menus.start[path + 1]] if action else own:
            shared = False
            for mine in own:
                shared |= mine == link
            cost += links.price[link] if shared else links.joining[link]
        seat.payoffs[action] = -cost
