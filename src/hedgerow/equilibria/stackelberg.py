"""What a leader gets by committing to a mixed strategy, which the follower sees and answers."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike

from hedgerow.equilibria.payoffs import Sense, distribution, shortfalls, sign_of, typical, unit_of, utilities
from hedgerow.equilibria.programs import TOLERANCE, best_distribution, incentive_rows, unsolved
from hedgerow.equilibria.zero_sum import minimax
from hedgerow.errors import InputError
from hedgerow.numerics.arrays import Flags, Floats
from hedgerow.numerics.constraints import Block
from hedgerow.numerics.lp import NEVER, Deadline, maximise


@dataclass(frozen=True, eq=False)
class Stackelberg:
    """The leader's best commitments.

    `strategy` earns `value` if the follower answers with `reply`, breaking ties for the leader; `gap` is what the
    follower would gain by another answer. `guaranteed` can be approached against every no-regret follower, however
    it breaks ties: play `guaranteed_strategy`, mixed with a little of `tie_breaker`.
    """

    value: float
    strategy: Floats
    reply: int
    gap: float
    guaranteed: float
    guaranteed_strategy: Floats
    tie_breaker: Floats


class _Replies:
    """The leader's best strategy for drawing each reply, found only as far as a search needs it."""

    def __init__(self, own: Floats, behind: Floats, deadline: Deadline) -> None:
        self.own, self.behind, self.deadline = own, behind, deadline
        count = len(own)
        self.rows = incentive_rows([Block(behind.T, np.arange(count), behind[:, 0], np.zeros(count, np.int64))], count)
        self.bounds = own.max(axis=0)
        self.strategies: dict[int, Floats] = {}

    def beating(self, reply: int, cutoff: float) -> Floats | None:
        """The best strategy that draws `reply`, if it earns more than `cutoff`."""
        if reply not in self.strategies and self.bounds[reply] > cutoff:
            self.rows.own[0] = self.behind[:, reply]
            best = best_distribution(self.rows, self.own[:, reply], self.deadline, cutoff)
            self.bounds[reply] = best.bound
            if best.weights is not None:
                self.strategies[reply] = best.weights
        strategy = self.strategies.get(reply)
        return strategy if strategy is not None and strategy @ self.own[:, reply] > cutoff else None

    def strongest(self) -> tuple[Floats, int]:
        # The best pure commitment is free, and rules out most replies at once.
        pure = np.where(self.behind == 0, self.own, -np.inf)
        action, chosen = divmod(int(pure.argmax()), pure.shape[1])
        best = np.eye(1, len(pure), action)[0]
        for reply in np.argsort(-self.bounds, kind="stable").tolist():
            strategy = self.beating(reply, best @ self.own[:, chosen])
            if strategy is not None:
                best, chosen = strategy, reply
        return best, chosen

    def _tie_breaker(self, reply: int, twins: Flags) -> Floats | None:
        """A strategy against which only `reply` and its twins are best, if there is one."""
        leads = self.behind[:, ~twins] - self.behind[:, [reply]]
        margins = leads.min(axis=1, initial=np.inf)
        if margins.max() > TOLERANCE:
            return np.eye(1, len(leads), margins.argmax())[0]
        widest = minimax(leads, self.deadline)
        return widest.row if (widest.row @ leads).min() > TOLERANCE else None

    def _against_worst_twin(self, reply: int, twins: Flags) -> Floats:
        """The best strategy that draws `reply` when the follower may pick any of its twins."""
        pays = self.own[:, twins].T - np.median(self.own[:, twins])
        leads = (self.behind[:, ~twins] - self.behind[:, [reply]]).T
        count = len(self.own)
        matrix = np.block(
            [[pays / typical(pays), -np.ones((len(pays), 1))], [leads, np.zeros((len(leads), 1))], [np.ones(count), 0]]
        )
        last = np.arange(len(matrix)) == len(matrix) - 1
        objective = np.arange(count + 1) == count
        bounds = (np.where(objective, -np.inf, 0), np.inf)
        found = maximise(objective, matrix, last, np.where(last, 1, np.inf), bounds=bounds, deadline=self.deadline)
        return distribution(found.x[:-1])

    def safest(self) -> tuple[float, Floats, Floats]:
        """The best value over replies that can be made strictly best. Twins pay the follower alike."""
        value, best, seen = -np.inf, None, np.zeros(len(self.bounds), bool)
        solved = np.isin(np.arange(len(seen)), list(self.strategies))
        for reply in np.lexsort((-self.bounds, ~solved)).tolist():
            if seen[reply] or self.bounds[reply] <= value or (strategy := self.beating(reply, value)) is None:
                continue
            twins = np.abs(self.behind - self.behind[:, [reply]]).max(axis=0) <= TOLERANCE
            seen |= twins
            if (tie_breaker := self._tie_breaker(reply, twins)) is not None:
                strategy = self._against_worst_twin(reply, twins) if twins.sum() > 1 else strategy
                if (earned := float((strategy @ self.own[:, twins]).min())) > value:
                    value, best = earned, (strategy, tie_breaker)
        if best is None:
            raise unsolved()
        return value, *best


def stackelberg(
    payoffs: ArrayLike, sense: Sense = "welfare", *, leader: int = 0, deadline: Deadline = NEVER
) -> Stackelberg:
    """The strong Stackelberg equilibrium of a two-player game, by a linear program for each reply.

    >>> stackelberg([[[1, 3], [0, 2]], [[1, 0], [0, 1]]]).value
    2.5
    """
    table = utilities(payoffs, sense, players=2)
    if leader not in (0, 1):
        raise InputError(f"leader must be 0 (rows) or 1 (columns); got {leader!r}")
    own, follower = table if leader == 0 else table[::-1].transpose(0, 2, 1)
    behind = shortfalls(follower, 1)
    replies = _Replies(own, behind / unit_of(behind), deadline)
    strategy, reply = replies.strongest()
    guaranteed, safe, tie_breaker = replies.safest()
    value, answers, sign = float(strategy @ own[:, reply]), strategy @ follower, sign_of(sense)
    gap = float(answers.max() - answers[reply])
    return Stackelberg(sign * value, strategy, reply, gap, sign * min(guaranteed, value), safe, tie_breaker)
