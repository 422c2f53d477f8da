"""Bounds on the cost of traffic, from the largest value of a curve on each link."""

from dataclasses import replace
from typing import Any

import numpy as np

from hedgerow._numba.compile import compiled, inline
from hedgerow.errors import InputError
from hedgerow.games.routing.assignment import assign, least_cost
from hedgerow.games.routing.curves import BASE, PER_CAPACITY, POWER, RISE, costs_at
from hedgerow.games.routing.network import Network
from hedgerow.games.routing.population import whole_drivers
from hedgerow.games.routing.solution import Effort
from hedgerow.games.routing.trees import update_trees
from hedgerow.numerics.arrays import Floats, Ints
from hedgerow.stability.guarantee import Bounds
from hedgerow.stability.resources import Resources

_ROUNDING = 1e-13


@inline
def _peak(lead: float, second: float, linear: float, power: float, use: float, most: float) -> tuple[float, float]:
    """A ceiling on lead u^(power + 1) + second u^power + linear u for u from 0 to `most`, where lead < 0 <= second.

    The curve is convex and then concave, so it peaks at 0 or in the concave part, where it lies below any tangent.
    Newton's method starts from `use`.
    """
    low, high, value = min(max(power - 1, 0.0) * second / ((power + 1) * -lead), most), most, 0.0
    for _ in range(60):
        use = use if low < use < high else min((low + high) / 2, 2 * low + 1)
        lower = use * use * use if power == 4 else use ** (power - 1)
        size = ((second - lead * use) * lower + abs(linear)) * use
        slope = ((power + 1) * lead * use + power * second) * lower + linear
        low, high = (use, high) if slope > 0 else (low, use)
        above = abs(slope) * (high - low)
        value = ((lead * use + second) * lower + linear) * use + above + _ROUNDING * size
        if above <= 100 * _ROUNDING * size or value <= 0:
            break
        bend = power * ((power + 1) * lead + (power - 1) * second / use) * lower
        step = -slope / bend if bend < 0 else np.inf
        # Stepping just past the root closes the bracket from its other side.
        use += min(step * 1.0001, use)
    return (value, use) if value > 0 else (0.0, 0.0)


@compiled
def _peaks(curves: Any, which: Ints, y: Floats, a: float, slopes: Floats, sign: float, found: Floats) -> None:
    costs, prices, most, weight = curves
    for row in range(len(which)):
        link, flow = which[row], y[row]
        per, power, rise = prices[link, PER_CAPACITY], prices[link, POWER], prices[link, RISE]
        linear = sign * costs[link, BASE] - a * prices[link, BASE] + slopes[row]
        fixed, second = a * flow * prices[link, BASE], a * flow * rise
        if weight > 0 and flow > 0:
            # By Hoelder, (x + w)^p <= (1 + w / y)^(p - 1) (x^p + w y^(p - 1)), with equality at x = y.
            second *= (1 + weight / flow) ** max(power - 1, 0.0)
            fixed += second * (weight * per * (flow * per) ** (power - 1) if power >= 1 else (weight * per) ** power)
        if rise == 0 or (flow == 0 and linear <= 0):
            value, load = (linear * most, most) if linear > 0 else (0.0, 0.0)
        else:
            lead = (sign * costs[link, RISE] - a * rise) / per
            value, use = _peak(lead, second, linear / per, power, flow * per, most * per)
            load = use / per
        found[0, row], found[1, row] = value + fixed * (1 + _ROUNDING), load


def resources_of(network: Network, flows: Floats, trips: Floats, most: float, weight: float = 0.0) -> Resources:
    """For a benchmark with these flows and trips by pair. No link carries over `most`, and a deviator adds `weight`."""
    prices, forest = costs_at(network.price_curves, flows), network.forest()
    update_trees(network.graph, prices, forest)
    usable, cheapest = np.flatnonzero(np.isfinite(prices)), float(trips[trips > 0] @ forest.shortest[trips > 0])
    curves = network.cost_curves, network.price_curves, float(most), float(weight)

    def peaks(which: Ints, y: Floats, a: float, slopes: Floats, sign: float) -> tuple[Floats, Floats]:
        _peaks(curves, which, y, a, slopes, sign, found := np.zeros((2, len(which))))
        return found[0], found[1]

    return Resources(peaks, usable, flows[usable], prices[usable], cheapest)


def _bounds(game: Any, network: Network, effort: Effort, is_baseline: bool = False) -> Bounds:
    equilibrium = effort.assign(network)
    optimum = effort.assign(network, optimum=True, start=equilibrium)

    least, notes, whole = float(least_cost(optimum)), list(network.notes), None
    divisible = resources_of(network, equilibrium.flows, network.demand, network.demand.sum())
    if game.atomic and not is_baseline:
        weight = game.trips_per_driver
        trips = weight * whole_drivers(network.demand / weight).astype(float)
        is_same = np.array_equal(trips, network.demand)
        near = equilibrium if is_same else assign(replace(network, demand=trips), gap=1e-5, start=equilibrium)
        whole = resources_of(network, near.flows, trips, trips.sum(), weight), least if is_same else 0.0
        notes.append(
            "Cost is bounded for divisible flow. The bounds for whole drivers allow for rounded demand, and for the "
            "weight that a driver adds to the route that it regrets not taking"
        )

    def within(regret: float) -> dict[str, Any]:
        below: dict[float, float] = {}
        above: dict[float, float] = {}

        def pair(resources: Resources, floor: float) -> dict[str, Any]:
            low, high = -resources.ceiling(regret, -1.0, below), resources.ceiling(regret, 1.0, above)
            return {"low": max(low, floor), "high": high}

        return pair(divisible, least) | ({"whole_drivers": pair(*whole)} if whole else {})

    flow = game.model_copy(update={"atomic": False, "trips_per_driver": 1})
    before = game.baseline() if game.changes_roads() and not is_baseline else None
    return Bounds(
        flow,
        float(equilibrium.cost),
        "the user equilibrium",
        within,
        optimum=least,
        players=float(network.demand.sum()),
        baseline=before and _bounds(game, before, effort, is_baseline=True),
        notes=notes,
    )


def bounds(game: Any, **options: Any) -> Bounds:
    if game.road_network.classes or game.road_network.elastic:
        raise InputError(
            "the guarantee is proved for drivers who all travel, take equal room and weigh tolls alike; "
            "leave out classes and elastic demand"
        )
    return _bounds(game, game.road_network, Effort(**options))
