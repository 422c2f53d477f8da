"""The grid of bids, and random bids rounded down onto it."""

import math
import reprlib
from collections.abc import Mapping
from typing import Annotated, Any, NamedTuple

import numpy as np
from pydantic import AliasChoices, BeforeValidator, Field

from hedgerow._numba.compile import inline
from hedgerow.errors import InputError
from hedgerow.games.auctions.pricing import ALL_PAY, FIRST_PRICE, SECOND_PRICE, TIE
from hedgerow.numerics.arrays import Floats
from hedgerow.settings import Integer, NonNegative, Positive, SettingError, Settings, amounts

MOST_BIDS = 100_000
_USUAL_BIDS = 21


class Steps(Settings):
    """Evenly spaced numbers, by their `count` or their `step`."""

    count: Annotated[Integer, Field(ge=2, le=MOST_BIDS)] | None = None
    """How many numbers there are."""
    step: Positive | None = None
    """The distance between them."""
    low: NonNegative = Field(default=0.0, validation_alias=AliasChoices("low", "min", "from", "start"))
    """The first."""
    high: Positive | None = Field(default=None, validation_alias=AliasChoices("high", "max", "to", "stop"))
    """The last. By default the highest value."""
    also: list[NonNegative] = []
    """Further numbers to put among the steps of a grid of bids."""

    def numbers(self, usual_high: float) -> Floats:
        high = self.high or usual_high
        if self.count and self.step:
            raise SettingError("step", "give either count or step, and not both")
        if high <= self.low:
            raise SettingError("high", f"must be above low ({self.low:g}); got {high:g}")
        if self.step is None:
            even = np.linspace(self.low, high, self.count or _USUAL_BIDS)
        elif 1 - 1e-9 <= (steps := (high - self.low) / self.step) < MOST_BIDS:
            even = self.low + self.step * np.arange(int(steps + 1e-9) + 1)
        else:
            span = f"from {self.low:g} to {high:g}"
            raise SettingError("step", f"must give 2 to {MOST_BIDS:,} numbers {span}; got {self.step:g}")
        return np.array([float(f"{number:.15g}") for number in even])


def _read_bids(given: Any) -> Steps | Floats:
    if isinstance(given, Steps | Mapping):
        return given if isinstance(given, Steps) else Steps(**given)
    grid = amounts(given)
    if grid.ndim == 0:
        return Steps(count=int(grid)) if grid == int(grid) else Steps(step=float(grid))
    if grid.ndim > 1 or not 0 < len(grid) <= MOST_BIDS:
        wanted = f"a list of 1 to {MOST_BIDS:,} numbers, a count such as 21 or a step such as 0.05"
        raise InputError(f"must be {wanted}; got {reprlib.repr(given)}")
    for place in np.flatnonzero(np.diff(grid) <= 4 * TIE * grid[1:]):
        raise InputError(f"must rise from each number to the next; got {grid[place]:g} and then {grid[place + 1]:g}")
    return grid


Bids = Annotated[Any, BeforeValidator(_read_bids)]


class Grid(NamedTuple):
    bids: Floats
    gaps: Floats
    """The widest step on the way from 0 up to each bid."""


def grid_of(bids: Floats) -> Grid:
    return Grid(np.array(bids), np.maximum.accumulate(np.diff(np.maximum(bids, 0.0), prepend=0.0)))


@inline
def bids_up_to(grid: Grid, limit: float) -> int:
    """How many bids are at most `limit`, give or take rounding."""
    low, high, limit = 0, len(grid.bids), limit + TIE * abs(limit)
    while low < high:
        middle = (low + high) >> 1
        if grid.bids[middle] <= limit:
            low = middle + 1
        else:
            high = middle
    return low


TRUTHFUL, EVEN = -1.0, 0.0
"""Shapes of a random bid for a value v: v itself, or v U with U uniform on [0, 1]. Shape n > 0 is v (1 - e^(-n U))."""


@inline
def deviation_shape(rule: int, several_slots: bool) -> float:
    if rule == ALL_PAY:
        return EVEN
    return 1.0 if rule == FIRST_PRICE or (rule == SECOND_PRICE and several_slots) else TRUTHFUL


@inline
def _highest(shape: float, value: float) -> float:
    return value * (1.0 - math.exp(-shape)) if shape > 0.0 else value


@inline
def add_random_bid(grid: Grid, shape: float, value: float, strategy: Floats, first: int) -> None:
    """Add the chance of each bid, rounded down, to `strategy` from `first` on. The lowest bid takes what is below."""
    last, below = max(bids_up_to(grid, _highest(shape, value)) - 1, 0), 0.0
    if shape != TRUTHFUL and value > 0.0:
        for level in range(last):
            part = min(max(grid.bids[level + 1] / value, 0.0), 1.0)
            reached = part if shape == EVEN else min(-math.log(max(1.0 - part, 1e-300)) / shape, 1.0)
            strategy[first + level] += reached - below
            below = reached
    strategy[first + last] += 1.0 - below


@inline
def rounding_loss(grid: Grid, shape: float, value: float) -> float:
    """The most by which rounding down lowers that random bid."""
    highest = _highest(shape, value)
    count = bids_up_to(grid, highest)
    return max(grid.gaps[count - 1], highest - grid.bids[count - 1]) if count else max(highest, 0.0)
