"""What a run on a whole region does differently, and whether a run will fit in memory."""

import math

import numpy as np

from hedgerow.games.routing.network import Network
from hedgerow.numerics.limits import check_memory, usable_memory

_REGION_PAIRS = 200_000
REGION_ROUTES, REGION_MARGIN, REGION_GAP = 8, 0.01, 1e-3
"""On a region: a menu's usual limit, the share by which a route must beat it to join, and the yardsticks' gap."""
_FIXED_BYTES, _DRIVER_BYTES, _PAIR_BYTES, _TREE_BYTES = 400e6, 800, 300, 36


def is_region(network: Network) -> bool:
    return len(network.demand) > _REGION_PAIRS


def run_bytes(network: Network, seats: float, routes: int) -> float:
    """Roughly, with menus that are half full. A route on a city's roads has about sqrt(nodes) / 2 links."""
    nodes, routes = len(network.roads.nodes), min(routes, REGION_ROUTES)
    trees = np.count_nonzero(np.diff(network.origin, prepend=-1))
    pairs: float = len(network.demand)
    if is_region(network):
        pairs = np.minimum(network.demand * (seats / network.demand.sum()), 1).sum()
    menus = pairs * (_PAIR_BYTES + routes * math.sqrt(nodes))
    return _FIXED_BYTES + 100 * len(network.demand) + _TREE_BYTES * trees * nodes + menus + _DRIVER_BYTES * seats


def check_fits(network: Network, seats: int, routes: int, trips_per_driver: float | None) -> None:
    """Refuse a run that will not fit, with a setting that would. A continuum has no `trips_per_driver`."""
    if (needed := run_bytes(network, seats, routes)) <= usable_memory():
        return
    trips = seats * trips_per_driver if trips_per_driver else network.demand.sum()
    weights = (step * 10**power for power in range(10) for step in (1, 2, 5))
    fitting = (
        each for each in weights if each <= trips and run_bytes(network, trips / each, routes) < usable_memory() / 1.2
    )
    advice = "merge zones or classes"
    if weight := next(fitting, None):
        advice = f"set {'' if trips_per_driver else 'atomic = true and '}trips_per_driver = {weight}"
    check_memory(needed, f"{seats:,} drivers on {len(network.tolls):,} links", advice)
