"""The best sites for all players together: an integer program, or a bound where that would be too large."""

from typing import Any, NamedTuple

import numpy as np

from hedgerow._numba.compile import compiled, inline
from hedgerow.errors import SolverError
from hedgerow.games.valid_utility.kernels import Reach, gain, reach_of
from hedgerow.numerics.arrays import Floats, Ints

_MOST_ENTRIES = 4000
_MOST_NODES = 500
_BOUNDS = 16


class Siting(NamedTuple):
    actions: Ints
    """By seat: the best choice found."""
    welfare: float
    exact: bool
    """Otherwise `welfare` is an upper bound."""


def _worth(benefits: Any, sites: Ints) -> float:
    return float(benefits[np.unique(sites)].max(axis=0).sum())


@inline
def _most_to_gain(reach: Reach, kinds: Ints, counts: Ints, best: Floats, gains: Floats) -> float:
    """By submodularity, no choices add more than each player's best site would add alone."""
    for site in range(len(gains)):
        gains[site] = gain(reach, site, best, False)
    whole = 0.0
    for kind in range(len(kinds)):
        most = 0.0
        for site in kinds[kind]:
            most = max(most, gains[site] if site >= 0 else 0.0)
        whole += counts[kind] * most
    return whole


@compiled
def _greedy(reach: Reach, options: Ints, kinds: Ints, counts: Ints, best: Floats, actions: Ints) -> float:
    """Make the choices in turn, and return the least upper bound found at some points on the way.

    `kinds` are the distinct rows of `options`, and `counts` how often each occurs.
    """
    gains, welfare = np.zeros(len(reach.starts) - 1), 0.0
    bound = _most_to_gain(reach, kinds, counts, best, gains)
    for seat in range(len(options)):
        most = -1.0
        for option in range(options.shape[1]):
            added = gain(reach, options[seat, option], best, False) if options[seat, option] >= 0 else -1.0
            if added > most:
                actions[seat], most = option, added
        welfare += gain(reach, options[seat, actions[seat]], best, True)
        if (seat + 1) * _BOUNDS // len(options) > seat * _BOUNDS // len(options):
            bound = min(bound, welfare + _most_to_gain(reach, kinds, counts, best, gains))
    return bound


def _program(benefits: Any, options: Ints) -> tuple[Ints, float]:
    """Columns: players of each kind at each of its sites, whether each site is open, and who serves each customer."""
    from scipy import optimize, sparse

    kinds, kind_of, counts = np.unique(options, axis=0, return_inverse=True, return_counts=True)
    (kind, action), (site, customer), (sites, customers) = np.nonzero(kinds >= 0), benefits.nonzero(), benefits.shape

    def picks(rows: Ints, count: int) -> sparse.coo_array:
        return sparse.coo_array((np.ones(len(rows)), (rows, np.arange(len(rows)))), shape=(count, len(rows)))

    matrix = sparse.block_array(
        [
            [picks(kind, len(kinds)), None, None],
            [-picks(kinds[kind, action], sites), sparse.eye_array(sites), None],
            [None, -picks(site, sites).T, sparse.eye_array(len(site))],
            [None, None, picks(customer, customers)],
        ]
    )
    limits = np.concatenate([counts, np.zeros(sites + len(site)), np.ones(customers)])
    whole, scale = len(kind) + sites, 1e4 / benefits.max()
    answer = optimize.milp(
        np.concatenate([np.zeros(whole), -scale * benefits.data]),
        integrality=np.arange(matrix.shape[1]) < whole,
        bounds=optimize.Bounds(0, 1),
        constraints=optimize.LinearConstraint(matrix, ub=limits),
        options={"node_limit": _MOST_NODES, "mip_rel_gap": 0},
    )
    if answer.x is None:
        raise SolverError(f"no siting was found: {answer.message}")
    actions, taken = np.zeros(len(options), dtype=np.int64), answer.x[: len(kind)] > 0.5
    for number in range(len(kinds)):
        chosen = action[taken & (kind == number)]
        actions[np.flatnonzero(kind_of == number)[: len(chosen)]] = chosen
    return actions, -answer.mip_dual_bound / scale


def best_siting(benefits: Any, options: Ints) -> Siting:
    """`benefits` is a sparse table by site and customer. `options` lists each seat's sites, padded with -1."""
    kinds, counts = np.unique(options, axis=0, return_counts=True)
    seats, actions = np.arange(len(options)), np.zeros(len(options), dtype=np.int64)
    bound = _greedy(reach_of(benefits), options, kinds, counts, np.zeros(benefits.shape[1]), actions)
    bound = min(bound, _worth(benefits, kinds[kinds >= 0]))
    if benefits.nnz + kinds.size <= _MOST_ENTRIES and _worth(benefits, options[seats, actions]) < bound * (1 - 1e-9):
        actions, bound = _program(benefits, options)
    welfare = _worth(benefits, options[seats, actions])
    exact = welfare >= bound * (1 - 1e-9)
    return Siting(actions, welfare if exact else bound, exact)
