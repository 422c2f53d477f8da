"""A creature of habit, as day-to-day models of traffic describe one."""

import math
from typing import Annotated, NamedTuple

from pydantic import Field

from hedgerow._numba.compile import inline
from hedgerow.core.learner import Learner, Player, Situation, or_tuned
from hedgerow.numerics.rows import copy, highest, normalise
from hedgerow.settings import Number, Positive

Fraction = Annotated[Number, Field(ge=0, lt=1)]
_SHARPNESS = 12.0
_LEAST_APPEAL, _LARGEST_EXPONENT = 1e-3, 600.0


class Habits(NamedTuple):
    memory: float
    reconsider: float
    indifference: float
    precision: float
    explores: bool


@inline
def _looks(tuning: Habits, me: Player, action: int, best: float, rate: float) -> float:
    """The logarithm of an action's weight. Only one who cannot learn of it otherwise tries an unknown action."""
    if me.known[action]:
        return rate * (me.perceived[action] - best)
    # The start's verdict on it stands only while the known actions are as good as the first round was.
    return min(me.appeal[action] + rate * max(me.first_payoff - best, 0.0), 0.0) if tuning.explores else -math.inf


@inline
def _loyalty(tuning: Habits, me: Player, action: int, best: float, rate: float) -> float:
    """An action's weight to those who took it last."""
    band = tuning.indifference * abs(me.perceived[action])
    return math.exp(min(rate * (me.perceived[action] + band - best), _LARGEST_EXPONENT))


class Commuter(Learner):
    """Remember what each action paid, reconsider now and then, and choose by logit with a liking for the last action.

    A perceived payoff moves to memory * perceived + (1 - memory) * payoff, for every action or, under bandit feedback,
    for the one played. It is the plain mean while that forgets faster, so first impressions do not linger. One who
    reconsiders plays in proportion to exp(precision * perceived payoff), after raising the last action's by
    `indifference` times its size. It has no regret bound.

    Without indifference, a continuum on two roads rests at the logit equilibrium. With r = reconsider and
    w = 1 - memory, that is stable exactly when precision * trips * P (1 - P) * (the sum of the roads' slopes) is below
    (2 - r) (2 - w) / (r w), where P is the share on one road.
    """

    name = "commuter"
    feedback = ("full", "bandit", "expected")
    tunes_itself = False
    rows = ("perceived", "known", "played", "appeal")
    numbers = ("first_payoff",)

    memory: Fraction = 0.9
    """The share of a perceived payoff that a new round leaves in place. With 0 only the last round counts."""
    reconsider: Annotated[Number, Field(gt=0, le=1)] = 0.35
    """The chance of choosing afresh in a round. One whose last action is gone always does."""
    indifference: Fraction = 0.02
    """By what share another action must look better than the last one to be as likely."""
    precision: Positive | None = None
    """Multiplies payoffs in the game's own units. By default 12 over the size of the best perceived payoff."""

    def prepare(self, situation: Situation) -> Habits:
        explores = situation.feedback == "bandit"
        return Habits(self.memory, self.reconsider, self.indifference, or_tuned(self.precision), explores)

    @staticmethod
    @inline
    def begin(tuning: Habits, me: Player) -> None:
        top = highest(me.strategy, me.available)
        for action in range(len(me.strategy)):
            if me.available[action]:
                me.appeal[action] = math.log(max(me.strategy[action] / top, _LEAST_APPEAL))

    @staticmethod
    @inline
    def offer(tuning: Habits, me: Player) -> None:
        actions, best = len(me.strategy), -math.inf
        for action in range(actions):
            me.strategy[action] = 0.0
            if me.available[action] and me.known[action]:
                best = max(best, me.perceived[action])
        if best > -math.inf:
            rate = _SHARPNESS / max(abs(best), 1e-100) if math.isnan(tuning.precision) else tuning.precision
            whole = 0.0
            for action in range(actions):
                if me.available[action]:
                    me.strategy[action] = math.exp(_looks(tuning, me, action, best, rate))
                    whole += me.strategy[action]
            # Those who reconsider add `pull` to each action for each unit of its weight.
            pull = 0.0
            for action in range(actions):
                if me.played[action] > 0 and me.available[action]:
                    weights = whole - me.strategy[action] + _loyalty(tuning, me, action, best, rate)
                    pull += tuning.reconsider * me.played[action] / weights
                else:
                    pull += me.played[action] / whole
            for action in range(actions):
                weight, staying = me.strategy[action], 0.0
                if me.played[action] > 0 and me.available[action]:
                    own = _loyalty(tuning, me, action, best, rate)
                    staying = 1 - tuning.reconsider * (1 - (own - weight) / (whole - weight + own))
                me.strategy[action] = pull * weight + staying * me.played[action]
        normalise(me.strategy, me.available, me.strategy)

    @staticmethod
    @inline
    def learn(tuning: Habits, me: Player) -> None:
        copy(me.strategy, me.played)
        if me.age == 0:
            me.first_payoff = me.earned
        for action in range(len(me.strategy)):
            if me.action >= 0:
                me.played[action] = 1.0 if action == me.action else 0.0
            if action == me.action if tuning.explores else me.available[action]:
                payoff = me.earned if tuning.explores else me.payoffs[action]
                me.known[action] += 1.0
                kept = min(tuning.memory, 1 - 1 / me.known[action])
                me.perceived[action] = payoff + kept * (me.perceived[action] - payoff)
