"""Departures and arrivals: ending a lifetime's meters, and seating whoever plays the next round."""

from typing import Any

import numpy as np

from hedgerow.numerics.calls import invoke
from hedgerow.numerics.compile import inline
from hedgerow.numerics.memory import floats_at, release
from hedgerow.numerics.packs import PACK, span, span_by_fours
from hedgerow.numerics.rows import fill, highest
from hedgerow.numerics.streams import uniform
from hedgerow.simulation import stage as layout
from hedgerow.simulation.adapters import Kernel, run_call
from hedgerow.simulation.faults import BadMenu, blame
from hedgerow.simulation.records import dress, next_width, point_at, repack
from hedgerow.simulation.stage import counted, own_row, round_key, vitals, wide

NOBODY, ANYONE = -2, -1


@inline
def _close(at: Any, block: int, index: int, round: int, scratch: int) -> None:
    """Add the lifetime that ends before `round` to the lane's tallies."""
    stage = at[0]
    lane, tallies, cohort = stage.lanes[index], stage.tallies[index], stage.blocks[block].cohort
    width = wide(lane.width)
    for context in range(stage.contexts):
        point_at(lane, stage.cohorts[cohort], context)
        regret = highest(own_row(lane.address, width, layout.TOTALS), counted(lane.address, width))
        # A context that never came up has no counted action.
        if regret > -np.inf:
            tallies[layout.EXTERNAL] += regret
            tallies[layout.ADAPTIVE] += vitals(lane.address)[layout.WORST]
            for meter in range(stage.meters.shape[1]):
                if stage.meters[cohort, meter, 2]:
                    call = stage.meters[cohort, meter]
                    invoke(call[2], call[3], at, round, block, index, scratch)
    tallies[layout.LIVED] += round - tallies[layout.BORN]


@inline
def depart(at: Any, block: Any, round: int) -> int:
    """Mark who is replaced and who drifts as `round` opens. Returns the lane if it is the only one."""
    lanes, clock = at[0].lanes, at[0].clock[0]
    turnover = clock.turnover
    either = turnover + (1.0 - turnover) * clock.drift
    marked = NOBODY
    if either > 0.0 and round > 0:
        key = round_key(round, layout.LEAVING)
        for index in span(block.first, block.end):
            lane = lanes[index]
            draw = uniform(lane.key ^ key, 0)
            if draw < either and lane.width > 0 and lane.status == layout.STAYS:
                lane.status = layout.ARRIVES if draw < turnover else layout.DRIFTS
                marked = index if marked == NOBODY else ANYONE
    return marked


def admitting() -> Kernel:
    """Seat newcomers and read menus in one block: for the `marked` lane and its three neighbours, or for all."""

    def kernel(data: Any, at: Any, round: int, number: int, marked: int, scratch: int) -> None:
        stage, (most_actions, may_shrink) = at[0], data[0]
        block, refresh = stage.blocks[number], stage.clock[0].refresh == round
        first, end = block.first, block.end
        if marked != ANYONE:
            first += (marked - first) & -PACK
            end = min(first + PACK, end)
        run_call(stage.enter, at, round, first, end, scratch)
        redress = refresh or stage.contexts > 1 or (stage.menus_change and stage.allow.code != 0)
        cramped, changed = False, redress
        for index in span(first, end):
            lane = stage.lanes[index]
            if lane.status == layout.STAYS and lane.next_menu == lane.menu and lane.context < stage.contexts:
                continue
            shrinks = lane.status < layout.ARRIVES and 0 < lane.next_menu < lane.menu
            if lane.next_menu > most_actions or lane.context >= stage.contexts or (shrinks and not may_shrink):
                blame(stage.clock, index, round)
                raise BadMenu
            changed = True
            if lane.width == 0 or lane.next_menu == 0 or lane.status >= layout.ARRIVES:
                if lane.width > 0:
                    _close(at, number, index, round, scratch)
                    stage.tallies[index, layout.REPLACEMENTS] += lane.next_menu > 0
                stage.tallies[index, layout.BORN] = round
                # Earnings stay: the round that this player last played may not have been recorded yet.
                lane.width, stage.moves[index] = 0, -1
                if stage.expected:
                    fill(stage.strategies[lane.seat, lane.run], 0.0)
                cramped |= next_width(stage, lane) > lane.room
            else:
                cramped |= next_width(stage, lane) > lane.width
        if cramped:
            repack(at, block)
        if changed:
            for index in span(first, end):
                lane = stage.lanes[index]
                if redress or lane.status != layout.STAYS or lane.next_menu != lane.menu:
                    if lane.next_menu > 0:
                        dress(at, stage.cohorts[block.cohort], index, round, scratch)
                    lane.menu, lane.status = lane.next_menu, layout.STAYS
            lanes = stage.lanes
            for index in span_by_fours(first, end - 3):
                a, b, c, d = lanes[index], lanes[index + 1], lanes[index + 2], lanes[index + 3]
                a.together = 0 < a.width == b.width == c.width == d.width
                if a.together and min(a.choices, b.choices, c.choices, d.choices) == a.width:
                    a.together = layout.WITHOUT_HOLES

    return kernel


def closing_all() -> Kernel:
    """Tally every unfinished lifetime before `round`, and restart its meters unless the run is over."""

    def kernel(data: Any, at: Any, round: int, first: int, end: int, scratch: int) -> None:
        stage, rounds = at[0], data[0]
        for number in span(first, end):
            block = stage.blocks[number]
            for index in span(block.first, block.end):
                if stage.lanes[index].width > 0:
                    _close(at, number, index, round, scratch)
                    stage.tallies[index, layout.BORN] = round
                    for context in range(stage.contexts if round < rounds else 0):
                        point_at(stage.lanes[index], stage.cohorts[block.cohort], context)
                        _restart_meters(stage.lanes[index], stage.cohorts[block.cohort], stage.parts[block.cohort, 0])

    return kernel


@inline
def _restart_meters(lane: Any, cohort: Any, learner: Any) -> None:
    width = wide(lane.width)
    vitals(lane.address)[layout.WORST] = 0.0
    for action in range(width):
        counted(lane.address, width)[action] = False
    meter_rows = layout.OWN_ROWS + learner[0] + learner[2] * width
    for row in range(layout.TOTALS, layout.OWN_ROWS + cohort.rows + cohort.rows_per_action * width):
        if row < layout.OWN_ROWS or row >= meter_rows:
            fill(own_row(lane.address, width, row), 0.0)
    numbers = floats_at(lane.address - 8 * wide(lane.header), cohort.numbers + cohort.numbers_per_action * width)
    for number in range(learner[1] + learner[3] * width, len(numbers)):
        numbers[number] = 0.0


def releasing() -> Kernel:
    def kernel(data: Any, at: Any, round: int, first: int, end: int, scratch: int) -> None:
        blocks = at[0].blocks
        for number in span(first, end):
            release(blocks[number].region)
            blocks[number].region = 0

    return kernel
