"""The routing game: drivers who learn their routes on a road network."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Annotated, Any, Literal, Self

import numpy as np
import pydantic
from pydantic import Field

from hedgerow.core.game import Game, GameState, Plan, Setup
from hedgerow.core.result import Result
from hedgerow.errors import InputError
from hedgerow.games.routing import certificate, report
from hedgerow.games.routing.formats.flows import check_flow_path
from hedgerow.games.routing.interventions import Interventions, intervene, pair_nodes
from hedgerow.games.routing.network import Network
from hedgerow.games.routing.population import trip_codes, whole_drivers
from hedgerow.games.routing.results import conclude, with_baseline, write_run_flows
from hedgerow.games.routing.solution import RoadSolution, solve_network
from hedgerow.games.routing.sources import Sources, holds_roads
from hedgerow.games.routing.state import PERTURBATION, RoadState
from hedgerow.games.routing.traffic import SERIES
from hedgerow.report.blocks import Block, Row
from hedgerow.report.progress import progress_bar
from hedgerow.settings import Count, Integer, Positive, SettingError
from hedgerow.stability.roster import StableBenchmark
from hedgerow.stability.smoothness import Constants

_MOST_DRIVERS = 2**31 - 1
_CONTINUUM_SEATS, _MOST_USUAL_GROUPS = 20_000, 100
_PAIRS_SOLVED = 500_000
"""How many pairs a run may solve for, over all samples of its equilibrium and optimum."""


class Routing(Game, Sources, Interventions):
    """Drivers on a road network. Each pair's menu of routes gains the last round's shortest path."""

    name = "routing"
    objective = "cost"
    changeable = tuple(Interventions.model_fields)

    unreachable: Literal["refuse", "drop"] = "refuse"
    """What to do with trips that have no route."""
    atomic: bool = True
    """With false, each pair's demand is a continuum that splits as its learner's strategy says."""
    trips_per_driver: Positive = 1
    """The trips that one driver stands for."""
    groups: Count | None = None
    """Equal parts of a pair's continuum, each with its own learner. By default 1, or up to 100 under turnover."""
    start: Literal["free-flow", "equilibrium", "optimum"] = "free-flow"
    """The routes that the first drivers know and take."""
    routes: Annotated[Integer, Field(ge=1, le=1000)] = 64
    """The most open routes on one menu."""
    audit: Count = 1000
    """The most seats whose regret is measured against all routes."""
    settle_within: Positive = 0.01
    """How near their final levels cost and tolls paid must stay for an event to count as settled."""

    _base: Network = pydantic.PrivateAttr()
    _network: Network = pydantic.PrivateAttr()

    @pydantic.model_validator(mode="after")
    def _read(self) -> Self:
        if not self.atomic and self.trips_per_driver != 1:
            raise SettingError("trips_per_driver", "a continuum has no drivers; leave it out, or set atomic = true")
        if self.atomic and self.parts != 1:
            raise SettingError("groups", "only a continuum is cut into groups; leave it out, or set atomic = false")
        self._base = self.read_network(self.unreachable == "drop")
        (self._network,) = self.stages()
        return self

    @classmethod
    def settings_for(cls, path: Path) -> Mapping[str, Any] | None:
        return {"network": path} if holds_roads(path) else None

    @property
    def road_network(self) -> Network:
        """The roads and demand as arrays, with this game's interventions made."""
        return self._network

    @property
    def parts(self) -> int:
        return self.groups or 1

    def under_turnover(self) -> Self:
        """Turnover replaces whole learners, so a continuum needs many for a steady share of it to be new."""
        if self.atomic or self.groups:
            return self
        groups = np.clip(_CONTINUUM_SEATS // len(self._network.demand), 1, _MOST_USUAL_GROUPS)
        return self.model_copy(update={"groups": int(groups)})

    def stages(self, later: Sequence[Self] = ()) -> list[Network]:
        """The network at first and after each event, all with the same links and pairs."""
        networks = intervene(self._base, [self, *later])
        return [network.checked(drop_unreachable=self.unreachable == "drop") for network in networks]

    def changes_roads(self) -> bool:
        return any(getattr(self, key) for key in self.changeable if not key.startswith("demand"))

    def baseline(self) -> Network | None:
        """The network with this game's demand and none of its other changes, unless trips then have no route."""
        plain = Interventions(demand=self.demand, demand_scale=self.demand_scale)
        network = replace(intervene(self._base, [plain, self])[0], demand=self._network.demand)
        return None if network.stranded().any() else network

    def after(self, changes: Mapping[str, Any]) -> Self:
        if set(changes) - set(self.changeable):
            return super().after(changes)
        checked = Interventions(**changes)
        game = self.model_copy(update={key: getattr(checked, key) for key in changes})
        (game._network,) = game.stages()
        return game

    def seats(self) -> int:
        demand = self._network.demand
        if not self.atomic:
            return len(demand) * self.parts
        drivers = demand.sum() / self.trips_per_driver
        if not 0.5 <= drivers < _MOST_DRIVERS:
            raise SettingError(
                "trips_per_driver",
                f"{demand.sum():g} trips at {self.trips_per_driver:g} each make {drivers:g} drivers; "
                f"choose it to give from 1 to {_MOST_DRIVERS:,}, or set atomic = false",
            )
        return int(whole_drivers(demand / self.trips_per_driver).sum())

    def plan(self, later: Sequence[Self] = ()) -> Plan:
        networks = intervene(self._base, [self, *later])
        pairs, links, origins = len(networks[0].demand), len(networks[0].tolls), len(np.unique(networks[0].origin))
        closures = len({network.closed.tobytes() for network in networks})
        return Plan(
            size=max(game.seats() for game in (self, *later)) if self.atomic else pairs * self.parts,
            # Closed routes keep their places, and a follower of the perturbed leader has one more action.
            most_actions=self.routes * closures + 1,
            usual_actions=min(self.routes, 6),
            feedback=("full", "bandit") if self.atomic else ("expected",),
            series=SERIES,
            side=(PERTURBATION,) if self.atomic else (),
            menus_change=True,
            actions_vanish=closures > 1,
            self_contained=True,
            most_runs=1,
            work=(origins * links + 20 * pairs) // 4,
            benchmark_samples=int(np.clip(_PAIRS_SOLVED // pairs, 8, 64)),
        )

    def open(self, setup: Setup) -> GameState:
        later: Any = setup.later
        return RoadState(self, self.stages(later) if later else [self._network], setup)

    def read_type(self, value: Any) -> int:
        """A trip, given by its zones as "1->2" or [1, 2], or as an entry of the types that a run shows."""
        network = self._network
        if not isinstance(value, int | np.integer):
            value = trip_codes(*pair_nodes(network.roads, value))
        if value not in trip_codes(network.origin, network.destination)[network.demand > 0]:
            raise InputError(f"a newcomer's trip must be a pair with demand, such as the one {network.pair_name(0)}")
        return int(value)

    def conclude(self, dataset: Any) -> dict[str, Any]:
        return conclude(self._network, dataset)

    def solve(self, concepts: Sequence[str] | None = None, **options: Any) -> RoadSolution:
        """By default the equilibrium and the optimum, and the baseline too if the game changes its roads or tolls."""
        concepts = concepts or ["equilibrium", "optimum", *["baseline"] * self.changes_roads()]
        with progress_bar(None) as bar:
            return solve_network(self.road_network, concepts, self.baseline, bar, **options)

    def smoothness_constants(self, later: Sequence[Self]) -> Constants:
        return certificate.constants([self, *later])

    def stable_benchmarks(self) -> Mapping[str, type[StableBenchmark]]:
        return {"greedy": certificate.ArrivalGreedyOnRoads} if self.atomic else {"optimum": certificate.OptimalFlows}

    @classmethod
    def outcome_rows(cls, result: Result) -> Iterable[Row]:
        return report.outcome_rows(result)

    @classmethod
    def report_blocks(cls, result: Result) -> Iterable[Block]:
        return report.run_blocks(result)

    @classmethod
    def writer_for(cls, what: str, path: Path) -> Callable[[Result], None]:
        if what != "flows":
            return super().writer_for(what, path)
        check_flow_path(path)
        return lambda result: write_run_flows(result.data, path)

    @classmethod
    def beside_baseline(cls, result: Result, baseline: Result) -> Result:
        is_alike = issubclass(baseline.kind, Routing)
        return (
            Result(with_baseline(result.data, baseline.data)) if is_alike else super().beside_baseline(result, baseline)
        )
