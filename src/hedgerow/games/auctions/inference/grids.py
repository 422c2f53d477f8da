"""The steps in which a log's bidders bid, and the grid of bids for a market fitted to it."""

from typing import Any

import numpy as np

from hedgerow.games.auctions.inference.book import ON_TICK, Log
from hedgerow.numerics.arrays import Floats

_USUAL_BIDS, _MOST_BIDS = 41, 151
# An even grid serves values up to this many times a low bid. Past that, steps grow by one part in so many.
_EVEN_UP_TO, _STEPS_PER_BID = 5, 25


def short(numbers: Any) -> Any:
    """Plain numbers of six digits, for a file that people read."""
    return np.vectorize(lambda number: float(f"{number:.6g}"))(numbers).tolist()


def step_of(bids: Floats) -> float:
    """The least gap between the bids if all are multiples of it, and otherwise 0."""
    levels = np.unique(bids)
    step = short(np.diff(levels).min()) if len(levels) > 1 else 0.0
    return step if step and np.abs(levels / step - np.round(levels / step)).max() < 1e-3 else 0.0


def _widening(knee: float, high: float) -> list[float]:
    """Even steps up to about the knee, and from there on a fixed share of the bid."""
    end = np.arcsinh(high / knee)
    return short(knee * np.sinh(np.linspace(0, end, min(round(_STEPS_PER_BID * end), _MOST_BIDS))))


def fit_grid(log: Log, bids: Floats, step: float, values: Floats, reserve: float) -> dict[str, Any] | list[float]:
    """The log's own steps if it has few, and wide enough for every value, since another rule may draw bids there.

    `bids` and `values` go by row.
    """
    levels = np.unique(bids)
    least, most = np.quantile(bids, [0.02, 0.999]) if len(levels) > _MOST_BIDS else levels[[0, -1]]
    least = min(least, np.quantile(values, 0.02))
    low, high = (min(least, 0.9 * reserve), reserve) if log.mirror else (0.0, max(most, values.max()))
    if step and 10 <= (high - low) / step < _MOST_BIDS:
        ends = np.floor(low / step + ON_TICK), np.ceil(high / step - ON_TICK)
        return {"step": step, "low": short(ends[0] * step), "high": short(ends[1] * step)}
    if not log.mirror and bids.any() and high > _EVEN_UP_TO * (knee := np.quantile(bids[bids > 0], 0.25)):
        return _widening(knee, high)
    return {"count": _USUAL_BIDS, "low": short(low), "high": short(high or 1.0)}


def size_of(grid: dict[str, Any] | list[float]) -> float:
    return len(grid) if isinstance(grid, list) else grid.get("count") or (grid["high"] - grid["low"]) / grid["step"]
