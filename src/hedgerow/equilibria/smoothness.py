"""Smoothness: one deviation per player whose summed payoff bounds the efficiency of all no-regret play.

With D(a) the sum of what each player would get by deviating alone from profile a, a game is (lambda, mu)-smooth if

    costs:      D(a) <= lambda OPT + mu C(a),         so cost / OPT <= lambda / (1 - mu)
    utilities:  D(a) >= lambda OPT - mu W(a),         so OPT / welfare <= (1 + mu) / lambda
    mechanisms: D(a) >= lambda OPT - mu Revenue(a),   so OPT / welfare <= max(1, mu) / lambda

for every a. A mechanism is a table with `revenue`; its welfare is the players' utilities plus that revenue.
"""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike

from hedgerow.equilibria.payoffs import ROUNDING, Profile, Sense, finite, objective_of, sign_of, utilities
from hedgerow.errors import InputError
from hedgerow.numerics.arrays import Floats
from hedgerow.numerics.lp import NEVER, Deadline, maximise

_MOST_OPTIMA_WORK = 20_000_000


@dataclass(frozen=True, eq=False)
class Smoothness:
    """The best pair, the bound on the price of anarchy that follows, and each player's deviation.

    What does not exist is None, and `reason` says why. `gap` is the largest violation of the inequality.
    A mechanism's deviation may sum to less than 1; for the rest, the player stays out.
    """

    lambda_: float | None
    mu: float | None
    bound: float | None
    deviation: Profile = ()
    gap: float = 0.0
    reason: str = ""


@dataclass(frozen=True)
class Violation:
    """A profile at which a claimed pair fails, and by how much."""

    profile: tuple[int, ...]
    amount: float


def deviating(table: Floats, deviation: Sequence[Floats]) -> Floats:
    """D at every profile."""
    total = np.zeros(table.shape[1:])
    for player, (own, strategy) in enumerate(zip(table, deviation, strict=True)):
        played = np.flatnonzero(strategy)
        total += np.expand_dims(np.tensordot(own.take(played, player), strategy[played], (player, 0)), player)
    return total


