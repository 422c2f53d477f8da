"""Link cost as a function of flow: `base + rise * (flow / capacity) ** power`, one row of four numbers a link."""

import numpy as np

from hedgerow._numba.compile import inline
from hedgerow.numerics.arrays import Floats

BASE, RISE, PER_CAPACITY, POWER = range(4)


@inline
def delay(curves: Floats, link: int, flow: float) -> float:
    """The cost above `base`. A flow that rounding has left just below zero counts as zero."""
    use, power = max(flow, 0.0) * curves[link, PER_CAPACITY], curves[link, POWER]
    if power == 4:
        return curves[link, RISE] * ((use * use) * (use * use))
    return curves[link, RISE] * (use if power == 1 else use**power)


def costs_at(curves: Floats, flows: Floats) -> Floats:
    return curves[:, BASE] + curves[:, RISE] * (np.maximum(flows, 0) * curves[:, PER_CAPACITY]) ** curves[:, POWER]


def total(flows: Floats, costs: Floats) -> float:
    """The sum of flow times cost, to which a closed and empty link adds nothing."""
    used = flows > 0
    return float((flows[used] * costs[used]).sum())


def marginal(curves: Floats) -> Floats:
    """The curves of what one more trip costs everyone together."""
    result = curves.copy()
    result[:, RISE] *= curves[:, POWER] + 1
    return result
