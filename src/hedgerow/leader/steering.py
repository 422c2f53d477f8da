"""From the best schedule, which rides on the follower's ties, to one that a real learner follows."""

import contextlib
import itertools
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np

from hedgerow.equilibria.payoffs import shortfalls
from hedgerow.equilibria.programs import TOLERANCE
from hedgerow.equilibria.stackelberg import stackelberg
from hedgerow.errors import SolverError
from hedgerow.leader.programs import Contest, Course, Replies
from hedgerow.leader.search import Search
from hedgerow.numerics.arrays import Floats
from hedgerow.numerics.lp import Deadline

# In units of the follower's usual shortfall.
_MARGINS = (0.4, 0.2, 0.1, 0.05, 0.025, 0.012, 0.005, 0.002, 1e-4, 1e-6)
_THIN, _WIDE, _PROGRAMS_WHEN_WIDE = 1e-4, 0.05, 1000
_CLOSE_ENOUGH = 0.01
_NODES, _WEIGHTS = np.polynomial.legendre.leggauss(96)


class Steered(NamedTuple):
    course: Course
    attainable: float
    """The lesser of what it takes from Hedge and from a follower who always plays the reply in the lead."""
    without_ties: float
    """The most that any schedule found approaches in the long run while it keeps clear of ties."""


def hedge_concedes(own: Floats, follower: Floats, times: Floats, rounds: int) -> float:
    """The leader's mean payoff against self-tuned Hedge, by integration: Hedge's play follows from the totals."""
    times = times[times.any(axis=1)]
    lengths, part = times.sum(axis=1), (_NODES[:, None] + 1) / 2
    scores = -times @ shortfalls(follower, 1)
    squares = np.ptp(scores, axis=1) ** 2 / lengths
    totals = np.cumsum(scores, axis=0) - (1 - part[..., None]) * scores
    seen = np.cumsum(squares) - (1 - part) * squares
    rates = 2 * np.sqrt(rounds * np.log(own.shape[1])) / np.sqrt(np.where(seen > 0, seen, np.inf))
    chances = np.exp(rates[..., None] * (totals - totals.max(axis=2, keepdims=True)))
    return float(np.einsum("n,nlr,lr", _WEIGHTS / 2, chances / chances.sum(axis=2, keepdims=True), times @ own))


def _limit(contest: Contest, course: Course, margin: float, deadline: Deadline) -> float:
    """What schedules like this one earn as their margin shrinks to nothing.

    The program is convex, so a little of this schedule takes the ties out of any other with the same phases.
    """
    lengths = course.times.reshape(len(course.replies), -1).sum(axis=1)
    real = np.compress(margin * lengths > TOLERANCE, course.replies).tolist()
    replies = tuple(reply for reply, _ in itertools.groupby(real))
    with contextlib.suppress(SolverError):
        if replies and (times := contest.best(replies, "none", 0.0, 0.0, -np.inf, deadline)[1]) is not None:
            return max(course.value, contest.course(replies, times).value)
    return course.value


@dataclass(eq=False)
class _Candidates:
    """Schedules in which each reply keeps clear of its rivals."""

    contest: Contest
    deadline: Deadline
    courses: list[Course] = field(default_factory=list)
    limit: float = -np.inf
    """The most that they approach as their margins shrink."""
    _tried: set[Replies] = field(default_factory=set)

    def try_margins(self, replies: Replies) -> None:
        if replies not in self._tried:
            self._tried.add(replies)
            for margin in _MARGINS:
                with contextlib.suppress(SolverError):
                    _, times = self.contest.best(replies, "none", margin, 0.0, -np.inf, self.deadline)
                    if times is not None:
                        self.add(self.contest.course(replies, times), margin)

    def add(self, course: Course, margin: float) -> None:
        self.courses.append(course)
        if margin <= _THIN:
            self.limit = max(self.limit, _limit(self.contest, course, margin, self.deadline))

    def commit(self, follower: Floats) -> Course:
        """Add the best single phase, and return its limit."""
        best = stackelberg([self.contest.own, follower])
        play = (1 - _CLOSE_ENOUGH) * best.guaranteed_strategy + _CLOSE_ENOUGH * best.tie_breaker
        replies = (int((self.contest.behind[:, :-1] @ play).argmin()),)
        self.courses.append(self.contest.course(replies, play))
        self.limit = max(self.limit, best.guaranteed)
        self.try_margins(replies)
        return Course(best.guaranteed, replies, best.guaranteed_strategy[None])

    def search(self, start: list[Course], most: float, margin: float, phases: int, programs: int) -> None:
        found = Search(self.contest, list(start), most, programs, self.deadline, margin).run(phases).found[len(start) :]
        for course in found[-3:]:
            self.add(course, margin)
            self.try_margins(course.replies)


def steer(follower: Floats, search: Search, most_phases: int, rounds: int, deadline: Deadline) -> Steered:
    """Of the schedules that keep clear of ties, the one that is surest to earn the most."""
    own = search.contest.own
    # Replies that pay the follower alike cannot be told apart. Hedge splits its play evenly among them.
    _, kept, twin = np.unique(search.contest.behind, axis=0, return_index=True, return_inverse=True)
    members = twin == np.arange(len(kept))[:, None]
    found = _Candidates(Contest.of(own @ (members.T / members.sum(axis=1)), follower[:, kept]), deadline)

    def earned(course: Course) -> float:
        return min(course.value, hedge_concedes(own, follower, course.times, rounds))

    for course in reversed(search.found):
        found.try_margins(tuple(twin[list(course.replies)].tolist()))
    # A search that stopped early has not covered longer schedules, and one of those could pass its value.
    phases = most_phases if search.proved else search.phases
    if search.beats(found.limit):
        start = found.commit(follower[:, kept])._replace(value=found.limit)
        found.search([start], search.value, _THIN, phases, search.most_programs)
    if max(map(earned, found.courses)) < found.limit - _CLOSE_ENOUGH * np.ptp(own):
        # The best sequence has little room. Another may have more.
        found.search([], found.limit, _WIDE, phases, _PROGRAMS_WHEN_WIDE)
    best = max(found.courses, key=earned)
    limit = found.limit if search.beats(found.limit) else search.value
    return Steered(best._replace(replies=tuple(kept[list(best.replies)].tolist())), min(earned(best), limit), limit)
