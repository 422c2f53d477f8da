"""The paths that carry each pair's flow in an assignment, or that make up its drivers' menu."""

from typing import NamedTuple

import numpy as np

from hedgerow._numba.compile import compiled, inline
from hedgerow.games.routing.trees import Forest, Graph, offset, trace, unsigned
from hedgerow.numerics.arrays import Floats, Ints, SmallInts


class Paths(NamedTuple):
    """Pair k owns paths `first[k]` to `first[k + 1]`; path p is `links[start[p]:start[p + 1]]`, last link first."""

    first: Ints
    start: Ints
    links: SmallInts
    flow: Floats


def no_paths(pairs: int, paths: int = 0, links: int = 0) -> Paths:
    """An empty store with room for so many paths and links."""
    return Paths(
        np.zeros(pairs + 1, np.int64), np.zeros(paths + 1, np.int64), np.empty(links, np.int32), np.zeros(paths)
    )


@compiled
def load(paths: Paths, flows: Floats) -> None:
    """Add up the flow on each link."""
    for link in range(len(flows)):
        flows[link] = 0.0
    start, links = paths.start, paths.links
    for path in range(paths.first[-1]):
        flow = paths.flow[path]
        for place in range(start[path], start[path + 1] if flow else 0):
            flows[unsigned(links[offset(place)])] += flow


@inline
def beats(shortest: float, cheapest: float) -> bool:
    """Whether a tree's path is cheaper than the cheapest known one, and so is new."""
    return shortest < cheapest * (1 - 1e-15)


@compiled
def _extend(graph: Graph, forest: Forest, cost: Floats, demand: Floats, old: Paths, new: Paths, menu: int) -> bool:
    count = end = 0
    old_start, old_links, links = old.start, old.links, new.links
    for tree in range(len(forest.root)):
        parent = forest.parent[tree]
        for pair in range(forest.first_pair[tree], forest.first_pair[tree + 1]):
            low, high = old.first[pair], old.first[pair + 1]
            if end + old_start[high] - old_start[low] + len(parent) > len(links):
                return False
            cheapest, carried, usable = np.inf, 0.0, 0
            for path in range(low, high):
                # Copied while it is priced, in the order of `path_cost`.
                price, shift = 0.0, end - old_start[path]
                for place in range(old_start[path + 1] - 1, old_start[path] - 1, -1):
                    link = unsigned(old_links[offset(place)])
                    links[offset(place + shift)] = link
                    price += cost[link]
                if menu or (old.flow[path] > 0 and price < np.inf and demand[pair] > 0):
                    cheapest = min(cheapest, price)
                    carried += old.flow[path]
                    usable += price < np.inf
                    end = old_start[path + 1] + shift
                    new.flow[count] = old.flow[path]
                    count += 1
                    new.start[count] = end
            if not menu and abs(carried - demand[pair]) > 1e-15 * carried:
                for path in range(new.first[pair], count):
                    new.flow[path] = new.flow[path] / carried * demand[pair]
            if demand[pair] > 0 and beats(forest.shortest[pair], cheapest) and (not menu or usable < menu):
                end = trace(graph.tail, parent, forest.destination[pair], links, end)
                new.flow[count] = 0.0 if menu or carried > 0 else demand[pair]
                count += 1
                new.start[count] = end
            new.first[pair + 1] = count
    return True


def extended(
    graph: Graph, forest: Forest, cost: Floats, demand: Floats, old: Paths, spare: Paths, menu: int = 0
) -> Paths:
    """The old paths and, for each pair with demand, its tree path where that beats them all.

    An assignment keeps only the open paths that carry flow, and scales them to `demand`. With `menu`, all paths
    keep their place and flow, and a pair stops at that many open ones. The result overwrites `spare` if it fits.
    """
    pairs, count = len(demand), int(old.first[-1])
    while len(spare.flow) < count + pairs or not _extend(graph, forest, cost, demand, old, spare, menu):
        # Room that is never written takes no memory, so ask for plenty.
        room = max(
            2 * len(spare.links) * (len(spare.flow) >= count + pairs), 3 * int(old.start[count]), 64 * pairs
        ) + len(graph.first_out)
        spare = no_paths(pairs, 2 * count + 3 * pairs, room)
    return spare
