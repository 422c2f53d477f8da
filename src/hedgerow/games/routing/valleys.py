"""One Newton step on all detours together, for networks so congested that steps on single detours crawl.

Where many detours cross the same steep link, only opposite moves on two of them make progress.
"""

from collections.abc import Callable

import numpy as np

from hedgerow.games.routing.balance import COST, SLOPE, link_state
from hedgerow.games.routing.detours import Detours
from hedgerow.numerics.arrays import Floats

_RESTARTS, _STEPS = 12, 60
_SHARES = 0.5 ** np.arange(20)
_DAMPING, _LEAST_ROOM = 0.01, 1e-4

Curvature = Callable[[Floats], Floats]


def _conjugate_gradients(curvature: Curvature, scale: Floats, residual: Floats) -> Floats:
    """Approach the move whose curvature is `residual`. Entries with a `scale` of zero stay still."""
    move, direction = np.zeros(len(residual)), scale * residual
    size = (direction * residual).sum()
    for _ in range(_STEPS):
        response = curvature(direction)
        if not (bend := (direction * response).sum()) > 0 or size == 0:
            break
        move, residual = move + size / bend * direction, residual - size / bend * response
        size, earlier = (scale * residual**2).sum(), size
        direction = scale * residual + size / earlier * direction
    return move


def _bounded_step(curvature: Curvature, scale: Floats, excess: Floats, low: Floats, high: Floats) -> Floats:
    """Lower the quadratic model between the bounds, freezing each detour that runs into one."""
    step = np.zeros(len(excess))
    for _ in range(_RESTARTS):
        pull = -excess - curvature(step)
        move = _conjugate_gradients(curvature, scale, pull)
        for share in _SHARES:
            # Cut off at the bounds, opposite moves no longer cancel on the steep link, so a long step may climb.
            change = np.clip(step + share * move, low, high) - step
            if descends := (change * (pull - curvature(change) / 2)).sum() > 0:
                break
        refused = step + min(2 * share, 1) * move
        blocked = (refused < low) | (refused > high)
        step, scale = step + change * descends, np.where(blocked, 0, scale)
        if not blocked.any():
            break
    return step


def joint_step(curves: Floats, flows: Floats, path_flow: Floats, detours: Detours) -> None:
    """Solve the damped Newton system, and go as far along its answer as lowers the objective."""
    from scipy.sparse import csr_array

    signs = np.repeat(np.tile([1.0, -1.0], len(detours.main)), np.diff(detours.bounds))
    along = csr_array((signs, detours.links[: len(signs)], detours.bounds[::2]), (len(detours.main), len(flows)))
    state = link_state(curves, flows)
    excess = along @ state[:, COST] + detours.toll
    free = np.flatnonzero((path_flow[detours.main] > 0) & ((path_flow[detours.side] > 0) | (excess < 0)))
    along, excess, side, main = along[free], excess[free], detours.side[free], detours.main[free]
    low, high = -path_flow[side], path_flow[main] / np.bincount(main)[main]
    if not excess.any():
        return
    slope, onto_links = state[:, SLOPE].copy(), along.T.tocsr()
    # Detours that move the same links share a step in proportion to their room, so few hit a bound.
    # The floor lets a path with hardly any flow grow.
    room = np.maximum(np.minimum(-low, high), _LEAST_ROOM * (high - low))
    damping = _DAMPING * np.average(np.abs(excess), weights=room) / room

    def curvature(move: Floats) -> Floats:
        return along @ (slope * (onto_links @ move)) + damping * move

    step = _bounded_step(curvature, 1 / (abs(along) @ slope + damping), excess, low, high)
    change = onto_links @ step
    moved, tolls = change != 0, (detours.toll[free] * step).sum()
    for share in _SHARES:
        # The cost halfway along tells whether the step lowers the objective.
        halfway = link_state(curves[moved], flows[moved] + share / 2 * change[moved])[:, COST]
        if (halfway * change[moved]).sum() + tolls < 0:
            path_flow[side] += share * step
            np.subtract.at(path_flow, main, share * step)
            np.maximum(path_flow, 0, out=path_flow)
            return
