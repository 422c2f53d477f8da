"""One pass over the players: settle this round, then open the next while each block is still in the cache."""

from typing import Any, NamedTuple

from hedgerow.numerics.arrays import Floats, Ints
from hedgerow.numerics.calls import Call, invoke
from hedgerow.numerics.compile import inline
from hedgerow.numerics.memory import floats_at
from hedgerow.numerics.packs import largest, maximum, packs, spread, total, where
from hedgerow.numerics.rows import add, sample
from hedgerow.numerics.streams import uniform
from hedgerow.numerics.validity import is_distribution
from hedgerow.simulation import stage as layout
from hedgerow.simulation.adapters import Kernel, run_call
from hedgerow.simulation.faults import BadPayoffs, BadStrategy, blame, is_finite
from hedgerow.simulation.lifetimes import depart
from hedgerow.simulation.stage import Stage, available, own_row, round_key, span, vitals, wide

SETTLE, DEPART, ADMIT, OFFER = 1, 2, 4, 8


class Pass(NamedTuple):
    phases: int
    admit: Call


@inline
def _meter(stage: Stage, first: int, end: int, round: int, scratch: int) -> None:
    """Record what each player earned, and its external and adaptive regret."""
    tracked = stage.tracked[stage.clock[0].bin]
    for index in span(first, end):
        lane = stage.lanes[index]
        base, width = lane.base, wide(lane.width)
        if width == 0:
            continue
        payoffs, allowed = floats_at(scratch + 8 * wide(lane.scratch), width), available(base, width)
        strategy = own_row(base, width, layout.STRATEGY)
        if stage.check_payoffs and not is_finite(payoffs, allowed):
            blame(stage.clock, index, round)
            raise BadPayoffs
        if stage.expected:
            sums = spread(0.0)
            for k in packs(payoffs):
                sums = sums + strategy[k] * where(allowed[k], payoffs[k], 0.0)
            earned = total(sums)
        else:
            earned = payoffs[stage.actions[lane.seat, lane.run]]
        stage.earnings[index] = earned
        if len(tracked):
            add(strategy, 1.0, tracked[lane.seat])
        totals, running = own_row(base, width, layout.TOTALS), own_row(base, width, layout.RUNNING)
        worst = spread(vitals(base)[layout.WORST])
        for k in packs(payoffs):
            paid = where(allowed[k], payoffs[k], earned)
            payoffs[k] = paid
            totals[k] += paid - earned
            interval = maximum(running[k] + (paid - earned), 0.0)
            running[k] = interval
            worst = maximum(worst, interval)
        vitals(base)[layout.WORST] = largest(worst)


@inline
def _move(stage: Stage, first: int, end: int, round: int, checked: int) -> None:
    """Turn each offered strategy into play: a sampled action, or a copy for the game to read."""
    key = round_key(round, layout.SAMPLING)
    for index in span(first, end):
        lane = stage.lanes[index]
        width = wide(lane.width)
        if width == 0:
            continue
        strategy = own_row(lane.base, width, layout.STRATEGY)
        if checked and not is_distribution(strategy, available(lane.base, width)):
            blame(stage.clock, index, round)
            raise BadStrategy
        if stage.expected:
            shown = stage.strategies[lane.seat, lane.run]
            for k in packs(strategy):
                shown[k] = strategy[k]
        else:
            stage.actions[lane.seat, lane.run] = sample(strategy, uniform(lane.key ^ key, 0))


def passing() -> Kernel:
    def kernel(data: Any, at: Any, round: int, first: int, end: int, scratch: int) -> None:
        stage, (phases, admit) = at[0], data[0]
        clock, following = stage.clock[0], round + 1
        if following == clock.pause:
            phases &= SETTLE
        for number in span(first, end):
            block = stage.blocks[number]
            cohort = stage.cohorts[block.cohort]
            if phases & SETTLE:
                run_call(stage.payoffs, at, round, block.first, block.end, scratch)
                _meter(stage, block.first, block.end, round, scratch)
                for meter in range(stage.meters.shape[1]):
                    call = stage.meters[block.cohort, meter]
                    if call[0]:
                        invoke(call[0], call[1], at, round, number, 0, scratch)
                invoke(cohort.learn, cohort.learn_data, at, round, block.first, block.end, scratch)
            anyone = True
            if phases & DEPART:
                anyone = depart(at, block, following)
                if anyone and not phases & ADMIT:
                    clock.wanted = 1
            if phases & ADMIT and (anyone or stage.menus_change or clock.refresh == following):
                run_call(admit, at, following, number, 0, scratch)
            if phases & OFFER:
                invoke(cohort.offer, cohort.offer_data, at, following, block.first, block.end, scratch)
                _move(stage, block.first, block.end, following, cohort.checked)

    return kernel


class Recorder(NamedTuple):
    edges: Ints
    binned: Floats
    """Sums by bin, series and run."""
    paid: Floats
    """Summed payoffs by lane. Empty in a large game."""
    value_row: int
    value_sign: float
    """Turns summed payoffs into the value; 0 where the game writes the value itself."""


def recording() -> Kernel:
    """Add the round's figures to its bin."""

    def kernel(data: Any, at: Any, round: int, first: int, end: int, scratch: int) -> None:
        stage, recorder = at[0], data[0]
        clock, (seats, runs) = stage.clock[0], stage.actions.shape
        for index in range(len(recorder.paid)):
            recorder.paid[index] += stage.earnings[index]
        sums = recorder.binned[clock.bin]
        if recorder.value_sign != 0.0:
            for run in range(runs):
                stage.series[recorder.value_row, run] = 0.0
            for seat in range(seats):
                for run in range(runs):
                    stage.series[recorder.value_row, run] += recorder.value_sign * stage.earnings[seat * runs + run]
        for row in range(len(sums)):
            for run in range(runs):
                sums[row, run] += stage.series[row, run]
        if round + 1 == recorder.edges[clock.bin + 1]:
            clock.bin += 1

    return kernel
