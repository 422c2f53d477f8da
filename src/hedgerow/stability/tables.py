"""Smoothness for any game with a table of payoffs. A share is the player's action in an optimal profile."""

import functools
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from hedgerow.core.game import Game, Setup
from hedgerow.equilibria.payoffs import ROUNDING
from hedgerow.equilibria.smoothness import deviating, smoothness
from hedgerow.errors import InputError
from hedgerow.measures.tables import played_table
from hedgerow.numerics.arrays import Floats, Ints
from hedgerow.numerics.hashing import Hasher
from hedgerow.stability.resources import MULTIPLIERS, Fitted
from hedgerow.stability.roster import STAGE, WORTH, Tuning, hand_out


class Solved(NamedTuple):
    lambda_: float
    mu: float
    profiles: Floats
    """By stage and seat."""
    optima: list[float]
    worst: float
    payoff_range: tuple[float, float]
    lines: Floats
    """By stage and multiplier."""


class _Stages(tuple[Game, ...]):
    """Games as a cache's key. They hold arrays, so they are told apart by identity."""

    def __hash__(self) -> int:
        return hash(tuple(map(id, self)))

    def __eq__(self, other: Any) -> bool:
        return list(map(id, self)) == list(map(id, other))


def solve_tables(games: Sequence[Game]) -> Solved:
    """One pair for all stages: the largest of their best values of mu, and the best lambda that goes with it."""
    return _solve(_Stages(games), Hasher().hash(games))


@functools.lru_cache(maxsize=2)
def _solve(games: _Stages, digest: str) -> Solved:
    """`digest` keeps the answer from outliving a change in a game or in the code behind it."""
    sign = -1.0 if games[0].objective == "cost" else 1.0
    tables = [played_table(game) for game in games]
    pairs = [smoothness(sign * table, games[0].objective) for table in tables]
    for pair in pairs:
        if not pair.deviation:
            raise InputError(f"its table has no smoothness constants: {pair.reason}")
    # Where the best pairs run off to infinity, any valid one serves.
    mu = max(max(sign, 0.0) if pair.mu is None else pair.mu for pair in pairs)
    profiles = [tuple(int(strategy.argmax()) for strategy in pair.deviation) for pair in pairs]
    optima, lines, least, worst = [], [], np.inf, np.inf
    for table, pair, profile in zip(tables, pairs, profiles, strict=True):
        welfare = table.sum(axis=0)
        optima.append(sign * float(welfare[profile]))
        least = min(least, float((deviating(table, pair.deviation) + sign * mu * welfare).min()) / optima[-1])
        regret = deviating(table, pair.deviation) - welfare
        lines.append([-(welfare + a * regret).min() for a in MULTIPLIERS])
        worst = min(worst, float(welfare.min()))
    if sign > 0 and least <= ROUNDING:
        raise InputError("its table has no smoothness constants: no pair shows that welfare stays positive")
    ends = min(float(table.min()) for table in tables), max(float(table.max()) for table in tables)
    return Solved(sign * least, mu, np.array(profiles, dtype=np.float64), optima, sign * worst, ends, np.array(lines))


class OptimalProfile(Fitted):
    """Newcomers have the payoffs of those they replace, so only an event moves it."""

    proved_share, proved_changes = 1.0, 0.0

    def prepare(self, game: Any, setup: Setup, tuning: Tuning) -> None:
        self.solved = solve_tables(self.games)

    def lines(self, rounds: Ints) -> Floats:
        return np.asarray(rounds @ self.solved.lines / max(rounds.sum(), 1))

    def mend(self, run: int) -> None:
        hand_out(self.roster, run, self.solved.profiles[self.roster.clock[STAGE]])
        self.roster.figures[run, WORTH] = self.solved.optima[self.roster.clock[STAGE]]
