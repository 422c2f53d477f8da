"""Follow the perturbed leader, with the exact chance that each action leads."""

import math
from typing import NamedTuple

import numpy as np

from hedgerow._numba.compile import inline
from hedgerow._numba.packs import PACK, exp, packs, padded, total, where
from hedgerow.core.learner import Learner, Player, Situation, or_tuned
from hedgerow.learners.regrets import add_gains, payoff_span
from hedgerow.numerics.arrays import Floats
from hedgerow.numerics.rows import fill, highest, normalise
from hedgerow.settings import Positive

# Exact up to 32 actions. Beyond, the integrand is cut where it falls below exp(-30), and the error is near 1e-13.
_MOST_NODES, _CUT = 16, 30.0


class Quadrature(NamedTuple):
    learning_rate: float
    nodes: Floats
    """Gauss-Legendre rules on [0, 1], a row for each number of packs."""
    weights: Floats


class FollowThePerturbedLeader(Learner):
    """Play the leader after adding fresh exponential noise of mean 1 / rate to each action's total payoff.

    The strategy holds the exact chance that each action leads, so it also serves under expected feedback and inside
    `blum-mansour`. With a rate r, d actions and payoffs that span b_t in round t, regret is at most
    (1 + ln d) / r + r V, where V sums the squares of b_t. Without one, r = sqrt((1 + ln d) / V) on the rounds so far,
    and regret is at most 3.42 sqrt(V (1 + ln d)).
    """

    name = "ftpl"
    rows = ("totals", "odds")
    numbers = ("squares",)

    learning_rate: Positive | None = None
    """One over the noise's mean, in the game's own units. Without it the rule tunes itself."""

    def prepare(self, situation: Situation) -> Quadrature:
        rules = np.zeros((2, _MOST_NODES // PACK + 1, _MOST_NODES))
        for count in range(PACK, _MOST_NODES + 1, PACK):
            nodes, weights = np.polynomial.legendre.leggauss(count)
            rules[:, count // PACK, :count] = (nodes + 1) / 2, weights
        return Quadrature(or_tuned(self.learning_rate), *rules)

    @staticmethod
    @inline
    def offer(tuning: Quadrature, me: Player) -> None:
        """With w = exp(rate * (score - top)), a leads with chance w_a * integral of prod_(b != a) (1 - w_b x)."""
        rate, scores, odds = tuning.learning_rate, me.totals, me.odds
        if math.isnan(rate):
            rate = math.sqrt((1.0 + math.log(me.choices)) / me.squares) if me.squares > 0.0 else 0.0
        top, sums = highest(scores, me.available), 0.0
        for k in packs(scores):
            odds[k] = where(me.available[k], exp(rate * (scores[k] - top)), 0.0)
            sums = sums + odds[k]
        reach, count = _CUT / max(total(sums) - 1.0, _CUT), min(padded((me.choices + 1) >> 1), _MOST_NODES)
        nodes, weights = tuning.nodes[count // PACK][:count], tuning.weights[count // PACK][:count]
        fill(me.strategy, 0.0)
        for k in packs(nodes):
            points, products = reach * nodes[k], weights[k]
            for action in range(len(odds)):
                products = products * (1.0 - odds[action] * points)
            for action in range(len(odds)):
                me.strategy[action] += odds[action] * total(products / (1.0 - odds[action] * points))
        normalise(me.strategy, me.available, me.strategy)

    @staticmethod
    @inline
    def learn(tuning: Quadrature, me: Player) -> None:
        span = payoff_span(me)
        if span > 0.0:
            me.squares += span * span
            add_gains(me, me.totals)
