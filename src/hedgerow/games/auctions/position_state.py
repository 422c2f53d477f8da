"""The state of a position auction through a batch of runs."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from hedgerow._numba.packs import padded
from hedgerow.core.game import GameState, Setup, Step, Variable
from hedgerow.games.auctions import budgets, liquid, pricing
from hedgerow.games.auctions import position_kernels as kernels
from hedgerow.games.auctions.grid import grid_of
from hedgerow.games.auctions.state import AuctionState
from hedgerow.games.auctions.values import Draw, source_of
from hedgerow.numerics.arrays import Floats, Ints
from hedgerow.stability.smoothness import NOTHING

SIDE = ("values", "bids", "truthful", "payments", "gain", "spend", "budget", "affordable", "multipliers")
_MULTIPLIERS = 4
_MOST_LAYERS = 12
_MOST_SEATS_SHOWN = 100


def is_redrawn(numbers: Any) -> bool:
    return isinstance(numbers, Draw) and numbers.redraw


def _last_rounds(game: Any, setup: Setup) -> list[int]:
    """The measured rounds after which click rates change, and the last of all."""
    stages: Any = zip(setup.event_rounds, (game, *setup.later), setup.later, strict=False)
    changes = {round for round, old, new in stages if not np.array_equal(old.rates, new.rates)}
    return [round - 1 for round in sorted({*changes, setup.rounds}) if round > setup.warmup]


def open_slots(game: Any, setup: Setup) -> GameState:
    runs, lanes = setup.runs, (game.seats, setup.runs)
    slots = pricing.slots_of(game.rates, max(len(each.rates) for each in (game, *setup.later)))  # type: ignore[union-attr]
    scores, qualities, period = game.optional("scores"), game.optional("qualities"), game.optional("period") or 0

    def by_lane(numbers: Any) -> Floats:
        return np.ones(lanes) * (numbers.reshape(-1, 1) if isinstance(numbers, np.ndarray) else 1.0)

    def by_seat(key: str) -> Floats:
        return by_lane(game.optional(key))[:, 0].copy()

    rates = np.full(game.seats, game.optional("budgets") / period if period else np.inf)
    accounts = np.zeros((game.seats * (period > 0), runs, budgets.LIQUID + 1))
    bidders = game.seat_bidders(setup)
    if game.mirror:
        bidders = bidders._replace(grid=grid_of(game.mirror - game.grid[::-1]))
    sweeps = "payments" in setup.needs or len(slots.rates) - 1 > _MOST_LAYERS
    last_rounds = _last_rounds(game, setup)
    varies = game.participation is not None or game.is_redrawn or is_redrawn(scores) or is_redrawn(qualities)
    windowed = game.has_liquid_welfare and (varies or setup.turnover or len(last_rounds) > 1)
    data = kernels.Positions(
        bidders=bidders,
        padded_bids=np.resize(bidders.grid.bids, padded(len(game.grid))),
        slots=slots,
        ranking=pricing.new_ranking(2 * runs, slots),
        values=np.zeros(lanes),
        weights=by_lane(scores),
        qualities=by_lane(qualities),
        weight_source=source_of(scores),
        quality_source=source_of(qualities),
        weight_factors=by_seat("score_factors"),
        quality_factors=by_seat("quality_factors"),
        targets=by_seat("targets"),
        overbidders=game.overbidders,
        participation=by_seat("participation"),
        idle_context=setup.plan.contexts - 1,
        redraws_values=int(game.is_redrawn),
        quality_is_weight=int(qualities is None),
        redraws_weights=int(is_redrawn(scores)),
        redraws_qualities=int(is_redrawn(qualities)),
        mirror=game.mirror,
        is_new=np.ones(lanes, dtype=np.bool_),
        levels=np.zeros(lanes, dtype=np.int32),
        groups=np.zeros(lanes, dtype=np.int32),
        gains=np.zeros(lanes),
        spends=np.zeros(lanes),
        payments=np.zeros((*lanes, padded(len(game.grid)) * ("payments" in setup.needs))),
        affordable=np.full(lanes, np.inf),
        multipliers=np.zeros((*lanes, _MULTIPLIERS)),
        budgets=budgets.Budgets(rates, period, int(bool(game.optional("throttling"))), accounts),
        windows=liquid.new_windows(runs * windowed, game.seats, len(slots.rates) - 1, setup.warmup, last_rounds),
        totals=np.zeros((*lanes, 2)),
        optima=np.zeros(runs),
        sales=np.zeros((runs, len(slots.rates) - 1, 2)),
    )
    sits_out = game.participation is not None
    truthful = np.array([float(game.is_truthful)])
    side: tuple[Floats, ...] = data.values, game.grid, truthful, data.payments, data.gains, data.spends, rates
    side += (data.affordable, data.multipliers)
    return _State.start_with(
        game,
        setup,
        data,
        arrive=kernels.welcome,
        context=kernels.take_part,
        menu=kernels.menu,
        allow=kernels.allow_from_cost if game.mirror and (sits_out or not game.overbidding) else None,
        payoffs=kernels.sweep_payoffs if sweeps else kernels.layer_payoffs,
        steps=[Step(kernels.clear, runs), *[Step(kernels.bound_liquid_welfare, runs)] * windowed],
        side=dict(zip(SIDE, side, strict=True)),
        sales=data.sales,
        sold_by="slot",
    )


@dataclass(kw_only=True)
class _State(AuctionState):
    def assign(self, seats: Ints, runs: Ints, types: NDArray[Any]) -> None:
        super().assign(seats, runs, types)
        self.data.is_new[seats, runs] = True

    def change(self, game: Any, round: int) -> None:
        super().change(game, round)
        self.side["truthful"][0] = game.is_truthful
        for old, new in zip(self.data.slots, pricing.slots_of(game.rates, len(self.data.sales[0])), strict=True):
            old[:] = new

    def same_shares(self, theirs: Floats, mine: Floats) -> Ints:
        mirror, last = self.data.mirror, len(self.game.grid) - 1
        if not mirror:
            return super().same_shares(theirs, mine)
        return last - super().same_shares(np.maximum(mirror - theirs, 0), np.maximum(mirror - mine, 0))[:, ::-1]

    def start_measuring(self) -> None:
        super().start_measuring()
        self.data.totals.fill(0.0)
        self.data.budgets.accounts[..., budgets.GAINED :] = 0.0

    def optimal_shares(self, run: int) -> Floats:
        worth = self.data.qualities[:, run] * self.data.values[:, run]
        best = np.argsort(-worth, kind="stable")[: min(len(self.data.slots.rates) - 1, (worth > 0).sum())]
        shares = np.full(len(worth), NOTHING)
        shares[best] = np.arange(len(best))
        return shares

    def finish(self, played: int) -> Mapping[str, Variable]:
        arrays = dict(super().finish(played))
        if self.game.seats <= _MOST_SEATS_SHOWN:
            for name, sums in zip(("player_gain", "player_spend"), self.data.totals.T, strict=True):
                arrays[name] = ("run", "player"), sums / (played - self.warmup)
        return arrays | self._liquid(played - self.warmup) if self.game.has_liquid_welfare else arrays

    def _liquid(self, rounds: int) -> dict[str, Variable]:
        data, limits = self.data, self.data.budgets.rates
        if data.budgets.period:
            reached = budgets.liquid_welfare(data.budgets)
        else:
            reached = (data.totals[..., 0] / data.targets[:, None]).sum(axis=0)
        if len(data.windows.bounds):
            liquid.close_windows(data.windows, data.slots.rates)
            best = np.minimum(data.windows.bounds / rounds, limits.sum())
        else:
            worths = (data.qualities * data.values).T / data.targets
            best = np.array([liquid.steady_optimum(row, limits, data.slots.rates) for row in worths])
        return {
            "liquid_welfare": (("run",), reached / rounds),
            "liquid_optimum": (("run",), best),
            "_liquid_exact": ((), np.array(int(not (len(data.windows.bounds) and data.budgets.period)))),
        }
