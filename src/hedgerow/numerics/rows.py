"""Operations on padded rows that learners, games and meters share."""

import numpy as np

from hedgerow.numerics.arrays import Flags, Floats
from hedgerow.numerics.compile import inline
from hedgerow.numerics.packs import (
    count,
    exp,
    for_any,
    largest,
    maximum,
    packs,
    reached,
    shifted,
    spread,
    total,
    where,
)


@inline
def fill(row: Floats, number: float) -> None:
    for k in packs(row):
        row[k] = number


@inline
def copy(source: Floats, target: Floats) -> None:
    """Fill `target` from the start of `source`."""
    for k in packs(target):
        target[k] = source[k]


@inline
def copy_from(source: Floats, first: int, target: Floats) -> None:
    """Fill `target` from `source[first:]`, without the cost of a slice."""
    for k in packs(target):
        target[k] = source[shifted(k, first)]


@inline
def add(source: Floats, scale: float, target: Floats) -> None:
    """Add `scale * source` to the start of `target`."""
    for k in packs(source):
        target[k] += scale * source[k]


@inline
def dot(first: Floats, second: Floats) -> float:
    sums = spread(0.0)
    for k in packs(first):
        sums = sums + first[k] * second[k]
    return total(sums)


@inline
def highest(row: Floats, among: Flags) -> float:
    tops = spread(-np.inf)
    for k in packs(row):
        tops = maximum(tops, where(among[k], row[k], -np.inf))
    return largest(tops)


@inline
def lowest(row: Floats, among: Flags) -> float:
    tops = spread(-np.inf)
    for k in packs(row):
        tops = maximum(tops, where(among[k], -row[k], -np.inf))
    return -largest(tops)


@inline
def normalise(weights: Floats, available: Flags, strategy: Floats) -> None:
    """Play the available actions in proportion to `weights`, or uniformly if they have none."""
    sums = spread(0.0)
    for k in packs(weights):
        sums = sums + where(available[k], weights[k], 0.0)
    whole = total(sums)
    if for_any(whole == 0.0):
        choices = 0
        for k in packs(weights):
            choices += count(available[k])
        for k in packs(weights):
            even = where(whole == 0.0, 1.0 / choices, weights[k] * (1.0 / where(whole == 0.0, 1.0, whole)))
            strategy[k] = where(available[k], even, 0.0)
    else:
        scale = 1.0 / whole
        for k in packs(weights):
            strategy[k] = where(available[k], scale * weights[k], 0.0)


@inline
def softmax(scores: Floats, rate: float, available: Flags, strategy: Floats) -> None:
    """Play the available actions in proportion to exp(rate * score)."""
    top = highest(scores, available)
    sums = spread(0.0)
    for k in packs(scores):
        weights = where(available[k], exp(rate * (scores[k] - top)), 0.0)
        strategy[k] = weights
        sums = sums + weights
    scale = 1.0 / total(sums)
    for k in packs(scores):
        strategy[k] *= scale


@inline
def passed(strategy: Floats, draw: float) -> int:
    """How many cumulative probabilities `draw` reaches: an action with a positive chance, unless it is all of them."""
    action = 0
    for k in packs(strategy):
        action += reached(strategy[k], draw)
        draw -= total(strategy[k])
    return action


@inline
def sample(strategy: Floats, draw: float) -> int:
    """The action that a uniform `draw` selects."""
    action = passed(strategy, draw)
    # The probabilities can round to a little under 1.
    if action == len(strategy):
        action -= 1
        while action > 0 and strategy[action] == 0.0:
            action -= 1
    return action
