"""Shift flow between the paths of each pair until they cost the same."""

import numpy as np

from hedgerow._numba.compile import compiled, inline
from hedgerow.games.routing.curves import BASE, PER_CAPACITY, POWER, RISE, delay
from hedgerow.games.routing.detours import Detours
from hedgerow.games.routing.trees import offset, unsigned
from hedgerow.numerics.arrays import Floats, SmallInts

FLOW, COST, SLOPE, DRIFT = range(4)
FULL_PASSES, PARTIAL_PASSES, WEIGHTED_PASSES = 20, 20, 200


@inline
def _price(curves: Floats, state: Floats, link: int) -> None:
    if curves[link, POWER] < 0:
        # Staying home, under constant elasticity: BASE is the ceiling, and the tangent is never trusted.
        share = max(1 - state[link, FLOW] * curves[link, PER_CAPACITY], 1e-300)
        worth = curves[link, RISE] * share ** curves[link, POWER]
        slope = -curves[link, POWER] * worth / share * curves[link, PER_CAPACITY]
        state[link, COST] = min(worth, curves[link, BASE])
        state[link, SLOPE] = slope if worth < curves[link, BASE] else 0.0
        state[link, DRIFT] = np.inf
        return
    # The slope is taken just above zero flow, where powers below 1 make it infinite.
    flow = max(state[link, FLOW], 1e-30 / curves[link, PER_CAPACITY])
    rise = delay(curves, link, flow)
    state[link, COST] = curves[link, BASE] + rise
    state[link, SLOPE] = curves[link, POWER] * rise / flow
    state[link, DRIFT] = 0.0


@compiled
def link_state(curves: Floats, flows: Floats) -> Floats:
    """By link: its `FLOW`, and its `COST` and `SLOPE` there."""
    state = np.empty((len(flows), 4))
    for link in range(len(flows)):
        state[link, FLOW] = flows[link]
        _price(curves, state, link)
    return state


@inline
def _move(curves: Floats, state: Floats, links: SmallInts, start: int, end: int, step: float) -> float:
    """Add `step` to the flow on some links and return their cost, which follows the tangent over small drifts."""
    total = 0.0
    for place in range(start, end):
        link = unsigned(links[offset(place)])
        state[link, FLOW] += step
        state[link, DRIFT] += step
        if abs(state[link, DRIFT]) < 0.01 * state[link, FLOW]:
            state[link, COST] += step * state[link, SLOPE]
        else:
            _price(curves, state, link)
        total += state[link, COST]
    return total


@compiled
def balance(curves: Floats, flows: Floats, path_flow: Floats, detours: Detours, goal: float) -> bool:
    """Take Newton steps along detours until the excess cost on them falls below `goal`. False if patience runs out.

    After each pass over all detours come several over only those that moved.
    """
    state = link_state(curves, flows)
    mains, sides, bounds, links, tolls = detours
    active = np.empty(len(mains), np.int64)
    excess = floor = 0.0
    for _ in range(FULL_PASSES):
        for link in range(len(flows)):
            _price(curves, state, link)
        count = len(mains)
        for detour in range(count):
            active[detour] = detour
        for repeat in range(PARTIAL_PASSES):
            moved, left = 0, 0.0
            for turn in range(count):
                detour = active[turn]
                low, middle, high = bounds[2 * detour], bounds[2 * detour + 1], bounds[2 * detour + 2]
                saving, slope = -tolls[detour], 0.0
                for place in range(low, middle):
                    link = unsigned(links[offset(place)])
                    saving -= state[link, COST]
                    slope += state[link, SLOPE]
                for place in range(middle, high):
                    link = unsigned(links[offset(place)])
                    saving += state[link, COST]
                    slope += state[link, SLOPE]
                main, side = mains[detour], sides[detour]
                movable = path_flow[main] if saving > 0 else path_flow[side]
                left += movable * abs(saving)
                if movable * abs(saving) <= floor:
                    continue
                step = min(movable, abs(saving) / slope) * (1.0 if saving > 0 else -1.0)
                taken = 0.0
                for _attempt in range(60):
                    after = _move(curves, state, links, middle, high, taken - step) - tolls[detour]
                    after -= _move(curves, state, links, low, middle, step - taken)
                    taken = step
                    if after / saving > -0.95 or abs(saving) < 1e-13 * state[links[low], COST]:
                        break
                    step /= 2  # The curves bend so much that the step overshot by more than it gained.
                path_flow[main] -= taken
                path_flow[side] += taken
                if abs(taken) < movable:
                    active[moved] = detour
                    moved += 1
            if repeat == 0:
                excess = left
                floor = 0.1 * excess / max(len(mains), 1)
            count = moved
        if excess <= goal:
            return True
    return False


@inline
def _marginal(curves: Floats, state: Floats, weighted: Floats, link: int, weight: float) -> tuple[float, float]:
    """What more flow of one weight costs everyone, in its own units, and how fast that rises."""
    cost, slope = state[link, COST], state[link, SLOPE]
    if link >= len(weighted):
        return cost, slope
    others = max(weighted[link], 0.0) / weight
    bend = (curves[link, POWER] - 1) * others / max(state[link, FLOW], 1e-30)
    return cost + others * slope, slope * max(2 + bend, 1.0)


@compiled
def balance_weighted(
    curves: Floats, flows: Floats, weighted: Floats, path_flow: Floats, detours: Detours, weights: Floats, goal: float
) -> None:
    """Lower the sum over roads of `weighted` flow times cost, where each detour's flow counts by its weight."""
    state = link_state(curves, flows)
    mains, sides, bounds, links, _ = detours
    for _ in range(WEIGHTED_PASSES):
        excess = 0.0
        for detour in range(len(mains)):
            low, middle, high = bounds[2 * detour], bounds[2 * detour + 1], bounds[2 * detour + 2]
            main, side, weight = mains[detour], sides[detour], weights[detour]
            step = taken = first_saving = 0.0
            for attempt in range(60):
                saving = slope = 0.0
                for place in range(low, high):
                    link, sign = links[place], 1.0 if place < middle else -1.0
                    if attempt:
                        state[link, FLOW] += sign * (step - taken)
                        _price(curves, state, link)
                        if link < len(weighted):
                            weighted[link] += sign * (step - taken) * weight
                    cost, rise = _marginal(curves, state, weighted, link, weight)
                    saving, slope = saving - sign * cost, slope + rise
                taken = step
                if attempt:
                    if saving / first_saving > -0.5:
                        break
                    step /= 2
                    continue
                movable = path_flow[main] if saving > 0 else path_flow[side]
                excess += movable * abs(saving)
                if movable * abs(saving) <= 0.1 * goal / len(mains):
                    break
                first_saving, step = saving, min(movable, abs(saving) / slope) * (1.0 if saving > 0 else -1.0)
            path_flow[main] -= taken
            path_flow[side] += taken
        if excess <= goal:
            return
