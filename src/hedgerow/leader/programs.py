"""The linear program for one sequence of the follower's replies, after Deng, Schneider and Sivan (2019).

In the long run a mean-based learner plays whichever reply has the highest total payoff. The variables are the shares
of time that the leader spends on each action in each phase; the rows keep each phase's reply in the lead.
"""

from dataclasses import dataclass
from typing import Literal, NamedTuple

import numpy as np

from hedgerow.equilibria.payoffs import shortfalls, typical, unit_of
from hedgerow.equilibria.programs import best_distribution, incentive_rows
from hedgerow.numerics.arrays import Flags, Floats, Ints
from hedgerow.numerics.constraints import Block
from hedgerow.numerics.lp import Deadline

# Without this slack, an exact solver would take rounding for a broken tie.
_TIED = 1e-13

Replies = tuple[int, ...]
Opening = Literal["none", "one", "any"]
"""How many unknown phases come before the given ones."""


class Course(NamedTuple):
    """A schedule, and what it pays the leader if the follower gives the intended replies."""

    value: float
    replies: Replies
    times: Floats
    """By leg and leader's action. The legs divide equally among the replies, and all entries sum to 1."""


@dataclass(frozen=True, eq=False)
class Contest:
    """A two-player game, with the leader's actions in rows."""

    own: Floats
    behind: Floats
    """By reply and action, how far the reply falls short of the best, in a unit near the usual shortfall.
    A last column of zeros stands for time that a row leaves out."""
    unit: float
    """The usual difference between the leader's payoffs."""

    @classmethod
    def of(cls, own: Floats, follower: Floats) -> "Contest":
        behind = shortfalls(follower, 1)
        unit = max(typical(own - np.median(own)), 1e-6 * abs(float(np.median(own))))
        return cls(own, np.pad(behind.T / unit_of(behind), ((0, 0), (0, 1))), unit)

    def best(
        self, replies: Replies, opening: Opening, margin: float, level: float, cutoff: float, deadline: Deadline
    ) -> tuple[float, Floats | None]:
        """A bound on schedules that end with `replies` and, if it is above `cutoff`, times that reach it.

        With a `margin`, each phase has two legs, between which its reply leads by that much for each unit of its
        length. With an opening, only schedules count in which no shorter part from the start pays above `level`.
        """
        (actions, count), legs = self.own.shape, 1 + (margin > 0)
        # In the opening any action may meet any reply, so long as the follower is left without regret.
        open_actions, open_replies = np.divmod(np.arange(self.own.size * (opening != "none")), count)
        action = np.concatenate([open_actions, np.tile(np.arange(actions), legs * len(replies))])
        reply = np.concatenate([open_replies, np.repeat(replies, legs * actions)])
        leg = np.concatenate([np.full(len(open_actions), -1), np.repeat(np.arange(legs * len(replies)), actions)])
        paid, lost, together = self.own[action, reply], self.behind[reply, action], np.zeros_like(action)

        def leads(table: Floats, counted: Flags, less: Floats = lost, group: Ints = together) -> Block:
            return Block(table, np.where(counted, action, actions), less * counted, group)

        blocks = [leads(self.behind, leg >= -1)]
        if opening == "one":
            blocks.append(leads(self.behind, leg < 0, group=reply * (leg < 0)))
        for phase, leader in enumerate(replies):
            if (before := leg < phase * legs).any():
                blocks.append(leads(self.behind, before))
                blocks.append(leads(-self.behind[[leader]], before, -lost - _TIED))
                if opening != "none":
                    blocks.append(Block(np.zeros((1, 1)), together, (paid - level) / self.unit * before, together))
            if margin and count > 1:
                rivals, halfway = np.delete(self.behind, leader, axis=0), leg <= phase * legs
                needed = lost * halfway + margin * (leg // legs == phase)
                blocks.append(Block(rivals, np.where(halfway, action, actions), needed, together))
        best = best_distribution(incentive_rows(blocks, len(paid)), paid, deadline, cutoff)
        return best.bound, best.weights

    def course(self, replies: Replies, times: Floats) -> Course:
        """The schedule that a program without an opening found."""
        times = times.reshape(len(replies), -1, len(self.own))
        value = float(np.vdot(times.sum(axis=1), self.own.T[list(replies)]))
        return Course(value, replies, times.reshape(-1, len(self.own)))
