"""Games and starts, as users give them, in the form that the dynamics need."""

import functools
import itertools
import reprlib
from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from hedgerow._numba.compile import compiled
from hedgerow._numba.packs import padded
from hedgerow.core import matrix_kernels, pairwise
from hedgerow.core.game import Game
from hedgerow.core.matrix import Matrix
from hedgerow.equilibria.payoffs import finite, typical
from hedgerow.errors import InputError
from hedgerow.formats.table import PayoffTable, numbered
from hedgerow.numerics.arrays import Flags, Floats, Ints
from hedgerow.numerics.current import refreshed
from hedgerow.numerics.rows import softmax

# As loose as for a learner's start: thirds may be typed to three decimals.
_SLACK = 2e-3


@compiled
def _exponentiate(logs: Floats, first: Ints, rows: Floats, present: Flags, shares: Floats) -> None:
    """Write the shares for each line of `logs`, a few lines at a time through the padded `rows`."""
    for top in range(0, len(logs), len(rows)):
        lines = min(len(rows), len(logs) - top)
        for group in range(len(first) - 1):
            low, count = np.uint64(first[group]), first[group + 1] - first[group]
            for action in range(padded(count)):
                present[action] = action < count
            for line in range(lines):
                given = logs[top + line, low:]
                for action in range(count):
                    rows[line, action] = given[action]
            for line in range(lines):
                softmax(rows[line, : padded(count)], 1.0, present, rows[line])
            for line in range(lines):
                found = shares[top + line, low:]
                for action in range(count):
                    found[action] = rows[line, action]


@dataclass(frozen=True, eq=False)
class Populations:
    """`payoffs(data, seat)` is the game's kernel for expected feedback."""

    payoffs: Callable[..., None]
    data: Any
    tables: list[Floats]
    """All the payoffs, to judge their size by."""
    names: tuple[str, ...]
    actions: tuple[tuple[str, ...], ...]
    source: Game | Floats
    """The game, or the square matrix of a single population."""
    mechanism: PayoffTable | None = None
    """The game's table, if a seller's revenue counts towards welfare."""

    @functools.cached_property
    def counts(self) -> Ints:
        return np.array([len(actions) for actions in self.actions])

    @functools.cached_property
    def first(self) -> Ints:
        """Where each population's actions start among all, and one more."""
        return np.array([0, *itertools.accumulate(map(len, self.actions))])

    @functools.cached_property
    def speed(self) -> float:
        return max(float(table.max() - table.min()) for table in self.tables) or 1.0

    @functools.cached_property
    def unit(self) -> float:
        """The usual difference between payoffs, which one huge penalty does not move."""
        return min((typical(table - np.median(table)) for table in self.tables if np.ptp(table)), default=1.0)

    @functools.cached_property
    def matrices(self) -> list[Floats]:
        """Each population's payoffs by the opponent's action and its own, in a table of one or two; otherwise none."""
        if len(self.names) > 2 or (isinstance(self.source, Game) and self.source.as_pairwise()):
            return []
        return [np.ascontiguousarray(self.tables[0].T), *self.tables[1:]]

    @functools.cached_property
    def with_seller(self) -> "Populations | None":
        """The same game with a last population that has one action and is paid the revenue, where that can be."""
        table = self.mechanism
        if table is None or table.revenue is None or len(table.players) != len(self.names):
            return None
        return populations_of(np.array([*table.payoffs, table.revenue])[..., None])

    def split(self, values: Any) -> list[Any]:
        """An array over all actions, cut into one for each population."""
        return [values[..., low:high] for low, high in itertools.pairwise(self.first)]

    def normalised(self, weights: Floats) -> Floats:
        return weights / np.add.reduceat(weights, self.first[:-1], axis=-1).repeat(self.counts, axis=-1)

    def shares(self, logs: Floats) -> Floats:
        lines, width = np.ascontiguousarray(logs).reshape(-1, logs.shape[-1]), padded(int(self.counts.max()))
        shares = np.empty_like(lines)
        _exponentiate(lines, self.first, np.zeros((min(len(lines), 16), width)), np.empty(width, bool), shares)
        return shares.reshape(logs.shape)

    def labels(self, profile: Any) -> tuple[str, ...]:
        return tuple(actions[action] for actions, action in zip(self.actions, profile, strict=True))


