"""The whole numbers behind a table of floats, so that ties survive 0.1, 1/3 and a change of units."""

import math
from fractions import Fraction

import numpy as np

from hedgerow.equilibria.payoffs import ROUNDING, shortfalls
from hedgerow.numerics.arrays import Floats


def whole_shortfalls(own: Floats) -> Floats | None:
    """Each row's shortfall from the best in its column, as whole multiples of one step; None if there is no step."""
    for places in range(10):
        scaled = own * 10.0**places
        whole = np.rint(scaled)
        if np.abs(scaled).max() < 2**44 and np.all(np.abs(scaled - whole) <= ROUNDING * np.abs(scaled)):
            behind = (whole.max(axis=0) - whole).astype(np.int64)
            return behind / max(np.gcd.reduce(behind, axis=None), 1)
    behind = shortfalls(own, 0)
    if not behind.any():
        return behind
    noise, shares = ROUNDING * np.abs(own).max() / behind.max(), behind / behind.max()
    steps, most = 1, int(0.1 / math.sqrt(noise))
    while steps <= most:
        errors = np.abs(shares - np.rint(shares * steps) / steps)
        if errors.max() <= noise:
            whole = np.rint(shares * steps)
            # Beside one huge penalty, real differences can be as small as its rounding.
            return whole if np.array_equal(whole > 0, behind > 0) else None
        finer = math.lcm(steps, Fraction(shares.flat[errors.argmax()]).limit_denominator(most).denominator)
        if finer == steps:
            break
        steps = finer
    return None
