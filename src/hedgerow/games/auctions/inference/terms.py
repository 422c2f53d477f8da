"""What a log does not say about itself: the auction's rules, and how to read and estimate."""

from typing import Annotated, Any, Literal, Self

import numpy as np
import pydantic
from pydantic import BeforeValidator, Field

from hedgerow.formats.times import DateOrder
from hedgerow.games.auctions.pricing import ALL_PAY, FIRST_PRICE, RULES, VCG, ClickRates, read_rule
from hedgerow.numerics.arrays import Floats
from hedgerow.settings import Count, Index, NonNegative, Positive, SettingError, Settings

_RULES = [name for name, rule in RULES.items() if rule != ALL_PAY]


def _words(given: Any) -> Any:
    entries = [given] if isinstance(given, str) else given
    if not isinstance(entries, list | tuple):
        return given
    return [word.strip().lower() for entry in entries for word in str(entry).split(",")]


class Terms(Settings):
    rule: Annotated[str, BeforeValidator(lambda given: read_rule(given, _RULES))]
    """gsp, gfp, vcg, first-price or second-price."""
    click_rates: ClickRates | None = None
    """One slot by default, but GSP and GFP need them."""
    reserve: NonNegative | None = None
    """The least score that is accepted; in procurement, the highest bid."""
    procurement: bool = False
    """The lowest bid wins, and values are the sellers' costs."""
    tick: Positive | None = None
    """Bids can only be multiples of this."""
    columns: dict[str, Annotated[str, BeforeValidator(lambda header: header or "")]] = {}
    """The log's own header for a column, or "" to ignore that column."""
    drop: Annotated[list[Literal["missing", "repeated"]], BeforeValidator(_words)] = []
    """Faulty rows to leave out, which are otherwise refused."""
    dates: DateOrder | None = None
    """How to read dates such as 01/02/2024, where none of them shows it."""
    case: Literal["merge", "keep"] | None = None
    """Whether names that differ only in case are one bidder. By default they are where that is safe."""
    since: Any = None
    """Use only auctions from this time on."""
    until: Any = None
    """Use only auctions before this time."""
    windows: Annotated[Count, Field(le=1000)] = 1
    """Also estimate in this many stretches of time."""
    value_range: tuple[NonNegative, Positive] | None = None
    """The lowest and highest value to consider."""
    values: Literal["auto", "fixed", "varying"] = "auto"
    """Whether each bidder has one value, or a value for each bid. By default the log decides."""
    estimator: Literal["additive", "multiplicative", "quantal"] = "additive"
    """Which estimate is the value."""
    rationality: Positive | None = None
    """Quantal regret weighs each value by exp(-rationality * regret), where regret is money per auction."""
    bootstrap: Annotated[Index, Field(le=100_000)] | None = None
    """The number of resamples. By default 200 for a log of up to 200,000 rows, and none for a longer one."""
    seed: Index = 0
    """For the resamples."""

    @pydantic.model_validator(mode="after")
    def _check(self) -> Self:
        if self.click_rates is None and self.rule in ("gsp", "gfp"):
            raise SettingError("click_rates", f"{self.rule} needs each slot's click rate, such as 1,0.6; 1 is one slot")
        if self.procurement and self.rates.tolist() != [1.0]:
            raise SettingError("click_rates", "procurement awards one contract; leave them out")
        if self.procurement and self.reserve == 0:
            raise SettingError("reserve", "in procurement it is the highest bid accepted, so must be above 0; got 0")
        if self.value_range and self.value_range[0] >= self.value_range[1]:
            raise SettingError("value_range", f"must be a lowest and then a higher value; got {self.value_range}")
        if self.estimator == "quantal" and self.rationality is None:
            raise SettingError("rationality", "quantal regret needs it, in units of one over money per auction")
        if self.bootstrap and self.bootstrap < 40:
            raise SettingError("bootstrap", f"a 95% interval needs at least 40 resamples, or 0; got {self.bootstrap}")
        return self

    @property
    def rates(self) -> Floats:
        return np.ones(1) if self.click_rates is None else self.click_rates

    @property
    def pays_bid(self) -> bool:
        return RULES[self.rule] == FIRST_PRICE

    @property
    def is_truthful(self) -> bool:
        return RULES[self.rule] == VCG or not (self.pays_bid or self.rates[1:].any())
