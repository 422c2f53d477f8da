"""Branch and bound over sequences of the follower's replies, from the last phase backwards.

Searching forwards cannot prune, since any first phases may last no time. Backwards it can: take a shortest schedule
that beats the best so far. No part of it from the start beats the best, so the gain must come at its end.
"""

import contextlib
from dataclasses import dataclass, field

import numpy as np

from hedgerow.errors import SolverError
from hedgerow.leader.programs import Contest, Course, Opening, Replies
from hedgerow.numerics.lp import Deadline, TooLarge

_TOLERANCE = 1e-8


class _Survivor(Exception):
    """An ending that the bounds cannot rule out."""


@dataclass(eq=False)
class Search:
    """`found` holds ever better schedules. Unless it starts empty, its last is at least the best of one phase."""

    contest: Contest
    found: list[Course]
    upper_bound: float
    most_programs: int
    deadline: Deadline
    margin: float = 0.0
    programs: int = 0
    phases: int = 0
    """No schedule with at most this many phases is better than the last found."""
    proved: bool = False
    """Whether no schedule of any length is."""
    _bounds: dict[tuple[Replies, Opening], float] = field(default_factory=dict)

    @property
    def value(self) -> float:
        return self.found[-1].value if self.found else float(self.contest.own.min() - self.contest.unit)

    @property
    def _cutoff(self) -> float:
        return self.value + _TOLERANCE * self.contest.unit

    def beats(self, value: float) -> bool:
        """Whether the best schedule earns more than `value`, beyond the solver's tolerance."""
        return self.value > value + 10 * _TOLERANCE * self.contest.unit

    def run(self, most_phases: int) -> "Search":
        self.phases = 1 if self.found else 0
        # A program that fails its check ends the search as a limit does: what was found stands, as a lower bound.
        with contextlib.suppress(TooLarge, SolverError, _Survivor):
            while self.phases < most_phases and not self._meets_bound():
                reached = self._extend((), self.phases + 1)
                self.phases += 1
                if not reached:
                    break
            else:
                if not self._meets_bound():
                    self._rule_out((), most_phases)
            self.proved = True
        return self

    def _meets_bound(self) -> bool:
        return self._cutoff >= self.upper_bound

    def _earlier(self, ending: Replies) -> list[Replies]:
        own = self.contest.own
        if ending:
            return [(reply, *ending) for reply in range(own.shape[1]) if reply != ending[0]]
        best = own.max(axis=0)
        return [(reply,) for reply in np.argsort(-best, kind="stable").tolist() if best[reply] > self._cutoff]

    def _bound(self, ending: Replies, opening: Opening) -> float:
        if (ending, opening) in self._bounds:
            return self._bounds[ending, opening]
        if self.programs >= self.most_programs:
            raise TooLarge
        self.deadline.check()
        self.programs += 1
        level = (self.value + self._cutoff) / 2
        bound, times = self.contest.best(ending, opening, self.margin, level, self._cutoff, self.deadline)
        if times is None:
            bound = -np.inf
        elif opening == "none" and (course := self.contest.course(ending, times)).value > self._cutoff:
            self.found.append(course)
            self._bounds.clear()
        self._bounds[ending, opening] = bound
        return bound

    def _extend(self, ending: Replies, missing: int) -> bool:
        """Try all ways to put `missing` phases before `ending`. False if no greater number could do better either."""
        opening: Opening = "none" if missing == 1 else "one" if missing == 2 else "any"
        bounds = {longer: self._bound(longer, opening) for longer in self._earlier(ending)}
        reached = opening != "any"
        for longer in sorted(bounds, key=lambda longer: -bounds[longer]):
            if missing > 1 and bounds[longer] > self._cutoff and not self._meets_bound():
                reached |= self._extend(longer, missing - 1)
        return reached

    def _rule_out(self, ending: Replies, missing: int) -> None:
        """Show that no schedule with this ending does better, however long, by fixing up to `missing` more phases."""
        if missing == 0:
            raise _Survivor
        for longer in self._earlier(ending):
            if self._bound(longer, "any") > self._cutoff:
                self._rule_out(longer, missing - 1)
