"""Position auctions, and single-item sales and procurement as the case of one slot."""

import dataclasses
import functools
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any, ClassVar, Self

import numpy as np
import pydantic
from numpy.typing import NDArray

from hedgerow.formats.table import PayoffTable
from hedgerow.games.auctions import budgets, pricing
from hedgerow.games.auctions import position_kernels as kernels
from hedgerow.games.auctions.bidders import SERIES, Auction, AuctionSession
from hedgerow.games.auctions.grid import TRUTHFUL, Bids, Steps, deviation_shape, grid_of
from hedgerow.games.auctions.pricing import RULES, TIE, ClickRates, Rule
from hedgerow.games.auctions.values import Amounts, Draw, Numbers, source_of
from hedgerow.games.base import Plan, Session, Setup, Step, Variable
from hedgerow.games.smoothness import NOTHING, Smoothness
from hedgerow.numerics.arrays import Floats, Ints
from hedgerow.numerics.packs import padded
from hedgerow.settings import Count, NonNegative, Positive, SettingError

SIDE = ("values", "bids", "truthful", "payments", "gain", "spend", "budget", "affordable", "multipliers")
_MULTIPLIERS = 4
_MOST_LAYERS = 12
_MOST_SEATS_SHOWN = 100


def _is_redrawn(numbers: Any) -> bool:
    return isinstance(numbers, Draw) and numbers.redraw


