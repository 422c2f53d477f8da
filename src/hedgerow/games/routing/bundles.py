"""The paths that carry an assignment's flow. Paths from one origin store the links that they begin with only once."""

from typing import NamedTuple

import numpy as np

from hedgerow._numba.compile import compiled
from hedgerow.games.routing.trees import Forest, Graph, unsigned
from hedgerow.numerics.arrays import Floats, SmallInts

HOME = 0
"""The step before every path's first. A path that ends there has no links, and stands for staying home."""


class Bundle(NamedTuple):
    """The paths of some neighbouring trees of one class, with flows in car equivalents.

    Its pair k owns paths `first[k]` to `first[k + 1]`. A path is a chain of steps, from its `last` one through each
    step's `previous`, which is stored earlier. Its tree t owns steps `first_step[t]` to `first_step[t + 1]`.
    """

    first: SmallInts
    last: SmallInts
    flow: Floats
    first_step: SmallInts
    previous: SmallInts
    link: SmallInts


def empty_bundle(trees: int, pairs: int) -> Bundle:
    first, last, previous, link = (np.zeros(size, np.int32) for size in (pairs + 1, 0, 1, 1))
    return Bundle(first, last, np.zeros(0), np.ones(trees + 1, np.int32), previous, link)


@compiled
def sums_along(bundle: Bundle, values: Floats) -> Floats:
    """By path, the sum of its links' values. The order is that of a tree's labels, so equal paths agree exactly."""
    previous, link, last = bundle.previous, bundle.link, bundle.last
    sums, result = np.empty(len(link)), np.empty(len(last))
    sums[HOME] = 0.0
    for step in range(1, len(link)):
        sums[step] = sums[unsigned(previous[step])] + values[unsigned(link[step])]
    for path in range(len(last)):
        result[path] = sums[unsigned(last[path])]
    return result


@compiled
def add_flows(bundle: Bundle, flow: Floats, flows: Floats, home: Floats) -> None:
    """Add each path's `flow` to its links. Unless it is empty, `home` takes each pair's flow that stays there."""
    previous, link, last = bundle.previous, bundle.link, bundle.last
    carried = np.zeros(len(link))
    for path in range(len(last)):
        carried[unsigned(last[path])] += flow[path]
    for step in range(len(link) - 1, 0, -1):
        carried[unsigned(previous[step])] += carried[step]
        flows[unsigned(link[step])] += carried[step]
    for pair in range(len(home)):
        home[pair] = 0.0
        for path in range(bundle.first[pair], bundle.first[pair + 1]):
            if last[path] == HOME:
                home[pair] += flow[path]


@compiled
def renewed(
    graph: Graph,
    forest: Forest,
    first_tree: int,
    old: Bundle,
    price: Floats,
    home: Floats,
    demand: Floats,
    floor: float,
) -> Bundle:
    """The open paths that carry flow, scaled to `demand`, and each pair's best choice if that saves over `floor`.

    `price` is by old path. `demand` and `home`, the price of staying there, are by pair; `home` may be empty.
    """
    trees, vertices, steps = len(old.first_step) - 1, len(graph.first_out) - 1, len(old.link)
    first, first_step = np.zeros(len(old.first), np.int32), np.ones(trees + 1, np.int32)
    last, flow = np.empty(len(price) + len(demand), np.int32), np.empty(len(price) + len(demand))
    previous, link = np.empty(steps + trees * vertices, np.int32), np.empty(steps + trees * vertices, np.int32)
    previous[HOME] = link[HOME] = 0
    # An old step's new place; before that, whether a path still needs it.
    moved = np.zeros(steps, np.int32)
    for pair in range(len(demand)):
        for path in range(old.first[pair], old.first[pair + 1]):
            if old.last[path] == HOME:
                price[path] = home[pair] if len(home) else np.inf
            if old.flow[path] > 0 and price[path] < np.inf and demand[pair] > 0:
                moved[old.last[path]] = 1
            else:
                price[path] = np.inf
    for step in range(steps - 1, 0, -1):
        moved[unsigned(old.previous[step])] |= moved[step]
    moved[HOME] = HOME
    on_tree, trail = np.empty(vertices, np.int32), np.empty(vertices, np.int32)
    count, end, first_pair = 0, 1, forest.first_pair[first_tree]
    for tree in range(trees):
        parent = forest.parent[first_tree + tree]
        for vertex in range(vertices):
            on_tree[vertex] = -1
        on_tree[forest.root[first_tree + tree]] = HOME
        for step in range(old.first_step[tree], old.first_step[tree + 1]):
            if moved[unsigned(step)]:
                own, before = unsigned(old.link[unsigned(step)]), moved[unsigned(old.previous[unsigned(step)])]
                previous[unsigned(end)], link[unsigned(end)], moved[unsigned(step)] = before, own, end
                head = unsigned(graph.head[own])
                if on_tree[unsigned(graph.tail[own])] == before and parent[head] == own:
                    on_tree[head] = end
                end += 1
        for place in range(forest.first_pair[first_tree + tree], forest.first_pair[first_tree + tree + 1]):
            pair, cheapest, carried = place - first_pair, np.inf, 0.0
            for path in range(old.first[pair], old.first[pair + 1]):
                if price[path] < np.inf:
                    cheapest, carried = min(cheapest, price[path]), carried + old.flow[path]
                    last[count], flow[count] = moved[old.last[path]], old.flow[path]
                    count += 1
            if abs(carried - demand[pair]) > 1e-15 * carried:
                for path in range(first[pair], count):
                    flow[path] = flow[path] / carried * demand[pair]
            stays = len(home) > 0 and home[pair] < forest.shortest[place]
            best = home[pair] if stays else forest.shortest[place]
            if demand[pair] > 0 and best < cheapest * (1 - 1e-15) and demand[pair] * (cheapest - best) > floor:
                last[count], flow[count] = HOME, 0.0 if carried > 0 else demand[pair]
                if not stays:
                    vertex, depth = forest.destination[place], 0
                    while on_tree[vertex] < 0:
                        trail[depth], vertex = vertex, graph.tail[parent[vertex]]
                        depth += 1
                    for back in range(depth - 1, -1, -1):
                        previous[end], link[end] = on_tree[vertex], parent[trail[back]]
                        vertex = trail[back]
                        on_tree[vertex] = end
                        end += 1
                    last[count] = on_tree[vertex]
                count += 1
            first[pair + 1] = count
        first_step[tree + 1] = end
    return Bundle(first, last[:count].copy(), flow[:count].copy(), first_step, previous[:end].copy(), link[:end].copy())


@compiled
def write_links(bundle: Bundle, links: SmallInts) -> None:
    """Write out each path's links in turn, last link first."""
    end = 0
    for step in bundle.last:
        while step != HOME:
            links[end], step = bundle.link[step], bundle.previous[step]
            end += 1
