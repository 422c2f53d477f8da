"""Saving and restoring one batch of runs, including the players' records outside Python's memory."""

import ctypes
from typing import Any

import numpy as np
from numpy.typing import NDArray

from hedgerow.formats.archive import Contents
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


def _records(world: World) -> list[NDArray[np.uint8] | None]:
    stage = world.stage
    homes, rooms, cohorts = stage.lanes["home"], stage.lanes["room"], list(stage.cohorts)
    records: list[NDArray[np.uint8] | None] = []
    for first, end, cohort, _ in stage.blocks.tolist():
        last_size = 8 * stage.contexts * int(record_words(cohorts[cohort], int(rooms[end - 1])))
        records.append(
            _bytes_at(int(homes[first]), int(homes[end - 1] - homes[first]) + last_size) if homes[first] else None
        )
    return records


def capture_world(world: World, origin: Origin, extra: Any) -> Contents:
    return capture([_live_state(world), _records(world), world.round, world.opened, extra], origin)


def restore_world(world: World, origin: Origin, contents: Contents) -> Any:
    """Bring a newly opened batch to the saved round, and return what was saved with it."""
    _, records, world.round, world.opened, extra = restore(contents, origin)
    homes, addresses, regions = world.stage.lanes["home"], world.stage.lanes["address"], world.stage.blocks["region"]
    for number, (first, end, _, _) in enumerate(world.stage.blocks.tolist()):
        if (saved := records[number]) is not None:
            regions[number] = region = _allocate(len(saved) + _LINE)
            if region == 0:
                raise MemoryError("no memory is left for the players' state")
            home = -(-region // _LINE) * _LINE
            _bytes_at(home, len(saved))[:] = saved
            shift = home - homes[first]
            homes[first:end] += shift
            addresses[first:end] += shift
    world.refresh()
    return extra
