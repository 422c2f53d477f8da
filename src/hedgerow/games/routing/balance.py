"""Shift flow between the paths of each pair until they cost the same."""

from typing import NamedTuple

import numpy as np

from hedgerow._numba.compile import compiled, inline
from hedgerow.games.routing.curves import BASE, PER_CAPACITY, POWER, delay
from hedgerow.games.routing.paths import Paths
from hedgerow.games.routing.trees import offset, unsigned
from hedgerow.numerics.arrays import Floats, Ints, SmallInts

FLOW, COST, SLOPE, DRIFT = range(4)
FULL_PASSES, PARTIAL_PASSES = 20, 20


class Detours(NamedTuple):
    """Each path set against its pair's busiest one, by the links on which the two differ.

    Detour d leaves path `main[d]` for `side[d]`. Only the side path uses `links[bounds[2d]:bounds[2d + 1]]`, and
    only the main path uses those from there to `bounds[2d + 2]`.
    """

    main: Ints
    side: Ints
    bounds: Ints
    links: SmallInts


@compiled
def find_detours(paths: Paths, link_count: int) -> Detours:
    first, start, path_links = paths.first, paths.start, paths.links
    mains = np.empty(first[-1], np.int64)
    sides = np.empty(first[-1], np.int64)
    count = room = 0
    for pair in range(len(first) - 1):
        if first[pair + 1] - first[pair] > 1:
            main = first[pair]
            for path in range(first[pair], first[pair + 1]):
                if paths.flow[path] > paths.flow[main]:
                    main = path
            for path in range(first[pair], first[pair + 1]):
                if path != main:
                    mains[count], sides[count] = main, path
                    count += 1
                    room += start[path + 1] - start[path] + start[main + 1] - start[main]
    bounds, links = np.zeros(2 * count + 1, np.int64), np.empty(room + 1, np.int32)
    seen = np.zeros(link_count, np.int64)
    end = 0
    for half in range(2 * count):
        own, other = sides[half // 2], mains[half // 2]
        if half % 2:
            own, other = other, own
        for place in range(start[other], start[other + 1]):
            seen[unsigned(path_links[offset(place)])] = half + 1
        for place in range(start[own], start[own + 1]):
            link = unsigned(path_links[offset(place)])
            links[offset(end)] = link
            end += seen[link] != half + 1
        bounds[half + 1] = end
    return Detours(mains[:count], sides[:count], bounds, links)


@inline
def _price(curves: Floats, state: Floats, link: int) -> None:
    # The slope is taken just above zero flow, where powers below 1 make it infinite.
    flow = max(state[link, FLOW], 1e-30 / curves[link, PER_CAPACITY])
    rise = delay(curves, link, flow)
    state[link, COST] = curves[link, BASE] + rise
    state[link, SLOPE] = curves[link, POWER] * rise / flow
    state[link, DRIFT] = 0.0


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
    state = np.empty((len(flows), 4))
    for link in range(len(flows)):
        state[link, FLOW] = flows[link]
    mains, sides, bounds, links = detours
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
                saving = slope = 0.0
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
                    after = _move(curves, state, links, middle, high, taken - step)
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
