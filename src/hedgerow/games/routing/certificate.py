"""Benchmarks of road networks.

Regret is taken at the round's link prices. That leaves out a driver's own weight on the links that it would join, so
it can only overstate the regret, and it lets the constants of a continuum serve for whole drivers too.
"""

import math
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from hedgerow._numba.compile import compiled, inline
from hedgerow.core.game import Setup
from hedgerow.games.routing.assignment import assign
from hedgerow.games.routing.curves import BASE, POWER, RISE, delay
from hedgerow.games.routing.guarantee import resources_of
from hedgerow.games.routing.paths import Paths
from hedgerow.games.routing.traffic import Links
from hedgerow.games.routing.trees import offset, path_cost, unsigned
from hedgerow.numerics.arrays import Floats, Ints
from hedgerow.stability.resources import Fitted, Resources, new_tally
from hedgerow.stability.roster import (
    NEW,
    REGRET,
    ROUND,
    STAGE,
    STAGE_BEGINS,
    TOLLS,
    WORTH,
    Roster,
    StableBenchmark,
    Tuning,
    give,
)
from hedgerow.stability.smoothness import NOTHING, Constants

_ROUNDS_BETWEEN_REVIEWS = 8
_OPTIMUM_GAP = 1e-6


class Fleet(NamedTuple):
    links: Links
    menus: Paths
    weight: float
    margin: float
    """A driver moves only to a route that is cheaper by this factor."""
    drivers: Floats
    """The benchmark's, by link."""
    rises: Floats
    """By link: what one more driver would add to total cost."""
    by_route: Floats
    """Working space for sums of `rises`."""
    cheapest: Floats
    """Working space for each pair's least."""


@inline
def _cost(links: Links, link: int, flow: float) -> float:
    return flow * (links.times[link, BASE] + links.extra[link] + delay(links.times, link, flow)) if flow > 0 else 0.0


@inline
def _judge(links: Links, amounts: Floats, weight: float, figures: Floats) -> None:
    worth = tolls = regret = 0.0
    for link in range(len(amounts)):
        flow = weight * amounts[link]
        if flow > 0.0:
            cost = _cost(links, link, flow)
            worth += cost
            tolls += flow * (links.prices[link, BASE] + delay(links.prices, link, flow)) - cost
        if flow != links.flow[link]:
            regret += (links.flow[link] - flow) * links.price[link]
    figures[WORTH], figures[TOLLS], figures[REGRET] = worth, tolls, regret


@inline
def _reprice(fleet: Fleet, link: int) -> None:
    flow = fleet.weight * fleet.drivers[link]
    more = _cost(fleet.links, link, flow + fleet.weight)
    # A closed link's rise is infinite, so the next review takes everyone off it.
    fleet.rises[link] = more - _cost(fleet.links, link, flow) if more < np.inf else more


@inline
def _drive(fleet: Fleet, route: int, count: float) -> None:
    for place in range(fleet.menus.start[route], fleet.menus.start[route + 1]):
        link = unsigned(fleet.menus.links[offset(place)])
        fleet.drivers[link] += count
        _reprice(fleet, link)


@inline
def _rise(fleet: Fleet, route: int) -> float:
    return path_cost(fleet.rises, fleet.menus.links, fleet.menus.start[route], fleet.menus.start[route + 1])


@inline
def _cheapest(fleet: Fleet, pair: int) -> int:
    best, least = fleet.menus.first[pair], np.inf
    for route in range(fleet.menus.first[pair], fleet.menus.first[pair + 1]):
        fleet.by_route[route] = rise = _rise(fleet, route)
        best, least = (route, rise) if rise < least else (best, least)
    fleet.cheapest[pair] = least
    return best


@inline
def _review(fleet: Fleet, roster: Roster) -> None:
    """Move the drivers whose routes have been overtaken. The stored sums spare all others a closer look."""
    first = fleet.menus.first
    for pair in range(len(fleet.cheapest)):
        _cheapest(fleet, pair)
    for seat in range(len(roster.shares)):
        pair = roster.live[seat, 0, 0]
        route = first[pair] + int(roster.shares[seat, 0])
        if pair >= 0 and fleet.by_route[route] > fleet.margin * fleet.cheapest[pair]:
            _drive(fleet, route, -1.0)
            best = _cheapest(fleet, pair)
            if fleet.by_route[route] > fleet.margin * fleet.cheapest[pair]:
                route = best
                give(roster, seat, 0, float(route - first[pair]))
            _drive(fleet, route, 1.0)


@compiled
def _seat_drivers(fleet: Fleet, roster: Roster, run: int) -> None:
    first, new, round = fleet.menus.first, roster.seats[0, : roster.counts[0, NEW]], roster.clock[ROUND]
    for seat in new:
        if roster.shares[seat, 0] >= 0.0:
            _drive(fleet, first[roster.types[seat, 0, 0]] + int(roster.shares[seat, 0]), -1.0)
    for link in range(len(fleet.rises) * roster.clock[STAGE_BEGINS]):
        _reprice(fleet, link)
    for seat in new:
        pair = roster.live[seat, 0, 0]
        roster.shares[seat, 0] = NOTHING
        if pair >= 0:
            route = _cheapest(fleet, pair)
            roster.shares[seat, 0] = route - first[pair]
            _drive(fleet, route, 1.0)
    if roster.clock[STAGE_BEGINS] or round < _ROUNDS_BETWEEN_REVIEWS or round % _ROUNDS_BETWEEN_REVIEWS == 0:
        _review(fleet, roster)
    _judge(fleet.links, fleet.drivers, fleet.weight, roster.figures[0])


