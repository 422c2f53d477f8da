"""Bids that the default grid gains where even steps would misstate the values."""

import numpy as np

from hedgerow.games.auctions.values import Draw, quantile
from hedgerow.numerics.arrays import Floats

_RANKS = (np.arange(20) + 0.5) / 20
_HIGH_RANKS = 1 - 0.025 / 2.0 ** np.arange(1, 7)
_CROWD = 3
"""So many of the ranks in one step put over a tenth of the values there."""
_BEYOND_EVEN_STEPS, _BEYOND_THE_GRID = 0.001, 0.02
"""The share of a long tail that even steps leave out, and how many bidders the whole grid may leave out."""
_STEPS_PER_DOUBLING = 6
_CELLS, _CONTENDERS = 128, 32


def _at_ranks(values: Draw | Floats, ranks: Floats) -> Floats:
    if not isinstance(values, Draw):
        return np.quantile(values[values > 0] if values.any() else values, ranks, method="inverted_cdf")
    found = [quantile(values.source, rank) for rank in ranks]
    return np.array(found if len(values.source.cumulative) else [float(f"{value:.6g}") for value in found])


def joined(grid: Floats, more: Floats) -> Floats:
    """Leaves out the new bids that would tie with another."""
    bids = np.union1d(grid, more[~np.isclose(more[:, None], grid, rtol=1e-9, atol=0).any(axis=1)])
    return bids[np.diff(bids, prepend=-1) > 1e-11 * bids]


def through_crowds(grid: Floats, values: Draw | Floats) -> Floats:
    """Add quantiles in each step that lumps many unlike values together, or leaves many with no bid above 0."""
    marks = _at_ranks(values, np.concatenate([_RANKS, _HIGH_RANKS]))
    steps = np.searchsorted(grid, marks * (1 + 1e-9), side="right") - 1
    for step, bid in enumerate(grid[:-1].copy()):
        inside = marks[: len(_RANKS)][steps[: len(_RANKS)] == step]
        if len(inside) >= _CROWD and (inside[0] < inside[-1] or bid == 0):
            grid = joined(grid, marks[steps == step])
    return grid


def through_cells(grid: Floats, values: Draw | Floats) -> Floats:
    """Add quantiles throughout, since values that fall between bids are rounded down in every round."""
    return joined(grid, np.array([float(f"{bid:.4g}") for bid in _at_ranks(values, np.arange(1, _CELLS) / _CELLS)]))


def through_contenders(grid: Floats, values: Floats) -> Floats:
    """Add the values that win or set prices or, if they are many, their quantiles."""
    distinct = np.unique(values)
    ranks = (np.arange(_CONTENDERS) + 0.5) / _CONTENDERS
    return joined(grid, distinct if len(distinct) <= 2 * _CONTENDERS else _at_ranks(values, ranks))


def up_the_tail(grid: Floats, values: Draw | Floats, size: int) -> Floats:
    """Add ever rarer quantiles of a long tail, since in a large market the winners come from there."""
    if not isinstance(values, Draw):
        return grid
    halvings = np.arange(1, np.log2(size * _BEYOND_EVEN_STEPS / _BEYOND_THE_GRID) + 1)
    marks = _at_ranks(values, 1 - _BEYOND_EVEN_STEPS / 2**halvings)
    return joined(grid, marks[marks > grid[-1]])


def above_values(grid: Floats, reach: float) -> Floats:
    """Add bids that grow by a ratio, up to `reach` times the last."""
    steps = np.arange(1, np.ceil(_STEPS_PER_DOUBLING * np.log2(reach)) + 1)
    return joined(grid, np.array([float(f"{bid:.3g}") for bid in grid[-1] * 2 ** (steps / _STEPS_PER_DOUBLING)]))
