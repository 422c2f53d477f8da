"""Low regret on each of several chosen sets of rounds."""

import math
from typing import NamedTuple, Self

import numpy as np
import pydantic

from hedgerow.learners.base import Memory, Player, Situation, or_tuned
from hedgerow.learners.ranges import HIGH, LOW, RANGE_NUMBERS, Ranged, cover_payoffs, per_range
from hedgerow.learners.regrets import mean_payoff
from hedgerow.numerics.arrays import Floats
from hedgerow.numerics.compile import inline
from hedgerow.numerics.packs import exp, packs, where
from hedgerow.numerics.rows import fill, highest, normalise
from hedgerow.settings import Count, FiniteArray, Positive, SettingError

_EIGHTHS = np.vstack([np.eye(parts).repeat(8 // parts, axis=1) for parts in (1, 2, 4, 8)])


class Calendar(NamedTuple):
    selections: Floats
    stretch: int
    learning_rate: float
    low: float
    high: float


@inline
def _rate(tuning: Calendar, me: Player) -> float:
    if not math.isnan(tuning.learning_rate):
        return tuning.learning_rate
    return math.sqrt(math.log(len(tuning.selections) * me.choices) / (2.0 * (me.age + 1.0))) * per_range(me)


@inline
def _column(tuning: Calendar, me: Player) -> int:
    return me.round // tuning.stretch % tuning.selections.shape[1]


class TimeSelection(Ranged):
    """Blum and Mansour's rule for time selection functions: low regret on the rounds that each of them weighs.

    With M selections I, d actions, losses l in [0, 1], its own loss h and beta = exp(-rate), it keeps G = sum of
    I (beta h - l) for each selection and action, and plays in proportion to the sum of I beta^-G. Then beta sum(I h)
    is at most sum(I l) + ln(M d) / rate. With the default rate sqrt(ln(M d) / (2 t)), each selection's regret over T
    rounds is at most 2.83 sqrt(T ln(M d)).
    """

    name = "time-selection"

    selections: FiniteArray | None = None
    """Rows of weights from 0 to 1, each repeated for ever: [[1, 0], [0, 1]] selects the even and the odd rounds. By
    default the whole run, its halves, its quarters and its eighths."""
    stretch: Count | None = None
    """How many rounds each column lasts: 1 for given selections, and otherwise an eighth of the horizon."""
    learning_rate: Positive | None = None
    """Multiplies payoffs in the game's own units. Without it the rule tunes itself."""

    @pydantic.model_validator(mode="after")
    def _are_weights(self) -> Self:
        given = self.selections
        if given is not None and not (given.ndim == 2 and given.size and 0 <= given.min() <= given.max() <= 1):
            raise SettingError("selections", f"must be rows of numbers from 0 to 1; got {given}")
        return self

    def memory(self, situation: Situation) -> Memory:
        return Memory(len(_EIGHTHS if self.selections is None else self.selections), RANGE_NUMBERS)

    def prepare(self, situation: Situation) -> Calendar:
        selections, stretch = self.selections, self.stretch or 1
        if selections is None:
            if self.stretch is None and situation.horizon is None:
                raise SettingError("selections", "time-selection needs either selections or a horizon")
            selections, stretch = _EIGHTHS, self.stretch or -(-(situation.horizon or 1) // 8)
        return Calendar(selections, min(stretch, 2**62), or_tuned(self.learning_rate), *self.stated_range)

    @staticmethod
    @inline
    def offer(tuning: Calendar, me: Player) -> None:
        rate, column, top = _rate(tuning, me), _column(tuning, me), -math.inf
        for selection in range(len(me.rows)):
            if tuning.selections[selection, column] > 0.0:
                top = max(top, highest(me.rows[selection], me.available))
        fill(me.strategy, 0.0)
        for selection in range(len(me.rows)):
            weight, sums = tuning.selections[selection, column], me.rows[selection]
            if weight > 0.0:
                for k in packs(sums):
                    me.strategy[k] += weight * exp(rate * (sums[k] - top))
        normalise(me.strategy, me.available, me.strategy)

    @staticmethod
    @inline
    def learn(tuning: Calendar, me: Player) -> None:
        cover_payoffs(tuning, me)
        high, column = me.numbers[HIGH], _column(tuning, me)
        shrunk_loss = math.exp(-_rate(tuning, me) * (high - me.numbers[LOW])) * (high - mean_payoff(me))
        for selection in range(len(me.rows)):
            weight, sums = tuning.selections[selection, column], me.rows[selection]
            if weight > 0.0:
                for k in packs(sums):
                    sums[k] += where(me.available[k], weight * (shrunk_loss - (high - me.payoffs[k])), 0.0)
