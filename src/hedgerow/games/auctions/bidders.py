"""What all auctions share: bidders with values, a grid of bids, and a record of bids against values."""

import functools
import math
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import Annotated, Any, ClassVar, NamedTuple, Self

import numpy as np
import pydantic
from numpy.typing import NDArray
from pydantic import Field

from hedgerow.errors import InputError
from hedgerow.formats.table import PayoffTable
from hedgerow.games.auctions.grid import EVEN, TRUTHFUL, Grid, Steps, amounts, bids_up_to, deviation_shape, grid_of
from hedgerow.games.auctions.pricing import ALL_PAY, FIRST_PRICE
from hedgerow.games.auctions.values import Draw, Numbers, Source, drifted, quantile, source_of
from hedgerow.games.base import Plan, Seat, Setup, Variable
from hedgerow.games.replay import tabulate
from hedgerow.games.smoothness import SmoothGame, Smoothness, SmoothSession
from hedgerow.numerics.arrays import Flags, Floats, Ints
from hedgerow.numerics.compile import inline
from hedgerow.numerics.streams import branch, pick, uniform
from hedgerow.numerics.subsets import draw_subset
from hedgerow.settings import Count, SettingError, under

VALUE, REVENUE, OPTIMUM = range(3)
SERIES = ("value", "revenue", "optimum")
RULE, RESERVE = range(2)
MOST_BIDDERS = 10**8
_MOST_CONTEXTS = 1000
_MOST_NAMES = 20_000
_VALUE_BINS = 64
_DEVIATIONS = {TRUTHFUL: (1.0, "v"), EVEN: (0.5, "v U"), 1.0: (1 - 1 / math.e, "v (1 - exp(-U))")}


class Bidders(NamedTuple):
    """Every auction's data has these as `bidders`."""

    types: Floats
    """By seat and run: the values and then, where they are for different goods, which goods. -1 is none."""
    changed: Flags
    """By seat and run: whether the type is new since the optimum was last found."""
    stale: Flags
    """By run: whether any is."""
    given: Floats
    """Types by seat, unless they are drawn."""
    source: Source
    wants: int
    """Values in a type."""
    goods: int
    """0 where all of a bidder's values are for units of one good, and so fall."""
    grid: Grid
    overbidding: int
    terms: Floats
    """The rule and the reserve, which events change in place."""
    curve: Floats
    """By run and bin of value: the number of bids, and the sums of their values and amounts."""
    bins_per_value: float


@inline
def _mark_changed(bidders: Bidders, seat: Seat) -> None:
    bidders.changed[seat.number, seat.run] = True
    bidders.stale[seat.run] = True


@inline
def _sort_units(bidders: Bidders, own: Floats) -> None:
    if bidders.goods == 0:
        for end in range(1, bidders.wants):
            for place in range(end, 0, -1):
                own[place - 1], own[place] = max(own[place - 1], own[place]), min(own[place - 1], own[place])


@inline
def arrive(data: Any, seat: Seat) -> None:
    bidders, own, wants = data.bidders, data.bidders.types[seat.number, seat.run], data.bidders.wants
    _mark_changed(bidders, seat)
    if len(bidders.given):
        for place in range(len(own)):
            own[place] = bidders.given[seat.number, place]
        return
    for want in range(wants):
        own[want] = quantile(bidders.source, uniform(seat.key, want))
    _sort_units(bidders, own)
    draw_subset(branch(seat.key, wants), bidders.goods, own[wants:])


@inline
def drift(data: Any, seat: Seat) -> None:
    bidders, own = data.bidders, data.bidders.types[seat.number, seat.run]
    _mark_changed(bidders, seat)
    for want in range(bidders.wants):
        own[want] = drifted(bidders.source, own[want], branch(seat.key, want))
    _sort_units(bidders, own)


@inline
def redraw(data: Any, seat: Seat) -> int:
    bidders = data.bidders
    _mark_changed(bidders, seat)
    context = pick(bidders.source.cumulative, uniform(seat.key, 0))
    bidders.types[seat.number, seat.run, 0] = bidders.source.points[context]
    return context


@inline
def good_of(bidders: Bidders, seat: int, run: int, want: int) -> int:
    return int(bidders.types[seat, run, bidders.wants + want])


@inline
def allowed_bids(bidders: Bidders, value: float) -> int:
    return len(bidders.grid.bids) if bidders.overbidding else bids_up_to(bidders.grid, value)


@inline
def note_bid(bidders: Bidders, run: int, value: float, bid: float) -> None:
    sums = bidders.curve[run, int(min(value * bidders.bins_per_value, _VALUE_BINS - 1.0))]
    sums[0] += 1.0
    sums[1] += value
    sums[2] += bid