class ArrivalGreedyOnRoads(StableBenchmark):
    """Each newcomer takes the route on its menu that adds least to total cost. Menus grow, so every few rounds a
    driver also moves if that saves more than the share `epsilon` of what it adds. A share is a place on the menu."""

    settings = ("epsilon",)
    saved = ("roster", "_fleet")
    kernel = _seat_drivers
    every_round, tolls = True, "tolls_paid"

    def live_types(self, lanes: tuple[int, int]) -> NDArray[Any]:
        return self.game_state.data.drivers.pair.reshape(*lanes, 1)

    def prepare(self, game: Any, setup: Setup, tuning: Tuning) -> None:
        data, margin = self.game_state.data, 1 + (tuning.epsilon or 0.02)
        (drivers, rises), pairs = np.zeros((2, len(data.links.flow))), len(data.drivers.wanted)
        self._fleet = Fleet(
            data.links, data.menus, data.drivers.weight, margin, drivers, rises, np.zeros(0), np.zeros(pairs)
        )

    @property
    def state(self) -> Fleet:
        data, fleet = self.game_state.data, self._fleet
        if fleet.links is not data.links or fleet.menus is not data.menus or not len(fleet.by_route):
            room = fleet.by_route if len(fleet.by_route) >= len(data.menus.flow) else np.zeros(len(data.menus.flow))
            self._fleet = fleet._replace(links=data.links, menus=data.menus, by_route=room)
        return self._fleet


@compiled
def _judge_flows(state: tuple[Links, Floats], roster: Roster, run: int) -> None:
    _judge(state[0], state[1][roster.clock[STAGE]], 1.0, roster.figures[0])


class OptimalFlows(StableBenchmark):
    """A continuum's optimum over all routes. Turnover leaves its demand unchanged, so only events move it."""

    saved = ("roster",)
    kernel = _judge_flows
    every_round, tolls = True, "tolls_paid"
    proved_changes = 0.0

    def prepare(self, game: Any, setup: Setup, tuning: Tuning) -> None:
        flows, last = [], None
        for network in game.stages(setup.later):
            last = assign(network, optimum=True, gap=_OPTIMUM_GAP, start=last)
            flows.append(last.flows)
        self._flows = np.array(flows)

    @property
    def state(self) -> tuple[Links, Floats]:
        return self.game_state.data.links, self._flows


class Split(NamedTuple):
    links: Links
    present: Floats
    """This round's trips by pair."""
    first: Ints
    """By stage and pair, and one more: where its entries start."""
    uses: Ints
    shares: Floats
    """By entry: a link, and the share of the pair's trips that cross it."""
    flows: Floats


@compiled
def _split_trips(split: Split, roster: Roster, run: int) -> None:
    first, flows, is_routed = split.first[roster.clock[STAGE]], split.flows, True
    for link in range(len(flows)):
        flows[link] = 0.0
    for pair in range(len(split.present)):
        trips = split.present[pair]
        is_routed &= trips == 0.0 or first[pair] < first[pair + 1]
        for entry in range(first[pair], first[pair + 1]):
            flows[np.uint64(split.uses[np.uint64(entry)])] += trips * split.shares[np.uint64(entry)]
    _judge(split.links, flows, 1.0, roster.figures[0])
    if not is_routed:
        roster.figures[0, WORTH] = np.nan  # This fails the round's check.


class EquilibriumRoutes(Fitted):
    """Each driver takes its pair's routes in the shares that the stage's equilibrium gives them, whoever else comes."""

    saved = ("roster", "tally")
    kernel = _split_trips
    every_round, tolls = True, "tolls_paid"
    proved_changes = 0.0

    def prepare(self, game: Any, setup: Setup, tuning: Tuning) -> None:
        self._networks, last = self.game_state.networks, None
        uses: list[Ints] = []
        firsts, shares, links = [], [], len(self._networks[0].tolls)
        for network in self._networks:
            paths = (last := assign(network, gap=_OPTIMUM_GAP, start=last)).paths
            count, pairs = paths.first[-1], np.arange(len(paths.first))
            owner, lengths = np.repeat(pairs[:-1], np.diff(paths.first)), np.diff(paths.start[: count + 1])
            flow = np.maximum(paths.flow[:count], 0.0)
            parts = np.repeat(flow / np.maximum(np.bincount(owner, flow)[owner], 1e-300), lengths)
            codes = np.repeat(owner, lengths) * links + paths.links[: paths.start[count]]
            codes, entry = np.unique(codes[parts > 0], return_inverse=True)
            firsts.append(sum(map(len, uses)) + np.searchsorted(codes // links, pairs))
            uses.append(codes % links)
            shares.append(np.bincount(entry, parts[parts > 0]))
        self._routes: Any = np.array(firsts), np.concatenate(uses), np.concatenate(shares), np.zeros(links)
        most = max(network.demand.sum() for network in self._networks)
        self._most = float(setup.plan.size * game.trips_per_driver if game.atomic else most * (1 + 1e-9))
        self.tally = new_tally(len(self._networks), links, len(self._networks[0].demand), self._most)

    @property
    def state(self) -> Split:
        return Split(self.game_state.data.links, self.game_state.data.drivers.present, *self._routes)

    @property
    def usage(self) -> tuple[Floats, Floats]:
        return self._routes[-1][None], self.game_state.data.drivers.present[None]

    def resources_of(self, stage: int, loads: Floats, present: Floats) -> Resources:
        return resources_of(self._networks[stage], loads, present, self._most)


def constants(games: Sequence[Any]) -> Constants:
    curves = np.concatenate([game.road_network.price_curves for game in games])
    power = float(curves[curves[:, RISE] > 0, POWER].max(initial=0.0))
    degree = math.ceil(power)
    return Constants(
        1.0,
        degree / (degree + 1) ** (1 + 1 / degree) if degree else 0.0,
        "take one's route in the benchmark, at the round's prices",
    )
