"""The allocation of greatest value, kept up to date as bidders change.

Each bidder takes at most `demand` of the goods that it wants, and each good has a supply. Bidders and goods are nodes
with a capacity and a dual: a surplus or a price. The allocation is optimal when held edges are worth at least their
two duals, the others at most that, and no node with room has a positive dual. A change breaks only the last rule, and
each breach is mended along one shortest path.
"""

from typing import NamedTuple

import numpy as np

from hedgerow._numba.compile import compiled, inline
from hedgerow.games.auctions.heaps import pop, push
from hedgerow.numerics.arrays import Flags, Floats, Ints, SmallInts

_WIDE_SEARCH = 32


class Matching(NamedTuple):
    """Arrays by run. Nodes are the seats and then the goods. Edge `seat * wants + want` has two halves: twice its
    number at the bidder, and one more at the good."""

    held: Flags
    """By edge."""
    values: Floats
    ends: SmallInts
    """By half, its node; -1 where there is no edge."""
    links: SmallInts
    """By half, the next and the previous in its list."""
    heads: SmallInts
    """By node, the first of its halves that are not held, and of those that are."""
    room: Ints
    duals: Floats
    distances: Floats
    """By node; infinite between searches."""
    via: SmallInts
    reached: SmallInts
    keys: Floats
    labels: SmallInts
    supplies: Ints
    """By good alone."""
    halvings: Ints
    """Paths are long while prices are far off, so the first solve starts from a market halved this many times."""


def new_matching(runs: int, size: int, wants: int, demand: int, supplies: Ints) -> Matching:
    edges, nodes = size * wants, size + len(supplies)
    halvings = max(int(supplies.mean()).bit_length() - 1, 0)

    def small(*shape: int) -> SmallInts:
        return np.full((runs, *shape), -1, dtype=np.int32)

    return Matching(
        held=np.zeros((runs, edges), dtype=np.bool_),
        values=np.zeros((runs, edges)),
        ends=small(2 * edges),
        links=small(2 * edges, 2),
        heads=small(nodes, 2),
        room=np.tile(np.concatenate([np.full(size, demand), supplies >> halvings]), (runs, 1)),
        duals=np.zeros((runs, nodes)),
        distances=np.full((runs, nodes), np.inf),
        via=small(nodes),
        reached=small(nodes),
        keys=np.zeros((runs, edges + 1)),
        labels=small(edges + 1),
        supplies=np.array(supplies),
        halvings=np.full(runs, halvings),
    )


@inline
def _link(graph: Matching, run: int, edge: int, held: bool) -> None:
    links, heads = graph.links[run], graph.heads[run]
    graph.held[run, edge] = held
    for half in range(2 * edge, 2 * edge + 2):
        node = graph.ends[run, half]
        following = heads[node, int(held)]
        links[half, 0], links[half, 1], heads[node, int(held)] = following, -1, half
        if following >= 0:
            links[following, 1] = half
        graph.room[run, node] -= int(held)


@inline
def _unlink(graph: Matching, run: int, edge: int) -> None:
    links, held = graph.links[run], int(graph.held[run, edge])
    graph.held[run, edge] = False
    for half in range(2 * edge, 2 * edge + 2):
        node, following, previous = graph.ends[run, half], links[half, 0], links[half, 1]
        if previous >= 0:
            links[previous, 0] = following
        else:
            graph.heads[run, node, held] = following
        if following >= 0:
            links[following, 1] = previous
        graph.room[run, node] += held


@inline
def _centre(graph: Matching, run: int, size: int, seat: int) -> None:
    """Put a full bidder's dual midway in its allowed range, so that searches from either side pass it by."""
    duals, wants = graph.duals[run], graph.held.shape[1] // size
    low, high = 0.0, np.inf
    for edge in range(seat * wants, (seat + 1) * wants):
        if graph.ends[run, 2 * edge] >= 0:
            surplus = graph.values[run, edge] - duals[graph.ends[run, 2 * edge + 1]]
            low, high = (low, min(high, surplus)) if graph.held[run, edge] else (max(low, surplus), high)
    spare = max(high - low, 0.0)
    # Whole values keep whole duals, on which the Walrasian mechanism's exact sums rely.
    duals[seat] = low + (np.floor(spare / 2) if spare == np.floor(spare) else spare / 2)


