"""Checks on what users' learners and games hand back, and the errors that compiled code raises."""

from typing import Any

import numpy as np

from hedgerow.numerics.arrays import Flags, Floats
from hedgerow.numerics.compile import inline
from hedgerow.numerics.memory import floats_at
from hedgerow.numerics.packs import count, packs, span, where
from hedgerow.numerics.validity import is_distribution
from hedgerow.simulation.stage import STRATEGY, Records, Stage, available, own_row, wide


class Fault(Exception):
    """Raised by compiled code, which cannot build a message. The clock names the lane and round."""


class NoActions(Fault):
    pass


class BadMenu(Fault):
    pass


class BadStrategy(Fault):
    pass


class BadPayoffs(Fault):
    pass


class PythonKernelError(Fault):
    """A plain Python kernel raised the exception that this one was raised from."""


@inline
def blame(clock: Records, lane: int, round: int) -> None:
    clock[0].culprit, clock[0].fault_round = lane, round


@inline
def is_finite(payoffs: Floats, available: Flags) -> bool:
    finite = 0
    for k in packs(payoffs):
        finite += count(where(available[k], abs(payoffs[k]), 0.0) < np.inf)
    return finite == len(payoffs)


@inline
def check_strategies(stage: Stage, first: int, end: int, round: int) -> None:
    for index in span(first, end):
        base, width = stage.lanes[index].address, wide(stage.lanes[index].width)
        if width > 0 and not is_distribution(own_row(base, width, STRATEGY), available(base, width)):
            blame(stage.clock, index, round)
            raise BadStrategy


@inline
def check_payoffs(stage: Stage, first: int, end: int, round: int, scratch: int) -> None:
    for index in span(first, end):
        lane = stage.lanes[index]
        width = wide(lane.width)
        if not is_finite(floats_at(scratch + 8 * wide(lane.scratch), width), available(lane.address, width)):
            blame(stage.clock, index, round)
            raise BadPayoffs


def explain(fault: Exception, lane: Any, learner: str, game: str, where: str) -> str:
    if isinstance(fault, PythonKernelError):
        return f"{fault.args[0]} failed {where}: {type(fault.__cause__).__name__}: {fault.__cause__}"
    if isinstance(fault, BadStrategy):
        base, width = int(lane.address), int(lane.width)
        strategy, allowed = (
            np.array2string(row, threshold=12) for row in (own_row(base, width, STRATEGY), available(base, width))
        )
        return (
            f"the learner {learner} offered {strategy} {where}; a strategy must be finite, not negative, "
            f"sum to 1 and be zero wherever me.available is false: {allowed}"
        )
    if isinstance(fault, BadPayoffs):
        return f"the game {game} gave a payoff that is not a finite number {where}"
    if isinstance(fault, NoActions):
        return f"the game {game} left no action available {where}"
    return (
        f"the game {game} gave {lane.next_menu} actions and context {lane.context} {where}; they must stay within "
        "its plan's most_actions and contexts, and a menu may shrink only if the plan says that actions vanish"
    )
