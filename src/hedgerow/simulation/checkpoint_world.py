"""Saving and restoring one batch of runs, including the players' records outside Python's memory."""

import ctypes
import functools
import itertools
from typing import Any

import numpy as np
from numpy.typing import NDArray

from hedgerow.formats.archive import Contents
from hedgerow.numerics.arrays import Ints
from hedgerow.numerics.compile import compiled
from hedgerow.numerics.memory import allocate_zeros
from hedgerow.simulation.checkpoint_state import Origin, capture, restore
from hedgerow.simulation.stage import record_words
from hedgerow.simulation.world import World

_LINE = 64
# These hold addresses of code or of regions, which a newly opened batch has of its own.
_WIRING = ("blocks", "cohorts", "meters")


@compiled
def _allocate(size: int) -> int:
    """From the allocator whose `free` the round loop calls."""
    return allocate_zeros(size, 1)


def _bytes_at(address: int, size: int) -> NDArray[np.uint8]:
    return np.frombuffer(memoryview((ctypes.c_uint8 * size).from_address(address)), np.uint8)


def _live_state(world: World) -> list[Any]:
    arrays = [entry for name, entry in world.stage._asdict().items() if name not in _WIRING and np.ndim(entry)]
    return [world.blueprint.later, world.session, world.observers, world.tunings, world.recorder, *arrays]


def origin_of(world: World) -> Origin:
    """To be taken before the first round."""
    return Origin(_live_state(world))


def _extents(world: World) -> tuple[Ints, Ints]:
    """The address of each block's records, which is 0 while it has none, and their size in bytes."""
    stage = world.stage
    lanes, blocks = np.asarray(stage.lanes), np.asarray(stage.blocks)
    starts, last = lanes["home"][blocks["first"]].astype(np.int64), lanes[blocks["end"] - 1]
    words = functools.cache(lambda cohort, room: int(record_words(stage.cohorts[cohort], room)))
    last_words = np.array(list(map(words, blocks["cohort"].tolist(), last["room"].tolist())))
    return starts, (last["home"].astype(np.int64) - starts + 8 * stage.contexts * last_words) * (starts != 0)


def _stretches(starts: Ints, sizes: Ints) -> list[range]:
    """Blocks whose records follow each other in memory, as a crowd's do, are saved in one piece."""
    breaks = np.flatnonzero(starts[1:] != (starts + sizes)[:-1]) + 1
    return [range(*ends) for ends in itertools.pairwise([0, *breaks.tolist(), len(starts)]) if starts[ends[0]]]


def capture_world(world: World, origin: Origin, extra: Any) -> Contents:
    tree, buffers = capture([_live_state(world), world.round, world.opened, extra], origin)
    starts, sizes = _extents(world)
    ends = (starts + sizes).tolist()
    records = [_bytes_at(start := int(starts[part[0]]), ends[part[-1]] - start) for part in _stretches(starts, sizes)]
    return Contents([tree, len(buffers)], [*buffers, *records])


def restore_world(world: World, origin: Origin, contents: Contents) -> Any:
    """Bring a newly opened batch to the saved round, and return what was saved with it."""
    (tree, count), (ready, room) = contents.tree, _extents(world)
    _, world.round, world.opened, extra = restore(Contents(tree, contents.buffers[:count]), origin)
    (starts, sizes), blocks = _extents(world), np.asarray(world.stage.blocks)
    homes = starts.copy()
    for part, saved in zip(_stretches(starts, sizes), contents.buffers[count:], strict=True):
        for block in part:
            size, offset = int(sizes[block]), starts[block] - starts[part[0]]
            homes[block] = ready[block] if room[block] == size else _new_region(blocks, block, size)
            _bytes_at(int(homes[block]), size)[:] = saved[offset : offset + size]
    shifts = np.repeat(homes - starts, blocks["end"] - blocks["first"])
    for field in ("home", "address"):
        world.stage.lanes[field] += shifts
    world.refresh()
    return extra


def _new_region(blocks: NDArray[np.void], block: int, size: int) -> int:
    blocks["region"][block] = region = _allocate(size + _LINE)
    if region == 0:
        raise MemoryError("no memory is left for the players' state")
    return -(-region // _LINE) * _LINE
