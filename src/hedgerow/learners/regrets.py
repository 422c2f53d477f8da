"""One round's regrets, as most full-information rules use them."""

import math
from typing import Any

from hedgerow._numba.compile import inline
from hedgerow._numba.packs import packs, where
from hedgerow.core.learner import Player
from hedgerow.numerics.arrays import Floats
from hedgerow.numerics.rows import dot, highest, lowest


@inline
def mean_payoff(me: Player) -> float:
    """What the mixed strategy would earn on average this round."""
    return dot(me.strategy, me.payoffs)


@inline
def regrets(me: Player, k: Any, mean: float) -> Floats:
    """One pack of payoffs less `mean`. An unavailable action has no regret."""
    return where(me.available[k], me.payoffs[k] - mean, 0.0)


@inline
def add_gains(me: Player, scores: Floats) -> None:
    """Add each payoff less what was earned. That keeps sums small, and stands still for an unavailable action."""
    for k in packs(scores):
        scores[k] += me.payoffs[k] - me.earned


@inline
def payoff_span(me: Player) -> float:
    """The best payoff less the worst, or zero where that is only rounding."""
    span = highest(me.payoffs, me.available) - lowest(me.payoffs, me.available)
    return where(span > me.noise, span, 0.0)


@inline
def inverse_root(squares: float) -> float:
    """1 / sqrt(squares), or zero while there are none."""
    return where(squares > 0.0, 1.0 / math.sqrt(where(squares > 0.0, squares, 1.0)), 0.0)
