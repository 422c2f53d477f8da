"""Shortest-path trees, kept from one set of link costs to the next and repaired rather than regrown."""

import functools
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from typing import Any, NamedTuple

import numpy as np

from hedgerow._numba.compile import compiled, inline
from hedgerow.numerics.arrays import Flags, Floats, Ints, SmallInts

# Unsigned indices spare Numba's test for negative ones.
unsigned: Callable[[int], Any] = np.uint32
offset: Callable[[int], Any] = np.uint64
int64: Callable[[int], Any] = np.int64

_WORK_PER_THREAD = 200_000


class Graph(NamedTuple):
    """Links between vertices. Those that leave vertex v are `outgoing[first_out[v]:first_out[v + 1]]`.

    A node that routes may not cross is split in two: links enter the node itself and leave from its `exit`.
    """

    tail: SmallInts
    head: SmallInts
    first_out: SmallInts
    outgoing: SmallInts
    exit: SmallInts


def make_graph(tail: Ints, head: Ints, through: Flags) -> Graph:
    nodes = len(through)
    exits = np.where(through, np.arange(nodes), nodes + np.cumsum(~through) - 1)
    tail = exits[tail]
    first_out = np.concatenate([[0], np.cumsum(np.bincount(tail, minlength=nodes + (~through).sum()))])
    return Graph(*(part.astype(np.int32) for part in (tail, head, first_out, np.argsort(tail, kind="stable"), exits)))


class Forest(NamedTuple):
    """One tree for each origin. Tree k grows from `root[k]` and serves pairs `first_pair[k]` to `first_pair[k + 1]`."""

    root: SmallInts
    first_pair: SmallInts
    destination: SmallInts
    parent: SmallInts  # (tree, vertex): the link into the vertex, or -1
    order: SmallInts  # (tree, vertex): parents came before children when the tree was last labelled
    shortest: Floats  # by pair


def make_forest(graph: Graph, origin: Ints, destination: Ints, pair_class: SmallInts | None = None) -> Forest:
    """Bare trees for pairs of nodes, among which equal origins of one class stand together."""
    begins = np.diff(origin, prepend=-1) != 0
    if pair_class is not None:
        begins[1:] |= pair_class[1:] != pair_class[:-1]
    first = np.flatnonzero(begins)
    vertices = len(graph.first_out) - 1
    return Forest(
        graph.exit[origin[first]],
        np.append(first, len(origin)).astype(np.int32),
        destination.astype(np.int32),
        np.full((len(first), vertices), -1, np.int32),
        np.tile(np.arange(vertices, dtype=np.int32), (len(first), 1)),
        np.full(len(origin), np.inf),
    )


@inline
def _label(
    tail: SmallInts, cost: Floats, root: int, parent: SmallInts, order: SmallInts, distance: Floats, work: SmallInts
) -> None:
    """Price the old tree at the new costs, and sort its vertices so that parents come first."""
    vertices = len(distance)
    for vertex in range(vertices):
        distance[vertex] = -1.0
        work[vertex] = order[vertex]
    done = 0
    for place in range(vertices):
        target = unsigned(work[place])
        depth = 0
        vertex = target
        while distance[target] < 0:
            link = parent[vertex]
            if link < 0:
                distance[vertex] = 0.0 if vertex == root else np.inf
            else:
                above = unsigned(tail[unsigned(link)])
                if distance[above] < 0:
                    work[vertices + depth] = vertex
                    depth += 1
                    vertex = above
                    continue
                distance[vertex] = distance[above] + cost[unsigned(link)]
            order[unsigned(done)] = vertex
            done += 1
            if depth == 0:
                break
            depth -= 1
            vertex = unsigned(work[vertices + depth])


class Space(NamedTuple):
    """Room to work on one tree at a time."""

    distance: Floats
    queue: SmallInts
    queued: Flags


@compiled
def make_space(vertices: int) -> Space:
    ring = 2
    while ring <= 2 * vertices:
        ring *= 2
    return Space(np.empty(vertices), np.empty(ring, np.int32), np.zeros(vertices, np.bool_))