@inline
def _mend(graph: Matching, run: int, size: int, root: int) -> None:
    """Give the root one more edge or lower its dual to zero, whichever costs less."""
    ends, duals, distances, via = graph.ends[run], graph.duals[run], graph.distances[run], graph.via[run]
    keys, labels, reached = graph.keys[run], graph.labels[run], graph.reached[run]
    best, end, waiting, count = duals[root], root, 1, 1
    keys[0], labels[0], distances[root], reached[0] = 0.0, root, 0.0, root
    while waiting and keys[0] < best:
        distance, node = pop(keys, labels, waiting)
        waiting -= 1
        takes = (node < size) == (root < size)
        half = graph.heads[run, node, int(not takes)] if distance == distances[node] else -1
        while half >= 0:
            other = ends[half ^ 1]
            slack = duals[node] + duals[other] - graph.values[run, half >> 1]
            further = distance + max(slack if takes else -slack, 0.0)
            if further < best and further < distances[other]:
                if distances[other] == np.inf:
                    reached[count] = other
                    count += 1
                distances[other], via[other] = further, half
                stop = further + duals[other] if not takes else further if graph.room[run, other] else np.inf
                if stop < best:
                    best, end = stop, other
                push(keys, labels, waiting, further, other)
                waiting += 1
            half = graph.links[run, half, 0]
    for place in range(count):
        node = reached[place]
        change = max(best - distances[node], 0.0)
        duals[node] = max(duals[node] - change, 0.0) if (node < size) == (root < size) else duals[node] + change
        distances[node] = np.inf
    if (end < size) == (root < size):
        duals[end] = 0.0
    while end != root:
        edge = via[end] >> 1
        held = graph.held[run, edge]
        _unlink(graph, run, edge)
        _link(graph, run, edge, not held)
        end = ends[via[end]]
    for place in range(count if count > _WIDE_SEARCH else 0):
        if reached[place] < size and graph.room[run, reached[place]] == 0:
            _centre(graph, run, size, reached[place])


@inline
def _seat_bidder(graph: Matching, run: int, types: Floats, seat: int) -> None:
    size, ends, duals = len(types), graph.ends[run], graph.duals[run]
    wants, duals[seat] = graph.held.shape[1] // size, 0.0
    for want in range(wants):
        edge, value = seat * wants + want, types[seat, run, want]
        if ends[2 * edge] >= 0:
            _unlink(graph, run, edge)
        good = size + (int(types[seat, run, wants + want]) if types.shape[2] > wants else 0)
        ends[2 * edge], ends[2 * edge + 1], graph.values[run, edge] = seat if value > 0.0 else -1, good, value
        if value > 0.0:
            _link(graph, run, edge, False)
            duals[seat] = max(duals[seat], value - duals[good])


@compiled
def rematch(graph: Matching, run: int, types: Floats, changed: Flags) -> float:
    """Bring the allocation up to date, clear `changed`, and return the total value.

    `types` and `changed` go by seat and run. A type is its values and then their goods; without those, good 0.
    """
    size, total = len(types), 0.0
    for halvings in range(graph.halvings[run], -1, -1):
        # Halving rounds supplies down. Bidders shrink by the same share, or prices would lurch from step to step.
        part = whole = 0
        for supply in graph.supplies:
            part, whole = part + (supply >> halvings), whole + supply
        for seat in range(size * part // whole):
            if changed[seat, run]:
                changed[seat, run] = False
                _seat_bidder(graph, run, types, seat)
        for node in range(graph.duals.shape[1]):
            while graph.duals[run, node] > 0.0 and graph.room[run, node] > 0:
                _mend(graph, run, size, node)
        for good in range(len(graph.supplies) if halvings else 0):
            graph.room[run, size + good] += (graph.supplies[good] >> (halvings - 1)) - (
                graph.supplies[good] >> halvings
            )
    graph.halvings[run] = 0
    for edge in range(graph.held.shape[1]):
        total += graph.held[run, edge] * graph.values[run, edge]
    return total
