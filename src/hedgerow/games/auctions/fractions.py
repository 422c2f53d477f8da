"""Settings of auctions in which an action scales all of a bidder's values by one fraction."""

from typing import Any, ClassVar, Self

import pydantic

from hedgerow.games.auctions.auction import Auction
from hedgerow.games.auctions.grid import Bids, Steps
from hedgerow.games.auctions.usual_bids import above_values
from hedgerow.numerics.arrays import Floats
from hedgerow.settings import SettingError

_EVEN_FRACTIONS = 11


class Scaled(Auction):
    grid_key: ClassVar[str] = "fractions"

    fractions: Bids = Steps()
    """The shares of its values that a bidder may bid. By default 0, 0.1, ..., 1, and up to 2 with overbidding."""

    @pydantic.model_validator(mode="before")
    @classmethod
    def _no_bids(cls, given: Any) -> Any:
        if "bids" in given:
            raise SettingError("bids", "these bidders bid a fraction of each value; give fractions, such as 11 or 0.1")
        return given

    @pydantic.model_validator(mode="after")
    def _check_fractions(self) -> Self:
        if self.grid[-1] > 1 and not self.overbidding:
            raise SettingError("fractions", f"must be at most 1 unless overbidding is true; got {self.grid[-1]:g}")
        return self

    @property
    def high_bid(self) -> float:
        return 1.0

    def usual_grid(self, bids: Steps) -> Floats:
        even = bids.with_settings(count=_EVEN_FRACTIONS).numbers(self.high_bid)
        return even if bids.high else above_values(even, self.reach)

    @property
    def reserve_bids(self) -> list[float]:
        """No one fraction meets the reserve for all values."""
        return []
