"""What every link would have cost some drivers over their lifetimes, their own load counted.

One shortest path under those sums is a driver's best fixed route among all routes. The audit measures regret
against it, and the perturbed leader follows it.
"""

from typing import NamedTuple

import numpy as np

from hedgerow._numba.compile import compiled, inline
from hedgerow.games.routing.trees import Graph, fresh_tree, make_space, trace
from hedgerow.numerics.arrays import Floats, Ints, SmallInts
from hedgerow.numerics.streams import Key, branch, uniform


class Ledger(NamedTuple):
    seats: Ints
    sums: Floats
    """By entry and link."""
    paid: Floats
    at_home: Floats
    """What staying home throughout would have cost; infinite for one who always travels."""
    age: Ints
    ends: Ints
    """By entry, the vertices at which its trip starts and ends."""


def make_ledger(seats: Ints, links: int) -> Ledger:
    count = len(seats)
    return Ledger(
        seats,
        np.zeros((count, links)),
        np.zeros(count),
        np.zeros(count),
        np.zeros(count, np.int64),
        np.zeros((count, 2), np.int64),
    )


@inline
def wipe(ledger: Ledger, entry: int) -> None:
    ledger.paid[entry], ledger.at_home[entry], ledger.age[entry] = 0.0, 0.0, 0
    for link in range(ledger.sums.shape[1]):
        ledger.sums[entry, link] = 0.0


@inline
def book(ledger: Ledger, entry: int, price: Floats, joining: Floats, route: SmallInts) -> None:
    """Add a round in which the driver took `route`."""
    sums = ledger.sums[entry]
    for link in range(len(sums)):
        sums[link] += joining[link]
    for link in route:
        sums[link] = max(sums[link] + price[link] - joining[link], 0.0)
        ledger.paid[entry] += price[link]
    ledger.age[entry] += 1


@compiled
def close_lifetime(graph: Graph, ledger: Ledger, entry: int, regret: Floats, lived: Floats) -> None:
    """Add an entry's regret against all routes, and its length, to the tallies, and start it afresh."""
    vertices = len(graph.first_out) - 1
    space, tree = make_space(vertices), np.empty((2, vertices), np.int32)
    fresh_tree(graph, ledger.sums[entry], ledger.ends[entry, 0], tree[0], tree[1], space)
    regret[entry] += ledger.paid[entry] - min(space.distance[ledger.ends[entry, 1]], ledger.at_home[entry])
    lived[entry] += ledger.age[entry]
    wipe(ledger, entry)


class Leaders(NamedTuple):
    """The drivers who follow the perturbed leader, and the route that each takes this round."""

    ledger: Ledger
    entry: SmallInts
    """By seat; -1 for other drivers. Empty if there are no followers."""
    routes: SmallInts
    lengths: Ints
    noise: Floats
    """By seat, written by its learner."""
    widths: Floats
    """By link, the width of its noise when `noise` is 1."""


@compiled
def choose_routes(graph: Graph, leaders: Leaders, empty_price: Floats, key: Key, first: int, end: int) -> None:
    """Give each follower the shortest route under its sums, one round on empty roads, and fresh uniform noise."""
    vertices, ledger = len(graph.first_out) - 1, leaders.ledger
    space, tree, weights = make_space(vertices), np.empty((2, vertices), np.int32), np.empty(len(empty_price))
    parent, order = tree[0], tree[1]
    for entry in range(first, end):
        leaders.lengths[entry] = 0
        if ledger.ends[entry, 0] >= 0:
            own_key, scale = branch(key, entry), leaders.noise[ledger.seats[entry]] * np.sqrt(ledger.age[entry] + 1)
            for link in range(len(weights)):
                noise = scale * leaders.widths[link] * uniform(own_key, link)
                weights[link] = ledger.sums[entry, link] + empty_price[link] + noise
            fresh_tree(graph, weights, ledger.ends[entry, 0], parent, order, space)
            leaders.lengths[entry] = trace(graph.tail, parent, ledger.ends[entry, 1], leaders.routes[entry], 0)
