"""A player who follows a script and learns nothing."""

from typing import Annotated, NamedTuple

import numpy as np
import pydantic

from hedgerow._numba.compile import inline
from hedgerow._numba.packs import padded
from hedgerow.core.learner import Learner, Player, Situation
from hedgerow.numerics.arrays import Floats
from hedgerow.numerics.rows import copy, normalise
from hedgerow.numerics.streams import pick
from hedgerow.settings import Distribution, Probability, SettingError, Settings, sums_to_one, under


class Phase(Settings):
    share: Probability = 1.0
    """Its share of the run's rounds."""
    play: Distribution
    """One probability for each action."""


class Script(NamedTuple):
    ends: Floats
    plays: Floats


class Schedule(Learner):
    """Play fixed mixed strategies in turn, each for a share of the run, warm-up included."""

    name = "schedule"
    feedback = ("full", "bandit", "expected")

    phases: Annotated[list[Phase], pydantic.Field(min_length=1)]
    """Entries with a `share` of the rounds and a strategy to `play`, in order."""

    @pydantic.model_validator(mode="after")
    def _shares_fill_the_run(self) -> "Schedule":
        if self.start is not None:
            raise SettingError("start", "a schedule starts with its first phase; put the strategy there")
        with under("phases"):
            sums_to_one([phase.share for phase in self.phases])
        return self

    def prepare(self, situation: Situation) -> Script:
        if situation.horizon is None:
            raise SettingError("phases", "a schedule needs the number of rounds; give a horizon")
        plays = np.zeros((len(self.phases), padded(len(self.phases[0].play))))
        for number, phase in enumerate(self.phases):
            situation.check_strategy(f"phases[{number}].play", phase.play)
            plays[number, : len(phase.play)] = phase.play
        ends = np.cumsum([phase.share for phase in self.phases])
        return Script(np.rint(ends / ends[-1] * situation.horizon), plays)

    @staticmethod
    @inline
    def offer(script: Script, me: Player) -> None:
        copy(script.plays[pick(script.ends, (me.round + 0.5) / script.ends[-1])], me.strategy)
        normalise(me.strategy, me.available, me.strategy)

    begin = offer

    @staticmethod
    @inline
    def learn(script: Script, me: Player) -> None:
        pass
