"""What every auction's session does: seat newcomers, follow events, and report bids and sales."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from hedgerow.games.auctions.auction import Auction
from hedgerow.games.auctions.bidders import arrive, drift, redraw
from hedgerow.games.base import Setup, Variable
from hedgerow.games.smoothness import SmoothSession
from hedgerow.numerics.arrays import Floats, Ints


@dataclass(kw_only=True)
class AuctionSession(SmoothSession):
    game: Any
    sales: Floats | None = None
    """By run and slot or good: the units sold and the money paid for them, summed over rounds."""
    sold_by: str = "item"
    warmup: int = 0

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
            warmup=setup.warmup,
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

    def finish(self, played: int) -> Mapping[str, Variable]:
        curve, by_value = self.data.bidders.curve, ("run", "value_bin")
        means = curve / np.maximum(curve[..., :1], 1.0)
        arrays = {"bid_count": (by_value, curve[..., 0]), "bid_value": (by_value, means[..., 1])}
        arrays["bid_mean"] = by_value, means[..., 2]
        if self.sales is not None:
            for place, name in enumerate(("sold", "takings")):
                arrays[name] = ("run", self.sold_by), self.sales[..., place] / (played - self.warmup)
        return arrays
