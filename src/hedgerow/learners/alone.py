"""A learner used step by step in someone else's loop, with the kernels that a simulation runs."""

import math
import reprlib
from typing import Annotated, Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike
from pydantic import BeforeValidator, Field

from hedgerow.errors import InputError
from hedgerow.learners.base import ROUNDING, Feedback, Learner, Player, Situation
from hedgerow.learners.calling import Rule, call, prepare_rule
from hedgerow.learners.guards import check_feedback
from hedgerow.learners.ranges import PayoffRange
from hedgerow.numerics.arrays import Flags, Floats, Ints
from hedgerow.numerics.compile import compiled, inline
from hedgerow.numerics.limits import check_memory
from hedgerow.numerics.packs import packs, padded, where
from hedgerow.numerics.rows import copy, dot, normalise, sample
from hedgerow.numerics.streams import branch, uniform
from hedgerow.settings import LARGEST, Count, Index, SettingError, Settings

_OFFER, _LEARN = 1, 2
_LOW, _HIGH, _NOISE, _EARNED = range(4)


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


@inline
def _player(state: Any, available: Flags, payoffs: Floats, action: int, round: int, stream: int) -> Player:
    strategy, rows, numbers, figures, seed = state
    choices = 0
    for flag in available:
        choices += int(flag)
    return Player(
        strategy,
        available,
        choices,
        rows,
        numbers,
        payoffs,
        action,
        figures[_EARNED],
        figures[_LOW],
        figures[_HIGH],
        figures[_NOISE] + ROUNDING * abs(figures[_EARNED]),
        round,
        round,
        branch(branch(branch(np.uint64(seed), 0), round), stream),
        0,
        0,
    )


@inline
def _play(rule: Rule, state: Any, rounds: Any, first: int, phases: int, samples: bool, sees: bool) -> None:
    """Offer, learn or both, for each row of the arrays in `rounds`."""
    (masks, table, strategies, actions), strategy, figures = rounds, state[0], state[3]
    for row in range(len(masks)):
        available, payoffs, round = masks[row], table[row], first + row
        if phases & _OFFER:
            if round == 0:
                normalise(strategy, available, strategy)
            me = _player(state, available, payoffs[:0], -1, round, 0)
            call(rule.offer, rule.data, me)
            copy(strategy, strategies[row])
            actions[row] = sample(strategy, uniform(~me.key, 0)) if samples else -1
        if phases & _LEARN:
            earned = payoffs[actions[row]] if actions[row] >= 0 else dot(strategy, payoffs)
            figures[_EARNED] = earned
            for k in packs(payoffs):
                payoffs[k] = where(available[k], payoffs[k], earned)
            call(
                rule.learn, rule.data, _player(state, available, payoffs[: sees * len(payoffs)], actions[row], round, 1)
            )


