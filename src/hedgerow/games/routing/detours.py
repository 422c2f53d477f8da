"""Each path set against its pair's busiest one, by the links on which the two differ."""

from typing import NamedTuple

import numpy as np

from hedgerow._numba.compile import compiled
from hedgerow.games.routing.bundles import HOME, Bundle
from hedgerow.games.routing.trees import offset, unsigned
from hedgerow.numerics.arrays import Floats, Ints, SmallInts


class Detours(NamedTuple):
    """Detour d leaves path `main[d]` for `side[d]`, whose fixed tolls are higher by `toll[d]`.

    Only the side path uses `links[bounds[2d]:bounds[2d + 1]]`, and only the main path uses those from there to
    `bounds[2d + 2]`. Staying home counts as a link of the pair's own, numbered after the roads.
    """

    main: Ints
    side: Ints
    bounds: Ints
    links: SmallInts
    toll: Floats


@compiled
def find_detours(bundle: Bundle, tolls: Floats, first_home: int, longest: int) -> Detours:
    """`first_home` is the link on which the bundle's first pair stays home. No path has over `longest` links."""
    first, last, previous, link = bundle.first, bundle.last, bundle.previous, bundle.link
    mains, sides, homes = np.empty((3, len(last)), np.int64)
    count = 0
    for pair in range(len(first) - 1):
        main, most = first[pair], 0.0
        for path in range(first[pair], first[pair + 1]):
            # Two roads must be compared with each other, not each with home, whose cost may be far steeper.
            flow = min(bundle.flow[path], 1e-300) if last[path] == HOME else bundle.flow[path]
            if flow > most:
                main, most = path, flow
        for path in range(first[pair], first[pair + 1]):
            if path != main:
                mains[count], sides[count], homes[count] = main, path, first_home + pair
                count += 1
    bounds, toll = np.zeros(2 * count + 1, np.int64), np.zeros(count)
    links, apart = np.empty(64 * count + 2 * longest, np.int32), np.empty((2, longest), np.int32)
    seen = np.zeros(len(tolls), np.int32)
    end = 0
    for detour in range(count):
        if end + 2 * longest > len(links):
            links = np.concatenate((links, links))
        side, main = last[sides[detour]], last[mains[detour]]
        side_stays, main_stays = side == HOME, main == HOME
        while side != HOME and main != HOME and link[unsigned(side)] == link[unsigned(main)]:
            side, main = previous[unsigned(side)], previous[unsigned(main)]
        on_side = on_main = 0
        while side != main:
            if side > main:
                apart[0, on_side], side = link[unsigned(side)], previous[unsigned(side)]
                on_side += 1
            else:
                apart[1, on_main], main = link[unsigned(main)], previous[unsigned(main)]
                on_main += 1
        for half in range(2):
            mark = 2 * detour + half + 1
            for place in range(on_side if half else on_main):
                seen[unsigned(apart[1 - half, place])] = mark
            for place in range(on_main if half else on_side):
                own = unsigned(apart[half, place])
                if seen[own] != mark:
                    links[offset(end)] = own
                    toll[detour] += -tolls[own] if half else tolls[own]
                    end += 1
            if main_stays if half else side_stays:
                links[end] = homes[detour]
                end += 1
            bounds[mark] = end
    return Detours(mains[:count].copy(), sides[:count].copy(), bounds, links[:end].copy(), toll)


def joined_detours(parts: list[Detours], first_paths: Ints) -> Detours:
    """The detours of several bundles. This empties `parts` as it goes, so that they are never held twice."""
    if len(parts) == 1:
        return parts.pop()
    count, room = sum(len(part.main) for part in parts), sum(len(part.links) for part in parts)
    main, side, bounds = (np.zeros(size, np.int64) for size in (count, count, 2 * count + 1))
    links, toll = np.empty(room, np.int32), np.empty(count)
    while parts:
        part = parts.pop()
        own, first = slice(count - len(part.main), count), first_paths[len(parts)]
        count, room = own.start, room - len(part.links)
        main[own], side[own], toll[own] = part.main + first, part.side + first, part.toll
        bounds[2 * own.start : 2 * own.stop + 1] = part.bounds + room
        links[room : room + len(part.links)] = part.links
    return Detours(main, side, bounds, links, toll)