class _Ranked(Auction):
    """Bids ranked for slots. A share of an allocation is the number of a slot, from 0."""

    losers_can_pay: ClassVar[bool] = False

    rule: Rule
    bids: Bids = Steps()
    participation: Amounts | None = None
    """The chance of taking part in each auction: one for all, or one for each seat. 1 by default."""

    @pydantic.model_validator(mode="after")
    def _check_ranking(self) -> Self:
        if RULES[self.rule] == pricing.ALL_PAY and not self.losers_can_pay:
            raise SettingError("rule", f"a {self.name} takes first-price (gfp), second-price (gsp) or vcg; got all-pay")
        for key in ("scores", "qualities", "budgets", "participation", "score_factors", "quality_factors"):
            numbers = self.optional(key)
            if isinstance(numbers, np.ndarray) and numbers.shape not in ((), (self.seats,)):
                raise SettingError(
                    key, f"needs one number, or one for each of {self.seats} bidders; got {numbers.size}"
                )
            if key in ("scores", "score_factors") and numbers is not None:
                drawn = isinstance(numbers, Draw)
                if (numbers.source.points if drawn else numbers).min() <= 0:
                    raise SettingError(key, "must be above 0")
        for key, of in (("score_factors", "scores"), ("quality_factors", "qualities")):
            if self.optional(key) is not None and not isinstance(self.optional(of), Draw):
                raise SettingError(key, f"they multiply drawn {of}, so {of} must be a distribution")
        if self.participation is not None and self.participation.max() > 1:
            raise SettingError("participation", f"must be chances, at most 1; got {self.participation.max():g}")
        if (self.optional("budgets") is None) != (self.optional("period") is None):
            raise SettingError("period", "budgets and period go together: each may spend its budget in so many rounds")
        if self.optional("throttling") and self.optional("budgets") is None:
            raise SettingError("throttling", "needs budgets and a period")
        return self

    def optional(self, key: str) -> Any:
        """A setting that only some of these auctions have."""
        return getattr(self, key, None)

    @property
    def rates(self) -> Floats:
        return np.ones(1)

    @property
    def mirror(self) -> float:
        return 0.0

    @property
    def terms(self) -> tuple[float, float]:
        return RULES[self.rule], self.optional("reserve")

    @property
    def is_truthful(self) -> bool:
        return deviation_shape(RULES[self.rule], bool(self.rates[1:].any())) == TRUTHFUL

    def plan(self, later: Sequence[Self] = ()) -> Plan:
        limited = self.optional("budgets") is not None or self.participation is not None
        redraws = _is_redrawn(self.optional("scores")) or _is_redrawn(self.optional("qualities"))
        return self.plan_of_bids(side=SIDE, menus_change=limited or redraws, actions_vanish=limited)

    def open(self, setup: Setup) -> Session:
        runs, lanes = setup.runs, (self.seats, setup.runs)
        slots = pricing.slots_of(self.rates, max(len(game.rates) for game in (self, *setup.later)))  # type: ignore[attr-defined]
        scores, qualities, period = self.optional("scores"), self.optional("qualities"), self.optional("period") or 0

        def by_lane(numbers: Any) -> Floats:
            return np.ones(lanes) * (numbers.reshape(-1, 1) if isinstance(numbers, np.ndarray) else 1.0)

        def by_seat(key: str) -> Floats:
            return by_lane(self.optional(key))[:, 0].copy()

        rates = np.full(self.seats, self.optional("budgets") / period if period else np.inf)
        accounts = np.zeros((self.seats * (period > 0), runs, budgets.LIQUID + 1))
        bidders = self.seat_bidders(setup)
        if self.mirror:
            bidders = bidders._replace(grid=grid_of(self.mirror - self.grid[::-1]))
        sweeps = "payments" in setup.needs or len(slots.rates) - 1 > _MOST_LAYERS
        data = kernels.Positions(
            bidders=bidders,
            padded_bids=np.resize(bidders.grid.bids, padded(len(self.grid))),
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
            redraws_weights=int(_is_redrawn(scores)),
            redraws_qualities=int(_is_redrawn(qualities)),
            mirror=self.mirror,
            is_new=np.ones(lanes, dtype=np.bool_),
            levels=np.zeros(lanes, dtype=np.int32),
            groups=np.zeros(lanes, dtype=np.int32),
            gains=np.zeros(lanes),
            spends=np.zeros(lanes),
            payments=np.zeros((*lanes, padded(len(self.grid)) * ("payments" in setup.needs))),
            affordable=np.full(lanes, np.inf),
            multipliers=np.zeros((*lanes, _MULTIPLIERS)),
            budgets=budgets.Budgets(rates, period, int(bool(self.optional("throttling"))), accounts),
            totals=np.zeros((*lanes, 2)),
            optima=np.zeros(runs),
            sales=np.zeros((runs, len(slots.rates) - 1, 2)),
        )
        sits_out = self.participation is not None
        truthful = np.array([float(self.is_truthful)])
        side: tuple[Floats, ...] = data.values, self.grid, truthful, data.payments, data.gains, data.spends, rates
        side += (data.affordable, data.multipliers)
        return _Session.start_with(
            self,
            setup,
            data,
            arrive=kernels.welcome,
            menu=kernels.menu,
            allow=kernels.allow_from_cost if self.mirror and (sits_out or not self.overbidding) else None,
            payoffs=kernels.sweep_payoffs if sweeps else kernels.layer_payoffs,
            steps=[Step(kernels.clear, runs)],
            side=dict(zip(SIDE, side, strict=True)),
            sales=data.sales,
            sold_by="slot",
        )

    def table(self) -> PayoffTable:
        for key in ("scores", "qualities"):
            if isinstance(self.optional(key), Draw):
                raise SettingError(key, "drawn numbers have no single table of payoffs; list each bidder's own")
        if self.optional("budgets") is not None:
            raise SettingError("budgets", "they link the rounds, so one round's table is not the game; leave them out")
        if self.participation is not None:
            raise SettingError("participation", "it changes who bids, so there is no single table; leave it out")
        return super().table()

    def smoothness(self) -> Smoothness:
        if self.optional("budgets") is not None:
            raise SettingError("budgets", "no smoothness constants are known under budgets; leave them out")
        if self.participation is not None:
            raise SettingError("participation", "smoothness needs every bidder in every auction; leave it out")
        if self.optional("qualities") is not None:
            raise SettingError("qualities", "smoothness needs bids to be ranked by quality; give scores alone")
        return self.smoothness_of_bids(bool(self.rates[1:].any()), kernels.deviate, kernels.appraise)


