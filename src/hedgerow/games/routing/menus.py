"""Each pair's menu of routes: the traffic on it, and what every route would cost a driver on any other."""

from typing import NamedTuple

import numpy as np

from hedgerow._numba.compile import compiled, inline
from hedgerow.games.routing.paths import Paths, beats
from hedgerow.games.routing.trees import offset, path_cost, unsigned
from hedgerow.numerics.arrays import Floats, Ints

ROW, FIRST, SIZE = range(3)


class Quotes(NamedTuple):
    """For a pair with m routes, `prices[row + m * p + q]` is the price of route q to a driver who took route p.

    A continuum has no weight of its own to move, so one row serves it.
    """

    places: Ints
    """By pair: its `ROW` in `prices`, its `FIRST` route and its `SIZE`, side by side to cost one cache miss."""
    prices: Floats


def make_quotes(menus: Paths, atomic: bool, old: Quotes | None = None) -> Quotes:
    sizes = np.diff(menus.first)
    ends = np.cumsum(sizes * sizes if atomic else sizes)
    prices = old.prices if old is not None and len(old.prices) >= ends[-1] else np.zeros(2 * ends[-1])
    return Quotes(np.column_stack([np.append(0, ends[:-1]), menus.first[:-1], sizes]), prices)


@inline
def lacks_a_route(menus: Paths, price: Floats, shortest: Floats, demand: Floats, most: int) -> bool:
    """Whether some menu has room for a route that beats all those on it."""
    for pair in range(len(demand)):
        cheapest, usable = np.inf, 0
        for path in range(menus.first[pair], menus.first[pair + 1]):
            cost = path_cost(price, menus.links, menus.start[path], menus.start[path + 1])
            cheapest = min(cheapest, cost)
            usable += cost < np.inf
        if demand[pair] > 0 and usable < most and beats(shortest[pair], cheapest):
            return True
    return False


@compiled
def quote(menus: Paths, quotes: Quotes, price: Floats, joining: Floats, atomic: int, first: int, end: int) -> None:
    """Fill the rows of the routes in use, for pairs `first` to `end`.

    A driver who switches pays `price` on the links that it already loads, and `joining` on the others.
    """
    faced, start, links = joining.copy(), menus.start, menus.links
    for pair in range(first, end):
        row, low, size = quotes.places[pair, ROW], quotes.places[pair, FIRST], quotes.places[pair, SIZE]
        for taken in range(low, low + (size if atomic else min(size, 1))):
            if atomic and menus.flow[taken] == 0:
                continue
            own = 0.0
            for place in range(start[taken], start[taken + 1]):
                link = unsigned(links[offset(place)])
                faced[link] = price[link]
                own += price[link]
            for other in range(size):
                cost = own
                if low + other != taken:
                    cost = 0.0
                    for place in range(start[low + other], start[low + other + 1]):
                        cost += faced[unsigned(links[offset(place)])]
                quotes.prices[row + size * (taken - low) + other] = cost
            for place in range(start[taken], start[taken + 1]):
                link = unsigned(links[offset(place)])
                faced[link] = joining[link]
