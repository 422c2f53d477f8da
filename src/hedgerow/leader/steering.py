"""From the best schedule, which rides on the follower's ties, to one that a real learner follows."""

import contextlib
from collections.abc import Iterable, Iterator

import numpy as np

from hedgerow.equilibria.payoffs import shortfalls
from hedgerow.errors import SolverError
from hedgerow.leader.programs import Contest, Course, Replies
from hedgerow.leader.search import Search
from hedgerow.numerics.arrays import Floats
from hedgerow.numerics.lp import Deadline

# In units of the follower's usual shortfall.
_MARGINS = (0.4, 0.2, 0.1, 0.05, 0.025, 0.012, 0.005, 0.002, 1e-4, 1e-6)
_SEARCH_MARGIN, _SEARCH_PROGRAMS = 0.05, 1000
_CLOSE_ENOUGH = 0.01
_NODES, _WEIGHTS = np.polynomial.legendre.leggauss(96)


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


def _with_margins(contest: Contest, sequences: Iterable[Replies], deadline: Deadline) -> Iterator[Course]:
    for replies in dict.fromkeys(sequences):
        for margin in _MARGINS:
            with contextlib.suppress(SolverError):
                _, times = contest.best(replies, "none", margin, 0.0, -np.inf, deadline)
                if times is not None:
                    yield contest.course(replies, times)


def steer(follower: Floats, search: Search, rounds: int, deadline: Deadline) -> Course:
    """Of the schedules that keep each reply clear of its rivals, one that takes the most from Hedge."""
    own = search.contest.own
    # Replies that pay the follower alike cannot be told apart. Hedge splits its play evenly among them.
    _, kept, twin = np.unique(search.contest.behind, axis=0, return_index=True, return_inverse=True)
    members = twin == np.arange(len(kept))[:, None]
    contest = Contest.of(own @ (members.T / members.sum(axis=1)), follower[:, kept])

    def earned(course: Course) -> float:
        return hedge_concedes(own, follower, course.times, rounds)

    sequences = [tuple(twin[list(course.replies)].tolist()) for course in reversed(search.found)]
    courses = list(_with_margins(contest, sequences, deadline))
    if max(map(earned, courses), default=-np.inf) < search.value - _CLOSE_ENOUGH * np.ptp(own):
        # The best sequence has little room. Another may have more.
        for margin, phases in ((_SEARCH_MARGIN, max(search.phases, 1)), (_MARGINS[-1], 1)):
            other = Search(contest, [], search.value, _SEARCH_PROGRAMS, deadline, margin).run(phases)
            courses += other.found + list(_with_margins(contest, [each.replies for each in other.found[-3:]], deadline))
    if not courses:
        return search.found[-1]
    best = max(courses, key=earned)
    return best._replace(replies=tuple(kept[list(best.replies)].tolist()))
