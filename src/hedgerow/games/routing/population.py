"""Which trip each seat's driver makes, at first and after demand changes."""

from typing import Any

import numpy as np

from hedgerow.numerics.arrays import Floats, Ints, SmallInts


def whole_drivers(amounts: Floats | Ints) -> Ints:
    """Round running totals rather than each pair, which would lose the many pairs with under half a driver."""
    return np.diff(np.floor(np.cumsum(amounts) + 0.5), prepend=0).astype(np.int64)


def trip_codes(origin: Any, destination: Any) -> Any:
    """One integer for each pair of nodes, in the order of a network's pairs."""
    return (origin << 32) + destination


def seated(counts: Ints, seats: int, rng: np.random.Generator) -> SmallInts:
    """Each seat's pair, or -1, in random order."""
    pairs = np.full(seats, -1, np.int32)
    pairs[: counts.sum()] = np.repeat(np.arange(len(counts), dtype=np.int32), counts)
    rng.shuffle(pairs)
    return pairs


def reseat(pairs: SmallInts, old: Floats, new: Floats, rng: np.random.Generator) -> Ints:
    """Change the drivers from `old` to `new` per pair, disturbing as few as possible. Returns the newcomers' seats."""
    taken = rng.permutation(np.flatnonzero(pairs >= 0))
    taken = taken[np.argsort(pairs[taken], kind="stable")]
    present = np.bincount(pairs[taken], minlength=len(old))
    fall = np.divide(old - new, old, out=np.zeros(len(old)), where=old > new)
    leaving = np.where(new == 0, present, whole_drivers(present * fall))
    rank = np.arange(len(taken)) - (np.cumsum(present) - present)[pairs[taken]]
    pairs[taken[rank < leaving[pairs[taken]]]] = -1
    # Turnover has blurred each pair's count, so the total is set right at the end.
    short = int(whole_drivers(new).sum() - (pairs >= 0).sum())
    if short <= 0:
        pairs[rng.choice(np.flatnonzero(pairs >= 0), -short, replace=False)] = -1
        return np.zeros(0, np.int64)
    rise = np.maximum(new - old, 0) if (new > old).any() else new
    seats = rng.choice(np.flatnonzero(pairs < 0), short, replace=False)
    pairs[seats] = np.repeat(np.arange(len(new)), whole_drivers(rise * (short / rise.sum())))
    return seats
