"""One Newton step on all detours together, for networks so congested that steps on single detours crawl.

Where many detours cross the same steep link, only opposite moves on two of them make progress.
"""

import numpy as np

from hedgerow.games.routing.balance import Detours
from hedgerow.games.routing.curves import PER_CAPACITY, POWER, RISE, costs_at
from hedgerow.numerics.arrays import Floats

_RESTARTS, _STEPS, _HALVINGS = 4, 80, 10
_DAMPING = 0.01


def joint_step(curves: Floats, flows: Floats, path_flow: Floats, detours: Detours) -> None:
    """Solve the Newton system by conjugate gradients, freezing each detour that runs out of flow, and take the step."""
    from scipy.sparse import csr_array

    free = np.flatnonzero((path_flow[detours.side] > 0) & (path_flow[detours.main] > 0))
    if not len(free):
        return
    signs = np.repeat(np.tile([1.0, -1.0], len(detours.main)), np.diff(detours.bounds))
    along = csr_array((signs, detours.links[: len(signs)], detours.bounds[::2]), (len(detours.main), len(flows)))[free]
    onto_links, side, main = along.T.tocsr(), detours.side[free], detours.main[free]
    loaded = np.maximum(flows, 1e-30)
    slope = curves[:, POWER] * curves[:, RISE] * (loaded * curves[:, PER_CAPACITY]) ** curves[:, POWER] / loaded
    excess = along @ costs_at(curves, flows)
    low, high = -path_flow[side], path_flow[main] / np.bincount(main)[main]
    # Detours that move the same links share a step in proportion to their room, so few hit a bound.
    room = np.maximum(np.minimum(-low, high), 1e-100)
    damping = _DAMPING * np.average(np.abs(excess), weights=room) / room
    if not damping.all():
        return
    scale, step = 1 / (abs(along) @ slope + damping), np.zeros(len(free))

    def curvature(move: Floats) -> Floats:
        return along @ (slope * (onto_links @ move)) + damping * move

    for _ in range(_RESTARTS):
        residual = -excess - curvature(step)
        direction, size = scale * residual, (scale * residual**2).sum()
        for _ in range(_STEPS):
            response = curvature(direction)
            if not (bend := (direction * response).sum()) > 0 or size == 0:
                break
            step += size / bend * direction
            residual -= size / bend * response
            size, earlier = (scale * residual**2).sum(), size
            direction = scale * residual + size / earlier * direction
        beyond = (step < low) | (step > high)
        step, scale[beyond] = np.clip(step, low, high), 0
        if not beyond.any():
            break
    change = onto_links @ step
    moved = change != 0
    for share in 0.5 ** np.arange(_HALVINGS):
        # The cost halfway along tells whether the step lowers the objective.
        if (costs_at(curves[moved], flows[moved] + share / 2 * change[moved]) * change[moved]).sum() < 0:
            path_flow[side] += share * step
            np.subtract.at(path_flow, main, share * step)
            np.maximum(path_flow, 0, out=path_flow)
            return