@compiled
def repair_tree(graph: Graph, cost: Floats, root: int, parent: SmallInts, order: SmallInts, space: Space) -> None:
    """Make a tree shortest under `cost`, and fill `space.distance`. Costs may be zero or infinite.

    The old tree is priced afresh, one flat pass finds the links that beat it, and their gains spread through a
    queue that takes small labels first.
    """
    tail, head, first_out, outgoing = graph.tail, graph.head, graph.first_out, graph.outgoing
    distance, queue, queued = space
    mask = offset(len(queue) - 1)
    _label(tail, cost, root, parent, order, distance, queue)
    front = back = 0
    for link in range(len(cost)):
        vertex = unsigned(tail[link])
        if distance[vertex] + cost[link] < distance[unsigned(head[link])] and not queued[vertex]:
            queued[vertex] = True
            queue[offset(back)] = vertex
            back += 1
    while front != back:
        vertex = unsigned(queue[offset(front) & mask])
        front += 1
        queued[vertex] = False
        here = distance[vertex]
        for place in range(first_out[vertex], first_out[unsigned(vertex + 1)]):
            out = unsigned(outgoing[unsigned(place)])
            below, reached = unsigned(head[out]), here + cost[out]
            if reached < distance[below]:
                distance[below], parent[below] = reached, out
                if not queued[below]:
                    queued[below] = True
                    if front != back and reached < distance[unsigned(queue[offset(front) & mask])]:
                        front -= 1
                        queue[offset(front) & mask] = below
                    else:
                        queue[offset(back) & mask] = below
                        back += 1


@compiled
def repair_trees(graph: Graph, cost: Floats, forest: Forest, first: int, end: int) -> None:
    space = make_space(len(graph.first_out) - 1)
    for tree in range(first, end):
        repair_tree(graph, cost, int64(forest.root[tree]), forest.parent[tree], forest.order[tree], space)
        for pair in range(forest.first_pair[tree], forest.first_pair[tree + 1]):
            forest.shortest[pair] = space.distance[unsigned(forest.destination[pair])]


def update_trees(graph: Graph, cost: Floats, forest: Forest, threads: int = 1, pairs: slice | None = None) -> None:
    """Make every tree shortest under `cost`, or those of one class's `pairs`, and fill `forest.shortest`."""
    first, end = (
        np.searchsorted(forest.first_pair, [pairs.start, pairs.stop]).tolist() if pairs else (0, len(forest.root))
    )
    trees = end - first
    threads = min(threads, trees, trees * len(cost) // _WORK_PER_THREAD)
    if threads <= 1:
        repair_trees(graph, cost, forest, first, end)
        return
    cuts = [first + trees * piece // (4 * threads) for piece in range(4 * threads + 1)]
    with ThreadPoolExecutor(threads) as pool:
        list(pool.map(functools.partial(repair_trees, graph, cost, forest), cuts[:-1], cuts[1:]))


@inline
def fresh_tree(graph: Graph, cost: Floats, root: int, parent: SmallInts, order: SmallInts, space: Space) -> None:
    for vertex in range(len(parent)):
        parent[vertex], order[vertex] = -1, vertex
    repair_tree(graph, cost, int64(root), parent, order, space)


@inline
def trace(tail: SmallInts, parent: SmallInts, vertex: int, links: SmallInts, end: int) -> int:
    """Write the tree's path to `vertex`, last link first, into `links` from `end` on. Returns the new end."""
    link = parent[vertex]
    while link >= 0:
        links[offset(end)] = link
        end += 1
        link = parent[unsigned(tail[unsigned(link)])]
    return end


@inline
def path_cost(cost: Floats, links: SmallInts, start: int, end: int) -> float:
    """Sum a path stored last link first, in the order of a tree's labels, so that equal paths cost exactly the same."""
    total = 0.0
    for place in range(end - 1, start - 1, -1):
        total += cost[unsigned(links[offset(place)])]
    return total
