"""What every auction's state does: seat newcomers, follow events, and report bids and sales."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from hedgerow.core.game import Setup, Variable
from hedgerow.games.auctions.auction import Auction
from hedgerow.games.auctions.bidders import arrive, drift, redraw
from hedgerow.games.auctions.pricing import TIE
from hedgerow.numerics.arrays import Flags, Floats, Ints
from hedgerow.stability.smoothness import SmoothState


def moved(weights: Floats, places: Ints, width: int) -> Floats:
    """Each row's weights, added up at their new places."""
    sums = np.zeros((len(weights), width))
    np.add.at(sums, (np.arange(len(weights))[:, None], places), weights)
    return sums


def curve_arrays(curve: Floats, axes: tuple[str, ...], prefix: str = "") -> dict[str, Variable]:
    means = curve / np.maximum(curve[..., :1], 1.0)
    columns = {"bid_count": curve[..., 0], "bid_value": means[..., 1], "bid_mean": means[..., 2]}
    return {prefix + name: (axes, column) for name, column in columns.items()}


@dataclass(kw_only=True)
class AuctionState(SmoothState):
    game: Any
    sales: Floats | None = None
    """By run and slot or good: the units sold and the money paid for them, summed over rounds."""
    sold_by: str = "item"
    warmup: int = 0

    @classmethod
    def start_with(cls, game: Auction, setup: Setup, data: Any, **parts: Any) -> Self:
        parts = {"arrive": arrive, "context": redraw if game.is_redrawn else None, "drift": drift} | parts
        parts |= {} if game.is_drawn and not game.is_redrawn else {"drift": None}
        return cls(
            game=game,
            data=data,
            types=data.bidders.types,
            types_vary=True,
            warmup=setup.warmup,
            **parts,
        )

    @property
    def labels(self) -> int:
        """How many of a type's entries name goods. A newcomer copies only a bidder who wants the same ones."""
        return self.data.bidders.types.shape[2] - self.game.wanted

    def can_take_over(self, same_type: Flags) -> Flags:
        """Values redrawn from one distribution make all bidders alike, and other varying values make none so. Among
        several goods, a twin would keep bidding against its model."""
        alike = np.full_like(same_type, len(self.game.draws) == 1) if self.game.is_redrawn else same_type
        return alike & (self.game.goods <= 1)

    def same_shares(self, theirs: Floats, mine: Floats) -> Ints:
        """By pair of values and by bid at the first: the bid at the second that is about the same share of it."""
        bids = self.data.bidders.grid.bids
        if not self.game.overbidding:
            # The highest open bid stands for the value, so that a truthful bid stays truthful.
            theirs, mine = (
                bids[np.maximum(np.searchsorted(bids, each * (1 + TIE), "right") - 1, 0)] for each in (theirs, mine)
            )
        wanted = np.outer(mine / np.where(theirs > 0, theirs, np.inf), bids)
        return np.searchsorted((bids[1:] + bids[:-1]) / 2, wanted)

    def translate(self, seats: Ints, runs: Ints, models: Ints, strategies: Floats) -> Floats:
        """The strategies of the bidders in the seats `models`, as those in `seats` would play them."""
        if self.game.grid_key == "fractions":
            return strategies
        values = self.data.bidders.types[..., 0]
        places = self.same_shares(values[models, runs], values[seats, runs])
        return moved(strategies[:, : places.shape[1]], places, strategies.shape[1])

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

    def finish(self, played: int) -> Mapping[str, Variable]:
        arrays = curve_arrays(self.data.bidders.curve, ("run", "value_bin"))
        if self.sales is not None:
            for place, name in enumerate(("sold", "takings")):
                arrays[name] = ("run", self.sold_by), self.sales[..., place] / (played - self.warmup)
        return arrays
