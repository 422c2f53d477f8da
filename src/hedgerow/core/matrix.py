"""Games given as a table of payoffs, for any number of players."""

import functools
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, NamedTuple, Self

import numpy as np
import pydantic
from numpy.typing import NDArray

from hedgerow._numba.packs import packs, padded, shifted, span
from hedgerow.formats.cells import csv_stem
from hedgerow.formats.nfg import read_nfg
from hedgerow.formats.payoff_csv import looks_like_payoffs, read_payoff_csv
from hedgerow.formats.table import PayoffTable, numbered
from hedgerow.core.game import Benchmark, Game, Plan, Play, Seat, GameState, Setup, Step
from hedgerow.numerics.arrays import Floats, Ints, aligned_zeros
from hedgerow._numba.compile import inline
from hedgerow.numerics.rows import copy_from, fill
from hedgerow.settings import LARGEST, File, FiniteArray, SettingError


class Tables(NamedTuple):
    """For each player, one padded row of its own payoffs per profile of the others."""

    cells: Floats
    first: Ints
    strides: Ints
    """By player and other player: the step in `cells` for one action. Zero for the player itself."""
    actions: Ints
    faced: NDArray[np.uint64]
    """By player and run: where the row for the others' actions starts."""


@inline
def _menu(tables: Tables, seat: Seat) -> int:
    return tables.actions[seat.number]


@inline
def _find_rows(tables: Tables, play: Play, task: int) -> None:
    players, runs = tables.faced.shape
    for player in span(0, players):
        faced, first = tables.faced[player], tables.first[player]
        for run in range(runs):
            faced[run] = first
        for other in span(0, players):
            if other != player:
                stride, actions = tables.strides[player, other], play.actions[other]
                for run in range(runs):
                    faced[run] += np.uint64(stride * actions[run])


@inline
def _sampled_payoffs(tables: Tables, seat: Seat) -> None:
    copy_from(tables.cells, tables.faced[seat.number, seat.run], seat.payoffs)


@inline
def add_rows(cells: Floats, chances: Floats, rows: int, scale: float, payoffs: Floats) -> None:
    """Add `rows` consecutive rows, weighted by `scale * chances`, a padded row. Four at a time saves stores."""
    width = len(payoffs)
    for row in range(0, rows, 4):
        p, q, r, s = chances[row], chances[row + 1], chances[row + 2], chances[row + 3]
        if p + q + r + s > 0.0:
            # Past the last row the chances are zero, so it can stand in for the missing ones.
            a, last = row * width, (rows - 1) * width
            b, c, d = min(a + width, last), min(a + 2 * width, last), min(a + 3 * width, last)
            for k in packs(payoffs):
                early = p * cells[shifted(k, a)] + q * cells[shifted(k, b)]
                payoffs[k] += scale * (early + (r * cells[shifted(k, c)] + s * cells[shifted(k, d)]))


@inline
def expected_payoffs(tables: Tables, seat: Seat) -> None:
    me, strategies = seat.number, seat.play.strategies
    last = len(tables.actions) - 1 - (me == len(tables.actions) - 1)
    fill(seat.payoffs, 0.0)
    row = tables.first[me]
    while row < tables.first[me + 1]:
        chance = 1.0
        for other in range(last):
            if other != me:
                action = (row - tables.first[me]) // tables.strides[me, other] % tables.actions[other]
                chance *= strategies[other, seat.run, action]
        add_rows(tables.cells[np.uint64(row) :], strategies[last, seat.run], tables.actions[last], chance, seat.payoffs)
        row += tables.actions[last] * len(seat.payoffs)


