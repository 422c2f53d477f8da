"""The logit equilibrium: each route on a pair's menu is taken in proportion to exp(-precision * its price)."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from hedgerow.games.routing.alternatives import alternatives, given_routes
from hedgerow.games.routing.assignment import assign
from hedgerow.games.routing.balance import SLOPE, link_state
from hedgerow.games.routing.bundles import HOME, Bundle
from hedgerow.games.routing.curves import BASE, costs_at
from hedgerow.games.routing.menus import menus_of, open_routes, tree_routes, unknown_routes, with_routes
from hedgerow.games.routing.network import Network
from hedgerow.games.routing.outcome import Assignment, spans
from hedgerow.games.routing.paths import Paths
from hedgerow.games.routing.trees import Forest, update_trees
from hedgerow.numerics.arrays import Floats
from hedgerow.numerics.limits import check_memory
from hedgerow.settings import SettingError

_SHARES = 0.5 ** np.arange(30)
_SHARPENING, _NEWTON_STEPS = 3, 50
_MENU_GAP, _ROUGH_GAP = 1e-4, 1e-3


class MenuRules(NamedTuple):
    """The game's `routes`, `alternatives`, `detour` and `given_routes`."""

    most: int
    alternatives: int
    detour: float
    given: Sequence[str | Sequence[str]]


class _Response(NamedTuple):
    chance: Floats
    """By route."""
    price: Floats
    """By route."""
    perceived: Floats
    """By pair: the log-sum of its routes' prices."""
    trips: Floats
    flows: Floats


class _Choices:
    """How drivers answer link flows."""

    def __init__(self, network: Network, menus: Paths) -> None:
        from scipy.sparse import csr_array

        start = menus.start[: menus.first[-1] + 1]
        check_memory(24 * start[-1], f"logit choice among {len(start) - 1:,} routes", "lower routes or alternatives")
        shape = len(start) - 1, len(network.tolls)
        self.along = csr_array((np.ones(start[-1]), menus.links[: start[-1]].copy(), start.copy()), shape)
        self.network, self.onto, self.sizes = network, self.along.T, np.diff(menus.first)
        self.pair = np.repeat(np.arange(len(self.sizes)), self.sizes)
        self.owner = network.pair_class[self.pair]
        self.toll = (self.along @ network.class_tolls.T)[np.arange(len(self.pair)), self.owner]
        self.pce = network.pce[network.pair_class]

    def by_pair(self, values: Floats) -> Floats:
        return np.bincount(self.pair, values, len(self.sizes)).astype(float)

    def trips_at(self, perceived: Floats) -> Floats:
        elastic = self.network.elastic
        return self.network.demand * (elastic.share(np.maximum(perceived, 0)) if elastic else 1)

    def respond(self, flows: Floats, precision: float) -> _Response:
        price = self.along @ costs_at(self.network.shared_curves, flows) + self.toll
        least = np.full(len(self.sizes), np.inf)
        np.minimum.at(least, self.pair, price)
        least[np.isinf(least)] = 0
        weight = np.exp(precision * (least[self.pair] - price))
        whole = np.maximum(self.by_pair(weight), 1)
        chance, perceived = weight / whole[self.pair], least - np.log(whole) / precision
        trips = self.trips_at(perceived)
        return _Response(chance, price, perceived, trips, self.onto @ (chance * (trips * self.pce)[self.pair]))

    def newton_step(self, flows: Floats, response: _Response, precision: float) -> Floats:
        from scipy.sparse.linalg import LinearOperator, cg

        chance, perceived, pair = response.chance, response.perceived, self.pair
        root = np.sqrt(link_state(self.network.shared_curves, flows)[:, SLOPE] * (flows > 0))
        nudge = 1e-6 * np.abs(perceived) + 1e-12
        leaving = (response.trips - self.trips_at(perceived + nudge)) / nudge * self.pce
        switching = (precision * response.trips * self.pce)[pair]

        def loss(dearer: Floats) -> Floats:
            """The flow that links lose as their prices rise."""
            rise = self.along @ dearer
            mean = self.by_pair(chance * rise)[pair]
            return self.onto @ (chance * (switching * (rise - mean) + leaving[pair] * mean))

        system = LinearOperator((len(flows),) * 2, lambda move: move + root * loss(root * move), dtype=float)
        wanted = response.flows - flows
        move, _ = cg(system, root * wanted, rtol=1e-8, maxiter=1000)
        return wanted - loss(root * move)

    def settle(self, flows: Floats, precision: float, gap: float) -> tuple[Floats, _Response]:
        """Newton's method on link flows. Returns them and the response to them."""
        response, taken = self.respond(flows, precision), 0
        while np.abs(response.flows - flows).sum() > gap * response.flows.sum() and taken < _NEWTON_STEPS:
            step, error = self.newton_step(flows, response, precision), np.square(response.flows - flows).sum()
            taken += 1
            for share in _SHARES:
                trial = np.maximum(flows + share * step, 0)
                answer = self.respond(trial, precision)
                if np.square(answer.flows - trial).sum() < error:
                    flows, response = trial, answer
                    break
            else:
                break
        return flows, response

    def bundles(self, forest: Forest, flow: Floats) -> tuple[Bundle, ...]:
        first, start, found = np.append(0, np.cumsum(self.sizes)), self.along.indptr, []
        for span in spans(self.network, forest):
            low, high = first[span.pairs.start], first[span.pairs.stop]
            ends = start[low : high + 1] - start[low] + 1
            previous = np.arange(-1, ends[-1] - 1)
            previous[[HOME, *ends[:-1]]] = HOME
            trees = forest.first_pair[span.first_tree : span.first_tree + span.trees + 1]
            steps = ends[first[trees] - low], previous, np.append(0, self.along.indices[start[low] : start[high]])
            own, last = first[span.pairs.start : span.pairs.stop + 1] - low, ends[1:] - 1
            own, last, *rest = (part.astype(np.int32) for part in (own, last, *steps))
            found.append(Bundle(own, last, flow[low:high], *rest))
        return tuple(found)


