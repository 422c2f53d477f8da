"""Each pair's menu of routes: how it grows, and what every route would cost a driver on any other."""

from typing import NamedTuple

import numpy as np

from hedgerow._numba.compile import compiled, inline
from hedgerow.games.routing.paths import Paths
from hedgerow.games.routing.trees import Forest, Graph, offset, path_cost, trace, unsigned
from hedgerow.numerics.arrays import Flags, Floats, Ints, SmallInts

ROW, FIRST, SIZE = range(3)


def menus_of(counts: Ints, lengths: Ints, links: SmallInts | None = None) -> Paths:
    """With so many routes by pair, of these lengths, and no traffic."""
    first, start = (np.append(0, np.cumsum(sizes, dtype=np.int64)) for sizes in (counts, lengths))
    return Paths(first, start, np.zeros(start[-1], np.int32) if links is None else links, np.zeros(len(lengths)))


@compiled
def _trace_all(graph: Graph, forest: Forest, wanted: Flags, lengths: Ints, links: SmallInts) -> None:
    """Without room in `links`, only measure."""
    route = end = 0
    spare = np.empty(forest.parent.shape[1], np.int32)
    for tree in range(len(forest.root)):
        for pair in range(forest.first_pair[tree], forest.first_pair[tree + 1]):
            if wanted[pair]:
                into, begin = (links, end) if len(links) else (spare, 0)
                end = trace(graph.tail, forest.parent[tree], forest.destination[pair], into, begin)
                lengths[route] = end - begin
                route += 1


def tree_routes(graph: Graph, forest: Forest, wanted: Flags) -> Paths:
    """The shortest route of each wanted pair."""
    lengths = np.zeros(np.count_nonzero(wanted), np.int64)
    _trace_all(graph, forest, wanted, lengths, np.zeros(0, np.int32))
    routes = menus_of(wanted.astype(np.int64), lengths)
    _trace_all(graph, forest, wanted, lengths, routes.links)
    return routes


@compiled
def unknown_routes(menus: Paths, offered: Paths, usable: Flags, room: Ints) -> Flags:
    """Which of the offered routes are `usable` and not on their menus yet, up to each pair's `room`."""
    taken = np.zeros(len(offered.flow), np.bool_)
    for pair in range(len(room)):
        left = room[pair]
        for route in range(offered.first[pair], offered.first[pair + 1]):
            low, length = offered.start[route], offered.start[route + 1] - offered.start[route]
            is_new = usable[route] and left > 0
            for old in range(menus.first[pair], menus.first[pair + 1]):
                same = menus.start[old + 1] - menus.start[old] == length
                for place in range(length * same):
                    same &= menus.links[menus.start[old] + place] == offered.links[low + place]
                is_new &= not same
            taken[route] = is_new
            left -= is_new
    return taken


@inline
def _put(source: Paths, route: int, target: Paths, place: int, high: int, end: int) -> int:
    """Copy a route that ends at `high` so that it ends at `end`, from the back. Returns where it then begins."""
    low = source.start[route]
    for step in range(1, high - low + 1):
        target.links[offset(end - step)] = source.links[offset(high - step)]
    target.start[place + 1], target.flow[place] = end, source.flow[route]
    return end - (high - low)


@compiled
def _merge(menus: Paths, more: Paths, taken: Flags, routes: int, end: int) -> None:
    """From the back, so that nothing is overwritten before it has moved."""
    high = menus.start[menus.first[-1]]
    for pair in range(len(menus.first) - 2, -1, -1):
        last, menus.first[pair + 1] = menus.first[pair + 1], routes
        for route in range(more.first[pair + 1] - 1, more.first[pair] - 1, -1):
            if taken[route]:
                routes -= 1
                end = _put(more, route, menus, routes, more.start[route + 1], end)
        for route in range(last - 1, menus.first[pair] - 1, -1):
            routes -= 1
            low = menus.start[route]
            end, high = _put(menus, route, menus, routes, high, end), low


def _roomy(array: Ints | SmallInts | Floats, needed: int) -> np.ndarray:
    """Room that is never written takes no memory, so ask for plenty."""
    if len(array) >= needed:
        return array
    wider = np.zeros(3 * needed, array.dtype)
    wider[: len(array)] = array
    return wider


def with_routes(menus: Paths, more: Paths, taken: Flags | None = None) -> Paths:
    """Put `more`, or those of them that are `taken`, at the ends of their menus. The old arrays are overwritten."""
    taken = np.ones(len(more.flow), bool) if taken is None else taken
    routes = int(menus.first[-1] + taken.sum())
    end = int(menus.start[menus.first[-1]] + np.diff(more.start)[taken].sum())
    menus = Paths(menus.first, _roomy(menus.start, routes + 1), _roomy(menus.links, end), _roomy(menus.flow, routes))
    _merge(menus, more, taken, routes, end)
    return menus


@compiled
def open_routes(menus: Paths, pair_class: SmallInts, price: Floats) -> Flags:
    """By route, whether its class may use all its links."""
    usable = np.zeros(menus.first[-1], np.bool_)
    for pair in range(len(pair_class)):
        for path in range(menus.first[pair], menus.first[pair + 1]):
            usable[path] = (
                path_cost(price[pair_class[pair]], menus.links, menus.start[path], menus.start[path + 1]) < np.inf
            )
    return usable


class Quotes(NamedTuple):
    """For a pair with m routes, `prices[row + m * p + q]` is the price of route q to a driver who took route p.

    A continuum has no weight of its own to move, so one row serves it. Those who stayed at home have row m.
    """

    places: Ints
    """By pair: its `ROW` in `prices`, its `FIRST` route and its `SIZE`, side by side to cost one cache miss."""
    prices: Floats


def make_quotes(menus: Paths, atomic: bool, elastic: bool, old: Quotes | None = None) -> Quotes:
    sizes = np.diff(menus.first)
    ends = np.cumsum(sizes * (sizes + elastic) if atomic else sizes)
    prices = old.prices if old is not None and len(old.prices) >= ends[-1] else np.zeros(2 * ends[-1])
    return Quotes(np.column_stack([np.append(0, ends[:-1]), menus.first[:-1], sizes]), prices)


@inline
def lacks_a_route(menus: Paths, pair: int, price: Floats, beaten_above: float, most: int) -> bool:
    """Whether the menu has room, and nothing on it costs `beaten_above` or less."""
    usable = 0
    # The latest routes are the likeliest to be good still.
    for path in range(menus.first[pair + 1] - 1, menus.first[pair] - 1, -1):
        cost = path_cost(price, menus.links, menus.start[path], menus.start[path + 1])
        if cost <= beaten_above:
            return False
        usable += cost < np.inf
    return usable < most


@compiled
def quote(
    menus: Paths, quotes: Quotes, price: Floats, joining: Floats, atomic: int, elastic: int, first: int, end: int
) -> None:
    """Fill the rows of the routes in use, for pairs `first` to `end`.

    A driver who switches pays `price` on the links that it already loads, and `joining` on the others.
    """
    faced, start, links = joining.copy(), menus.start, menus.links
    for pair in range(first, end):
        row, low, size = quotes.places[pair, ROW], quotes.places[pair, FIRST], quotes.places[pair, SIZE]
        for other in range(size * atomic * elastic):
            quotes.prices[row + size * size + other] = path_cost(
                joining, links, start[low + other], start[low + other + 1]
            )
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
