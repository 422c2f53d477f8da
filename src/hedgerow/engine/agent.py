"""A learner used step by step in someone else's loop, with the kernels that a simulation runs."""

import reprlib
from collections.abc import Sequence
from typing import Annotated, Any, NamedTuple, Self

import numpy as np
from numpy.typing import ArrayLike
from pydantic import BeforeValidator, Field

from hedgerow._numba.compile import inline
from hedgerow._numba.packs import span
from hedgerow.core.game import Game, GameState, Plan, Play, Seat, Setup, Step
from hedgerow.core.learner import Feedback, Learner, check_feedback
from hedgerow.core.scenario import MOST_ROUNDS, Scenario
from hedgerow.engine.batch import Batch
from hedgerow.engine.spec import RunSpec
from hedgerow.engine.state import STRATEGY, alone, own_row
from hedgerow.errors import InputError
from hedgerow.learners.ranges import PayoffRange
from hedgerow.numerics.arrays import Flags, Floats, Ints
from hedgerow.settings import LARGEST, Count, Index, SettingError, Settings

_DRAWN, _MIXED = -2, -1


class _Terms(Settings):
    learner: Annotated[Learner, BeforeValidator(Learner.read)]
    actions: Count
    feedback: Feedback | None
    horizon: Count | None
    payoff_range: PayoffRange | None
    seed: Annotated[Index, Field(lt=2**63)]


class Replay(NamedTuple):
    strategies: Floats
    """By round and action."""
    actions: Ints
    """By round; -1 under expected feedback."""


class Rounds(NamedTuple):
    """Some rounds of a player's life, a row for each. The caller fills the first three arrays."""

    available: Flags
    payoffs: Floats
    actions: Ints
    """What is played, unless it is `_DRAWN` or the `_MIXED` strategy itself."""
    strategies: Floats
    first: Ints
    """The round of the first row."""


def _blank_rounds(count: int, actions: int) -> Rounds:
    shape = count, actions
    return Rounds(np.ones(shape, bool), np.zeros(shape), np.full(count, _DRAWN), np.zeros(shape), np.zeros(1, np.int64))


@inline
def _menu(rounds: Rounds, seat: Seat) -> int:
    return rounds.payoffs.shape[1]


@inline
def _allow(rounds: Rounds, seat: Seat) -> None:
    for action in span(0, rounds.payoffs.shape[1]):
        seat.available[action] = rounds.available[seat.play.round - rounds.first[0], action]


@inline
def _move(rounds: Rounds, play: Play, task: int) -> None:
    row = play.round - rounds.first[0]
    if rounds.actions[row] == _DRAWN:
        rounds.actions[row] = play.actions[0, 0]
    play.actions[0, 0] = rounds.actions[row]


@inline
def _pay(rounds: Rounds, seat: Seat) -> None:
    row = seat.play.round - rounds.first[0]
    for action in span(0, rounds.payoffs.shape[1]):
        seat.payoffs[action], rounds.strategies[row, action] = rounds.payoffs[row, action], seat.strategy[action]


class _Caller(Game):
    """A game of one seat, whose payoffs are handed in."""

    actions: int
    payoff_range: Any

    def plan(self, later: Sequence[Self] = ()) -> Plan:
        changing: Any = {"menus_change": True, "actions_vanish": True, "feedback": ("full", "bandit", "expected")}
        return Plan(size=1, most_actions=self.actions, actions=self.actions, payoff_range=self.payoff_range, **changing)

    def open(self, setup: Setup) -> GameState:
        rounds = _blank_rounds(1, self.actions)
        return GameState(data=rounds, menu=_menu, allow=_allow, payoffs=_pay, steps=[Step(_move)])


