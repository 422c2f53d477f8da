"""For each family of games: its smoothness constants as configured, and the benchmarks that can follow it."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from hedgerow.errors import InputError, choices
from hedgerow.games.auctions.auction import Auction
from hedgerow.games.auctions.combinatorial import CombinatorialAuction
from hedgerow.games.auctions.kelly import Kelly
from hedgerow.games.auctions.market import Goods
from hedgerow.games.auctions.multi_unit import MultiUnitAuction
from hedgerow.games.auctions.position import PositionAuction, ProcurementAuction, SingleItemAuction
from hedgerow.games.auctions.pricing import ALL_PAY
from hedgerow.games.auctions.public_project import PublicProject
from hedgerow.games.auctions.unit_demand import UnitDemandAuction
from hedgerow.core.game import Game
from hedgerow.games.congestion.bounds import polynomial_smoothness
from hedgerow.games.congestion.game import Congestion
from hedgerow.games.routing.curves import POWER, RISE
from hedgerow.games.routing.game import Routing
from hedgerow.stability.smoothness import SmoothGame, Smoothness
from hedgerow.games.valid_utility.game import Coverage, FacilityLocation
from hedgerow.settings import SettingError
from hedgerow.games.congestion.certificate import ArrivalGreedy, PrivateCongestion, RepairedOptimum, extremes
from hedgerow.games.auctions.certificate.layered import LayeredMatching
from hedgerow.games.auctions.certificate.markets import ExactOptimum, SortedBidders, market_of, positive_range
from hedgerow.games.auctions.certificate.private_auction import PrivateAuction
from hedgerow.games.routing.certificate import ArrivalGreedyOnRoads, OptimalFlows
from hedgerow.stability.roster import Benchmark, Tuning
from hedgerow.games.valid_utility.certificate import GreedySites
from hedgerow.stability.tables import OptimalProfile, solve_tables

_RANKED = (PositionAuction, SingleItemAuction, ProcurementAuction)
_MARKETS = (UnitDemandAuction, CombinatorialAuction, MultiUnitAuction)
_WHAT_WORKS = (
    "A certificate works for congestion games, roads, auctions without budgets, facility location and coverage, and "
    "tables for which `hedgerow solve --concept smoothness` finds a bound. Without one, a run still measures its "
    "regret and its ratio to the optimum"
)


@dataclass(frozen=True)
class Constants:
    """What holds in every stage of a game."""

    lambda_: float
    mu: float
    deviation: str
    against: str = "value"
    lotteries: Smoothness | None = None
    """Where a player's deviation is not simply its share."""
    payoff_range: tuple[float, float] | None = None
    """Bounds on any payoff of the game's own types of player, with costs negated."""
    worst: float | None = None
    """The value of the worst play known. A bound that does not rule it out is empty."""


def _of_congestion(games: Sequence[Congestion]) -> Constants:
    degree = max(int(np.flatnonzero(game.coefficients.any(axis=0)).max(initial=0)) for game in games)
    is_weighted = len({kind.weight for kind in games[0].kinds}) > 1
    lambda_, mu, _ = polynomial_smoothness(degree, "weighted" if is_weighted else "atomic")
    dearest, worst = np.max([extremes(game) for game in games], axis=0).tolist()
    return Constants(lambda_, mu, "take one's strategy in the benchmark", payoff_range=(-dearest, 0.0), worst=worst)


def _of_roads(games: Sequence[Routing]) -> Constants:
    curves = np.concatenate([game.road_network.price_curves for game in games])
    power = float(curves[curves[:, RISE] > 0, POWER].max(initial=0.0))
    lambda_, mu, _ = polynomial_smoothness(math.ceil(power), "non-atomic")
    return Constants(lambda_, mu, "take one's route in the benchmark, at the round's prices")


