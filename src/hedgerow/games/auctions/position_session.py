"""The state of a position auction through a batch of runs."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from hedgerow._numba.packs import padded
from hedgerow.games.auctions import budgets, pricing
from hedgerow.games.auctions import position_kernels as kernels
from hedgerow.games.auctions.grid import grid_of
from hedgerow.games.auctions.session import AuctionSession
from hedgerow.games.auctions.values import Draw, source_of
from hedgerow.games.base import Session, Setup, Step, Variable
from hedgerow.games.smoothness import NOTHING
from hedgerow.numerics.arrays import Floats, Ints

SIDE = ("values", "bids", "truthful", "payments", "gain", "spend", "budget", "affordable", "multipliers")
_MULTIPLIERS = 4
_MOST_LAYERS = 12
_MOST_SEATS_SHOWN = 100


def is_redrawn(numbers: Any) -> bool:
    return isinstance(numbers, Draw) and numbers.redraw


def open_slots(game: Any, setup: Setup) -> Session:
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
        participation=by_seat("participation"),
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
        totals=np.zeros((*lanes, 2)),
        optima=np.zeros(runs),
        sales=np.zeros((runs, len(slots.rates) - 1, 2)),
    )
    sits_out = game.participation is not None
    truthful = np.array([float(game.is_truthful)])
    side: tuple[Floats, ...] = data.values, game.grid, truthful, data.payments, data.gains, data.spends, rates
    side += (data.affordable, data.multipliers)
    return _Session.start_with(
        game,
        setup,
        data,
        arrive=kernels.welcome,
        menu=kernels.menu,
        allow=kernels.allow_from_cost if game.mirror and (sits_out or not game.overbidding) else None,
        payoffs=kernels.sweep_payoffs if sweeps else kernels.layer_payoffs,
        steps=[Step(kernels.clear, runs)],
        side=dict(zip(SIDE, side, strict=True)),
        sales=data.sales,
        sold_by="slot",
    )


@dataclass(kw_only=True)
class _Session(AuctionSession):
    def assign(self, seats: Ints, runs: Ints, types: NDArray[Any]) -> None:
        super().assign(seats, runs, types)
        self.data.is_new[seats, runs] = True

    def change(self, game: Any, round: int) -> None:
        super().change(game, round)
        self.side["truthful"][0] = game.is_truthful
        for old, new in zip(self.data.slots, pricing.slots_of(game.rates, len(self.data.sales[0])), strict=True):
            old[:] = new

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
        if self.data.budgets.period:
            arrays["liquid_welfare"] = ("run",), budgets.liquid_welfare(self.data.budgets) / (played - self.warmup)
        return arrays
