"""Tables from zone to zone: what trips cost, and which of them use some chosen links."""

from collections.abc import Iterator

import numpy as np

from hedgerow.games.routing.bundles import empty_bundle, renewed, sums_along
from hedgerow.games.routing.curves import costs_at
from hedgerow.games.routing.network import Network
from hedgerow.games.routing.outcome import Assignment
from hedgerow.games.routing.trees import make_forest, update_trees
from hedgerow.numerics.arrays import Floats, Ints
from hedgerow.numerics.limits import check_memory

_ORIGINS_AT_ONCE = 64

Tables = Iterator[tuple[str, dict[str, Floats]]]
"""Each class's name with its matrices, one class at a time."""


def zones_of(network: Network) -> dict[str, int]:
    """The node of each zone that has trips or is closed to through traffic, in the order of the nodes."""
    roads = network.roads
    is_zone = ~roads.through
    is_zone[network.origin] = is_zone[network.destination] = True
    names = {node: zone for zone, node in reversed(list(roads.zones.items()))}
    return {names[node]: node for node in np.flatnonzero(is_zone).tolist() if node in names}


def _classes(network: Network, matrices: int) -> Iterator[tuple[str, slice, Ints, tuple[Ints, Ints]]]:
    """Each class's name and pairs, the zones' nodes, and the cells of those pairs."""
    nodes = np.array(list(zones_of(network).values()))
    check_memory(8 * matrices * len(nodes) ** 2, f"matrices of {len(nodes):,} zones", "merge zones")
    for name, pairs in zip([each.name for each in network.classes] or ["all"], network.class_pairs, strict=True):
        rows, columns = (np.searchsorted(nodes, end[pairs]) for end in (network.origin, network.destination))
        yield name, pairs, nodes, (rows, columns)


def _along_shortest(network: Network, nodes: Ints, price: Floats, values: list[Floats]) -> Floats:
    """Each of `values`, summed along the shortest path between every two nodes; NaN where there is none."""
    sums, nothing = np.full((len(values), len(nodes) ** 2), np.nan), np.zeros(0)
    for first in range(0, len(nodes), _ORIGINS_AT_ONCE):
        origins = nodes[first : first + _ORIGINS_AT_ONCE]
        forest = make_forest(network.graph, np.repeat(origins, len(nodes)), np.tile(nodes, len(origins)))
        update_trees(network.graph, price, forest)
        every = np.ones(len(forest.shortest))
        bundle = renewed(network.graph, forest, 0, empty_bundle(len(origins), len(every)), nothing, nothing, every, 0.0)
        cells = first * len(nodes) + np.flatnonzero(np.diff(bundle.first))
        sums[:, cells] = [sums_along(bundle, np.ascontiguousarray(each, float)) for each in values]
    sums[:, :: len(nodes) + 1] = 0
    return sums.reshape(-1, len(nodes), len(nodes))


def skims(solved: Assignment) -> Tables:
    """Means over the routes in use, or the cheapest route's figures where no trips are made."""
    network, shape = solved.network, solved.vehicles.shape
    by_link = {
        "cost": solved.prices,
        "time": np.broadcast_to(costs_at(network.time_curves, solved.flows), shape),
        "distance": np.broadcast_to(network.roads.length, shape),
        "toll": solved.tolls,
    }
    means = {name: solved.mean_along(values) for name, values in by_link.items()}
    for place, (name, pairs, nodes, cells) in enumerate(_classes(network, len(by_link) + 2)):
        sums = _along_shortest(network, nodes, solved.prices[place], [each[place] for each in by_link.values()])
        tables = {"trips": np.zeros(sums.shape[1:]), **dict(zip(by_link, sums, strict=True))}
        tables["trips"][cells], tables["least_cost"] = solved.trips[pairs], tables["cost"].copy()
        for key, mean in means.items():
            tables[key][cells] = np.where(np.isnan(mean[pairs]), tables[key][cells], mean[pairs])
        yield name, tables


def trip_tables(network: Network, trips: Floats) -> Tables:
    """Trips by pair, as a matrix for each class."""
    for name, pairs, nodes, cells in _classes(network, 1):
        table = np.zeros((len(nodes), len(nodes)))
        table[cells] = trips[pairs]
        yield name, {"trips": table}
