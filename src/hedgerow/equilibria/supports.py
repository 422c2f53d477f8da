"""The Nash equilibria of a small game of three or more players, support by support."""

import itertools
import math
from collections.abc import Iterable, Iterator

import numpy as np

from hedgerow.equilibria.logit import LogitSystem
from hedgerow.equilibria.payoffs import Profile, distribution, regrets_at, shortfalls, unit_of
from hedgerow.equilibria.subdivision import HEAD, KEPT, TAIL, Support, subdivide
from hedgerow.equilibria.whole_numbers import whole_shortfalls
from hedgerow.numerics.arrays import Flags, Floats, Ints
from hedgerow.numerics.lp import Deadline, TooLarge

_MOST_SUPPORTS, _MOST_PLAYERS = 40_000, 7
# Equilibria whose chances all differ by less than this are one.
_RESOLUTION = 1e-6
_MOST_KEPT, _MOST_WAITING, _STEPS_PER_CALL = 512, 4096, 2048
_SAMPLES, _SAMPLES_APART = 4, 1e-3


def _behind(own: Floats, player: int) -> Floats:
    """A player's shortfalls in units near 1, with ties made exact where the payoffs have a common step."""
    moved = np.moveaxis(own, player, 0)
    whole = whole_shortfalls(moved.reshape(len(moved), -1))
    behind = shortfalls(own, player) if whole is None else np.moveaxis(whole.reshape(moved.shape), 0, player)
    return behind / unit_of(behind)


def _candidates(behind: Floats) -> list[tuple[Flags, ...]]:
    """The supports, smallest first, in which no action is weakly dominated given the others' actions."""
    subsets = [np.arange(1, 2**count)[:, None] >> np.arange(count) & 1 > 0 for count in behind.shape[1:]]
    possible = np.ones([len(own) for own in subsets], bool)
    for player, own in enumerate(behind):
        moved = np.moveaxis(own, player, 0)
        worse = moved[:, None] > moved
        for other in subsets[:player] + subsets[player + 1 :]:
            worse = np.moveaxis(worse, 2, -1) @ other.T
        dominated = (worse & ~worse.swapaxes(0, 1)).any(axis=1)
        possible &= ~np.moveaxis(np.moveaxis(dominated, 0, -1) @ subsets[player].T, -1, player)
    supports = [tuple(own[at] for own, at in zip(subsets, row, strict=True)) for row in np.argwhere(possible)]
    return sorted(supports, key=lambda support: np.count_nonzero(np.concatenate(support)))


