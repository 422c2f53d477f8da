"""The logit equilibrium: each route on a pair's menu is taken in proportion to exp(-precision * its price)."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from hedgerow.games.routing.balance import SLOPE, link_state
from hedgerow.games.routing.bundles import HOME, Bundle
from hedgerow.games.routing.curves import costs_at
from hedgerow.games.routing.network import Network
from hedgerow.games.routing.outcome import Assignment, spans
from hedgerow.games.routing.paths import Paths, extended, no_paths
from hedgerow.games.routing.trees import Forest, update_trees
from hedgerow.numerics.arrays import Floats

_SHARES = 0.5 ** np.arange(30)
_SHARPENING, _ROUGH_GAP = 3, 1e-3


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
    """How drivers answer link flows, given each class's menus."""

    def __init__(self, network: Network, menus: Sequence[Paths]) -> None:
        from scipy.sparse import csr_array, vstack

        def incidence(menu: Paths) -> csr_array:
            start = menu.start[: menu.first[-1] + 1]
            return csr_array((np.ones(start[-1]), menu.links[: start[-1]], start), (len(start) - 1, len(network.tolls)))

        parts = [incidence(menu) for menu in menus]
        self.network, self.along = network, vstack(parts, format="csr")
        self.onto = self.along.T
        self.sizes = np.concatenate([np.diff(menu.first) for menu in menus])
        self.pair = np.repeat(np.arange(len(self.sizes)), self.sizes)
        self.toll = np.concatenate([part @ tolls for part, tolls in zip(parts, network.class_tolls, strict=True)])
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

    def settle(self, flows: Floats, precision: float, gap: float, steps: int) -> tuple[Floats, _Response]:
        """Newton's method on link flows. Returns them and the response to them."""
        response, taken = self.respond(flows, precision), 0
        while np.abs(response.flows - flows).sum() > gap * response.flows.sum() and taken < steps:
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
            own, last, *steps = (part.astype(np.int32) for part in (own, last, *steps))
            found.append(Bundle(own, last, flow[low:high], *steps))
        return tuple(found)


def logit_equilibrium(
    network: Network, menus: Sequence[Paths], most_routes: int, precision: float, gap: float, iterations: int
) -> Assignment:
    """Each class starts with its `menus`, which gain the shortest routes until none is missing or they are full.

    The gap is the share of link flow that would move if drivers chose again at the prices that it causes.
    """
    menus, alone = list(menus), list(network.by_class())
    forests, flows = [each.forest() for each in alone], np.zeros(len(network.tolls))

    def add_shortest_routes() -> bool:
        before = sum(menu.first[-1] for menu in menus)
        for place, price in enumerate(costs_at(network.shared_curves, flows) + network.class_tolls):
            update_trees(network.graph, price, forests[place])
            demand = alone[place].demand
            spare = no_paths(len(demand))
            menus[place] = extended(network.graph, forests[place], price, demand, menus[place], spare, most_routes)
        return bool(sum(menu.first[-1] for menu in menus) > before)

    add_shortest_routes()
    taken = 0
    while True:
        choices = _Choices(network, menus)
        # Newton's method needs a start the nearer, the sharper the choice.
        price = choices.respond(flows, precision).price
        sharpness = 1 / (price[np.isfinite(price)].mean() or 1)
        while sharpness < precision:
            flows, _ = choices.settle(flows, sharpness, _ROUGH_GAP, min(iterations, 20))
            sharpness *= _SHARPENING
        flows, response = choices.settle(flows, precision, gap / 1000, min(iterations, 50))
        taken += 1
        if taken >= iterations or not add_shortest_routes():
            break
    again = choices.respond(response.flows, precision).flows
    reached = float(np.abs(again - response.flows).sum() / (again.sum() or 1))
    owner, carried = network.pair_class[choices.pair], response.chance * response.trips[choices.pair]
    vehicles = np.array([choices.onto @ (carried * (owner == place)) for place in range(len(alone))])
    paid = choices.by_pair(carried * np.where(carried > 0, response.price, 0))
    variety = np.bincount(network.pair_class, paid - response.trips * response.perceived, len(alone)).astype(float)
    forest = network.forest()
    for price, pairs in zip(
        costs_at(network.shared_curves, flows) + network.class_tolls, network.class_pairs, strict=True
    ):
        update_trees(network.graph, price, forest, pairs=pairs)
    bundles = choices.bundles(forest, carried * choices.pce[choices.pair])
    converged = reached <= gap and taken < iterations
    return Assignment(network, vehicles, response.trips, reached, converged, taken, bundles, forest, variety=variety)
