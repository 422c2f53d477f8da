"""Routes that need never be the shortest: those that a user gives, and the best detours from a shortest route."""

import itertools
from collections.abc import Sequence

import numpy as np

from hedgerow._numba.compile import compiled, inline
from hedgerow.errors import InputError
from hedgerow.games.routing.formats.roads import Roads
from hedgerow.games.routing.menus import menus_of
from hedgerow.games.routing.network import Network
from hedgerow.games.routing.paths import Paths
from hedgerow.games.routing.references import ARROW, LinkFinder
from hedgerow.games.routing.trees import Forest, Graph, int64, make_space, repair_tree, trace
from hedgerow.numerics.arrays import Flags, Floats, Ints, SmallInts
from hedgerow.settings import under


@inline
def _passes(tail: SmallInts, parent: SmallInts, vertex: int, through: int) -> bool:
    while vertex != through and parent[vertex] >= 0:
        vertex = tail[parent[vertex]]
    return vertex == through


@compiled
def _best_sidetracks(
    graph: Graph, price: Floats, forest: Forest, wanted: Flags, detour: float, into: tuple[Ints, Ints], best: SmallInts
) -> None:
    """By pair, the links by which its cheapest detours rejoin its shortest route."""
    (first_in, incoming), tail, space = into, graph.tail, make_space(len(graph.first_out) - 1)
    extras = np.empty(best.shape[1])
    for tree in range(len(forest.root)):
        pairs, parent = range(forest.first_pair[tree], forest.first_pair[tree + 1]), forest.parent[tree]
        if not wanted[forest.first_pair[tree] : forest.first_pair[tree + 1]].any():
            continue
        repair_tree(graph, price, int64(forest.root[tree]), parent, forest.order[tree], space)
        for pair in pairs:
            vertex = forest.destination[pair]
            forest.shortest[pair] = space.distance[vertex]
            for rank in range(len(extras)):
                extras[rank] = detour * space.distance[vertex] * (1 + 1e-9)
            while wanted[pair] and parent[vertex] >= 0:
                for link in incoming[first_in[vertex] : first_in[vertex + 1]]:
                    extra = space.distance[tail[link]] + price[link] - space.distance[vertex]
                    if link != parent[vertex] and extra < extras[-1] and not _passes(tail, parent, tail[link], vertex):
                        rank = len(extras) - 1
                        while rank > 0 and extra < extras[rank - 1]:
                            extras[rank], best[pair, rank] = extras[rank - 1], best[pair, rank - 1]
                            rank -= 1
                        extras[rank], best[pair, rank] = extra, link
                vertex = tail[parent[vertex]]


@compiled
def _trace_detours(graph: Graph, forest: Forest, best: SmallInts, lengths: Ints, links: SmallInts) -> None:
    """Without room in `links`, only measure."""
    route = end = 0
    spare = np.empty(forest.parent.shape[1], np.int32)
    for tree in range(len(forest.root)):
        parent = forest.parent[tree]
        for pair in range(forest.first_pair[tree], forest.first_pair[tree + 1]):
            for link in best[pair]:
                if link >= 0:
                    into, begin = (links, end) if len(links) else (spare, 0)
                    vertex, end = forest.destination[pair], begin
                    while vertex != graph.head[link]:
                        into[end] = parent[vertex]
                        vertex, end = graph.tail[parent[vertex]], end + 1
                    into[end] = link
                    end = trace(graph.tail, parent, graph.tail[link], into, end + 1)
                    lengths[route] = end - begin
                    route += 1


def alternatives(graph: Graph, price: Floats, forest: Forest, wanted: Flags, count: int, detour: float) -> Paths:
    """For each wanted pair, up to `count` routes without loops that cost at most 1 + `detour` times its shortest.

    They are the cheapest of those that take a shortest way to some link and rejoin the shortest route by it. The
    trees of the wanted pairs are left shortest under `price`.
    """
    first_in = np.append(0, np.cumsum(np.bincount(graph.head, minlength=len(graph.first_out) - 1)))
    best = np.full((len(wanted), count), -1, np.int32)
    _best_sidetracks(graph, price, forest, wanted, detour, (first_in, np.argsort(graph.head, kind="stable")), best)
    counts = (best >= 0).sum(axis=1)
    lengths = np.zeros(counts.sum(), np.int64)
    _trace_detours(graph, forest, best, lengths, np.zeros(0, np.int32))
    routes = menus_of(counts, lengths)
    _trace_detours(graph, forest, best, lengths, routes.links)
    return routes


def _route_links(roads: Roads, find: LinkFinder, route: str | Sequence[str]) -> list[int]:
    steps = list(map(ARROW.join, itertools.pairwise(route.split(ARROW)))) if isinstance(route, str) else route
    if not steps:
        raise InputError(f'give a route by its nodes, such as "1{ARROW}3{ARROW}4", or as a list of links')
    if parallel := [step for step in steps if len(find(step)) > 1]:
        raise InputError(f'several links lead "{parallel[0]}"; give this route as a list of their ids')
    links = [find(step)[0] for step in steps]
    for before, after in itertools.pairwise(links):
        if (node := roads.head[before]) != roads.tail[after]:
            raise InputError(f"{roads.name(after)} does not begin where {roads.name(before)} ends")
        if not roads.through[node]:
            raise InputError(f"passes through {roads.nodes[node]}, which carries no through traffic")
    if len({roads.tail[links[0]], *roads.head[links]}) <= len(links):
        raise InputError("visits a node twice; leave out the loop")
    return links


def given_routes(network: Network, routes: Sequence[str | Sequence[str]], *, strict: bool = True) -> Paths:
    """Each route for every class that has its pair. Unless `strict`, a route may serve no pair."""
    roads, found = network.roads, set()
    find = LinkFinder(roads, np.ones(len(roads.tail), bool))
    for number, route in enumerate(routes):
        with under("given_routes", number):
            links = _route_links(roads, find, route)
            start, end = roads.tail[links[0]], roads.head[links[-1]]
            pairs = np.flatnonzero((network.origin == start) & (network.destination == end)).tolist()
            if strict and not pairs:
                raise InputError(f"no trips go from {roads.nodes[start]} to {roads.nodes[end]}; give a whole route")
        found |= {(pair, tuple(reversed(links))) for pair in pairs}
    rows = sorted(found)
    counts = np.bincount(np.array([pair for pair, _ in rows], np.int64), minlength=len(network.demand))
    lengths = np.array([len(path) for _, path in rows], np.int64)
    return menus_of(counts, lengths, np.array([link for _, path in rows for link in path], np.int32))
