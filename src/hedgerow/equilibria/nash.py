"""Nash equilibria: all pure ones, all extreme ones of two players, all of a small game, and one of any game."""

import itertools
from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike

from hedgerow.equilibria.lemke_howson import path_ends
from hedgerow.equilibria.logit import branch_ends
from hedgerow.equilibria.payoffs import ROUNDING, Profile, Sense, regrets_at, shortfalls, typical, unit_of, utilities
from hedgerow.equilibria.programs import TOLERANCE, unsolved
from hedgerow.equilibria.supports import equilibria_by_support
from hedgerow.equilibria.vertices import MOST_EQUILIBRIA, Unfinished, extreme_equilibria
from hedgerow.equilibria.zero_sum import is_constant_sum, minimax
from hedgerow.errors import SolverError
from hedgerow.numerics.arrays import Floats, Ints
from hedgerow.numerics.lp import NEVER, Deadline, TooLarge

_MOST_DOMINANCE_WORK = 300_000_000
_MOST_LISTED_NUMBERS = 2_000_000
# If listing took all the time, one equilibrium of so small a game still takes only a moment, once compiled.
_SECONDS_FOR_ONE = 20.0


@dataclass(frozen=True, eq=False)
class Nash:
    """Equilibria, each with its gap: the most that one player gains by leaving it.

    If `complete`, there are no others, except that where at most two players have a choice, sets of these whose
    strategies can be interchanged may be mixed. Otherwise `reason` says why there may be more.
    """

    equilibria: list[Profile]
    gaps: Floats
    complete: bool
    reason: str = ""


def _all_shortfalls(table: Floats) -> Floats:
    behind = np.array([shortfalls(own, player) for player, own in enumerate(table)])
    for own in behind:
        own /= unit_of(own)
    return behind


def pure_equilibria(payoffs: ArrayLike, sense: Sense = "welfare") -> Ints:
    """A row of actions, counted from 0, for each pure equilibrium."""
    table = utilities(payoffs, sense)
    stable = np.ones(table.shape[1:], bool)
    for player, own in enumerate(table):
        stable &= shortfalls(own, player) == 0
    return np.argwhere(stable)


def _undominated(table: Floats) -> list[Ints]:
    """The actions left when those strictly worse than another are struck out, again and again."""
    kept, work, before = [np.arange(count) for count in table.shape[1:]], 0, -1
    while before != (before := sum(map(len, kept))):
        for player, own in enumerate(table):
            pays = np.moveaxis(own[np.ix_(*kept)], player, 0).reshape(len(kept[player]), -1)
            clearly = pays + ROUNDING * np.maximum(np.abs(pays), typical(pays))
            # An action that is ever best is safe.
            doubtful = np.flatnonzero((clearly < pays.max(axis=0)).all(axis=1))
            if (work := work + pays.size * (len(doubtful) + 10)) > _MOST_DOMINANCE_WORK:
                return kept
            beaten = [action for action in doubtful if (pays > clearly[action]).all(axis=1).any()]
            kept[player] = np.delete(kept[player], beaten)
    return kept


def _listing(table: Floats, deadline: Deadline) -> tuple[list[Profile], str]:
    """Equilibria, and why there may be others, if there may."""
    kept, reason = _undominated(table), ""
    choosers = [player for player, actions in enumerate(kept) if len(actions) > 1]
    part = table[np.ix_(np.array(choosers, np.int64), *kept)].reshape(
        len(choosers), *(len(kept[player]) for player in choosers)
    )
    if len(choosers) > 2:
        found, reason = equilibria_by_support(part, deadline)
        if not found:
            raise Unfinished(reason)
    elif len(choosers) == 1:
        found = [_pure(part.shape[1:], actions) for actions in _few(pure_equilibria(part), table, whole=True)]
    else:
        found = extreme_equilibria(part, deadline) if choosers else [()]
    equilibria = []
    for mixes in found:
        chosen, profile = dict(zip(choosers, mixes, strict=True)), tuple(map(np.zeros, table.shape[1:]))
        for player, strategy in enumerate(profile):
            strategy[kept[player]] = chosen.get(player, 1.0)
        equilibria.append(profile)
    return equilibria, reason


def _pure(shape: tuple[int, ...], actions: Ints) -> Profile:
    return tuple(np.eye(1, count, action)[0] for count, action in zip(shape, actions, strict=True))


def _few(pure: Ints, table: Floats, whole: bool = False) -> Ints:
    most = max(1, min(MOST_EQUILIBRIA // 10, _MOST_LISTED_NUMBERS // sum(table.shape[1:]), 10**9 // table.size))
    if whole and len(pure) > most:
        raise TooLarge(f"there are more than {most:,} equilibria")
    return pure[:most]


def _guesses(table: Floats, behind: Floats, deadline: Deadline) -> Iterator[Profile]:
    if len(table) == 2:
        if is_constant_sum(table):
            solution = minimax(table[0], deadline)
            yield solution.row, solution.column
        yield from (_pure(table.shape[1:], actions) for actions in pure_equilibria(table)[:1])
        yield from itertools.islice(path_ends(behind, deadline), 20)
    yield from branch_ends(behind, deadline)


def one_equilibrium(payoffs: ArrayLike, sense: Sense = "welfare", deadline: Deadline = NEVER) -> Profile:
    """For two players, by a linear program or Lemke and Howson's method; for more, the end of the logit path."""
    table = utilities(payoffs, sense)
    behind = _all_shortfalls(table)
    for profile in _guesses(table, behind, deadline):
        if regrets_at(-behind, [profile])[0] <= TOLERANCE:
            return profile
    raise unsolved()


def nash_equilibria(payoffs: ArrayLike, sense: Sense = "welfare", deadline: Deadline = NEVER) -> Nash:
    """All equilibria, or the extreme ones, where that is affordable; otherwise the pure ones and one more.

    >>> [[s.tolist() for s in e] for e in nash_equilibria([[[1, 0], [0, 1]]] * 2).equilibria]
    [[[1.0, 0.0], [1.0, 0.0]], [[0.0, 1.0], [0.0, 1.0]], [[0.5, 0.5], [0.5, 0.5]]]
    """
    table = utilities(payoffs, sense)
    try:
        found, reason = _listing(table, deadline)
    except TooLarge as limit:
        pure, reason = pure_equilibria(table), str(limit)
        if isinstance(limit, Unfinished):
            deadline = Deadline(_SECONDS_FOR_ONE)
        found = [_pure(table.shape[1:], actions) for actions in _few(pure, table)]
        if len(found) < len(pure):
            reason += f"; only {len(found):,} of the {len(pure):,} pure ones are listed"
        try:
            one = one_equilibrium(table, deadline=deadline)
            if not found or min(strategy.max() for strategy in one) < 1 - TOLERANCE:
                found.append(one)
        except SolverError as error:
            if not found:
                raise
            reason += f"; the search for a mixed one failed: {error}"
    found.sort(key=lambda profile: (sum(map(np.count_nonzero, profile)), (-np.concatenate(profile)).round(9).tolist()))
    return Nash(found, regrets_at(table, found), not reason, reason)
