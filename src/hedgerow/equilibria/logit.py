"""Logit quantal-response equilibria: each plays an action with chance proportional to exp(precision x payoff).

The branch that starts from uniform play at precision 0 ends in a Nash equilibrium. It may bend back on itself, so it
is followed by arc length, with a tangent step and Newton corrections.
"""

import itertools
from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike

from hedgerow.equilibria.payoffs import Profile, Sense, contract, distribution, shortfalls, typical, utilities
from hedgerow.errors import InputError, SolverError
from hedgerow.numerics.arrays import Floats
from hedgerow.numerics.lp import NEVER, Deadline

_MOST_STEPS = 20_000
# In units of a typical payoff difference.
_NEARLY_RATIONAL, _FULLY_RATIONAL = 1e4, 1e13


@dataclass(frozen=True, eq=False)
class LogitPath:
    """Points along the branch: `strategies[player][point]` at `precisions[point]`.

    `gap` is the largest difference, at the last point, between a probability and its logit response.
    """

    precisions: Floats
    strategies: tuple[Floats, ...]
    gap: float


class LogitSystem:
    """The equations scores = precision x payoffs(softmax(scores)). A point is all scores and then the precision."""

    def __init__(self, table: Floats) -> None:
        self.table = table
        ends = np.cumsum((0, *table.shape[1:]))
        self.parts = [slice(start, end) for start, end in itertools.pairwise(ends)]
        self.size = int(ends[-1])

    def chances(self, scores: Floats) -> Floats:
        weights = [np.exp(scores[part] - scores[part].max()) for part in self.parts]
        return np.concatenate([weight / weight.sum() for weight in weights])

    def split(self, chances: Floats) -> Profile:
        return tuple(chances[..., part] for part in self.parts)

    def payoffs(self, chances: Floats) -> tuple[Floats, Floats]:
        """Each action's payoff, and its derivative by each probability."""
        profile, pays, slopes = self.split(chances), np.zeros(self.size), np.zeros((self.size, self.size))
        for player, mine in enumerate(self.parts):
            pays[mine] = contract(self.table[player], profile, [player])
            for other, theirs in enumerate(self.parts):
                if other != player:
                    block = contract(self.table[player], profile, [player, other])
                    slopes[mine, theirs] = block if player < other else block.T
        return pays, slopes

    def linearised(self, point: Floats, last_row: Floats) -> tuple[Floats, Floats]:
        chances = self.chances(point)
        pays, slopes = self.payoffs(chances)
        # Payoffs are taken relative to the player's mean, so that scores of played actions stay small and precise.
        for part in self.parts:
            slopes[part] -= chances[part] @ slopes[part]
            slopes[part, part] = -pays[part]
            pays[part] -= chances[part] @ pays[part]
        for part in self.parts:
            slopes[:, part] = (slopes[:, part] - (slopes[:, part] @ chances[part])[:, None]) * chances[part]
        jacobian = np.vstack((np.column_stack((np.eye(self.size) - point[-1] * slopes, -pays)), last_row))
        return np.append(point[:-1] - point[-1] * pays, 0.0), jacobian

    def corrected(self, guess: Floats, normal: Floats) -> tuple[Floats, Floats] | None:
        """The point of the branch in the plane through `guess`, and its Jacobian; None unless it is very near."""
        point = guess
        for _ in range(6):
            residual, jacobian = self.linearised(point, normal)
            # A player with large stakes magnifies the rounding of the others' chances.
            if np.abs(residual).max() <= 1e-11 + 1e-14 * max(np.abs(point).max(), np.abs(jacobian[:, :-1]).max()):
                return point, jacobian
            try:
                point = point - np.linalg.solve(jacobian, residual)
            except np.linalg.LinAlgError:
                return None
            if not np.isfinite(point).all() or np.abs(self.chances(point) - self.chances(guess)).max() > 0.01:
                return None
        return None

    def follow(self, until: float, deadline: Deadline) -> Iterator[Floats]:
        """Points of the branch, to the first at which the precision is `until`."""
        point, forward = np.zeros(self.size + 1), np.eye(self.size + 1)[-1]
        jacobian, step, orientation = self.linearised(point, forward)[1], 0.1, 1.0
        yield point
        for _ in range(_MOST_STEPS):
            if point[-1] >= until:
                return
            deadline.check()
            tangent = np.linalg.solve(jacobian, forward)
            tangent /= np.linalg.norm(tangent)
            last = point[-1] + step * tangent[-1] >= until
            guess = point + ((until - point[-1]) / tangent[-1] if last else step) * tangent
            guess[-1] = until if last else guess[-1]
            near = np.abs(self.chances(guess) - self.chances(point)).max() < 0.1
            found = self.corrected(guess, forward if last else tangent) if near else None
            turn = 0.0 if found is None else np.linalg.slogdet(found[1])[0]
            # A change of orientation means a jump to another branch, unless it lasts down to a tiny step:
            # then branches truly cross, as they do in symmetric games, and this one goes straight on.
            if found is not None and (turn == orientation or (turn != 0 and step < 1e-5 * (1 + point[-1]))):
                (point, jacobian), orientation, step = found, turn, step * 1.6
                point[-1] = until if last else point[-1]
                yield point
            elif (step := step / 2.3) < 1e-13:
                break
        raise SolverError("the logit path could not be followed to its end")

    def polished(self, chances: Floats, least: float = 1e-9) -> Floats:
        """The nearby profile at which each player is indifferent among the actions with a chance above `least`.

        Another action that would pay more is brought level with them.
        """
        played = chances > least
        owners = np.repeat(np.eye(len(self.parts)), self.table.shape[1:], axis=1)
        level, chances = played.copy(), chances * played
        for _ in range(25):
            pays, slopes = self.payoffs(chances)
            level |= pays > 1e-14 + np.where(owners * played, pays, -np.inf).max(axis=1) @ owners
            tied = owners[:, level]
            centre = np.eye(tied.shape[1]) - tied.T @ (tied / tied.sum(axis=1, keepdims=True))
            residual = np.concatenate((centre @ pays[level], owners @ chances - 1))
            if not 1e-15 < np.abs(residual).max() < 1e3:
                break
            jacobian = np.vstack((centre @ slopes[np.ix_(level, played)], owners[:, played]))
            chances[played] -= np.linalg.lstsq(jacobian, residual, rcond=1e-10)[0]
        return chances


