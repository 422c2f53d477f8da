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

from hedgerow._numba.compile import inline
from hedgerow._numba.packs import ZERO, exp, minimum, packs, total, where
from hedgerow.core.learner import Player
from hedgerow.learners.ranges import RANGE
from hedgerow.numerics.arrays import Floats

ESTIMATES = (*RANGE, "usual_loss", "gaps")
"""The recent mean of the highest payoff less what was earned, and the summed mixability gaps."""


@inline
def tuned_rate(me: Player, complexity: float) -> float:
    """AdaHedge's rate, kept finite by the range's width. Zero while that is only rounding."""
    width = me.most - me.least
    return complexity / (me.gaps + width) if width > me.noise else 0.0


@inline
def _estimates(me: Player, rate: float) -> tuple[float, float, float]:
    """A guess is -min(usual loss, slack * probability). Returns the slack, the played action's estimate less its
    guess, and the mean estimate."""
    usual, chance = me.usual_loss, me.strategy[me.action]
    slack = max(1.0 / rate - usual, 0.0)
    surprise, losses = me.earned - me.most + min(usual, slack * chance), 0.0
    for k in packs(me.strategy):
        losses = losses + me.strategy[k] * minimum(slack * me.strategy[k], usual)
    return slack, surprise / chance, surprise - total(losses)


@inline
def add_estimates(me: Player, rate: float, scores: Floats) -> None:
    """Add each estimate less their mean, so that an unavailable action neither gains nor loses."""
    if rate > 0.0:
        slack, correction, mean = _estimates(me, rate)
        for k in packs(scores):
            loss = minimum(slack * me.strategy[k], me.usual_loss)
            scores[k] -= where(me.available[k], loss + mean, 0.0)
        scores[me.action] += correction


@inline
def tilt(me: Player, rate: float) -> None:
    """Multiply the strategy by exp(rate * estimate), and bring the usual loss and the gaps up to date."""
    usual = me.usual_loss
    if rate > 0.0:
        slack, correction, mean = _estimates(me, rate)
        for k in packs(me.strategy):
            me.strategy[k] *= exp(-rate * minimum(slack * me.strategy[k], usual))
        me.strategy[me.action] *= math.exp(rate * correction)
        sums = ZERO
        for k in packs(me.strategy):
            sums = sums + me.strategy[k]
        me.gaps += max(math.log(total(sums)) / rate - mean, 0.0)
    me.usual_loss += (me.most - me.earned - usual) / math.sqrt(me.age + 1.0)
