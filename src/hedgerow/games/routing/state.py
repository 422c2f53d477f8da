"""One run of the routing game: its state, its events and its yardsticks."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from hedgerow.core.game import Benchmark, Game, GameState, Play, Setup, Variable
from hedgerow.errors import InputError
from hedgerow.games.routing import drivers as kernels
from hedgerow.games.routing.assignment import DEFAULT_GAP, Assignment, assign, least_cost
from hedgerow.games.routing.curves import BASE, RISE
from hedgerow.games.routing.ledger import Leaders, close_lifetime, make_ledger
from hedgerow.games.routing.menus import make_quotes
from hedgerow.games.routing.network import Network
from hedgerow.games.routing.paths import Paths, extended, no_paths
from hedgerow.games.routing.population import reseat, seated, trip_codes, whole_drivers
from hedgerow.games.routing.results import SAMPLED_GAP, Stages, event_notes, link_history, link_variables
from hedgerow.games.routing.steps import round_steps
from hedgerow.games.routing.traffic import Drivers, Links, Traffic, empty_log
from hedgerow.games.routing.trees import update_trees
from hedgerow.numerics.arrays import Flags, Floats, Ints
from hedgerow.numerics.limits import check_memory

PERTURBATION = "route perturbation"
_AUDIT_CELLS, _FEWEST_AUDITED = 4_000_000, 100
_MOST_FOLLOWER_CELLS = 500_000_000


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


class RoadState(GameState):
    saved = ("data", "_rng", "_warm_starts", "_stages._rows", "_stages._at", "_stages._benchmark_gap")

    data: Traffic

    def __init__(self, game: Any, networks: list[Network], setup: Setup) -> None:
        self._game, self._networks, self._stage, self._setup = game, networks, 0, setup
        self._rng = np.random.default_rng(int(setup.keys[0]))
        self._solved: dict[str, Assignment] = {}
        self._stages = Stages(setup, game.settle_within)
        network, size = networks[0], setup.plan.size
        links, pairs = len(network.tolls), len(network.demand)
        self._spare = no_paths(pairs)
        counts = whole_drivers(network.demand / game.trips_per_driver) if game.atomic else np.full(pairs, game.parts)
        pair, codes = seated(counts, size, self._rng), trip_codes(network.origin, network.destination)
        wanted = np.max([each.demand for each in networks], axis=0)
        weights = None if game.atomic else _mean_demand(networks, setup)[pair] / game.parts
        self._continuum = pair.copy() if weights is not None else pair[:0]
        drivers = Drivers(
            pair=pair,
            trip=codes[pair],
            fresh=np.ones(size, bool),
            weight=float(game.trips_per_driver * game.atomic),
            share=np.zeros(pairs),
            wanted=wanted,
            cumulative=np.zeros(pairs),
            present=np.zeros(pairs),
            codes=codes,
            ends=np.column_stack([network.graph.exit[network.origin], network.destination]),
        )
        audited = min(size, game.audit, max(_FEWEST_AUDITED, _AUDIT_CELLS // links))
        ledger = make_ledger(np.sort(self._rng.choice(size, audited, replace=False)), links)
        leaders, (menus, split) = self._leaders(setup.needs.get(PERTURBATION)), self._first_menus()
        data = Traffic(
            graph=network.graph,
            forest=network.forest(),
            links=Links(network.time_curves, network.price_curves, *np.zeros((5, links))),
            drivers=drivers,
            menus=menus,
            quotes=make_quotes(menus, game.atomic),
            usable=np.zeros(0, bool),
            most_routes=game.routes,
            leaders=leaders,
            log=empty_log(ledger),
        )
        follows = len(leaders.lengths) > 0
        super().__init__(
            data=data,
            payoffs=kernels.payoffs_with_followers if follows else kernels.payoffs,
            menu=kernels.menu,
            arrive=kernels.arrive,
            allow=kernels.allow if setup.plan.actions_vanish else None,
            start=kernels.start if split else None,
            steps=round_steps(follows, self._grow),
            side={PERTURBATION: leaders.noise},
            types=drivers.trip[:, None] if game.atomic else None,
            types_vary=game.atomic and pairs > 1,
            weights=weights,
        )
        self._enter_stage(network.price_curves[:, BASE].copy())

    def _first_menus(self) -> tuple[Paths, bool]:
        """The routes that the first drivers know, and whether they carry an assignment's flows."""
        network, start = self._networks[0], self._game.start
        if start == "free-flow":
            return no_paths(len(network.demand)), False
        paths = assign(network, optimum=start == "optimum").paths
        used = np.flatnonzero(paths.flow[: paths.first[-1]] > 0)
        first, lengths = np.searchsorted(used, paths.first), np.diff(paths.start)[used]
        if (most := np.diff(first).max()) > self._game.routes:
            raise InputError(f"the {start} gives one pair {most} routes; raise routes from {self._game.routes} to that")
        starts = np.append(0, np.cumsum(lengths))
        links = paths.links[np.arange(starts[-1]) + np.repeat(paths.start[used] - starts[:-1], lengths)]
        return Paths(first, starts, links, paths.flow[used]), True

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

    def _enter_stage(self, price: Floats) -> None:
        """Show the kernels this stage's network. A pair that has no open route gets the shortest under `price`."""
        network, data = self._networks[self._stage], self.data
        empty = network.price_curves[:, BASE].copy()
        is_open = np.isfinite(empty)
        extra = network.toll_weight * network.roads.toll + network.distance_weight * network.roads.length
        links = data.links._replace(
            times=network.time_curves, prices=network.price_curves, extra=extra, empty_price=empty
        )
        self.data = data._replace(links=links, log=self._stages.begin(data.log))
        data.drivers.cumulative[:] = np.cumsum(network.demand)
        data.drivers.share[:] = network.demand / self._game.parts
        if not self._game.atomic:
            data.drivers.pair[:] = np.where(network.demand[self._continuum] > 0, self._continuum, -1)
        typical = np.where(is_open, empty, 0)
        floor = 0.1 * (typical.mean() or network.price_curves[:, RISE].mean() or 1)
        data.leaders.widths[:] = np.maximum(typical, floor)
        price = np.where(is_open, np.where(np.isfinite(price), price, empty), np.inf)
        update_trees(data.graph, price, data.forest)
        self._note_usable()
        routes = np.diff(np.append(0, np.cumsum(self.data.usable))[data.menus.first])
        self._extend(price, np.where(routes == 0, data.drivers.wanted, 0))

    def _note_usable(self) -> None:
        menus = self.data.menus
        starts = menus.start[: menus.first[-1] + 1]
        shut = np.isinf(self.data.links.empty_price)[menus.links[: starts[-1]]]
        self.data = self.data._replace(usable=~np.logical_or.reduceat(shut, starts[:-1]))

    def _extend(self, price: Floats, demand: Floats) -> None:
        data = self.data
        menus = extended(data.graph, data.forest, price, demand, data.menus, self._spare, data.most_routes)
        self._spare = data.menus
        self.data = data._replace(menus=menus, quotes=make_quotes(menus, self._game.atomic, data.quotes))
        if self._setup.plan.actions_vanish:
            self._note_usable()

    def _grow(self, play: Play) -> None:
        self._extend(self.data.links.price, self.data.drivers.wanted)

    def assign(self, seats: Ints, runs: Ints, types: NDArray[Any]) -> None:
        drivers = self.data.drivers
        taken = drivers.pair[seats] >= 0
        seats, types = seats[taken], types[taken]
        drivers.pair[seats], drivers.trip[seats], drivers.fresh[seats] = (
            np.searchsorted(drivers.codes, types),
            types,
            True,
        )

    def _close_audit(self) -> None:
        log = self.data.log
        for entry in np.flatnonzero(log.audit.age).tolist():
            close_lifetime(self.data.graph, log.audit, entry, log.regret, log.lived)

    def change(self, game: Game, round: int) -> Ints | None:
        data, (old, new) = self.data, self._networks[self._stage : self._stage + 2]
        self._stages.end(data.log, data.drivers.present.sum(), round)
        self._stage += 1
        if not np.array_equal(old.closed, new.closed):
            # A fixed route means nothing across a closure, so sums over all routes start again.
            self._close_audit()
            data.leaders.ledger.sums[:], data.leaders.ledger.age[:] = 0, 0
        self._enter_stage(data.links.price)
        if not self._game.atomic or np.array_equal(old.demand, new.demand):
            return None
        drivers = data.drivers
        seats = reseat(drivers.pair, old.demand / drivers.weight, new.demand / drivers.weight, self._rng)
        drivers.trip[seats], drivers.fresh[seats] = drivers.codes[drivers.pair[seats]], True
        return seats

    def start_measuring(self) -> None:
        log = self.data.log
        for array in (log.flow, log.link_cost, log.regret, log.lived, log.audit.sums, log.audit.paid, log.audit.age):
            array.fill(0)

    @property
    def _warm_starts(self) -> dict[str, Any]:
        """Of each solve, what the next one starts from."""
        return {name: solved.warm_start for name, solved in self._solved.items()}

    @_warm_starts.setter
    def _warm_starts(self, starts: dict[str, Any]) -> None:
        self._solved = {
            name: Assignment.from_warm_start(self._networks[self._stage], arrays)
            for name, arrays in starts.items()
        }

    def benchmarks(self) -> Mapping[str, Benchmark]:
        network = self._networks[self._stage]
        if self._game.atomic:
            network = replace(network, demand=self.data.drivers.present.copy())
        gap = SAMPLED_GAP if self._setup.turnover and self.types_vary else DEFAULT_GAP
        for name in ("equilibrium", "optimum"):
            start = self._solved.get(name) or self._solved.get("equilibrium")
            self._solved[name] = assign(network, optimum=name == "optimum", gap=gap, start=start)
        equilibrium, optimum = self._solved["equilibrium"], self._solved["optimum"]
        self._stages.note_benchmarks(equilibrium, optimum)
        least = optimum.cost if optimum.converged else least_cost(optimum)
        return {
            "equilibrium": Benchmark(equilibrium.cost, equilibrium.converged),
            # Whole drivers may be unable to split as finely as the optimum does.
            "optimum": Benchmark(least, optimum.converged and not self._game.atomic),
        }

    def finish(self, played: int) -> Mapping[str, Variable]:
        data, setup = self.data, self._setup
        self._close_audit()
        self._stages.end(data.log, data.drivers.present.sum(), played)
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
        }
        return {
            **{name: (("run",), np.array([value], float)) for name, value in figures.items()},
            "flow": (("run", "link"), data.log.flow[None] / (played - setup.warmup)),
            "link_cost": (("run", "link"), _mean_link_cost(data.log.link_cost, self._networks, setup)[None]),
            "equilibrium_flow": (("run", "link"), self._solved["equilibrium"].flows[None]),
            **self._stages.variables(),
            **event_notes(self._networks, setup.event_rounds),
            **link_history(self._networks),
            **link_variables(self._networks[self._stage]),
        }
