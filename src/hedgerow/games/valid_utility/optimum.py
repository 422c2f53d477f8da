"""The best sites for all players together: an integer program, or a bound where that would be too large."""

from typing import NamedTuple

import numpy as np

from hedgerow.errors import SolverError
from hedgerow.numerics.arrays import Floats, Ints

_MOST_ENTRIES = 4000
_MOST_NODES = 500


class Siting(NamedTuple):
    actions: Ints
    """By seat: the best choice found."""
    welfare: float
    exact: bool
    """Otherwise `welfare` is an upper bound."""


def _welfare(benefits: Floats, options: Ints, actions: Ints) -> float:
    return float(benefits[np.unique(options[np.arange(len(options)), actions])].max(axis=0).sum())


def _greedy(benefits: Floats, options: Ints, kinds: Ints, counts: Ints) -> tuple[Ints, float]:
    """Choices made in turn, and the least bound that submodularity gives along the way.

    `kinds` are the distinct rows of `options`, and `counts` how often each occurs.
    """
    best, actions, bound = np.zeros(benefits.shape[1]), np.zeros(len(options), dtype=np.int64), np.inf
    gains = np.append(benefits.sum(axis=1), -1.0)
    for seat, sites in enumerate(options):
        actions[seat] = gains[sites].argmax()
        if gains[site := sites[actions[seat]]] > 0:
            # Only the customers whom this site serves better change what the other sites would add.
            better = np.flatnonzero(benefits[site] > best)
            old, best[better] = best[better], benefits[site, better]
            gains[:-1] -= (np.clip(benefits[:, better], old, best[better]) - old).sum(axis=1)
            gains[:-1], gains[site] = np.maximum(gains[:-1], 0.0), 0.0
            bound = min(bound, best.sum() + gains[kinds].max(axis=1) @ counts)
    everything = benefits[np.unique(options[options >= 0])].max(axis=0).sum()
    return actions, float(min(bound, everything))


def _program(benefits: Floats, options: Ints) -> tuple[Ints, float]:
    """Columns: players of each kind at each of its sites, whether each site is open, and who serves each customer."""
    from scipy import optimize, sparse

    kinds, kind_of, counts = np.unique(options, axis=0, return_inverse=True, return_counts=True)
    (kind, action), (site, customer), (sites, customers) = np.nonzero(kinds >= 0), np.nonzero(benefits), benefits.shape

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
        np.concatenate([np.zeros(whole), -scale * benefits[site, customer]]),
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


def best_siting(benefits: Floats, options: Ints) -> Siting:
    """`options` lists each seat's sites, padded with -1."""
    kinds, counts = np.unique(options, axis=0, return_counts=True)
    actions, bound = _greedy(benefits, options, kinds, counts)
    small = np.count_nonzero(benefits) + kinds.size <= _MOST_ENTRIES
    if small and _welfare(benefits, options, actions) < bound * (1 - 1e-9):
        actions, bound = _program(benefits, options)
    welfare = _welfare(benefits, options, actions)
    exact = welfare >= bound * (1 - 1e-9)
    return Siting(actions, welfare if exact else bound, exact)