@compiled
def _play_compiled(rule: Ints, state: Any, rounds: Any, first: int, phases: int, samples: bool, sees: bool) -> None:
    _play(Rule(rule[0], rule[1], rule[2], 0), state, rounds, first, phases, samples, sees)  # type: ignore[arg-type]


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
        self.learner, self.actions, self.round, self._plain = terms.learner, terms.actions, 0, plain
        modes: list[Feedback] = [mode for mode in ("expected", "bandit", "full") if self.learner.supports(mode)]
        self.feedback = terms.feedback or modes[0]
        check_feedback(self.learner, self.feedback)
        if self.learner.requires:
            raise InputError(f"{self.learner.name} needs a game that offers {', '.join(self.learner.requires)}")
        start, width = self.learner.start, padded(self.actions)
        self._situation = Situation(
            self.feedback, terms.horizon, terms.payoff_range is not None, self.actions, True, start is None
        )
        memory = self.learner.memory(self._situation)
        rows = memory.rows + memory.rows_per_action * width
        check_memory(8 * (rows + 4) * width, f"actions: {self.learner.name} with {actions:,}", "use fewer")
        strategy, (low, high) = np.zeros(width), terms.payoff_range or (math.nan, math.nan)
        if start is not None:
            self._situation.check_strategy("start", start)
            strategy[: self.actions] = start
        figures = np.array([low, high, ROUNDING * np.nan_to_num(max(abs(low), abs(high))), 0.0])
        numbers = np.zeros(memory.numbers + memory.numbers_per_action * width)
        self._state = strategy, np.zeros((rows, width)), numbers, figures, terms.seed
        self._now = self._blank_rounds(1)
        self._offered = self._acted = False
        self._prepare()

    def _prepare(self) -> None:
        self._rule = prepare_rule(self.learner, self._situation, self._plain)
        self._addresses = None if callable(self._rule.offer) else np.array(self._rule[:3], dtype=np.int64)

    def __getstate__(self) -> dict[str, Any]:
        return {name: value for name, value in vars(self).items() if name not in ("_rule", "_addresses")}

    def __setstate__(self, state: dict[str, Any]) -> None:
        vars(self).update(state)
        self._prepare()

    def _blank_rounds(self, count: int) -> tuple[Flags, Floats, Floats, Ints]:
        shape = count, padded(self.actions)
        return np.zeros(shape, dtype=np.bool_), np.zeros(shape), np.zeros(shape), np.zeros(count, dtype=np.int64)

    def _run(self, rounds: Any, phases: int, samples: bool, sees: bool) -> None:
        if self._addresses is not None:
            _play_compiled(self._addresses, self._state, rounds, self.round, phases, samples, sees)
            return
        with np.errstate(over="ignore"):  # Random keys wrap around on purpose.
            _play(self._rule, self._state, rounds, self.round, phases, samples, sees)

    def strategy(self, available: ArrayLike | None = None) -> Floats:
        """This round's probabilities. `available` has a boolean for each action; by default all are."""
        mask = self._now[0][0, : self.actions]
        if not self._offered:
            mask[:] = True if available is None else _read_mask(available, mask.shape)
            self._run(self._now, _OFFER, True, False)
            self._offered = True
        elif available is not None and not np.array_equal(available, mask):
            raise SettingError("available", "cannot change within a round; call learn first")
        return self._now[2][0, : self.actions].copy()

    def act(self, available: ArrayLike | None = None) -> int:
        """An action drawn from this round's strategy."""
        self.strategy(available)
        self._acted = True
        return int(self._now[3][0])

    def learn(self, payoffs: ArrayLike, action: int | None = None) -> None:
        """End the round, given what each action would have paid, or only the one number that was earned.

        `action` is what was played, if `act` did not draw it. With neither, the mixed strategy itself was played.
        """
        if not self._offered:
            self.strategy()
        masks, table, strategies, actions = self._now
        if action is None:
            action = actions[0] if self._acted else -1
        elif not (isinstance(action, int | np.integer) and 0 <= action < self.actions and strategies[0, action] > 0):
            raise SettingError("action", f"must be one that this round's strategy can play; got {action!r}")
        sees = not np.isscalar(payoffs) and getattr(payoffs, "ndim", 1) > 0
        if action < 0 and not (sees and self.learner.supports("expected")):
            raise SettingError("action", f"{self.learner.name} must be told what was played; give it, or use act()")
        if not sees:
            check_feedback(self.learner, "bandit")
        mask = masks[0, : self.actions]
        table[0, : self.actions], actions[0] = _read_payoffs(payoffs, mask if sees else np.True_), action
        self._run(self._now, _LEARN, True, sees)
        self.round, self._offered, self._acted = self.round + 1, False, False

    def replay(self, payoffs: ArrayLike, available: ArrayLike | None = None) -> Replay:
        """Play one round for each row of `payoffs`, at compiled speed. `available` has the same shape."""
        if self._offered:
            raise InputError("a round is under way; call learn before replay")
        payoffs = np.atleast_1d(_numbers(payoffs))
        count = len(payoffs)
        rounds = masks, table, strategies, actions = self._blank_rounds(count)
        mask = masks[:, : self.actions]
        mask[:] = True if available is None else _read_mask(available, mask.shape)
        table[:, : self.actions] = _read_payoffs(payoffs, mask)
        self._run(rounds, _OFFER | _LEARN, self.feedback != "expected", self.feedback != "bandit")
        self.round += count
        return Replay(strategies[:, : self.actions], actions)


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
