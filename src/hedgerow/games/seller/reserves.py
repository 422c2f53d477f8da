"""What a seller can take from a mean-based buyer who never overbids.

The buyer pays its bid if that meets the reserve, and the reserve falls over time. A buyer with a high value then
keeps to a high bid for as long as that bid's total payoff leads, well after a lower one would have won.
"""

from typing import NamedTuple

import numpy as np

from hedgerow.errors import InputError
from hedgerow.numerics.arrays import Floats
from hedgerow.numerics.lp import maximise

# The program has a row for each pair of values.
_MOST_VALUES = 300


class FallingReserve(NamedTuple):
    """The seller's mean revenue, with the buyer's ties going its way, and the schedule that earns it."""

    revenue: float
    reserves: Floats
    """In the order of play. An infinite one sells nothing."""
    shares: Floats
    """The part of the run for which each reserve stands."""


def best_falling_reserve(values: Floats, chances: Floats) -> FallingReserve:
    """Choose the share x of the run in which a bid of each value wins.

    The buyer with value v ends with the payoff of its best lower bid, the most of (v - bid) x[bid]. It wins for the
    share x[v], and the seller gets the rest of that welfare.
    """
    from scipy import sparse

    values, kind = np.unique(values, return_inverse=True)
    if len(values) > _MOST_VALUES:
        raise InputError(f"values: the best falling reserve is found for at most {_MOST_VALUES}; got {len(values):,}")
    weights, count, scaled = np.bincount(kind, chances), len(values), values / (values[-1] or 1)
    (buyer, bid), each = np.tril_indices(count, -1), sparse.eye_array(count, format="csr")
    # Columns: the shares x, then each buyer's payoff. The last rows keep a higher bid winning at least as often.
    matrix = sparse.block_array(
        [[sparse.diags_array(scaled[buyer] - scaled[bid]) @ each[bid], -each[buyer]], [each[:-1] - each[1:], None]]
    )
    best = maximise(np.append(weights * scaled, -weights), matrix, upper=0, bounds=(0, 1))
    shares = -np.diff([1, *best.x[:count][::-1], 0])
    used = shares > 1e-12
    return FallingReserve(best.value * float(values[-1]), np.append(np.inf, values[::-1])[used], shares[used])