class _Sale(_Ranked):
    reserve: NonNegative = 0.0
    """The least score, which is the bid times the ranking weight, that is accepted."""
    budgets: Amounts | None = None
    """What each bidder may spend in one `period`."""
    period: Count | None = None
    throttling: bool = False
    """Leave bidders out of auctions at random, so that their budgets last the period."""


class SingleItemAuction(_Sale):
    """One item, sold to the highest bid at the first price, at the second price, or with every bid paid."""

    name = "single-item-auction"
    changeable = ("reserve", "rule")
    losers_can_pay = True


class PositionAuction(_Sale):
    """Slots with falling click rates, sold by GSP, GFP or VCG to bidders who value clicks."""

    name = "position-auction"
    changeable = ("reserve", "rule", "click_rates")

    click_rates: ClickRates
    scores: Numbers | None = None
    """Ranking weights: one for each seat, or a distribution. 1 by default."""
    qualities: Numbers | None = None
    """Each bidder's multiple of a slot's clicks. By default its score."""
    score_factors: Amounts | None = None
    """One for each seat, by which its drawn scores are multiplied."""
    quality_factors: Amounts | None = None
    """The same for drawn qualities."""

    @property
    def rates(self) -> Floats:
        return self.click_rates


class ProcurementAuction(_Ranked):
    """One contract, won by the lowest bid. Values are the sellers' costs, and revenue is what the buyer pays."""

    name = "procurement-auction"
    changeable = ("reserve", "rule")

    values: Numbers = pydantic.Field(validation_alias=pydantic.AliasChoices("values", "costs"))
    reserve: Positive | None = None
    """The highest bid accepted. By default the buyer's value."""
    buyer_value: Positive | None = None
    """Welfare is this less the winner's cost. By default the highest bid on the grid, or the reserve if higher."""

    @pydantic.model_validator(mode="after")
    def _check_reserve(self) -> Self:
        if not self.mirror:
            raise SettingError("bids", "needs a bid above 0")
        if (self.reserve or 0) > self.mirror:
            raise SettingError("reserve", f"must be at most buyer_value ({self.mirror:g}); got {self.reserve:g}")
        return self

    @property
    def high_bid(self) -> float:
        return self.buyer_value or max(self.reserve or 0.0, self.high_value)

    @functools.cached_property
    def mirror(self) -> float:
        return self.buyer_value or max(float(self.grid[-1]), self.reserve or 0.0)

    @property
    def terms(self) -> tuple[float, float]:
        return RULES[self.rule], max(self.mirror - (self.reserve or self.mirror) * (1 + TIE / 100), 0.0)

    def after(self, changes: Mapping[str, Any]) -> Self:
        # The defaults of these two follow the reserve, and an event must not move them.
        return _Ranked.after(self.with_settings(bids=self.grid, buyer_value=self.mirror), changes)

    def plan(self, later: Sequence[Self] = ()) -> Plan:
        sits_out = self.participation is not None
        return self.plan_of_bids(all_on_menu=True, series=(*SERIES, "buyer_surplus"), menus_change=sits_out)

    def require_safe_bid(self, losers_pay: bool = False) -> None:
        if self.overbidding:
            raise SettingError("overbidding", "smoothness needs sellers who never bid below cost; set it to false")

    def smoothness(self) -> Smoothness:
        sale = super().smoothness()
        words = f"counting down from the buyer's value, {sale.deviation}"
        return dataclasses.replace(sale, against=sale.against.replace("revenue", "buyer_surplus"), deviation=words)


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

    def finish(self) -> Mapping[str, Variable]:
        arrays = dict(super().finish())
        if self.game.seats <= _MOST_SEATS_SHOWN:
            for name, sums in zip(("player_gain", "player_spend"), self.data.totals.T, strict=True):
                arrays[name] = ("run", "player"), sums / self.measured_rounds
        if self.data.budgets.period:
            arrays["liquid_welfare"] = ("run",), budgets.liquid_welfare(self.data.budgets) / self.measured_rounds
        return arrays