class Auction(SmoothGame):
    """Bidders who each have one value. Subclasses with several override `wanted`, `goods` and `given`."""

    grid_key: ClassVar[str] = "bids"

    size: Annotated[Count, Field(le=MOST_BIDDERS)] | None = None
    values: Numbers
    """One for each seat, which its newcomers keep, or a distribution."""
    overbidding: bool = False

    @pydantic.model_validator(mode="before")
    @classmethod
    def _size_beside_distribution(cls, given: Any) -> Any:
        values = given.get("values")
        if isinstance(values, Mapping) and "size" in values and "size" not in given:
            return given | {"size": values["size"], "values": {key: values[key] for key in values if key != "size"}}
        return given

    @pydantic.model_validator(mode="after")
    def _check_bidders(self) -> Self:
        if self.size is None and (self.is_drawn or self.values.ndim == 0):
            raise SettingError("size", "this key is required unless values lists every bidder")
        with under("values"):
            if not self.is_drawn and self.size not in (None, len(self.given)):
                raise InputError(f"must have an entry for each of size = {self.size} bidders; got {len(self.given)}")
            if self.is_redrawn:
                self.check_redraw()
            _ = self.given
        with under(self.grid_key):
            _ = self.grid
        return self

    def check_redraw(self) -> None:
        if not 0 < len(self.values.source.cumulative) <= _MOST_CONTEXTS:
            wanted = f"a finite set of at most {_MOST_CONTEXTS:,}, such as {{ uniform = [0, 1], count = 21 }}"
            raise SettingError("redraw", f"each value has its own learner, so this needs {wanted}")

    @property
    def is_drawn(self) -> bool:
        return isinstance(self.values, Draw)

    @property
    def is_redrawn(self) -> bool:
        return self.is_drawn and self.values.redraw

    @property
    def seats(self) -> int:
        return self.size or len(self.given)

    @property
    def wanted(self) -> int:
        return 1

    @property
    def goods(self) -> int:
        return 0

    @functools.cached_property
    def given(self) -> Floats:
        """Types by seat; none if they are drawn."""
        if self.is_drawn:
            return np.zeros((0, 1))
        if self.values.ndim > 1 or not self.values.size:
            raise InputError(f"must be a list with one number for each bidder; got shape {self.values.shape}")
        return np.full((self.size or 0, 1), self.values) if self.values.ndim == 0 else self.values[:, None]

    @property
    def high_value(self) -> float:
        return float(self.values.high if self.is_drawn else self.values.max()) or 1.0

    @property
    def high_bid(self) -> float:
        """Where the grid ends unless the user says."""
        return self.high_value

    @functools.cached_property
    def grid(self) -> Floats:
        bids = getattr(self, self.grid_key)
        return bids.numbers(self.high_bid) if isinstance(bids, Steps) else bids

    @property
    def terms(self) -> tuple[float, float]:
        """The rule's number and the reserve."""
        return 0, 0.0

    def count_bids(self, values: Floats) -> Ints:
        """How many bids each of these values allows."""
        grid = grid_of(self.grid)
        distinct, places = np.unique(values, return_inverse=True)
        counts = [len(grid.bids) if self.overbidding else bids_up_to(grid, value) for value in distinct]
        return np.array(counts)[places].reshape(values.shape)

    def plan_with(self, most_actions: int, series: tuple[str, ...] = SERIES, **traits: Any) -> Plan:
        contexts = len(self.values.source.points) if self.is_redrawn else 1
        return Plan(self.seats, most_actions, contexts=contexts, series=series, self_contained=True, **traits)

    def plan_of_bids(self, all_on_menu: bool = False, **traits: Any) -> Plan:
        """The plan of a game whose actions are the bids themselves."""
        count, names = len(self.grid), [f"{bid:g}" for bid in self.grid]
        fixed = None if self.is_drawn else np.maximum(self.count_bids(self.given[:, 0]), 1).tolist()
        actions = count if self.overbidding or all_on_menu else fixed
        return self.plan_with(count, actions=actions, action_names=self.names(count, lambda seat: names), **traits)

    def names(self, most_actions: int, of_seat: Callable[[int], Sequence[str]]) -> list[Sequence[str]]:
        """Each seat's names for its actions, in a game small enough to show them."""
        return list(map(of_seat, range(self.seats))) if self.seats * most_actions <= _MOST_NAMES else []

    def seat_bidders(self, setup: Setup) -> Bidders:
        return Bidders(
            types=np.zeros((self.seats, setup.runs, self.given.shape[1])),
            changed=np.ones((self.seats, setup.runs), dtype=np.bool_),
            stale=np.ones(setup.runs, dtype=np.bool_),
            given=np.array(self.given),
            source=source_of(self.values),
            wants=self.wanted,
            goods=self.goods,
            grid=grid_of(self.grid),
            overbidding=int(self.overbidding),
            terms=np.array(self.terms, dtype=np.float64),
            curve=np.zeros((setup.runs, _VALUE_BINS, 3)),
            bins_per_value=(_VALUE_BINS - 0.5) / self.high_value,
        )

    def read_type(self, value: Any) -> Floats:
        if self.is_redrawn:
            raise InputError("these bidders' values are redrawn each round, so a newcomer has no value of its own")
        number = amounts(value)
        if number.size != 1:
            raise InputError(f"must be one number, the newcomer's value; got {value!r}")
        return self.within_grid(number.reshape(1))

    def within_grid(self, values: Floats) -> Floats:
        """Refuse a newcomer whose bids a default grid, made for the game's own values, would cut short."""
        bids = getattr(self, "bids", None)
        if isinstance(bids, Steps) and bids.high is None and values.max() > self.high_value:
            raise InputError(
                f"a value of {values.max():g} is above the {self.high_value:g} for which the bids were made; "
                "give game.bids as a list, or as { count = 21, high = ... }"
            )
        return values

    def table(self) -> PayoffTable:
        if self.is_drawn:
            raise InputError("values: drawn values have no single table of payoffs; list each bidder's own")
        return tabulate(self)

    def require_safe_bid(self, losers_pay: bool = False) -> None:
        """Smoothness needs an action that never loses money."""
        if self.grid[0] > 0 and (self.overbidding or losers_pay):
            raise SettingError(self.grid_key, f"must start at 0 for these bidders to be safe; got {self.grid[0]:g}")

    def smoothness_of_bids(self, several_slots: bool, deviate: Any, appraise: Any) -> Smoothness:
        """The constants of a rule under which bids compete for slots or units."""
        rule = int(self.terms[RULE])
        shape, pays_bid = deviation_shape(rule, several_slots), rule in (FIRST_PRICE, ALL_PAY)
        self.require_safe_bid(losers_pay=rule == ALL_PAY)
        if not pays_bid:
            self.require_no_overbidding()
        lambda_, bid = _DEVIATIONS[shape]
        words = f"bid {bid} on one's share, where v is its value and U is uniform on [0, 1], rounded down to the grid"
        return Smoothness(lambda_, 1.0, "revenue" if pays_bid else "value", words, deviate, appraise)

    def require_no_overbidding(self) -> None:
        if self.overbidding:
            raise SettingError("overbidding", "this rule guarantees nothing if bids can exceed values; set it to false")


