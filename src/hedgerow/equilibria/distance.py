"""How far a distribution over profiles lies from the correlated or coarse correlated equilibria."""

import numpy as np

from hedgerow.numerics.arrays import Floats
from hedgerow.numerics.lp import maximise


def distance_to_equilibria(payoffs: Floats, distribution: Floats, coarse: bool = False) -> float:
    """The least probability that must move to reach an equilibrium: the total variation distance to the set."""
    from scipy import sparse

    blocks, profiles = [], np.indices(distribution.shape).reshape(distribution.ndim, -1)
    for player, own in enumerate(payoffs):
        actions = own.shape[player]
        gains = np.stack([(own.take([other], axis=player) - own).ravel() for other in range(actions)])
        rows = np.arange(actions)[:, None] + profiles[player] * (0 if coarse else actions)
        columns = np.broadcast_to(np.arange(own.size), gains.shape)
        blocks.append(sparse.coo_array((gains.ravel() / (np.abs(gains).max() or 1), (rows.ravel(), columns.ravel()))))
    # An equilibrium is a part of the distribution that stays, plus whatever is added.
    constraints = sparse.vstack([np.ones((1, distribution.size)), *blocks])
    is_total = np.arange(constraints.shape[0]) == 0
    stays = maximise(
        np.repeat([1.0, 0.0], distribution.size),
        sparse.hstack([constraints, constraints]),
        lower=np.where(is_total, 1.0, -np.inf),
        upper=is_total,
        bounds=(0.0, np.concatenate([distribution.ravel(), np.ones(distribution.size)])),
    )
    return max(0.0, 1.0 - stays.value)