def _lay_out(payoffs: Floats) -> Tables:
    players, actions = len(payoffs), np.array(payoffs.shape[1:])
    sizes = [payoffs[0].size // count * padded(count) for count in actions]
    first = np.concatenate([[0], np.cumsum(sizes)])
    cells, strides = aligned_zeros(first[-1]), np.zeros((players, players), dtype=np.int64)
    for player, count in enumerate(actions):
        own = np.moveaxis(payoffs[player], player, -1)
        rows = cells[first[player] : first[player + 1]].reshape(*own.shape[:-1], padded(count))
        rows[..., :count] = own
        strides[player, np.arange(players) != player] = np.array(rows.strides[:-1]) // 8
    return Tables(cells, first, strides, actions, np.zeros((players, 0), dtype=np.uint64))


@dataclass(kw_only=True)
class _State(GameState):
    game: "Matrix"

    def benchmarks(self) -> Mapping[str, Benchmark]:
        return {"optimum": Benchmark(self.game.best_welfare)}

    def change(self, game: Any, round: int) -> None:
        self.game, self.data = game, game.tables._replace(faced=self.data.faced)


class Matrix(Game):
    """A table of payoffs for any number of players. Welfare is their sum."""

    name = "matrix"
    changeable = ("payoffs", "file", "columns")

    payoffs: FiniteArray | None = None
    """Of shape (players, *actions): payoffs[i][a][b] is what player i earns when the players choose a and b."""
    file: File | None = None
    """A Gambit .nfg file, or a .csv table for two players."""
    columns: dict[str, str] = {}
    """A CSV list's own headers for `row`, `column`, `row_payoff` and `column_payoff`."""

    _table: PayoffTable = pydantic.PrivateAttr()

    @pydantic.model_validator(mode="after")
    def _read(self) -> Self:
        if self.columns and not (self.file and csv_stem(self.file)):
            raise SettingError("columns", "only a CSV file has columns to name; leave it out")
        if self.payoffs is not None and self.file is None:
            shape = self.payoffs.shape
            if len(shape) < 2 or shape[0] != len(shape) - 1 or 0 in shape:
                wanted = "(players, *actions), such as (2, 3, 4) for two players with 3 and 4 actions"
                raise SettingError("payoffs", f"must have the shape {wanted}; got {shape}")
            self._table = PayoffTable(self.payoffs, numbered(shape[0]), tuple(map(numbered, shape[1:])))
        elif self.file is not None and self.payoffs is None:
            self._table = read_payoff_csv(self.file, self.columns) if csv_stem(self.file) else read_nfg(self.file)
            if (size := max(self._table.payoffs.max(), -self._table.payoffs.min())) > LARGEST:
                raise SettingError("file", f"payoffs must be at most {LARGEST:g} in size; {self.file} has {size:g}")
        else:
            raise SettingError("payoffs", "give either payoffs or file, and not both")
        return self

    @classmethod
    def settings_for(cls, path: Path) -> Mapping[str, Any] | None:
        return {"file": path} if path.suffix.lower() == ".nfg" or looks_like_payoffs(path) else None

    def table(self) -> PayoffTable:
        return self._table

    @functools.cached_property
    def tables(self) -> Tables:
        return _lay_out(self._table.payoffs)

    @functools.cached_property
    def best_welfare(self) -> float:
        payoffs = self._table.payoffs.reshape(len(self._table.payoffs), -1)
        best = payoffs[:, payoffs.sum(axis=0).argmax()]
        # 0.1 + 0.2 - 0.3 is no positive optimum to take a ratio to.
        return float(best.sum()) if abs(best.sum()) > 1e-15 * np.abs(best).sum() else 0.0

    @functools.cached_property
    def payoff_range(self) -> Floats:
        by_player = self._table.payoffs.reshape(len(self._table.payoffs), -1)
        return np.stack([by_player.min(axis=1), by_player.max(axis=1)], axis=1)

    def after(self, changes: Mapping[str, Any]) -> Self:
        cleared = {"payoffs": None, "file": None} | ({} if "file" in changes else {"columns": {}})
        game = super().after({**cleared, **changes} if changes else {})
        old, new = self._table.payoffs.shape, game._table.payoffs.shape
        if new != old:
            raise SettingError("payoffs", f"must keep the shape {old}; got {new}")
        return game

    def plan(self, later: Sequence[Self] = ()) -> Plan:
        payoffs, ranges = self._table.payoffs, np.stack([game.payoff_range for game in (self, *later)])
        return Plan(
            size=len(payoffs),
            most_actions=max(payoffs.shape[1:]),
            actions=payoffs.shape[1:],
            feedback=("full", "bandit", "expected"),
            payoff_range=np.stack([ranges[..., 0].min(axis=0), ranges[..., 1].max(axis=0)], axis=1),
            expected_work=payoffs.size // 8,
            player_names=self._table.players,
            action_names=self._table.actions,
        )

    def open(self, setup: Setup) -> GameState:
        tables = self.tables._replace(faced=np.zeros((setup.plan.size, setup.runs), dtype=np.uint64))
        if setup.feedback == "expected" and setup.plan.size > 1:
            return _State(game=self, data=tables, menu=_menu, payoffs=expected_payoffs)
        steps = [Step(_find_rows)]
        return _State(game=self, data=tables, menu=_menu, payoffs=_sampled_payoffs, steps=steps, self_contained=True)
