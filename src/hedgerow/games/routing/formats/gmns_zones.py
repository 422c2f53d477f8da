"""Where a GMNS network's zones lie, and which of their nodes are centroids that no route may cross."""

import numpy as np
import polars as pl

from hedgerow.errors import InputError
from hedgerow.games.routing.formats.gmns_tables import Table
from hedgerow.numerics.arrays import Flags, Ints


def zone_nodes(nodes: Table, marked: Flags, wanted: list[str]) -> tuple[dict[str, list[int]], bool]:
    """The nodes at which each zone's trips begin and end, and whether demand is matched to node ids."""
    ids = nodes.labels("node_id")
    members: dict[str, list[int]] = {}
    no_zone = {"", "0", "-1"} - set(wanted)
    for node, zone in enumerate(nodes.labels("zone_id")):
        if zone not in no_zone:
            members.setdefault(zone, []).append(node)
    own = {zone: [node] for zone, inside in members.items() for node in inside if ids[node] == zone}
    if not members.keys() >= set(wanted) and set(ids) >= set(wanted):
        missing = next(zone for zone in wanted if zone not in members)
        if sum(zone in members and zone not in own for zone in wanted) > len(wanted) // 20:
            raise InputError(f"{nodes.path}: demand uses zone {missing}, but no node has that zone_id; give it to one")
        nodes.notes.append(f"Demand is matched to node_id, since {missing} is no node's zone_id")
        return {name: [node] for node, name in enumerate(ids)}, True
    if 2 * len(own) < len(members):  # A few nodes share their zone's number by chance.
        own = {}
    return {
        zone: [node for node in inside if marked[node]] or own.get(zone, inside) for zone, inside in members.items()
    }, False


def _numbered_apart(nodes: Table, zone: Flags, near: Ints, far: Ints) -> bool:
    """Whether the zones have a range of ids to themselves, as centroids do, and nearly all their links leave it."""
    ids = nodes.frame["node_id"].cast(pl.Float64, strict=False).to_numpy()
    neighbours = far[zone[near]]
    among = zone[neighbours] | (ids[neighbours] >= ids[zone].min()) & (ids[neighbours] <= ids[zone].max())
    return bool(among.sum() < 0.1 * len(among))


def _only_ways_across(zone: Flags, near: Ints, far: Ints) -> Flags:
    """Zones without which the streets fall apart. A few stubs that hang from a centroid do not count."""
    from scipy.sparse import coo_array
    from scipy.sparse.csgraph import connected_components

    street = ~zone[near] & ~zone[far]
    graph = coo_array((np.ones(street.sum()), (near[street], far[street])), shape=(len(zone), len(zone)))
    _, piece = connected_components(graph, directed=False)
    pieces = np.bincount(piece[np.unique(near[~zone[near]])])
    if pieces.max() > 0.9 * pieces.sum():
        return np.zeros(len(zone), bool)
    leaving = zone[near] & ~zone[far]
    touched = np.unique(np.column_stack([near[leaving], piece[far[leaving]]]), axis=0)
    return np.bincount(touched[:, 0], minlength=len(zone)) > 1


def find_centroids(nodes: Table, zone: Flags, named: Flags, tail: Ints, head: Ints, connector: Flags) -> Flags:
    """Among the nodes that are a whole `zone`, those that are no real junction. `named` ones have their zone's id."""
    zone = zone & nodes.frame["osm_node_id"].is_null().to_numpy()
    near, far = np.append(tail, head), np.append(head, tail)
    on_a_road = np.bincount(near, ~np.tile(connector, 2) | zone[far], len(zone)) > 0
    centroid, named = zone & ~on_a_road, zone & named
    if (named & on_a_road).any() and _numbered_apart(nodes, named, near, far):
        centroid |= named & ~_only_ways_across(named, near, far)
    return centroid
