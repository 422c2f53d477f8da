"""One run of the routing game: its state, its events and its yardsticks."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from hedgerow.core.game import Benchmark, Game, GameState, Play, Setup, Variable
from hedgerow.errors import InputError
from hedgerow.games.routing import drivers as kernels
from hedgerow.games.routing.alternatives import alternatives, given_routes
from hedgerow.games.routing.assignment import DEFAULT_GAP, Assignment, assign, least_cost
from hedgerow.games.routing.curves import BASE, RISE
from hedgerow.games.routing.ledger import Leaders, close_lifetime, make_ledger
from hedgerow.games.routing.menus import make_quotes, menus_of, open_routes, tree_routes, unknown_routes, with_routes
from hedgerow.games.routing.network import Network
from hedgerow.games.routing.paths import Paths
from hedgerow.games.routing.population import reseat, seated, trip_worths, whole_drivers
from hedgerow.games.routing.results import SAMPLED_GAP, event_notes, link_history, link_variables
from hedgerow.games.routing.sizing import REGION_GAP, REGION_MARGIN, is_region
from hedgerow.games.routing.stages import Stages
from hedgerow.games.routing.steps import round_steps, set_prices
from hedgerow.games.routing.traffic import CLASS_FIGURES, Classes, Demand, Drivers, Links, Traffic, empty_log
from hedgerow.games.routing.trees import Forest, update_trees
from hedgerow.learners.responses import CROWD
from hedgerow.numerics.arrays import Flags, Floats, Ints
from hedgerow.numerics.limits import check_memory

PERTURBATION = "route perturbation"
_AUDIT_CELLS, _FEWEST_AUDITED = 4_000_000, 100
_MOST_FOLLOWER_CELLS = 500_000_000
_ROUNDING, _ROUGH_GAP = 1e-14, 1e-4


def _measured_rounds(setup: Setup) -> Ints:
    """By stage."""
    return np.diff(np.maximum([0, *setup.event_rounds, setup.rounds], setup.warmup))


def _mean_link_cost(sums: Floats, networks: list[Network], setup: Setup) -> Floats:
    """Over the measured rounds in which each link is open; infinite if there are none."""
    rounds = _measured_rounds(setup) @ np.isfinite([network.time_curves[:, BASE] for network in networks])
    return np.where(rounds > 0, sums / np.maximum(rounds, 1), np.inf)


def _mean_demand(networks: list[Network], setup: Setup) -> Floats:
    """By pair, over the measured rounds in which it has any."""
    rounds = _measured_rounds(setup)
    demands = np.array([network.demand for network in networks])
    return rounds @ demands / np.maximum(rounds @ (demands > 0), 1)


def _classes(network: Network, forest: Forest) -> Classes:
    first_pair = np.array([0, *(pairs.stop for pairs in network.class_pairs)])
    vehicles, price, joining = (np.zeros(network.banned.shape) for _ in range(3))
    return Classes(
        of_pair=network.pair_class,
        first_pair=first_pair,
        first_tree=np.searchsorted(forest.first_pair, first_pair),
        pce=network.pce,
        value_of_time=network.value_of_time,
        curves=network.shared_curves,
        figures=np.zeros((len(network.pce), len(CLASS_FIGURES))),
        tolls=network.class_tolls,
        vehicles=vehicles,
        price=price,
        joining=joining,
    )


class RoadState(GameState):
    saved = ("data", "_rng", "_warm_starts", "_stages._rows", "_benchmark_gap", "_equilibrium_flow")

    data: Traffic

    def __init__(self, game: Any, networks: list[Network], setup: Setup) -> None:
        self._game, self._networks, self._stage, self._setup = game, networks, 0, setup
        self._rng = np.random.default_rng(int(setup.keys[0]))
        self._solved: dict[str, Assignment] = {}
        self._stages, self._is_region = Stages(setup, game.settle_within), is_region(networks[0])
        network, size = networks[0], setup.plan.size
        links, pairs = len(network.tolls), len(network.demand)
        self._benchmark_gap, self._equilibrium_flow = 0.0, np.zeros(links)
        drivers = self._first_drivers()
        self._continuum = drivers.pair[:0] if game.atomic else drivers.pair.copy()
        audited = min(size, game.audit, max(_FEWEST_AUDITED, _AUDIT_CELLS // links))
        ledger = make_ledger(np.sort(self._rng.choice(size, audited, replace=False)), links)
        leaders, (menus, flows) = self._leaders(setup.needs.get(PERTURBATION)), self._first_menus()
        classes = _classes(network, forest := network.forest())
        demand = Demand(np.zeros(0), np.zeros(0), np.zeros(0), 0.0)
        if curves := network.elastic:
            worth = trip_worths(curves, drivers.pair, self._rng, atomic=game.atomic)
            demand = Demand(worth, curves.highest, curves.lowest, float(curves.elasticity))
        drivers.usual_flow[:] = flows
        prices = classes.price[0], classes.joining[0]
        data = Traffic(
            graph=network.graph,
            forest=forest,
            links=Links(network.time_curves, network.price_curves, np.zeros(links), np.zeros(links), flows, *prices),
            classes=classes,
            drivers=drivers,
            demand=demand,
            menus=menus,
            quotes=make_quotes(menus, game.atomic, bool(curves)),
            usable=np.zeros(0, bool),
            lacking=np.zeros(pairs, bool),
            most_routes=game.most_routes(network),
            margin=REGION_MARGIN if self._is_region else _ROUNDING,
            leaders=leaders,
            log=empty_log(ledger, len(network.pce)),
        )
        follows = len(leaders.lengths) > 0
        chosen = kernels.payoffs_with_followers if follows else kernels.payoffs
        has_newcomers = setup.turnover or any(each.demand is not network.demand for each in networks)
        super().__init__(
            data=data,
            payoffs=kernels.payoffs_with_home if curves else chosen,
            menu=kernels.menu,
            arrive=kernels.arrive,
            allow=kernels.allow if setup.plan.actions_vanish else None,
            start=kernels.start if drivers.split or drivers.informed or curves or has_newcomers else None,
            steps=round_steps(follows, self._grow),
            side={PERTURBATION: leaders.noise, CROWD: drivers.present},
            types=drivers.trip[:, None] if game.atomic else None,
            types_vary=game.atomic and pairs > len(network.pce),
            weights=None if game.atomic else _mean_demand(networks, setup)[drivers.pair] / game.parts,
        )
        self._enter_stage(0)

    @property
    def networks(self) -> list[Network]:
        """By stage, with the pairs that this run drives: on a region, only a sample of the game's."""
        return self._networks

    def _first_drivers(self) -> Drivers:
        game, network, size = self._game, self._networks[0], self._setup.plan.size
        self._seating, pairs, codes = game.seating(self._networks), len(network.demand), network.codes

        def counts(own: Flags) -> Ints:
            return whole_drivers(network.demand * own / game.trips_per_driver) if game.atomic else own * game.parts

        pair = np.concatenate([seated(counts(own), seats, self._rng) for own, seats in self._seating])
        return Drivers(
            pair=pair,
            trip=codes[pair],
            fresh=np.ones(size, bool),
            last=np.full(size, -1, np.int32),
            last_flow=np.zeros(0),
            weight=float(game.trips_per_driver * game.atomic),
            share=np.zeros(pairs),
            wanted=np.max([each.demand for each in self._networks], axis=0),
            cumulative=np.zeros(pairs),
            present=np.zeros(pairs),
            codes=codes,
            ends=np.column_stack([network.graph.exit[network.origin], network.destination]),
            informed=self._setup.feedback == "bandit" if game.informed is None else game.informed,
            usual_flow=np.zeros(len(network.tolls)),
            split=game.start != "free-flow",
        )

    def _first_menus(self) -> tuple[Paths, Floats]:
        """The routes that the first drivers know, and the links' flows that they expect."""
        network, start = self._networks[0], self._game.start
        if start == "free-flow":
            return menus_of(np.zeros(len(network.demand), np.int64), np.zeros(0, np.int64)), np.zeros(
                len(network.tolls)
            )
        solved = assign(network, optimum=start == "optimum", gap=REGION_GAP if self._is_region else DEFAULT_GAP)
        if (most := np.diff(solved.paths.first).max()) > (routes := self._game.most_routes(network)):
            raise InputError(f"the {start} gives one pair {most} routes; raise routes from {routes} to that")
        return solved.paths, solved.flows.copy()

    def _leaders(self, follows: Flags | None) -> Leaders:
        network = self._networks[0]
        seats = np.zeros(0, np.int64) if follows is None else np.flatnonzero(follows)
        links, size = len(network.tolls), self._setup.plan.size if len(seats) else 0
        if len(seats) * links > _MOST_FOLLOWER_CELLS:
            raise InputError(
                f"{len(seats):,} followers of the perturbed leader on {links:,} links need too much memory: their "
                f"product may be at most {_MOST_FOLLOWER_CELLS:,}; raise trips_per_driver or give them a smaller share"
            )
        needed = len(seats) * (8 * links + 4 * len(network.roads.nodes))
        check_memory(needed, f"{len(seats):,} followers of the perturbed leader", "raise trips_per_driver")
        entry = np.full(size, -1, np.int32)
        entry[seats] = np.arange(len(seats))
        routes = np.zeros((len(seats), len(network.roads.nodes)), np.int32)
        return Leaders(make_ledger(seats, links), entry, routes, np.zeros_like(seats), np.zeros(size), np.zeros(links))

    def _enter_stage(self, round: int) -> None:
        """Show the kernels this stage's network. A pair that has no open route gets the shortest at the last flows."""
        network, data = self._networks[self._stage], self.data
        empty = network.price_curves[:, BASE].copy()
        extra = network.toll_weight * network.roads.toll + network.distance_weight * network.roads.length
        links = data.links._replace(
            times=network.time_curves, prices=network.price_curves, extra=extra, empty_price=empty
        )
        classes = data.classes._replace(curves=network.shared_curves, tolls=network.class_tolls)
        self.data = data._replace(links=links, classes=classes, log=self._stages.begin(data.log, round))
        data.drivers.share[:] = network.demand / self._game.parts
        if not self._game.atomic:
            data.drivers.pair[:] = np.where(network.demand[self._continuum] > 0, self._continuum, -1)
        typical = np.where(np.isfinite(empty), empty, 0)
        floor = 0.1 * (typical.mean() or network.price_curves[:, RISE].mean() or 1)
        data.leaders.widths[:] = np.maximum(typical, floor)
        set_prices(classes, links.flow, data.drivers.weight)
        for price, pairs in zip(classes.price, network.class_pairs, strict=True):
            data.drivers.cumulative[pairs] = np.cumsum(network.demand[pairs])
            update_trees(data.graph, price, data.forest, pairs=pairs)
        is_wanted = (data.drivers.wanted > 0) & np.isfinite(data.forest.shortest)
        self._add(tree_routes(data.graph, data.forest, is_wanted & (self._open_routes() == 0)))
        if self._game.given_routes:
            self._offer(given_routes(network, self._game.given_routes, strict=False))
        if self._game.alternatives:
            self._offer_alternatives(network)

    def _open_routes(self) -> Ints:
        """By pair."""
        menus, classes = self.data.menus, self.data.classes
        return np.diff(np.append(0, np.cumsum(open_routes(menus, classes.of_pair, classes.price)))[menus.first])

    def _offer(self, routes: Paths) -> None:
        """Add those that are open and new, while menus have room."""
        data = self.data
        usable = open_routes(routes, data.classes.of_pair, data.classes.price)
        self._add(routes, unknown_routes(data.menus, routes, usable, data.most_routes - self._open_routes()))

    def _offer_alternatives(self, network: Network) -> None:
        """They are judged at the equilibrium's prices, since those of empty roads say little of a busy network."""
        solved, count, detour = assign(network, gap=_ROUGH_GAP), self._game.alternatives, self._game.detour
        for kind, price in enumerate(solved.prices):
            wanted = (network.pair_class == kind) & (network.demand > 0)
            found = alternatives(network.graph, price, solved.forest, wanted, count, detour)
            self._offer(tree_routes(network.graph, solved.forest, wanted))
            self._offer(found)

    def _add(self, routes: Paths, taken: Flags | None = None) -> None:
        data = self.data
        menus, drivers = with_routes(data.menus, routes, taken), data.drivers
        if not self._game.atomic and len(drivers.last_flow) < len(menus.flow):
            drivers = drivers._replace(last_flow=np.zeros(len(menus.flow)))
        quotes = make_quotes(menus, self._game.atomic, len(data.demand.worth) > 0, data.quotes)
        self.data = data._replace(menus=menus, quotes=quotes, drivers=drivers)
        if self._setup.plan.actions_vanish:
            self.data = self.data._replace(usable=open_routes(menus, data.classes.of_pair, data.classes.price))

    def _grow(self, play: Play) -> None:
        self._add(tree_routes(self.data.graph, self.data.forest, self.data.lacking))

    def assign(self, seats: Ints, runs: Ints, types: NDArray[Any]) -> None:
        drivers = self.data.drivers
        taken = drivers.pair[seats] >= 0
        seats, types = seats[taken], types[taken]
        pairs = np.minimum(np.searchsorted(drivers.codes, types), len(drivers.codes) - 1)
        if (drivers.codes[pairs] != types).any():
            raise InputError(
                "population.newcomers: a trip is not among the pairs that this run samples; use busier ones"
            )
        drivers.pair[seats] = pairs
        self._welcome(seats)

    def _welcome(self, seats: Ints) -> None:
        """Fill in the rest of the types of newcomers whose pairs are set."""
        drivers, curves = self.data.drivers, self._networks[0].elastic
        drivers.trip[seats], drivers.fresh[seats], drivers.last[seats] = drivers.codes[drivers.pair[seats]], True, -1
        if curves:
            self.data.demand.worth[seats] = curves.worth(self._rng.random(len(seats)), drivers.pair[seats])

    def _close_audit(self) -> None:
        log = self.data.log
        for entry in np.flatnonzero(log.audit.age).tolist():
            close_lifetime(self.data.graph, log.audit, entry, log.regret, log.lived)

    def change(self, game: Game, round: int) -> Ints | None:
        data, (old, new) = self.data, self._networks[self._stage : self._stage + 2]
        self.end_stage(round)
        self._stage += 1
        if not np.array_equal(old.closed, new.closed):
            # A fixed route means nothing across a closure, so sums over all routes start again.
            self._close_audit()
            data.leaders.ledger.sums[:], data.leaders.ledger.age[:] = 0, 0
        self._enter_stage(round)
        if not self._game.atomic or np.array_equal(old.demand, new.demand):
            return None
        first, placed = 0, []
        for own, seats in self._seating:
            was, now = (each.demand * own / data.drivers.weight for each in (old, new))
            placed.append(first + reseat(data.drivers.pair[first : first + seats], was, now, self._rng))
            first += seats
        self._welcome(newcomers := np.concatenate(placed))
        return newcomers

    def end_stage(self, round: int) -> Mapping[str, Any]:
        return self._stages.end(self.data.log, round)

    def skip_events(self, round: int) -> None:
        self.data = self.data._replace(log=self._stages.begin(self.data.log, round))

    def start_measuring(self) -> None:
        log, audit = self.data.log, self.data.log.audit
        for array in (log.flow, log.link_cost, log.class_flow, log.class_figures, log.regret, log.lived):
            array.fill(0)
        for column in (audit.sums, audit.paid, audit.at_home, audit.age):
            column.fill(0)

    @property
    def _warm_starts(self) -> dict[str, Any]:
        """Of each solve, what the next one starts from."""
        return {name: solved.warm_start for name, solved in self._solved.items()}

    @_warm_starts.setter
    def _warm_starts(self, starts: dict[str, Any]) -> None:
        self._solved = {
            name: Assignment.from_warm_start(self._networks[self._stage], arrays) for name, arrays in starts.items()
        }

    def _solve(self, network: Network, name: str) -> Assignment:
        # With unequal car equivalents the optimum is only local, and its last digits come very slowly.
        is_local = name == "optimum" and np.ptp(network.pce) > 0
        gap = SAMPLED_GAP if is_local or (self._setup.turnover and self.types_vary) else DEFAULT_GAP
        start = self._solved.get(name) or self._solved.get("equilibrium")
        solved = assign(network, optimum=name == "optimum", gap=REGION_GAP if self._is_region else gap, start=start)
        self._solved[name], self._benchmark_gap = solved, max(self._benchmark_gap, solved.gap)
        return solved

    def benchmarks(self) -> Mapping[str, Benchmark]:
        network, atomic = self._networks[self._stage], self._game.atomic
        if atomic:
            network = replace(network, demand=self.data.drivers.present.copy())
        equilibrium, optimum = self._solve(network, "equilibrium"), self._solve(network, "optimum")
        self._equilibrium_flow = equilibrium.flows.copy()
        if self._is_region:
            self._solved = {}
        is_least = optimum.converged and optimum.exact and not self._is_region
        is_least &= not (network.elastic and np.ptp(network.pce))
        least = optimum.cost + optimum.forgone.sum() if is_least else least_cost(optimum)
        # Whole drivers may be unable to split as finely as the optimum does.
        found = {"equilibrium": Benchmark(equilibrium.cost, equilibrium.converged)}
        if not network.elastic:
            return found | {"optimum": Benchmark(least, is_least and not atomic)}
        return found | {
            "optimum": Benchmark(optimum.cost, is_least and not atomic),
            "least_social_cost": Benchmark(least, is_least and not atomic),
            "equilibrium_welfare": Benchmark(equilibrium.totals()["welfare"], equilibrium.converged),
            "optimum_welfare": Benchmark(optimum.totals()["welfare"], optimum.converged),
        }

    def finish(self, played: int) -> Mapping[str, Variable]:
        data, setup, measured = self.data, self._setup, played - self._setup.warmup
        self._close_audit()
        self.end_stage(played)
        weights = 1 if self.weights is None else self.weights[data.log.audit.seats]
        regret, lived = data.log.regret * weights, data.log.lived * weights
        mean = regret.sum() / lived.sum() if lived.any() else np.nan
        count = len(regret)
        spread = np.square(regret - mean * lived).sum() * count / (count - 1) if count > 1 else np.nan
        error = (
            0.0
            if count == setup.plan.size
            else np.sqrt(spread * (1 - count / setup.plan.size)) / (lived.sum() or np.nan)
        )
        sizes = np.diff(data.menus.first)
        figures = {
            "regret_audited": mean,
            "audit_standard_error": error,
            "audited_seats": count,
            "routes_per_pair": sizes[sizes > 0].mean(),
            "full_menus": (sizes >= data.most_routes).sum(),
            "benchmark_gap": self._benchmark_gap,
        }
        by_class: dict[str, Variable] = {
            "class": (("class",), np.array([each.name for each in self._networks[0].classes] or ["all"])),
            "class_flow": (("run", "class", "link"), data.log.class_flow[None] / measured),
            "class_figures": (("run", "class", "class_figure"), data.log.class_figures[None] / measured),
        }
        return {
            **by_class,
            "pairs_driven": ((), np.array(len(sizes))),
            **{name: (("run",), np.array([value], float)) for name, value in figures.items()},
            "flow": (("run", "link"), data.log.flow[None] / measured),
            "link_cost": (("run", "link"), _mean_link_cost(data.log.link_cost, self._networks, setup)[None]),
            "equilibrium_flow": (("run", "link"), self._equilibrium_flow[None]),
            **self._stages.variables(),
            **event_notes(self._networks, setup.event_rounds),
            **link_history(self._networks),
            **link_variables(self._networks[self._stage]),
        }