class Agent:
    """One learner outside any game. Ask for `strategy()` or `act()`, then hand payoffs to `learn`. It pickles.

    `learner` is an object, a name or a mapping, and `actions` counts all that will ever be available. `horizon` and
    `payoff_range` are for the learners that want them. `feedback` matters to `replay`; by default it is "expected"
    where the learner allows that, and otherwise "bandit". `plain` runs the kernels as Python, for a debugger.
    """

    def __init__(
        self,
        learner: Any = "default",
        actions: int = 2,
        *,
        feedback: Feedback | None = None,
        horizon: int | None = None,
        payoff_range: tuple[float, float] | None = None,
        seed: int = 0,
        plain: bool = False,
    ) -> None:
        terms = _Terms(
            learner=learner, actions=actions, feedback=feedback, horizon=horizon, payoff_range=payoff_range, seed=seed
        )
        self.learner, self.actions, self._terms, self._plain = terms.learner, terms.actions, terms, plain
        modes: list[Feedback] = [mode for mode in ("expected", "bandit", "full") if self.learner.supports(mode)]
        self.feedback = terms.feedback or modes[0]
        check_feedback(self.learner, self.feedback)
        if self.learner.requires:
            raise InputError(f"{self.learner.name} needs a game that offers {', '.join(self.learner.requires)}")
        self._acted = False
        self._open()

    def _open(self) -> None:
        terms = self._terms
        game = _Caller(actions=self.actions, payoff_range=terms.payoff_range)
        settings: Any = {
            "rounds": MOST_ROUNDS,
            "bins": 1,
            "seed": terms.seed,
            "feedback": self.feedback,
            "regret": False,
        }
        try:
            spec = RunSpec(Scenario(game=game, players=self.learner, **settings), is_lone=True, horizon=terms.horizon)
            self._batch = Batch(spec, 0, 1, plain=self._plain)
        except SettingError as error:
            raise SettingError(error.key.removeprefix("players[0]").lstrip(".") or "learner", error.problem) from None
        self._now: Rounds = self._batch.game.data
        self._sees, self._strategy = np.asarray(self._batch.state.clock)["sees"], np.zeros(0)

    @property
    def round(self) -> int:
        """How many rounds it has learned from."""
        return self._batch.round

    def __getstate__(self) -> dict[str, Any]:
        kept = {
            name: value for name, value in vars(self).items() if name not in ("_batch", "_now", "_sees", "_strategy")
        }
        return kept | {"saved": self._batch.save()}

    def __setstate__(self, state: dict[str, Any]) -> None:
        vars(self).update(state)
        self._open()
        self._batch.load(vars(self).pop("saved"))

    def strategy(self, available: ArrayLike | None = None) -> Floats:
        """This round's probabilities. `available` has a boolean for each action; by default all are."""
        batch, mask = self._batch, self._now.available[0]
        if not batch.is_open:
            mask[:] = True if available is None else _read_mask(available, mask.shape)
            self._now.first[0] = batch.round
            batch.open_round()
        elif available is not None and not np.array_equal(available, mask):
            raise SettingError("available", "cannot change within a round; call learn first")
        if not len(self._strategy):
            self._strategy = own_row(alone(batch.state, 0), STRATEGY)[: self.actions]
        return self._strategy.copy()

    def act(self, available: ArrayLike | None = None) -> int:
        """An action drawn from this round's strategy."""
        self.strategy(available)
        self._acted = True
        return int(self._batch.state.moves[0])

    def learn(self, payoffs: ArrayLike, action: int | None = None) -> None:
        """End the round, given what each action would have paid, or only the one number that was earned.

        `action` is what was played, if `act` did not draw it. With neither, the mixed strategy itself was played.
        """
        strategy, now = self.strategy(), self._now
        if action is None:
            action = self._batch.state.moves[0] if self._acted else _MIXED
        elif not (isinstance(action, int | np.integer) and 0 <= action < self.actions and strategy[action] > 0):
            raise SettingError("action", f"must be one that this round's strategy can play; got {action!r}")
        sees = not np.isscalar(payoffs) and getattr(payoffs, "ndim", 1) > 0
        if action < 0 and not (sees and self.learner.supports("expected")):
            raise SettingError("action", f"{self.learner.name} must be told what was played; give it, or use act()")
        if not sees:
            check_feedback(self.learner, "bandit")
        now.payoffs[0], now.actions[0] = _read_payoffs(payoffs, now.available[0] if sees else np.True_), action
        self._sees[0], self._acted = sees, False
        self._batch.play(1)

    def replay(self, payoffs: ArrayLike, available: ArrayLike | None = None) -> Replay:
        """Play one round for each row of `payoffs`, at compiled speed. `available` has the same shape."""
        if self._batch.is_open:
            raise InputError("a round is under way; call learn before replay")
        payoffs = np.atleast_1d(_numbers(payoffs))
        batch, rounds = self._batch, _blank_rounds(len(payoffs), self.actions)
        if available is not None:
            rounds.available[:] = _read_mask(available, rounds.available.shape)
        rounds.payoffs[:], rounds.first[0] = _read_payoffs(payoffs, rounds.available), batch.round
        rounds.actions[:], self._sees[0] = _MIXED if self.feedback == "expected" else _DRAWN, self.feedback != "bandit"
        if len(payoffs):
            self._show(rounds)
            batch.play(len(payoffs))
            self._show(self._now)
        return Replay(rounds.strategies, rounds.actions)

    def _show(self, rounds: Rounds) -> None:
        self._batch.game.data = rounds
        self._batch.driver.refresh()


def _read_mask(available: ArrayLike, shape: tuple[int, ...]) -> Flags:
    mask = np.asarray(available)
    if mask.shape != shape or mask.dtype != np.bool_ or not mask.any(axis=-1).all():
        wanted = f"booleans of shape {shape}, with a true one in each round"
        raise SettingError("available", f"must be {wanted}; got {reprlib.repr(available)}")
    return mask


def _numbers(payoffs: ArrayLike) -> Floats:
    try:
        return np.asarray(payoffs, dtype=np.float64)
    except (TypeError, ValueError):
        raise SettingError("payoffs", f"must be numbers; got {reprlib.repr(payoffs)}") from None


def _read_payoffs(payoffs: ArrayLike, available: Any) -> Floats:
    """Entries of unavailable actions are ignored, so they may be NaN."""
    given = _numbers(payoffs)
    if given.shape != available.shape:
        raise SettingError("payoffs", f"must have the shape {available.shape}; got {given.shape}")
    given = np.where(available, given, 0.0)
    if not np.abs(given).max(initial=0.0) <= LARGEST:
        raise SettingError("payoffs", f"must be finite and at most {LARGEST:g} in size; got {reprlib.repr(payoffs)}")
    return given
