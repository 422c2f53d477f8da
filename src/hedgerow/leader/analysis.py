"""All that can be said of a leader's prospects without playing a round."""

from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from hedgerow.equilibria.correlated import correlated_equilibrium
from hedgerow.equilibria.stackelberg import stackelberg
from hedgerow.leader.programs import Contest, Course
from hedgerow.leader.search import Search
from hedgerow.leader.steering import steer
from hedgerow.numerics.arrays import Floats
from hedgerow.numerics.lp import Deadline

_SHORTEST_LEG, _FAR_SHORT = 1e-9, 0.05
_FEWEST_SECONDS_TO_STEER = 10.0


class Leg(NamedTuple):
    """A stretch in which the leader plays one mixed strategy, to keep `reply` in the lead."""

    share: float
    play: Floats
    reply: int


@dataclass(frozen=True, eq=False)
class Prospects:
    stackelberg: float
    value: float
    """Of the best schedule found, with the follower's ties going to the leader."""
    upper_bound: float
    """No follower without external regret gives up more."""
    replies: tuple[int, ...]
    """The follower's replies in the best schedule."""
    legs: list[Leg]
    """A schedule near the best that keeps clear of ties."""
    attainable: float
    """What `legs` earns."""
    without_ties: float
    """Of the best schedule found that needs no tie to go the leader's way."""
    falls_short: bool
    """Whether `attainable` is far below `value`."""
    proved: bool
    phases_searched: int
    programs: int

    @property
    def phases(self) -> list[dict[str, Any]]:
        """The legs, as the learner `schedule` takes them."""
        return [{"share": leg.share, "play": leg.play.tolist()} for leg in self.legs]


def _legs(course: Course) -> list[Leg]:
    legs: list[Leg] = []
    replies = np.repeat(course.replies, len(course.times) // len(course.replies)).tolist()
    for times, reply in zip(course.times, replies, strict=True):
        if (share := float(times.sum())) > _SHORTEST_LEG:
            if legs and legs[-1].reply == reply and np.allclose(legs[-1].play, times / share, rtol=0, atol=1e-12):
                legs[-1] = legs[-1]._replace(share=legs[-1].share + share)
            else:
                legs.append(Leg(share, times / share, reply))
    whole = sum(leg.share for leg in legs)
    return [leg._replace(share=leg.share / whole) for leg in legs]


def begin_search(payoffs: Floats, most_programs: int, seconds: float | None) -> Search:
    """A search that starts from the Stackelberg commitment. `payoffs` has the leader first, and in rows."""
    contest, commitment = Contest.of(*payoffs), stackelberg(payoffs)
    bound = correlated_equilibrium(payoffs, coarse=True, objective=payoffs[0], players=[1]).value
    start = Course(commitment.value, (commitment.reply,), commitment.strategy[None])
    return Search(contest, [start], bound, most_programs, Deadline(seconds))


def prospects(payoffs: Floats, most_phases: int, most_programs: int, seconds: float, rounds: int) -> Prospects:
    search = begin_search(payoffs, most_programs, seconds).run(most_phases)
    steered = steer(payoffs[1], search, most_phases, rounds, Deadline(max(seconds, _FEWEST_SECONDS_TO_STEER)))
    return Prospects(
        stackelberg=search.found[0].value,
        value=search.value,
        # They can cross by rounding.
        upper_bound=max(search.upper_bound, search.value),
        replies=search.found[-1].replies,
        legs=_legs(steered.course),
        attainable=steered.attainable,
        without_ties=steered.without_ties,
        falls_short=bool(search.value - steered.attainable > _FAR_SHORT * np.ptp(payoffs[0]) > 0),
        proved=search.proved,
        phases_searched=search.phases,
        programs=search.programs,
    )
