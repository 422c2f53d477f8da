"""Give a network's pairs their demand curves."""

from collections.abc import Mapping
from dataclasses import replace

import numpy as np

from hedgerow.errors import InputError
from hedgerow.games.routing.assignment import assign
from hedgerow.games.routing.elastic import DemandCurves, DemandLine
from hedgerow.games.routing.interventions import banned_links
from hedgerow.games.routing.network import Network
from hedgerow.games.routing.references import pair_nodes
from hedgerow.settings import SettingError

# A curve of constant elasticity has no end, so it is cut off at these multiples of the cost that it starts from.
_DEAREST, _CHEAPEST = 10, 0.25


def with_lines(network: Network, lines: Mapping[str, DemandLine]) -> Network:
    """Classes share each line in proportion to their trips."""
    if not lines:
        return network
    by_ends = {pair_nodes(network.roads, pair): line for pair, line in lines.items()}
    network, splits = network.with_pairs(by_ends)
    demand, highest = network.demand.copy(), np.full(len(network.demand), np.inf)
    for ends, line in by_ends.items():
        rows, shares = splits[ends]
        if not (most := line.intercept / line.slope) < 1e100:
            raise InputError(f"the curve {network.pair_name(rows[0])} allows {most:g} trips; give it a steeper slope")
        demand[rows], highest[rows] = shares * most, line.intercept
    return replace(network, demand=demand, elastic=DemandCurves(highest, np.zeros(len(demand))))


def with_elasticity(network: Network, elasticity: float, drop_unreachable: bool) -> Network:
    """Each pair's curve passes through its trips and their cost at the equilibrium of the unchanged network."""
    unchanged = replace(network, banned=banned_links(network.classes, network.roads, strict=False))
    solved = assign(unchanged.checked(drop_unreachable=drop_unreachable))
    if not solved.gap < 1e-6:
        raise SettingError("elasticity", f"needs today's equilibrium, whose gap is still {solved.gap:.0e}; use elastic")
    cost = solved.forest.shortest
    responds = np.isfinite(cost) & (cost > 0)
    curves = DemandCurves(
        np.where(responds, _DEAREST * cost, np.inf), np.where(responds, _CHEAPEST * cost, 0), abs(elasticity)
    )
    return replace(
        network, demand=network.demand * np.where(responds, _CHEAPEST ** -abs(elasticity), 1), elastic=curves
    )
