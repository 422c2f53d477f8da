"""Smoothness fitted to one game of shared resources, one resource at a time.

Let x be a round's loads, y the benchmark's, c the costs and p the prices that players pay. Regret against the benchmark
is at least the sum of x p(x) - y p(x + w), where w is the most that a deviator adds. At any fixed prices q, the sum of
q x is at least what everyone's cheapest strategy would cost. So for any multipliers a, b >= 0,

    cost <= a regret - b cheapest + the sum over resources of the largest x c(x) - a (x p(x) - y p(x + w)) + b q x.

The searches for a and b only make this tighter: every value that they try is a true bound.
"""

import math
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from hedgerow._numba.compile import inline
from hedgerow.numerics.arrays import Floats, Ints
from hedgerow.stability.roster import StableBenchmark

MULTIPLIERS = np.append(np.geomspace(0.1, 1, 7), 1 + np.geomspace(0.03, 300, 31))
"""Those of regret at which a run's certificate is fitted."""
_HALVINGS = 12
_KNOTS = 32
"""On each side of a resource's first load."""

Peaks = Callable[[Ints, Floats, float, Floats, float], tuple[Floats, Floats]]
"""`peaks(resources, y, a, slopes, sign)` gives a ceiling on sign x c(x) - a (x p(x) - y p(x + w)) + slope x over all
possible loads x, and a load that comes near it."""


@dataclass(frozen=True, eq=False)
class Resources:
    """`loads` and `prices` go by entry of `usable`, and `cheapest` is the least that all can pay at those prices."""

    peaks: Peaks
    usable: Ints
    loads: Floats
    prices: Floats
    cheapest: float

    def line(self, a: float, sign: float = 1.0) -> tuple[float, float]:
        """A ceiling on sign x cost less `a` times regret, and the b that gives it."""
        # The best b is usually within a few of a, however large that is. Constant costs put a kink at a - sign.
        low, middle, high, best = (
            math.asinh(-min(a, 100) - 20),
            math.asinh(sign),
            math.asinh(max(a, 1)),
            (math.inf, 0.0),
        )
        for _ in range(_HALVINGS):
            b = max(a - math.sinh(middle), 0.0)
            values, loads = self.peaks(self.usable, self.loads, a, b * self.prices, sign)
            best = min(best, (float(values.sum()) - b * self.cheapest, b))
            low, high = (middle, high) if loads @ self.prices > self.cheapest else (low, middle)
            middle = (low + high) / 2
        return best

    def ceiling(self, regret: float, sign: float, tried: dict[float, float] | None = None) -> float:
        """On sign x cost, for all play with at most this regret a round against the loads.

        `tried` gathers the multipliers, b by a. If it has some already, from a game much like this, those are used.
        """
        from scipy.optimize import minimize_scalar

        if tried:
            return min(
                float(self.peaks(self.usable, self.loads, a, b * self.prices, sign)[0].sum())
                - b * self.cheapest
                + a * regret
                for a, b in tried.items()
            )
        tried = {} if tried is None else tried

        def bound(log: float) -> float:
            a = max(sign, 0.0) + math.exp(log)
            line, tried[a] = self.line(a, sign)
            return line + a * regret

        return float(minimize_scalar(bound, bounds=(-9, 11), method="bounded", options={"xatol": 0.3}).fun)


class Tally(NamedTuple):
    """How the benchmark's loads were spread over the rounds, by stage.

    Each load is split between the two knots beside it. The bound is convex in y, so that can only raise it.
    """

    unit: float
    centres: Floats
    masses: Floats
    """By stage, resource and knot."""
    present: Floats
    """By stage and type of player, summed over rounds."""


def new_tally(stages: int, resources: int, types: int, most: float) -> Tally:
    centres, masses = np.full((stages, resources), -1.0), np.zeros((stages, resources, 2 * _KNOTS + 1))
    return Tally(max(most, 1e-100) / (_KNOTS - 1) ** 4, centres, masses, np.zeros((stages, types)))


@inline
def add_round(tally: Tally, stage: int, loads: Floats, present: Floats) -> None:
    """`loads` and `present` go by run."""
    for run in range(len(loads)):
        for kind in range(present.shape[1]):
            tally.present[stage, kind] += present[run, kind]
        for resource in range(loads.shape[1]):
            load = max(loads[run, resource], 0.0)
            if tally.centres[stage, resource] < 0.0:
                tally.centres[stage, resource] = load
            centre = tally.centres[stage, resource]
            side, away = 1 if load >= centre else -1, abs(load - centre)
            step = min(int(math.sqrt(math.sqrt(away / tally.unit))), _KNOTS - 1)
            near, far = tally.unit * step**4, tally.unit * (step + 1) ** 4
            far = far if side > 0 else min(far, centre)
            part = min(max((away - near) / (far - near), 0.0), 1.0) if far > near else 0.0
            tally.masses[stage, resource, _KNOTS + side * step] += 1.0 - part
            tally.masses[stage, resource, _KNOTS + side * (step + 1)] += part


class Fitted(StableBenchmark):
    """A benchmark that fits smoothness to the game at hand."""

    tally: Any = 0
    """A `Tally`, where the fit needs one. The meter adds `usage` to it in every round."""

    @property
    def usage(self) -> tuple[Floats, Floats]:
        """Live arrays by run: the benchmark's loads, and the numbers of each type present."""
        raise NotImplementedError

    def resources_of(self, stage: int, loads: Floats, present: Floats) -> Resources:
        raise NotImplementedError

    def lines(self, rounds: Ints) -> Floats:
        """For each of the `MULTIPLIERS`, a ceiling on mean cost, or negated welfare, less that multiple of regret.

        `rounds` are those measured in each stage.
        """
        return fitted_lines(self.tally, self.resources_of)


def fitted_lines(tally: Tally, resources_of: Callable[[int, Floats, Floats], Resources]) -> Floats:
    """For each of the `MULTIPLIERS`, a ceiling on mean cost less that multiple of mean regret.

    `resources_of(stage, loads, present)` describes a stage from its mean loads and mean numbers of each type.
    """
    steps: Any = np.arange(-_KNOTS, _KNOTS + 1)
    rounds, lines = tally.masses[:, 0].sum(axis=1), np.zeros(len(MULTIPLIERS))
    for stage in np.flatnonzero(rounds).tolist():
        knots = np.maximum(tally.centres[stage, :, None] + np.sign(steps) * tally.unit * steps**4, 0.0)
        shares = tally.masses[stage] / rounds[stage]
        mean = resources_of(stage, (shares * knots).sum(axis=1), tally.present[stage] / rounds[stage])
        row, knot = np.nonzero(shares[mean.usable])
        which = mean.usable[row]
        for place, a in enumerate(MULTIPLIERS.tolist()):
            if a <= 1:
                lines[place] = np.inf
                continue
            b = mean.line(a)[1]
            values = mean.peaks(which, knots[which, knot], a, b * mean.prices[row], 1.0)[0]
            lines[place] += rounds[stage] * (values @ shares[which, knot] - b * mean.cheapest)
    return lines / rounds.sum() if rounds.any() else lines + np.nan
