"""A check that both the round loop and the guards around users' learners make."""

from hedgerow.numerics.arrays import Flags, Floats
from hedgerow.numerics.compile import inline
from hedgerow.numerics.packs import count, packs, spread, total


@inline
def is_distribution(strategy: Floats, available: Flags) -> bool:
    sums, proper = spread(0.0), 0
    for k in packs(strategy):
        sums = sums + strategy[k]
        proper += count((strategy[k] == 0.0) | (available[k] & (strategy[k] > 0.0)))
    return proper == len(strategy) and abs(total(sums) - 1.0) < 1e-9
