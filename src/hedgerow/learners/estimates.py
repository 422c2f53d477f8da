"""Estimates of every action's payoff from the one that was earned, and a rate tuned to their noise.

An action's estimate is a guess, plus (earned - guess) / probability if it was played. That is unbiased whatever the
guess, and least noisy if the guess is near the usual payoff. But exponential weights need rate * estimate <= 1, or an
unlucky action may never be tried again. So the guess rises from the usual payoff to the highest as probability falls.
Guesses and estimates are counted from the highest payoff.

With payoffs in [0, 1], a round's mixability gap is at most 2, and in expectation at most (e - 2) d times the rate.
So at the rate C / (1 + gaps), the gaps of T rounds sum in expectation to at most sqrt(2 (e - 2) C d T). Regret is at
most 2 (1 + gaps) plus the rounds explored for `exp3`, and about (k + 2) (1 + gaps) over k switches for `exp3-s`.
"""

import math

from hedgerow.learners.base import Player
from hedgerow.learners.ranges import HIGH, LOW, RANGE_NUMBERS
from hedgerow.numerics.arrays import Floats
from hedgerow.numerics.compile import inline
from hedgerow.numerics.packs import exp, minimum, packs, spread, total, where

USUAL_LOSS, GAPS, ESTIMATE_NUMBERS = range(RANGE_NUMBERS, RANGE_NUMBERS + 3)
"""The recent mean of the highest payoff less what was earned, and the summed mixability gaps."""


@inline
def tuned_rate(me: Player, complexity: float) -> float:
    """AdaHedge's rate, kept finite by the range's width. Zero while that is only rounding."""
    width = me.numbers[HIGH] - me.numbers[LOW]
    return complexity / (me.numbers[GAPS] + width) if width > me.noise else 0.0


@inline
def _estimates(me: Player, rate: float) -> tuple[float, float, float]:
    """A guess is -min(usual loss, slack * probability). Returns the slack, the played action's estimate less its
    guess, and the mean estimate."""
    usual, chance = me.numbers[USUAL_LOSS], me.strategy[me.action]
    slack = max(1.0 / rate - usual, 0.0)
    surprise, losses = me.earned - me.numbers[HIGH] + min(usual, slack * chance), spread(0.0)
    for k in packs(me.strategy):
        losses = losses + me.strategy[k] * minimum(slack * me.strategy[k], spread(usual))
    return slack, surprise / chance, surprise - total(losses)


@inline
def add_estimates(me: Player, rate: float, scores: Floats) -> None:
    """Add each estimate less their mean, so that an unavailable action neither gains nor loses."""
    if rate > 0.0:
        slack, correction, mean = _estimates(me, rate)
        for k in packs(scores):
            loss = minimum(slack * me.strategy[k], spread(me.numbers[USUAL_LOSS]))
            scores[k] -= where(me.available[k], loss + mean, 0.0)
        scores[me.action] += correction


@inline
def tilt(me: Player, rate: float) -> None:
    """Multiply the strategy by exp(rate * estimate), and bring the usual loss and the gaps up to date."""
    usual = me.numbers[USUAL_LOSS]
    if rate > 0.0:
        slack, correction, mean = _estimates(me, rate)
        for k in packs(me.strategy):
            me.strategy[k] *= exp(-rate * minimum(slack * me.strategy[k], spread(usual)))
        me.strategy[me.action] *= math.exp(rate * correction)
        sums = spread(0.0)
        for k in packs(me.strategy):
            sums = sums + me.strategy[k]
        me.numbers[GAPS] += max(math.log(total(sums)) / rate - mean, 0.0)
    me.numbers[USUAL_LOSS] += (me.numbers[HIGH] - me.earned - usual) / math.sqrt(me.age + 1.0)