class _Search:
    def __init__(self, table: Floats, deadline: Deadline) -> None:
        self.behind, self.deadline = np.array([_behind(own, player) for player, own in enumerate(table)]), deadline
        self.system = LogitSystem(-self.behind)
        self.by_action = np.stack(
            [
                np.broadcast_to(own.take([action], player), own.shape)
                for player, own in enumerate(self.behind)
                for action in range(own.shape[player])
            ],
            axis=-1,
        )
        # Beside a huge penalty, a tiny chance matters.
        self.resolution = _RESOLUTION * min(1.0, 100 / max(self.behind.max(), 1.0))
        self.found: list[Floats] = []

    def _support(self, played: list[Ints]) -> Support:
        counts, rivals = [len(own) for own in played], []
        ties: list[tuple[int, int]] = []
        for own, part in zip(played, self.system.parts, strict=True):
            columns = (own + part.start).tolist()
            rivals += [(one, other) for one in columns for other in range(part.start, part.stop) if other != one]
            ties += itertools.pairwise(columns)
        first = np.cumsum([0, *counts])
        corners = np.ascontiguousarray(np.indices(counts).reshape(len(counts), -1).T + first[:-1])
        return Support(self.by_action[np.ix_(*played)].ravel(), first, corners, np.array(rivals), np.array(ties))

    def _narrow(self, played: tuple[Flags, ...], widest_first: bool) -> tuple[Floats, Floats]:
        """The centres of the cells that have shrunk to points, and of those left when the effort is spent."""
        support = self._support([np.flatnonzero(own) for own in played])
        counts = np.diff(support.first)
        used = np.arange(counts.max()) < counts[:, None]
        cells, kept = (np.empty((count, counts.sum(), counts.max())) for count in (_MOST_WAITING, _MOST_KEPT))
        cells[0], place = np.eye(counts.max())[np.nonzero(used)[1]], np.array([0, 1, 0])
        for _ in range(1 if widest_first else 2 ** len(support.ties)):
            self.deadline.check()
            subdivide(support, cells, kept, place, self.resolution / 10, _STEPS_PER_CALL, widest_first)
            if place[HEAD] == place[TAIL] or place[KEPT] == _MOST_KEPT:
                break
        left = np.concatenate((kept[: place[KEPT]], cells[place[HEAD] : place[TAIL]]))
        centres = np.zeros((len(left), self.system.size))
        if len(left):
            means = np.add.reduceat(left, support.first[:-1], axis=1) / counts[:, None]
            centres[:, np.concatenate(played)] = means[:, used]
        return centres[: place[KEPT]], centres[place[KEPT] :]

    def _is_listed(self, chances: Floats, within: float) -> bool:
        return bool(self.found) and np.abs(np.array(self.found) - chances).max(axis=1).min() < within

    def _reached(self, guess: Floats) -> Floats | None:
        """The equilibrium to which Newton's method leads, if any."""
        self.deadline.check()
        polished = self.system.polished(guess, least=self.resolution / 10)
        if not np.abs(polished - 0.5).max() < 0.5 + self.resolution:
            return None
        profile = tuple(map(distribution, self.system.split(polished)))
        return np.concatenate(profile) if regrets_at(-self.behind, [profile])[0] <= 1e-12 else None

    def _list_near(self, guess: Floats, apart: float) -> bool:
        """List the equilibrium that is reached, unless one is listed that near. False if none is reached."""
        chances = self._reached(guess)
        if chances is not None and not self._is_listed(chances, apart):
            self.found.append(chances)
        return chances is not None

    def _is_on_continuum(self, point: Floats, cells: Floats) -> bool:
        """Whether a short step towards the nearest of these cells' centres leads to another equilibrium close by."""
        ways = cells - point
        lengths = np.abs(ways).max(axis=1)
        for nearest in lengths.argsort()[:_SAMPLES]:
            other = self._reached(point + ways[nearest] * _SAMPLES_APART / max(lengths[nearest], _SAMPLES_APART))
            if other is not None and 0.01 < np.abs(other - point).max() / _SAMPLES_APART < 2:
                return True
        return False

    def _list_points(self, points: Iterable[Floats]) -> bool:
        """Whether each point turns out to be at an equilibrium."""
        settled = True
        for point in points:
            if not self._is_listed(point, self.resolution):
                self._list_near(point, self.resolution)
                settled &= self._is_listed(point, self.resolution)
        return settled

    def settle(self, played: tuple[Flags, ...]) -> bool:
        """List the equilibria with this support, and say whether that is all of them."""
        if (chances := np.concatenate(played)).sum() == len(played):
            self.found.append(chances.astype(np.float64))
            return True
        # A continuum takes all the effort of a search in depth. One in breadth meets the equilibria beside it.
        for widest_first in (False, True):
            points, left = self._narrow(played, widest_first)
            if not len(left):
                return self._list_points(points)
        self._list_points([point for point in points if not self._is_on_continuum(point, left)])
        for guess in itertools.islice(_spread_out(left), _SAMPLES):
            if self._list_near(guess, _SAMPLES_APART):
                break
        return False


def _spread_out(points: Floats) -> Iterator[Floats]:
    """The most central point, and then each time the farthest from those before."""
    distances = -np.abs(points - points.sum(axis=0) / max(len(points), 1)).sum(axis=1)
    for count in range(len(points)):
        yield (point := points[distances.argmax()])
        distances = np.minimum(distances if count else np.inf, np.abs(points - point).sum(axis=1))


def equilibria_by_support(table: Floats, deadline: Deadline) -> tuple[list[Profile], str]:
    """Equilibria for utilities of shape (players, *actions), and why there may be others, if there may."""
    if len(table) > _MOST_PLAYERS or math.prod(2**count - 1 for count in table.shape[1:]) > _MOST_SUPPORTS:
        raise TooLarge(f"listing them all is limited to {_MOST_PLAYERS} players and {_MOST_SUPPORTS:,} supports")
    search, reason = _Search(table, deadline), ""
    try:
        for played in _candidates(search.behind):
            if not search.settle(played):
                reason = "some equilibria could not be told apart, as where ties make a continuum of them"
    except TooLarge as late:
        reason = f"listing them all was {late}"
    return [search.system.split(chances) for chances in search.found], reason
