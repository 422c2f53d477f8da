"""Players who follow an agreed lottery for as long as it leaves them no regret."""

import math
from typing import NamedTuple

import numpy as np

from hedgerow.learners.base import Learner, Player, Situation
from hedgerow.learners.hedge import Hedge, Rate
from hedgerow.learners.regrets import add_gains, payoff_span
from hedgerow.numerics.arrays import Floats, Ints
from hedgerow.numerics.compile import inline
from hedgerow.numerics.rows import fill, highest
from hedgerow.numerics.streams import pick
from hedgerow.settings import SettingError

# Hedge keeps number 0.
_WIDEST_SPAN, _HAS_LEFT = 1, 2
_GOLDEN_FRACTION = 0x9E3779B97F4A7C15
_offer_as_hedge, _learn_as_hedge = Hedge.offer, Hedge.learn


class Lottery(NamedTuple):
    shares: Floats
    """Cumulative."""
    actions: Ints
    """By joint move and seat."""


@inline
def _follow(lottery: Lottery, me: Player) -> None:
    """Multiples of the golden ratio meet every share almost exactly, and need no memory that newcomers would lack."""
    draw = np.int64((np.uint64(me.round + 1) * np.uint64(_GOLDEN_FRACTION)) >> np.uint64(11)) * 2.0**-53
    fill(me.strategy, 0.0)
    me.strategy[lottery.actions[pick(lottery.shares, draw), me.seat]] = 1.0


class Coordinated(Learner):
    """Play one's part in the game's most profitable coarse correlated equilibrium, in an order that all know.

    A player whose regret after t rounds passes (2 + sqrt(t)) times its widest span of payoffs leaves for good and
    becomes Hedge. So it has no regret against anyone, and among its own kind it earns the agreed profit.
    """

    name = "coordinated"
    requires = ("agreement",)
    rows = 1
    numbers = 3

    def prepare(self, situation: Situation) -> Lottery:
        if self.start is not None:
            raise SettingError("start", "a coordinated player starts with the agreement; leave this out")
        agreement = situation.side["agreement"]
        return Lottery(np.cumsum(agreement[:, 0]), np.ascontiguousarray(agreement[:, 1:], dtype=np.int64))

    @staticmethod
    @inline
    def begin(lottery: Lottery, me: Player) -> None:
        _follow(lottery, me)

    @staticmethod
    @inline
    def offer(lottery: Lottery, me: Player) -> None:
        if me.numbers[_HAS_LEFT]:
            _offer_as_hedge(Rate(math.nan), me)
        else:
            _follow(lottery, me)

    @staticmethod
    @inline
    def learn(lottery: Lottery, me: Player) -> None:
        if me.numbers[_HAS_LEFT]:
            _learn_as_hedge(Rate(math.nan), me)
            return
        add_gains(me, me.rows[0])
        me.numbers[_WIDEST_SPAN] = max(me.numbers[_WIDEST_SPAN], payoff_span(me), me.noise)
        if highest(me.rows[0], me.available) > (2.0 + math.sqrt(me.age + 1)) * me.numbers[_WIDEST_SPAN]:
            me.numbers[_HAS_LEFT] = 1.0
            fill(me.rows[0], 0.0)
