"""Rules that see only the payoff they earned."""

import math
from typing import Any, NamedTuple

import pydantic

from hedgerow.learners.base import Player, Situation, or_tuned
from hedgerow.learners.hedge import ExponentialWeights, keep_start, play_scores
from hedgerow.numerics.compile import inline
from hedgerow.numerics.packs import packs, where
from hedgerow.settings import Number, SettingError

_LOW, _HIGH = range(2)


class Ranged(NamedTuple):
    learning_rate: float
    low: float
    high: float


@inline
def widen_range(tuning: Any, me: Player) -> None:
    """Keep in the first two numbers the stated payoff range, stretched to cover all that was earned."""
    if me.age == 0:
        low, high = (me.low, me.high) if math.isnan(tuning.low) else (tuning.low, tuning.high)
        me.numbers[_LOW], me.numbers[_HIGH] = (me.earned, me.earned) if math.isnan(low) else (low, high)
    me.numbers[_LOW], me.numbers[_HIGH] = min(me.numbers[_LOW], me.earned), max(me.numbers[_HIGH], me.earned)


@inline
def range_width(me: Player) -> float:
    width = me.numbers[_HIGH] - me.numbers[_LOW]
    return width if width > me.noise else 0.0


@inline
def _rate(tuning: Ranged, me: Player, rounds: int) -> float:
    """The rate in the game's units."""
    if not math.isnan(tuning.learning_rate):
        return tuning.learning_rate
    width = range_width(me)
    return math.sqrt(math.log(me.choices) / (me.choices * rounds)) / width if width > 0.0 else 0.0


class Exp3IX(ExponentialWeights):
    """Hedge on importance-weighted losses with implicit exploration: loss / (probability + rate / 2).

    With d actions, payoffs in a known range of width 1 and the default rate sqrt(ln(d) / (d t)), regret over T
    rounds is at most 4 sqrt(d T ln d) + (2 sqrt(d T / ln d) + 1) ln(2 / delta) with probability 1 - delta.
    """

    name = "exp3-ix"
    feedback = ("bandit", "full")
    numbers = 2

    payoff_range: tuple[Number, Number] | None = None
    """By default the game's, or where it states none, the range of the player's own payoffs so far."""

    @pydantic.model_validator(mode="after")
    def _range_rises(self) -> "Exp3IX":
        if self.payoff_range and self.payoff_range[0] >= self.payoff_range[1]:
            raise SettingError("payoff_range", f"must be [low, high] with low < high; got {list(self.payoff_range)}")
        return self

    def prepare(self, situation: Situation) -> Ranged:
        low, high = self.payoff_range or (math.nan, math.nan)
        return Ranged(or_tuned(self.learning_rate), float(low), float(high))

    @staticmethod
    @inline
    def begin(tuning: Ranged, me: Player) -> None:
        keep_start(me, 1)

    @staticmethod
    @inline
    def offer(tuning: Ranged, me: Player) -> None:
        play_scores(me, me.rows[0], _rate(tuning, me, me.age + 1), 1)

    @staticmethod
    @inline
    def learn(tuning: Ranged, me: Player) -> None:
        widen_range(tuning, me)
        scores, chance = me.rows[0], me.strategy[me.action]
        exploration = 0.5 * _rate(tuning, me, me.age + 1) * range_width(me)
        estimate = (me.numbers[_HIGH] - me.earned) / (chance + exploration)
        # Scores are regrets rather than losses, so that an action that was unavailable gains nothing by it.
        for k in packs(scores):
            scores[k] += where(me.available[k], chance * estimate, 0.0)
        scores[me.action] -= estimate
