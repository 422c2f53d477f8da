"""The defender's best coverage in compact form, and patrols that realise it."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from hedgerow._numba.compile import compiled
from hedgerow.errors import InputError
from hedgerow.numerics.arrays import Flags, Floats, Ints
from hedgerow.numerics.lp import NEVER, Deadline, maximise

_TIED = 1e-11


class Stakes(NamedTuple):
    """What an attack on each target pays each side, when it is covered and when it is not."""

    defender_covered: Floats
    defender_uncovered: Floats
    attacker_covered: Floats
    attacker_uncovered: Floats

    def defender(self, coverage: Floats | Flags) -> Floats:
        return self.defender_uncovered + coverage * (self.defender_covered - self.defender_uncovered)

    def attacker(self, coverage: Floats | Flags) -> Floats:
        return self.attacker_uncovered + coverage * (self.attacker_covered - self.attacker_uncovered)


@dataclass(frozen=True, eq=False)
class Commitment:
    """Each target's chance of being covered, the target then attacked, and both sides' payoffs.

    Ties go to the defender. `gap` is what the attacker would gain at another target.
    """

    coverage: Floats
    target: int
    value: float
    attacker_value: float
    gap: float


def checked(stakes: Stakes, resources: int, *, deterring: bool) -> Stakes:
    """The stakes as arrays. If `deterring`, cover must hurt the attacker and not the defender."""
    stakes = Stakes(*(np.require(part, np.float64, ["C", "W"]) for part in stakes))
    shapes = [part.shape for part in stakes]
    if len(set(shapes)) > 1 or len(shapes[0]) != 1 or not shapes[0][0]:
        raise InputError(f"{', '.join(Stakes._fields)} must each list one payoff per target; got the shapes {shapes}")
    if not all(np.isfinite(part).all() for part in stakes):
        raise InputError("the payoffs of a security game must be finite")
    if not isinstance(resources, int | np.integer) or resources < 1:
        raise InputError(f"resources must be a whole number, at least 1; got {resources!r}")
    for wrong, rule in (
        (stakes.attacker_covered >= stakes.attacker_uncovered, "attacker_covered must be below attacker_uncovered"),
        (stakes.defender_covered < stakes.defender_uncovered, "defender_covered must be at least defender_uncovered"),
    ):
        if deterring and wrong.any():
            raise InputError(f"{rule}; at target {wrong.argmax()}, counted from 0, it is not")
    return stakes


@compiled
def _press_down(stakes: Stakes, resources: int, coverage: Floats) -> tuple[int, float]:
    """Fill `coverage`, and return the target attacked and the most that any target pays the attacker."""
    covered, uncovered, count = stakes.attacker_covered, stakes.attacker_uncovered, len(coverage)
    top = floor = -np.inf
    for target in range(count):
        top, floor = max(top, uncovered[target]), max(floor, covered[target])
    # Levels count from the richest target, so that a large shift of all payoffs costs no precision.
    level, higher = -np.inf, floor - top
    while higher > level:
        level, needed, rate = higher, 0.0, 0.0
        for target in range(count):
            height = uncovered[target] - top
            per_unit = (height >= level) / (uncovered[target] - covered[target])
            needed, rate = needed + height * per_unit, rate + per_unit
        higher = (needed - resources) / rate
    tempting, attacked, kept, most = level * (1 + _TIED) - 4e-15 * abs(top), 0, -np.inf, -np.inf
    for target in range(count):
        height, span = uncovered[target] - top, uncovered[target] - covered[target]
        chance = coverage[target] = min(max((height - level) / span, 0.0), 1.0)
        most = max(most, uncovered[target] - chance * span)
        lost = stakes.defender_uncovered[target]
        defended = lost + chance * (stakes.defender_covered[target] - lost)
        if (defended > kept) & (height >= tempting):
            attacked, kept = target, defended
    return attacked, most


def origami(stakes: Stakes, resources: int) -> Commitment:
    """The strong Stackelberg equilibrium: press the attacker's best payoff down to the lowest level affordable.

    That level solves sum((uncovered - level)+ / (uncovered - covered)) = resources. Newton's method from below
    finds it exactly in a few passes, so nothing is sorted.
    """
    stakes = checked(stakes, resources, deterring=True)
    coverage = np.empty(len(stakes.attacker_covered))
    target, most = _press_down(stakes, min(int(resources), len(coverage)), coverage)
    there = Stakes(*(part[[target]] for part in stakes))
    defender, attacker = there.defender(coverage[[target]]).item(), there.attacker(coverage[[target]]).item()
    return Commitment(coverage, target, defender, attacker, max(most - attacker, 0.0))


def safest_target(stakes: Stakes, coverage: Floats) -> int:
    """The defender's favourite among the targets that a little less cover makes the attacker's only best."""
    return int(np.where(coverage > _TIED, stakes.defender(coverage), -np.inf).argmax())


def eraser(stakes: Stakes, resources: int, deadline: Deadline = NEVER) -> Commitment:
    """The same equilibrium by a mixed-integer program: far slower, but right for any payoffs."""
    from scipy import sparse

    stakes = checked(stakes, resources, deterring=False)
    count = len(stakes.defender_covered)
    sides = [np.array(side) - np.min(side) for side in (stakes[:2], stakes[2:])]
    (kept, lost), (caught, gained) = (side / (side.max() or 1) for side in sides)
    # Columns: coverage, the attacked target, the defender's payoff and the attacker's. Payoffs now lie in [0, 1].
    each, ones = sparse.eye_array(count), np.ones((count, 1))
    cover_helps, cover_hurts = sparse.diags_array(lost - kept), sparse.diags_array(gained - caught)
    matrix = sparse.block_array(
        [
            [cover_helps, each, ones, None],
            [cover_hurts, each, None, ones],
            [-cover_hurts, None, None, -ones],
            [ones.T, None, None, None],
            [None, ones.T, None, None],
        ]
    )
    upper = np.concatenate((1 + lost, 1 + gained, -gained, [resources, 1]))
    lower = np.where(np.arange(len(upper)) == len(upper) - 1, 1, -np.inf)
    column = np.arange(2 * count + 2)
    integers = column // count == 1
    integers[-2:] = False
    x = maximise(column == 2 * count, matrix, lower, upper, bounds=(0, 1), integers=integers, deadline=deadline).x
    coverage, target = np.clip(x[:count], 0, 1), int(x[count : 2 * count].argmax())
    attacker = stakes.attacker(coverage)
    gap = float(attacker.max() - attacker[target])
    return Commitment(coverage, target, float(stakes.defender(coverage)[target]), float(attacker[target]), gap)


def sample_patrols(coverage: ArrayLike, count: int, seed: int = 0) -> list[Ints]:
    """The targets covered on each of `count` independent days, each as often as its coverage says.

    The coverages are laid end to end and cut at u, u + 1, ... for a uniform u, so no day needs more resources
    than their sum, rounded up.
    """
    coverage = np.asarray(coverage, dtype=np.float64)
    if coverage.ndim != 1 or not coverage.size or not 0 <= coverage.min() <= coverage.max() <= 1:
        raise InputError("coverage must list a probability for each target")
    ends = np.cumsum(coverage)
    teeth = np.arange(np.ceil(ends[-1] - 1e-7))
    picks = (np.searchsorted(ends, draw + teeth, side="right") for draw in np.random.default_rng(seed).random(count))
    return [targets[targets < len(ends)] for targets in picks]
