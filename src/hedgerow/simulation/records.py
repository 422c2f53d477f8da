"""Laying out a block's records as menus grow, and readying a record for its round."""

from typing import Any

import numpy as np

from hedgerow.numerics.arrays import Floats
from hedgerow.numerics.compile import inline
from hedgerow.numerics.memory import allocate_zeros, flags_at, floats_at, release
from hedgerow.numerics.packs import padded, span
from hedgerow.numerics.rows import copy, fill, normalise
from hedgerow.simulation.adapters import run_call
from hedgerow.simulation.faults import NoActions, blame
from hedgerow.simulation.stage import (
    AGE,
    OWN_ROWS,
    STRATEGY,
    Stage,
    available,
    counted,
    header_words,
    own_row,
    record_words,
    vitals,
    wide,
)

_CACHE_LINE = 64


@inline
def next_width(stage: Stage, lane: Any) -> int:
    """A record never narrows within a lifetime: an action that left may come back."""
    return max(wide(lane.width), padded(wide(lane.next_menu)), stage.clock[0].least_width)


@inline
def _copy_words(source: int, target: int, words: int) -> None:
    old, new = floats_at(source, words), floats_at(target, words)
    for word in range(words):
        new[word] = old[word]


@inline
def _widen(cohort: Any, parts: Any, old: int, old_width: int, new: int, new_width: int) -> None:
    """Copy the record at `old` into the zeroed, wider one at `new`."""
    old_rows, new_rows = old + 8 * header_words(cohort, old_width), new + 8 * header_words(cohort, new_width)
    _copy_words(old_rows - 16, new_rows - 16, 2)
    for mask in range(1, 3):
        before, after = flags_at(old_rows - 16 - mask * old_width, old_width), new_rows - 16 - mask * new_width
        for action in range(old_width):
            flags_at(after, new_width)[action] = before[action]
    for part in range(len(parts)):
        rows, numbers = parts[part, 0] + (OWN_ROWS if part == 0 else 0), parts[part, 1]
        for row in range(rows + parts[part, 2] * old_width):
            copy(own_row(old_rows, old_width, row), floats_at(new_rows + 8 * row * new_width, old_width))
        old_rows += 8 * old_width * (rows + parts[part, 2] * old_width)
        new_rows += 8 * new_width * (rows + parts[part, 2] * new_width)
        _copy_words(old, new, numbers + parts[part, 3] * old_width)
        old += 8 * (numbers + parts[part, 3] * old_width)
        new += 8 * (numbers + parts[part, 3] * new_width)


@inline
def point_at(lane: Any, cohort: Any, context: int) -> None:
    """Make `context`'s record the lane's current one."""
    width = wide(lane.width)
    lane.header = header_words(cohort, width)
    lane.address = lane.home + 8 * (context * record_words(cohort, width) + wide(lane.header))


@inline
def repack(at: Any, block: Any) -> None:
    """Move the block to a new region in which each lane has exactly the width that it needs next."""
    stage = at[0]
    cohort, words = stage.cohorts[block.cohort], 0
    for index in span(block.first, block.end):
        words += stage.contexts * record_words(cohort, next_width(stage, stage.lanes[index]))
    region = allocate_zeros(8 * words + _CACHE_LINE, 1)
    if region == 0:
        raise MemoryError("no memory is left for the players' state")
    home, scratch = (region + _CACHE_LINE - 1) & -_CACHE_LINE, 0
    for index in span(block.first, block.end):
        lane = stage.lanes[index]
        old_width, width = wide(lane.width), next_width(stage, lane)
        old_size, size = 8 * record_words(cohort, old_width), 8 * record_words(cohort, width)
        if old_width == width:
            _copy_words(lane.home, home, (stage.contexts * size) >> 3)
        elif old_width > 0:
            for context in range(stage.contexts):
                old, new = lane.home + context * old_size, home + context * size
                _widen(cohort, stage.parts[block.cohort], old, old_width, new, width)
            lane.width = width
        lane.home, lane.room, lane.scratch = home, width, scratch
        point_at(lane, cohort, wide(lane.context))
        home += stage.contexts * size
        scratch += width
    release(block.region)
    block.region = region


def place_together(stage: Stage, width: int) -> Floats:
    """Give every lane room for `width` actions in one array, in place of regions.

    NumPy asks for huge pages behind a large array, which makes a crowd's round about a tenth faster.
    """
    blocks, lanes = np.asarray(stage.blocks), np.asarray(stage.lanes)
    sizes = blocks["end"] - blocks["first"]
    words = np.array([stage.contexts * record_words(cohort, width) for cohort in stage.cohorts])
    by_lane = np.repeat(words[blocks["cohort"]], sizes)
    ends = np.cumsum(by_lane)
    arena = np.empty(ends[-1] + _CACHE_LINE // 8)
    lanes["home"] = (arena.ctypes.data + _CACHE_LINE - 1 & -_CACHE_LINE) + 8 * (ends - by_lane)
    lanes["room"], lanes["scratch"] = width, width * (np.arange(len(lanes)) - np.repeat(blocks["first"], sizes))
    return arena


@inline
def dress(at: Any, cohort: Any, index: int, round: int, scratch: int) -> None:
    """Give a lane its record for this round, its available actions and, in a first round, its starting strategy."""
    stage = at[0]
    lane = stage.lanes[index]
    if lane.width == 0:
        lane.width = next_width(stage, lane)
        fill(floats_at(lane.home, stage.contexts * record_words(cohort, wide(lane.width))), 0.0)
    point_at(lane, cohort, wide(lane.context))
    width = wide(lane.width)
    allowed, seen = available(lane.address, width), counted(lane.address, width)
    for action in range(width):
        allowed[action] = action < lane.next_menu
    if stage.allow.code:
        run_call(stage.allow, at, round, index, index + 1, scratch)
    choices = 0
    for action in range(width):
        allowed[action] &= action < lane.next_menu
        seen[action] |= allowed[action]
        choices += allowed[action]
    if choices == 0:
        blame(stage.clock, index, round)
        raise NoActions
    lane.choices = choices
    if vitals(lane.address)[AGE] == 0.0:
        strategy = own_row(lane.address, width, STRATEGY)
        if cohort.start:
            copy(floats_at(cohort.start, width), strategy)
        elif stage.start.code:
            run_call(stage.start, at, round, index, index + 1, scratch)
        normalise(strategy, allowed, strategy)