def _auction_range(games: Sequence[Any]) -> tuple[float, float] | None:
    game = games[0]
    if game.overbidding or not isinstance(game, (*_RANKED, *_MARKETS, Kelly, PublicProject)):
        return None
    high = positive_range(game.values)[1]
    if isinstance(game, _MARKETS):
        high *= market_of(game).demand
    elif isinstance(game, _RANKED):
        quality = 1.0 if (scores := game.optional("scores")) is None else positive_range(scores)[1]
        quality *= 1.0 if (factors := game.optional("score_factors")) is None else float(factors.max())
        high = (game.mirror or high) * quality * max(float(stage.rates[0]) for stage in games)
    losers_pay = isinstance(game, Kelly) or any(stage.terms[0] == ALL_PAY for stage in games)
    return -high if losers_pay else 0.0, high


def _of_smooth_game(games: Sequence[SmoothGame]) -> Constants:
    stages = [game.smoothness() for game in games]
    weakest = min(stages, key=lambda stage: stage.lambda_)
    if len({(stage.mu, stage.against, stage.deviate, stage.appraise) for stage in stages}) > 1:
        raise InputError(
            "an event switches between rules in which bidders pay their bids and rules in which they do not, and no "
            "one pair of constants covers both; certify each rule in a run of its own"
        )
    ends = _auction_range(games) if isinstance(games[0], Auction) else None
    if isinstance(games[0], Coverage | FacilityLocation):
        ends = 0.0, float(games[0].table_of_benefits.sum(axis=1).max())
    return Constants(weakest.lambda_, weakest.mu, weakest.deviation, weakest.against, weakest, ends, 0.0)


def constants_of(games: Sequence[Any]) -> Constants:
    """For a game and what its events turn it into. Refuses where none are known."""
    try:
        if isinstance(games[0], Congestion):
            return _of_congestion(games)
        if isinstance(games[0], Routing):
            return _of_roads(games)
        if isinstance(games[0], SmoothGame):
            return _of_smooth_game(games)
        solved = solve_tables(games)
    except SettingError as error:
        raise InputError(f"no certificate, because of game.{error}") from None
    except InputError as error:
        raise InputError(f"no certificate for this {games[0].name} game: {error}. {_WHAT_WORKS}") from None
    words = "play one's action in an optimal profile"
    return Constants(solved.lambda_, solved.mu, words, payoff_range=solved.payoff_range, worst=solved.worst)


def _offered(game: Game) -> Mapping[str, type[Benchmark]]:
    """The default comes first."""
    if isinstance(game, Congestion):
        return {"greedy": ArrivalGreedy, "optimum": RepairedOptimum, "private": PrivateCongestion}
    if isinstance(game, Routing):
        return {"greedy": ArrivalGreedyOnRoads} if game.atomic else {"optimum": OptimalFlows}
    if isinstance(game, _MARKETS):
        private = {"private": PrivateAuction} if isinstance(game, Goods) else {}
        return {"greedy": LayeredMatching, "optimum": ExactOptimum, **private}
    if isinstance(game, _RANKED):
        return {"greedy": SortedBidders, "optimum": SortedBidders}
    if isinstance(game, Coverage | FacilityLocation):
        both = [("greedy", GreedySites), ("optimum", ExactOptimum)]
        return dict(both if game.is_drawn else both[::-1])
    return {"optimum": ExactOptimum if isinstance(game, SmoothGame) else OptimalProfile}


def benchmark_for(game: Game, tuning: Tuning) -> tuple[str, type[Benchmark]]:
    """The name and class of the benchmark that these settings ask for."""
    offered = _offered(game)
    name = next(iter(offered)) if tuning.benchmark is None else tuning.benchmark.strip().lower()
    if name not in offered:
        raise SettingError("benchmark", f"this {game.name} game has no {name!r}; {choices(name, list(offered))}")
    for key in Tuning.model_fields:
        if getattr(tuning, key) is not None and key not in ("benchmark", *offered[name].settings):
            owner = next((other for other, kind in offered.items() if key in kind.settings), None)
            advice = f'set benchmark = "{owner}", or leave it out' if owner else "leave it out"
            raise SettingError(key, f"the {name} benchmark of a {game.name} game has no such setting; {advice}")
    return name, offered[name]