@dataclass(kw_only=True)
class AuctionSession(SmoothSession):
    game: Any
    sales: Floats | None = None
    """By run and slot or good: the units sold and the money paid for them, summed over rounds."""
    sold_by: str = "item"
    measured_rounds: int = 1

    @classmethod
    def start_with(cls, game: Auction, setup: Setup, data: Any, **parts: Any) -> Self:
        parts.setdefault("arrive", arrive)
        return cls(
            game=game,
            data=data,
            drift=drift if game.is_drawn and not game.is_redrawn else None,
            context=redraw if game.is_redrawn else None,
            types=data.bidders.types,
            types_vary=True,
            measured_rounds=setup.rounds - setup.warmup,
            **parts,
        )

    @property
    def labels(self) -> int:
        """How many of a type's entries name goods. A newcomer copies only a bidder who wants the same ones."""
        return self.data.bidders.types.shape[2] - self.game.wanted

    def assign(self, seats: Ints, runs: Ints, types: NDArray[Any]) -> None:
        super().assign(seats, runs, types)
        self.data.bidders.changed[seats, runs] = self.data.bidders.stale[runs] = True

    def change(self, game: Any, round: int) -> None:
        self.data.bidders.terms[:] = game.terms
        self.data.bidders.stale.fill(True)

    def start_measuring(self) -> None:
        self.data.bidders.curve.fill(0.0)
        if self.sales is not None:
            self.sales.fill(0.0)

    def finish(self) -> Mapping[str, Variable]:
        curve, by_value = self.data.bidders.curve, ("run", "value_bin")
        means = curve / np.maximum(curve[..., :1], 1.0)
        arrays = {"bid_count": (by_value, curve[..., 0]), "bid_value": (by_value, means[..., 1])}
        arrays["bid_mean"] = by_value, means[..., 2]
        if self.sales is not None:
            for place, name in enumerate(("sold", "takings")):
                arrays[name] = ("run", self.sold_by), self.sales[..., place] / self.measured_rounds
        return arrays