def logit_equilibrium(network: Network, rules: MenuRules, precision: float, gap: float, iterations: int) -> Assignment:
    """Menus are filled as a run's are, and gain the shortest routes until none is missing or they are full.

    The gap is the share by which the link flows that drivers choose differ from those that set their prices.
    """
    graph, forest, wanted = network.graph, network.forest(), network.demand > 0
    menus = menus_of(np.zeros(len(wanted), np.int64), np.zeros(0, np.int64))

    def offer(routes: Paths) -> bool:
        nonlocal menus
        usable = open_routes(routes, network.pair_class, network.cost_curves[:, BASE] + network.class_tolls)
        new = unknown_routes(menus, routes, usable, rules.most - np.diff(menus.first))
        menus = with_routes(menus, routes, new)
        return bool(new.any())

    def offer_shortest(flows: Floats) -> bool:
        prices = costs_at(network.shared_curves, flows) + network.class_tolls
        for price, pairs in zip(prices, network.class_pairs, strict=True):
            update_trees(graph, price, forest, pairs=pairs)
        return offer(tree_routes(graph, forest, wanted))

    offer_shortest(np.zeros(len(network.tolls)))
    given = given_routes(network, rules.given)
    if (most := np.diff(given.first).max()) >= rules.most:
        raise SettingError("routes", f"must be more than the {most} routes that one pair is given")
    offer(given)
    rough = assign(network, gap=_MENU_GAP)
    for owner, price in enumerate(rough.prices if rules.alternatives else ()):
        own = wanted & (network.pair_class == owner)
        found = alternatives(graph, price, rough.forest, own, rules.alternatives, rules.detour)
        offer(tree_routes(graph, rough.forest, own))
        offer(found)
    flows = rough.flows
    taken, grew = 0, True
    while grew and taken <= iterations:
        choices = _Choices(network, menus)
        # Newton's method needs a start the nearer, the sharper the choice.
        sharpness = 1 / (choices.respond(flows, precision).price.mean() or 1)
        while sharpness < precision:
            flows, _ = choices.settle(flows, sharpness, _ROUGH_GAP)
            sharpness *= _SHARPENING
        flows, response = choices.settle(flows, precision, gap / 100)
        taken, grew = taken + 1, offer_shortest(flows)
    reached = float(np.abs(response.flows - flows).sum() / (response.flows.sum() or 1))
    carried, classes = response.chance * response.trips[choices.pair], len(network.pce)
    vehicles = np.array([choices.onto @ (carried * (choices.owner == owner)) for owner in range(classes)])
    unfelt = choices.by_pair(carried * response.price) - response.trips * response.perceived
    variety = np.bincount(network.pair_class, unfelt, classes).astype(float)
    bundles = choices.bundles(forest, carried * choices.pce[choices.pair])
    converged = reached <= gap and not grew
    return Assignment(network, vehicles, response.trips, reached, converged, taken, bundles, forest, variety=variety)
