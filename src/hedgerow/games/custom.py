"""A base for users' games that are a function from everyone's actions to a payoff."""

import dataclasses
import functools
import itertools
import math
from collections.abc import Callable, Mapping, Sequence
from typing import Annotated, Any, ClassVar, NamedTuple, Self

import numpy as np
import pydantic

from hedgerow.errors import InputError
from hedgerow.formats.table import PayoffTable
from hedgerow.games.base import Benchmark, Game, Plan, Seat, Session, Setup
from hedgerow.games.matrix import Matrix
from hedgerow.numerics.arrays import Ints
from hedgerow.numerics.compile import inline, is_compiled, kernel
from hedgerow.numerics.data import as_data
from hedgerow.settings import LARGEST, Count, SettingError

MOST_CELLS = 200_000


class _Profiles(NamedTuple):
    settings: Any
    counts: Ints
    scratch: Ints
    """By seat and run, a profile in which that seat tries out its actions."""


@inline
def _menu(data: _Profiles, seat: Seat) -> int:
    return data.counts[seat.number]


@functools.cache
def _trying_each_action(payoff: Callable[..., float]) -> Callable[..., None]:
    def payoffs(data: _Profiles, seat: Seat) -> None:
        profile = data.scratch[seat.number, seat.run]
        for player in range(len(profile)):
            profile[player] = seat.play.actions[player, seat.run]
        for action in range(data.counts[seat.number]):
            profile[seat.number] = action
            seat.payoffs[action] = payoff(data.settings, seat.number, profile)

    # As the user's own, it stays out of the cache on disk.
    payoffs.__module__, payoffs.__qualname__ = payoff.__module__, payoff.__qualname__
    return kernel(payoffs) if is_compiled(payoff) else payoffs


@dataclasses.dataclass(kw_only=True)
class _Tabled(Session):
    """Passes for the matrix game's session."""

    table: Session
    sign: float

    def benchmarks(self) -> Mapping[str, Benchmark]:
        return {"optimum": Benchmark(self.sign * self.table.benchmarks()["optimum"].values)}

    def change(self, game: Any, round: int) -> None:
        self.table.change(game.matrix, round)
        self.data = self.table.data


class _Calling(Session):
    def change(self, game: Any, round: int) -> None:
        self.data = self.data._replace(settings=game.for_kernel())


class SimpleGame(Game):
    """A game in which `payoff(self, player, actions)` says what a player earns, given an array of everyone's actions.

    The payoff must depend on nothing else but the game's settings, which events may change. With `objective = "cost"`
    it is a negated cost. Up to 200,000 payoffs are tabulated, which brings expected feedback, the optimum, `solve`
    and `exploit`. A larger game calls `payoff` for each player and action in every round.
    """

    model_config = pydantic.ConfigDict(validate_default=True)

    size: Annotated[Count, pydantic.Field(le=5000)]
    """The number of players."""
    actions: Any
    """How many actions each player has: one number, or one for each player."""

    payoff: ClassVar[Callable[..., float]]

    @classmethod
    def __pydantic_init_subclass__(cls, **options: Any) -> None:
        cls.changeable = tuple(key for key in cls.model_fields if key not in ("size", "actions"))

    @pydantic.model_validator(mode="after")
    def _is_complete(self) -> Self:
        self.require_methods("payoff")
        counts = np.asarray(self.actions, dtype=object)
        whole = all(isinstance(count, int | np.integer) and 1 <= count <= 10**7 for count in counts.flat)
        if counts.shape not in ((), (self.size,)) or not whole or not 1 <= self.size <= 5000:
            wanted = "a whole number from 1 to 10,000,000, or one for each of 1 to 5,000 players"
            raise SettingError("actions", f"must be {wanted}; got {self.actions!r} for size {self.size}")
        return self

    @property
    def counts(self) -> tuple[int, ...]:
        return tuple(np.broadcast_to(self.actions, self.size).tolist())

    @property
    def is_small(self) -> bool:
        return self.size < 30 and self.size * math.prod(self.counts) <= MOST_CELLS

    def for_kernel(self) -> Any:
        return as_data(self) if is_compiled(type(self).payoff) else self

    def _ask(self, player: int, profile: tuple[int, ...]) -> float:
        try:
            payoff = float(self.payoff(player, np.array(profile)))
            if abs(payoff) <= LARGEST:
                return payoff
            problem = f"is {payoff}, and must be finite and at most {LARGEST:g} in size"
            cause = None
        except Exception as error:
            problem, cause = f"failed: {type(error).__name__}: {error}", error
        raise InputError(f"in the game {self.name}, payoff({player}, {list(profile)}) {problem}") from cause

    @functools.cached_property
    def matrix(self) -> Matrix:
        if not self.is_small:
            raise InputError(f"the game {self.name} has more than {MOST_CELLS:,} payoffs, too many for a table")
        profiles = list(itertools.product(*map(range, self.counts)))
        cells = [[self._ask(player, profile) for profile in profiles] for player in range(self.size)]
        # A table would freeze one draw of a random payoff.
        for number in range(0, len(profiles), 1 + len(profiles) // 32):
            if any(self._ask(player, profiles[number]) != row[number] for player, row in enumerate(cells)):
                raise InputError(f"the game {self.name} paid two amounts for {list(profiles[number])}; return the mean")
        return Matrix(payoffs=np.reshape(cells, (self.size, *self.counts)))

    def table(self) -> PayoffTable:
        return self.matrix.table()

    def plan(self, later: Sequence[Self] = ()) -> Plan:
        if self.is_small:
            return self.matrix.plan([game.matrix for game in later])
        # Once as plain Python, where a mistake shows with its own message.
        self._ask(self.size - 1, tuple(count - 1 for count in self.counts))
        return Plan(size=self.size, most_actions=max(self.counts), actions=self.counts, work=self.size**2)

    def open(self, setup: Setup) -> Session:
        if self.is_small:
            table = self.matrix.open(setup)
            parts = {field.name: getattr(table, field.name) for field in dataclasses.fields(Session)}
            return _Tabled(table=table, sign=-1.0 if self.objective == "cost" else 1.0, **parts)
        scratch = np.zeros((self.size, setup.runs, self.size), dtype=np.int64)
        data, payoffs = (
            _Profiles(self.for_kernel(), np.array(self.counts), scratch),
            _trying_each_action(type(self).payoff),
        )
        # Compiled code cannot read data that holds the game itself.
        menu = _menu if is_compiled(payoffs) else lambda data, seat: _menu(data, seat)
        return _Calling(data=data, menu=menu, payoffs=payoffs)