def _optimal_deviations(table: Floats) -> list[Profile]:
    """The optimal profiles as strategies: all of them, unless they are very many."""
    welfare = table.sum(axis=0)
    optima = np.argwhere(welfare >= welfare.max() - ROUNDING * abs(welfare.max()))
    return [
        tuple(np.eye(1, count, action)[0] for count, action in zip(welfare.shape, optimum, strict=True))
        for optimum in optima[: min(200, max(1, _MOST_OPTIMA_WORK // table.size))]
    ]


def _peak(levels: Floats, slopes: Floats) -> float:
    """The z >= 0 at which the lowest of the lines `levels + z * slopes` is highest; of several, the nearest to 1.

    This linear program has two variables, so it is solved by crossing a rising line with a falling one.
    """
    rising = int(levels.argmin())
    falling = int(slopes.argmin())  # Never above 0, since nobody gains by deviating from the benchmark itself.
    z = 0.0
    for _ in range(1000 if slopes[rising] > 0 else 0):
        z = (levels[falling] - levels[rising]) / (slopes[rising] - slopes[falling])
        heights = levels + z * slopes
        lowest = int(heights.argmin())
        if heights[lowest] >= min(heights[rising], heights[falling]):
            break
        rising, falling = (lowest, falling) if slopes[lowest] > 0 else (rising, lowest)
    spare = levels - (levels + z * slopes).min()
    low = (spare[slopes > 0] / -slopes[slopes > 0]).max(initial=0.0)
    high = (spare[slopes < 0] / -slopes[slopes < 0]).min(initial=np.inf)
    return float(min(max(1.0, low), max(high, 0.0)))


def _of_game(table: Floats, sign: float) -> Smoothness:
    welfare = table.sum(axis=0).ravel()
    optimum, best = float(welfare.max()), (-np.inf, 0.0, tuple[Floats, ...]())
    for deviation in _optimal_deviations(table):
        gains = deviating(table, deviation).ravel() - welfare
        gains *= np.abs(gains) > ROUNDING * len(table) * np.abs(welfare)
        z = _peak(welfare, gains)
        best = max(best, (float((welfare + z * gains).min()), z, deviation), key=lambda entry: entry[:2])
    floor, z, deviation = best
    if sign > 0 and floor <= ROUNDING * optimum:
        return Smoothness(None, None, None, reason="no pair shows that welfare stays positive")
    bound = floor / optimum if sign < 0 else optimum / floor
    if z <= 1e-12:
        reason = "no pair does better than the worst profile; pairs approach this bound as mu grows in size"
        return Smoothness(None, None, bound, deviation, reason=reason)
    lambda_, mu = floor / optimum / z, sign * (1 / z - 1)
    excess = lambda_ * optimum - sign * mu * welfare - deviating(table, deviation).ravel()
    return Smoothness(lambda_, mu + 0.0, bound, deviation, max(float(excess.max()), 0.0))


def _of_mechanism(table: Floats, revenue: Floats, optimum: float, deadline: Deadline) -> Smoothness:
    """Maximise lambda over random deviations with mu = 1, adding the profiles that break the inequality."""
    shape, ends = revenue.shape, np.cumsum(revenue.shape)
    sums = np.array([np.repeat(row, shape) for row in np.eye(len(shape))])
    # A player with an action that never loses may put less than full weight on its deviation.
    must_play = [
        np.moveaxis(own, player, 0).reshape(shape[player], -1).min(axis=1).max() < 0 for player, own in enumerate(table)
    ]
    matrix, lower = np.column_stack((sums, np.zeros(len(shape)))), np.array(must_play, float)
    profiles, seen = np.array([revenue.argmin()]), set[int]()
    while len(profiles):
        seen.update(profiles.tolist())
        actions = np.unravel_index(profiles, shape)
        pays = [
            np.moveaxis(own, player, -1)[actions[:player] + actions[player + 1 :]] * np.ones((len(profiles), 1))
            for player, own in enumerate(table)
        ]
        matrix = np.vstack((matrix, np.column_stack((*pays, np.full(len(profiles), -optimum))) / optimum))
        lower = np.concatenate((lower, -revenue.flat[profiles] / optimum))
        upper, is_lambda = np.where(np.arange(len(lower)) < len(shape), 1, np.inf), np.arange(ends[-1] + 1) == ends[-1]
        found = maximise(
            is_lambda, matrix, lower, upper, bounds=(np.where(is_lambda, -np.inf, 0), np.inf), deadline=deadline
        )
        deviation = tuple(np.split(np.maximum(found.x[:-1], 0), ends[:-1]))
        shares = ((deviating(table, deviation) + revenue) / optimum).ravel()
        worst = np.argpartition(shares, min(50, len(shares) - 1))[:50].tolist()
        profiles = np.array([at for at in worst if shares[at] < found.value - 1e-10 and at not in seen])
    lambda_ = float(shares.min())
    if lambda_ <= 1e-10:
        return Smoothness(None, None, None, reason="no pair shows that welfare stays positive")
    return Smoothness(lambda_, 1.0, 1 / lambda_, deviation)


def _read(payoffs: ArrayLike, sense: Sense, revenue: ArrayLike | None) -> tuple[Floats, Floats | None, float]:
    table = utilities(payoffs, sense)
    if revenue is not None and sense != "welfare":
        raise InputError("a mechanism's payoffs must be utilities; use the sense 'welfare' with revenue")
    paid = None if revenue is None else objective_of(table, revenue)
    return table, paid, float((table.sum(axis=0) + (0 if paid is None else paid)).max())


def smoothness(
    payoffs: ArrayLike, sense: Sense = "welfare", *, revenue: ArrayLike | None = None, deadline: Deadline = NEVER
) -> Smoothness:
    """The pair with the best bound. Players deviate to their part of an optimum; in a mechanism, to any lottery."""
    table, paid, optimum = _read(payoffs, sense, revenue)
    if sign_of(sense) * optimum <= ROUNDING * np.abs(table).max():
        return Smoothness(None, None, None, reason="the optimum is not positive, so no ratio to it has meaning")
    return _of_game(table, sign_of(sense)) if paid is None else _of_mechanism(table, paid, optimum, deadline)


def check_smoothness(
    payoffs: ArrayLike,
    lambda_: float,
    mu: float,
    sense: Sense = "welfare",
    *,
    revenue: ArrayLike | None = None,
    deviation: Sequence[ArrayLike] | None = None,
) -> Violation | None:
    """None if the game is (lambda, mu)-smooth; otherwise the profile that violates the inequality most.

    `deviation` is a strategy for each player. By default it is the one that suits the claim best.
    """
    table, paid, optimum = _read(payoffs, sense, revenue)
    lambda_, mu = finite([lambda_, mu], "lambda and mu")
    if deviation is not None:
        options = [tuple(finite(strategy, "deviation") for strategy in deviation)]
        shaped = [strategy.shape for strategy in options[0]] == [(count,) for count in table.shape[1:]]
        if not shaped or any(strategy.min() < 0 or strategy.sum() > 1 + 1e-9 for strategy in options[0]):
            raise InputError(f"deviation must hold each player's probabilities, of lengths {table.shape[1:]}")
    elif paid is None:
        options = _optimal_deviations(table)
    else:
        stay_out = tuple(map(np.zeros, table.shape[1:]))
        options = [_of_mechanism(table, mu * paid, abs(optimum) or 1.0, NEVER).deviation or stay_out]
    needed = lambda_ * optimum - mu * (sign_of(sense) * table.sum(axis=0) if paid is None else paid)
    excess = min((needed - deviating(table, option) for option in options), key=np.max)
    at = np.unravel_index(excess.argmax(), excess.shape)
    broken = excess[at] > 1e-9 * max(abs(needed[at]), abs(optimum))
    return Violation(tuple(map(int, at)), float(excess[at])) if broken else None
