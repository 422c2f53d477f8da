"""A game's kernels at profiles that the caller chooses, with no learners."""

import functools
import math
from collections.abc import Callable
from typing import Any

import numpy as np

from hedgerow.errors import InputError
from hedgerow.formats.table import MOST_PLAYERS, PayoffTable, numbered
from hedgerow.games.base import Game, Play, Seat, Setup
from hedgerow.numerics.arrays import Flags, Floats, Ints
from hedgerow.numerics.compile import dispatcher
from hedgerow.numerics.current import current
from hedgerow.numerics.packs import padded
from hedgerow.numerics.streams import branches

_MOST_PAYOFFS = 20_000_000
_PROFILES_AT_ONCE = 256
Kernel = Callable[..., Any]


def _over_tasks(kernel: Kernel) -> Kernel:
    def loop(data: Any, play: Play, tasks: int) -> None:
        for task in range(tasks):
            kernel(data, play, task)

    return loop


def _over_seats(kernel: Kernel) -> Kernel:
    def loop(data: Any, play: Play, payoffs: Floats, available: Flags, keys: Any) -> None:
        for seat in range(len(payoffs)):
            for run in range(payoffs.shape[1]):
                row, action = payoffs[seat, run], play.actions[seat, run] + 0
                kernel(data, Seat(seat, run, action, row, available[seat, run], row, keys[seat, run], play))

    return loop


@functools.cache
def _compile(factory: Kernel, kernel: Kernel) -> Kernel:
    loop = factory(kernel)
    # Cached closures that share a name would share a symbol.
    loop.__qualname__ = f"{factory.__name__}.{kernel.__module__}.{kernel.__qualname__}"
    return dispatcher(loop, kernel, _nrt=False)


class Replay:
    """A session with its players seated. Its kernels run as plain Python unless `fast`."""

    def __init__(self, game: Game, runs: int = 1, seed: int = 0, fast: bool = False) -> None:
        self.plan = plan = game.plan()
        keys = branches(seed, np.arange(runs))
        self.session = game.open(Setup(plan, runs, keys, 1, 0, "full", turnover=False))
        self._keys = branches(keys, np.arange(1, plan.size + 1)[:, None])
        self._loop = lambda factory, kernel: _compile(factory, current(kernel)) if fast else factory(kernel)
        actions = np.full((plan.size, runs), -1, dtype=np.int32)
        self._play = Play(0, actions, np.zeros((plan.size, runs, 0)), np.zeros((len(plan.series), runs)), keys)
        self.available = np.zeros((plan.size, runs, padded(plan.most_actions)), dtype=np.bool_)
        """By seat, run and action."""
        for seat, run in np.ndindex(plan.size, runs):
            self.admit(seat, run)

    @np.errstate(over="ignore")
    def admit(self, seat: int, run: int) -> None:
        """Give the seat to a newcomer."""
        session, allowed, unused = self.session, self.available[seat, run], np.zeros(0)
        self._keys[seat, run], arrival, choice = branches(self._keys[seat, run], np.arange(3))
        view = Seat(seat, run, -1, unused, allowed, unused, choice, self._play)
        if session.arrive:
            session.arrive(session.data, view._replace(key=arrival))
        if session.context:
            session.context(session.data, view)
        allowed[:] = np.arange(len(allowed)) < session.menu(session.data, view)
        if session.allow:
            session.allow(session.data, view)

    @np.errstate(over="ignore")
    def play(self, actions: Ints) -> tuple[Floats, dict[str, Floats]]:
        """For actions by seat and run: what every action would have paid, and each series by run."""
        session, play, payoffs = self.session, self._play, np.zeros(self.available.shape)
        play.actions[:] = actions
        for step in session.steps:
            self._loop(_over_tasks, step.kernel)(session.data, play, step.tasks)
        self._loop(_over_seats, session.payoffs)(session.data, play, payoffs, self.available, self._keys)
        return payoffs, dict(zip(self.plan.series, play.series.copy(), strict=True))


def tabulate(game: Game) -> PayoffTable:
    """Payoffs at every profile of available actions, for a game that draws nothing at random."""
    plan = game.plan()
    if plan.size > MOST_PLAYERS:
        raise InputError(f"{plan.size:,} players are too many to write as a table; the most is {MOST_PLAYERS}")
    menus = [np.flatnonzero(row) for row in Replay(game).available[:, 0]]
    shape = tuple(map(len, menus))
    profiles = math.prod(shape)
    if plan.size * profiles > _MOST_PAYOFFS:
        raise InputError(
            f"{plan.size} players with up to {max(shape)} actions each make {profiles:,} profiles, too many to write "
            "as a table; use fewer players or actions"
        )
    runs = min(profiles, _PROFILES_AT_ONCE)
    replay, table = Replay(game, runs, fast=profiles > runs), np.empty((plan.size, profiles))
    rest = np.zeros(profiles)  # The welfare that no player keeps.
    for first in range(0, profiles, runs):
        batch = np.minimum(first + np.arange(runs), profiles - 1)
        actions = np.array([menu[index] for menu, index in zip(menus, np.unravel_index(batch, shape), strict=True)])
        payoffs, series = replay.play(actions)
        table[:, batch] = np.take_along_axis(payoffs, actions[..., None], axis=2)[..., 0]
        if "value" in series:
            rest[batch] = series["value"] - table[:, batch].sum(axis=0)
    names = plan.action_names or [numbered(plan.most_actions)] * plan.size
    labels = tuple(tuple(row[action] for action in menu.tolist()) for row, menu in zip(names, menus, strict=True))
    revenue = rest.reshape(shape) if "value" in plan.series else None
    return PayoffTable(table.reshape(plan.size, *shape), numbered(plan.size), labels, revenue=revenue)