def branch_ends(behind: Floats, deadline: Deadline) -> Iterator[Profile]:
    """Ever closer guesses at the Nash equilibrium that ends the branch, for the caller to check."""
    system, next_try = LogitSystem(-behind), _NEARLY_RATIONAL
    for point in system.follow(_FULLY_RATIONAL, deadline):
        if point[-1] >= next_try:
            next_try, chances = 3 * point[-1], system.chances(point)
            polished = system.polished(chances)
            yield tuple(
                map(distribution, system.split(polished if np.abs(polished - chances).max() < 0.02 else chances))
            )


def logit_path(
    payoffs: ArrayLike, sense: Sense = "welfare", *, precision: float | None = None, deadline: Deadline = NEVER
) -> LogitPath:
    """The branch from uniform play to `precision`, which multiplies payoffs in the game's own units.

    By default it runs until play is nearly rational. The last point is the quantal-response equilibrium there.
    """
    table = utilities(payoffs, sense)
    behind = np.array([shortfalls(own, player) for player, own in enumerate(table)])
    unit = typical(behind)
    if precision is not None and not 0 <= precision * unit <= _FULLY_RATIONAL:
        raise InputError(f"precision must be from 0 to {_FULLY_RATIONAL / unit:.3g} in this game; got {precision}")
    system = LogitSystem(-behind / unit)
    points = list(system.follow(_NEARLY_RATIONAL if precision is None else precision * unit, deadline))
    chances = np.array([system.chances(point) for point in points])
    gap = np.abs(system.chances(points[-1][-1] * system.payoffs(chances[-1])[0]) - chances[-1]).max()
    return LogitPath(np.array([point[-1] for point in points]) / unit, system.split(chances), float(gap))