def _single(payoffs: Floats, actions: tuple[str, ...]) -> Populations:
    # One player, paid against itself.
    arcs = pairwise.lay_out([(np.zeros((1, 2), np.int64), payoffs)], np.array([len(payoffs)]))
    return Populations(pairwise.expected_payoffs, arcs, [payoffs], ("population",), (actions,), payoffs)


def _symmetric(table: PayoffTable) -> Populations:
    payoffs = table.payoffs
    mirrored = len(payoffs) == 2 and payoffs.shape[1] == payoffs.shape[2]
    if not mirrored or np.abs(payoffs[0] - payoffs[1].T).max() > 1e-12 * np.abs(payoffs).max():
        raise InputError("one_population: needs two players, the second's payoffs being the first's transposed")
    return _single(payoffs[0], table.actions[0])


def populations_of(game: Any, one_population: bool = False) -> Populations:
    if isinstance(game, Mapping):
        game = refreshed(Game.read(game))
    elif not isinstance(game, Game):
        if not isinstance(game, list | tuple | np.ndarray):
            raise InputError(f"game: must be a game or its payoffs; got {game!r}. hedgerow.load_game reads files")
        payoffs = finite(game, "payoffs")
        if payoffs.ndim == 2 and payoffs.shape[0] == payoffs.shape[1]:
            return _single(payoffs.copy(), numbered(len(payoffs)))
        game = Matrix(payoffs=payoffs)
    if (pairs := game.as_pairwise()) and not one_population:
        names = numbered(len(pairs.actions))
        return Populations(pairwise.expected_payoffs, pairs.arcs, pairs.tables, names, tuple(pairs.actions), game)
    table = game.table()
    populations = _symmetric(table) if one_population else _of_table(game, table)
    return populations if table.revenue is None else replace(populations, mechanism=table)


def _of_table(game: Game, table: PayoffTable) -> Populations:
    if len(table.players) == 1:
        return _single(np.repeat(table.payoffs.T, table.payoffs.size, axis=1), table.actions[0])
    laid_out = matrix_kernels.lay_out(table.payoffs)
    return Populations(
        matrix_kernels.expected_payoffs, laid_out, list(table.payoffs), table.players, table.actions, game
    )


def _flattened(game: Populations, starts: Any) -> Floats | None:
    """By start and action, or None if the shape fits no way of writing a start."""
    try:
        given = np.asarray(starts, dtype=np.float64)
    except ValueError:
        # Populations of different sizes.
        fits = all([len(shares) for shares in start] == game.counts.tolist() for start in starts)
        return np.array([np.concatenate(start) for start in starts], dtype=np.float64) if fits else None
    groups, count = len(game.counts), game.counts[0]
    if (game.counts == count).all() and given.shape[1:] in ((groups, count), (count,) if groups == 1 else None):
        return given.reshape(len(given), -1)
    if (game.counts == 2).all() and given.shape[1:] in ((groups,), () if groups == 1 else None):
        return np.stack([given, 1 - given], axis=-1).reshape(len(given), -1)
    return None


def read_starts(game: Populations, starts: Any, key: str) -> Floats:
    """Checked shares, by start and action."""
    try:
        shares = _flattened(game, starts) if len(starts) else None
    except (TypeError, ValueError):
        shares = None
    if shares is None:
        wanted = f"a list of shares for each population, of lengths {reprlib.repr(game.counts.tolist())}"
        wanted += ", or the share of each one's first action" * bool((game.counts == 2).all())
        got = reprlib.repr(starts[0] if key == "start" else starts)
        raise InputError(f"{key}: a start is {wanted}; got {got}")
    sums, least = (step.reduceat(shares, game.first[:-1], axis=1) for step in (np.add, np.minimum))
    if not (inside := (np.abs(sums - 1) <= _SLACK) & (least >= 0)).all():
        start, group = np.argwhere(~inside)[0]
        got = reprlib.repr(game.split(shares[start])[group].round(12).tolist())
        where = key + f"[{start}]" * (key != "start") + f", population {game.names[group]}" * (len(game.names) > 1)
        raise InputError(f"{where}: is outside the simplex: shares must be at least 0 and sum to 1; got {got}")
    return game.normalised(shares)


def uneven_start(game: Populations) -> Floats:
    """Near uniform, but on no line of symmetry: play that starts on one can never leave it."""
    return game.normalised(0.5 + np.random.default_rng(0).random((1, game.first[-1])))


def random_starts(game: Populations, count: int, seed: int) -> Floats:
    return game.normalised(np.random.default_rng(seed).exponential(size=(count, game.first[-1])))
