"""The engine's own work for each player in a round: sampling its move, and metering its regret."""

from typing import Any

import numpy as np

from hedgerow.numerics.arrays import Floats
from hedgerow.numerics.compile import inline
from hedgerow.numerics.fours import four, one_of
from hedgerow.numerics.memory import floats_at
from hedgerow.numerics.packs import PACK, for_any, largest, maximum, packs, span, span_by_fours, spread, total, where
from hedgerow.numerics.rows import add, passed, sample
from hedgerow.numerics.streams import uniform
from hedgerow.simulation import stage as layout
from hedgerow.simulation.stage import Stage, available, four_bases, four_scratches, own_row, round_key, vitals, wide


@inline
def _expected(base: Any, payoffs: Floats) -> float:
    strategy, allowed = own_row(base, len(payoffs), layout.STRATEGY), available(base, len(payoffs))
    sums = spread(0.0)
    for k in packs(payoffs):
        sums = sums + strategy[k] * where(allowed[k], payoffs[k], 0.0)
    return total(sums)


@inline
def _record(base: Any, payoffs: Floats, earned: float, holes: bool) -> None:
    """Update external regret, and adaptive regret by Kadane's recursion."""
    width = len(payoffs)
    totals, running = own_row(base, width, layout.TOTALS), own_row(base, width, layout.RUNNING)
    allowed, worst = available(base, width), spread(0.0)
    for k in packs(payoffs):
        paid = payoffs[k]
        if holes:
            paid = where(allowed[k], paid, earned)
            # Without the sum LLVM makes this a masked store, which takes AMD cores longer than all the rest.
            payoffs[k] = paid + 0.0
        totals[k] += paid - earned
        interval = maximum(running[k] + (paid - earned), 0.0)
        running[k] = interval
        worst = maximum(worst, interval)
    vitals(base)[layout.WORST] = maximum(vitals(base)[layout.WORST], largest(worst))


@inline
def _paid(stage: Stage, index: int, scratch: int) -> float:
    return floats_at(scratch + 8 * (wide(stage.lanes[index].scratch) + wide(stage.moves[index])), 1)[0]


@inline
def _track(stage: Stage, first: int, end: int) -> None:
    """Add each strategy to its seat's sum for this bin."""
    lanes, tracked = stage.lanes, stage.tracked[stage.clock[0].bin]
    for start in span_by_fours(first, end):
        if lanes[start].together and lanes[start].seat == lanes[start + 3].seat:
            sums, width = tracked[lanes[start].seat], wide(lanes[start].width)
            a, b = floats_at(lanes[start].address, width), floats_at(lanes[start + 1].address, width)
            c, d = floats_at(lanes[start + 2].address, width), floats_at(lanes[start + 3].address, width)
            for k in packs(a):
                sums[k] += (a[k] + b[k]) + (c[k] + d[k])
        else:
            for index in span(start, min(start + PACK, end)):
                add(floats_at(lanes[index].address, wide(lanes[index].width)), 1.0, tracked[lanes[index].seat])


@inline
def meter_lanes(stage: Stage, first: int, end: int, scratch: int) -> None:
    lanes = stage.lanes
    if stage.tracked.shape[1]:
        _track(stage, first, end)
    for start in span_by_fours(first, end):
        if stage.outgrows_cache:
            layout.fetch_ahead(lanes, start, end - first, 0, 2)
        if lanes[start].together:
            bases, rows = four_bases(lanes, start), floats_at(four_scratches(lanes, start, scratch), lanes[start].width)
            if stage.expected:
                sums = _expected(bases, rows)
            else:
                sums = four(
                    _paid(stage, start, scratch),
                    _paid(stage, start + 1, scratch),
                    _paid(stage, start + 2, scratch),
                    _paid(stage, start + 3, scratch),
                )
            for player in range(PACK):
                stage.earnings[start + player] = one_of(sums, player)
            _record(bases, rows, sums, lanes[start].together != layout.WITHOUT_HOLES)
            continue
        for index in span(start, min(start + PACK, end)):
            lane = lanes[index]
            if lane.width > 0:
                payoffs = floats_at(scratch + 8 * wide(lane.scratch), lane.width)
                earned = _expected(lane.address, payoffs) if stage.expected else _paid(stage, index, scratch)
                stage.earnings[index] = earned
                _record(lane.address, payoffs, earned, lane.choices < lane.width)
            else:
                stage.earnings[index] = 0.0


@inline
def move_lanes(stage: Stage, first: int, end: int, round: int) -> None:
    """Turn each offered strategy into play: a sampled action, or a copy for the game to read."""
    lanes, key = stage.lanes, round_key(round, layout.SAMPLING)
    if stage.strategies.shape[2]:
        for index in span(first, end):
            lane = lanes[index]
            # Newcomers who copy read it too, and want the last round with a choice.
            if stage.expected or lane.choices > 1:
                strategy, shown = floats_at(lane.address, lane.width), stage.strategies[lane.seat, lane.run]
                for k in packs(strategy):
                    shown[k] = strategy[k]
    if stage.expected:
        return
    for start in span_by_fours(first, end):
        if stage.outgrows_cache:
            layout.fetch_ahead(lanes, start, end - first, 5, 8)
        if lanes[start].together:
            draws = four(
                uniform(lanes[start].key ^ key, 0),
                uniform(lanes[start + 1].key ^ key, 0),
                uniform(lanes[start + 2].key ^ key, 0),
                uniform(lanes[start + 3].key ^ key, 0),
            )
            actions = passed(floats_at(four_bases(lanes, start), lanes[start].width), draws)
            if not for_any(actions == wide(lanes[start].width)):
                for player in range(PACK):
                    stage.moves[start + player] = np.int32(one_of(actions, player))
                continue
        for index in span(start, min(start + PACK, end)):
            lane = lanes[index]
            if lane.width > 0:
                stage.moves[index] = sample(floats_at(lane.address, lane.width), uniform(lane.key ^ key, 0))
