"""The user equilibrium and the system optimum of a road network."""

from copy import deepcopy
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from hedgerow.games.routing.balance import balance, find_detours
from hedgerow.games.routing.curves import BASE, costs_at, marginal, total
from hedgerow.games.routing.network import Network
from hedgerow.games.routing.paths import Paths, extended, load, no_paths
from hedgerow.games.routing.trees import Forest, update_trees
from hedgerow.games.routing.valleys import joint_step
from hedgerow.numerics.arrays import Floats

DEFAULT_GAP, DEFAULT_ITERATIONS = 1e-10, 200
_STALLS_BELOW, _STALLS_AFTER = 1e-6, 15


@dataclass(frozen=True, eq=False)
class Assignment:
    """Flows on links, in file order. `gap` is measured against shortest paths over the whole network."""

    network: Network
    flows: Floats
    gap: float
    converged: bool
    iterations: int
    paths: Paths
    forest: Forest

    @cached_property
    def costs(self) -> Floats:
        """What each link costs one trip, without the policy's tolls."""
        return costs_at(self.network.cost_curves, self.flows)

    @property
    def cost(self) -> float:
        return total(self.flows, self.costs)

    def totals(self) -> dict[str, float]:
        """Cost, and apart from it: time on the road, the part of that lost to congestion, and the policy's tolls."""
        network, flows = self.network, self.flows
        time = total(flows, costs_at(network.time_curves, flows))
        return {
            "cost": self.cost,
            "travel_time": time,
            "time_lost": time - total(flows, network.time_curves[:, BASE]),
            "tolls_paid": total(flows, costs_at(network.price_curves, flows)) - self.cost,
        }

    def summary(self) -> dict[str, Any]:
        evidence = {"gap": self.gap, "converged": self.converged, "iterations": self.iterations}
        return self.totals() | evidence | {"flows": self.flows.tolist()}


def least_cost(optimum: Assignment) -> float:
    """A lower bound from an unfinished solve of the optimum: total cost is convex, so it lies above its tangent."""
    marginal_costs = costs_at(marginal(optimum.network.cost_curves), optimum.flows)
    return max(optimum.cost - optimum.gap * total(optimum.flows, marginal_costs), 0.0)


def _same_pairs(one: Network, other: Network) -> bool:
    def structure(network: Network) -> list[Any]:
        return [network.origin, network.destination, *network.graph]

    return all(np.array_equal(mine, theirs) for mine, theirs in zip(structure(one), structure(other), strict=True))


def assign(
    network: Network,
    *,
    optimum: bool = False,
    gap: float = DEFAULT_GAP,
    iterations: int = DEFAULT_ITERATIONS,
    start: Assignment | None = None,
    threads: int = 1,
) -> Assignment:
    """The equilibrium under the network's prices, or with `optimum` the flow of least total cost.

    Each iteration adds every pair's shortest path to its paths, then balances flow among them. `start` may solve the
    same links and pairs under other demand, capacities, closures or tolls; any other start is ignored.
    """
    curves = marginal(network.cost_curves) if optimum else network.price_curves
    graph, demand = network.graph, network.demand
    flows, spare = np.zeros(len(curves)), no_paths(len(demand))
    if start is not None and _same_pairs(network, start.network):
        paths, forest = start.paths, deepcopy(start.forest)
        prices = costs_at(curves, start.flows)
    else:
        paths, forest, prices = spare, network.forest(), curves[:, BASE].copy()
    update_trees(graph, prices, forest, threads)
    paths = extended(graph, forest, prices, demand, paths, spare)
    iteration, earlier, stalled = 0, np.inf, False
    while True:
        load(paths, flows)
        prices = costs_at(curves, flows)
        update_trees(graph, prices, forest, threads)
        spent = total(flows, prices)
        reached = max(1 - total(demand, forest.shortest) / spent, 0.0) if spent else 0.0
        # Just under the target a path may still be missing, which moves total cost by far more than the gap.
        if reached <= max(gap / 10, min(gap, 1e-15)) or max(reached, earlier) <= gap or iteration == iterations:
            return Assignment(network, flows, reached, reached <= gap, iteration, paths, forest)
        paths, spare = extended(graph, forest, prices, demand, paths, spare), paths
        detours, goal = find_detours(paths, len(flows)), max(reached / 200, gap / 20) * spent
        stalled |= reached > earlier / 2 and (reached < _STALLS_BELOW or iteration >= _STALLS_AFTER)
        if not balance(curves, flows, paths.flow, detours, goal) and stalled:
            load(paths, flows)
            joint_step(curves, flows, paths.flow, detours)
            load(paths, flows)
            balance(curves, flows, paths.flow, detours, goal)
        iteration, earlier = iteration + 1, reached
