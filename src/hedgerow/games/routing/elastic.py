"""Demand that falls as trips get dearer."""

from dataclasses import dataclass
from typing import Annotated, Any

import numpy as np
from pydantic import AfterValidator

from hedgerow.numerics.arrays import Flags, Floats, Ints
from hedgerow.settings import Number, Positive, Settings


def _size(value: float) -> float:
    if value == 0:
        raise ValueError("must not be 0; leave it out for trips that do not depend on their cost")
    return abs(value)


def _elasticity(value: float) -> float:
    if not 0.01 <= _size(value) <= 5:
        raise ValueError(f"must be from 0.01 to 5 in size, such as -0.3; got {value:g}")
    return value


Elasticity = Annotated[Number, AfterValidator(_elasticity)]


class DemandLine(Settings):
    """Trips are made until `intercept - slope * trips` falls to their cost."""

    intercept: Positive
    """The cost at which nobody travels."""
    slope: Annotated[Number, AfterValidator(_size)]
    """How much less each further trip is worth. Its sign is ignored."""


@dataclass(frozen=True, eq=False)
class DemandCurves:
    """What trips are worth, in units of cost, by the share s of a pair's possible trips that are worth more.

    With an `elasticity` e, that is `min(highest, lowest * s ** (-1 / e))`. Otherwise it is `highest * (1 - s)`.
    """

    highest: Floats
    """By pair. It is infinite where trips are made at any cost."""
    lowest: Floats
    elasticity: float = 0.0

    @property
    def responds(self) -> Flags:
        return np.isfinite(self.highest)

    def among(self, places: Ints, pairs: int) -> "DemandCurves":
        """These curves at `places` among more pairs, the rest of which have fixed demand."""
        highest, lowest = np.full(pairs, np.inf), np.zeros(pairs)
        highest[places], lowest[places] = self.highest, self.lowest
        return DemandCurves(highest, lowest, self.elasticity)

    def worth(self, share: Any, pairs: Any = slice(None)) -> Floats:
        """The most that the traveller at `share` would pay, and so what it loses by staying home."""
        highest = self.highest[pairs]
        with np.errstate(divide="ignore", invalid="ignore", over="ignore"):
            if self.elasticity:
                worth = np.minimum(highest, self.lowest[pairs] * np.power(share, -1 / self.elasticity))
            else:
                worth = highest * (1 - share)
        return np.where(np.isfinite(highest), worth, np.inf)

    def benefit(self, share: Any, pairs: Any = slice(None)) -> Floats:
        """The integral of `worth` from 0 to `share`, which is per possible trip. It is 0 where demand is fixed."""
        responds = self.responds[pairs]
        highest = np.where(responds, self.highest[pairs], 1.0)
        if not self.elasticity:
            return responds * highest * share * (1 - share / 2)
        lowest, power = np.where(responds, self.lowest[pairs], 1.0), 1 - 1 / self.elasticity
        knee = (lowest / highest) ** self.elasticity
        span = np.log(np.maximum(share / knee, 1))
        beyond = np.expm1(power * span) / power if power else span
        return responds * highest * (np.minimum(share, knee) + knee * beyond)

    def share(self, price: Floats, pairs: Any = slice(None)) -> Floats:
        """The share of possible trips that are made at a price."""
        highest = self.highest[pairs]
        with np.errstate(divide="ignore", invalid="ignore", over="ignore"):
            share = (self.lowest[pairs] / price) ** self.elasticity if self.elasticity else 1 - price / highest
        return np.where(np.isfinite(highest), np.where(price < highest, np.minimum(share, 1), 0), 1)
