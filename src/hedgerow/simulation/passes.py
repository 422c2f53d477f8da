"""One pass over the players: settle this round, then open the next while each block is still in the cache."""

from typing import Any, NamedTuple

from hedgerow.numerics.arrays import Floats, Ints
from hedgerow.numerics.calls import Call, invoke
from hedgerow.numerics.compile import inline
from hedgerow.numerics.packs import PACK, packs, shifted, span
from hedgerow.simulation.adapters import Kernel, run_call
from hedgerow.simulation.faults import check_payoffs, check_strategies
from hedgerow.simulation.lifetimes import ANYONE, NOBODY, depart
from hedgerow.simulation.turns import meter_lanes, move_lanes

SETTLE, DEPART, ADMIT, OFFER = 1, 2, 4, 8


class Pass(NamedTuple):
    phases: int
    admit: Call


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
                if stage.check_payoffs:
                    check_payoffs(stage, block.first, block.end, round, scratch)
                meter_lanes(stage, block.first, block.end, scratch)
                for meter in range(stage.meters.shape[1]):
                    call = stage.meters[block.cohort, meter]
                    if call[0]:
                        invoke(call[0], call[1], at, round, number, 0, scratch)
                invoke(cohort.learn, cohort.learn_data, at, round, block.first, block.end, scratch)
            marked = ANYONE
            if phases & DEPART:
                marked = depart(at, block, following)
                if marked != NOBODY and not phases & ADMIT:
                    clock.wanted = 1
            if stage.menus_change or clock.refresh == following:
                marked = ANYONE
            if phases & ADMIT and marked != NOBODY:
                run_call(admit, at, following, number, marked, scratch)
            if phases & OFFER:
                invoke(cohort.offer, cohort.offer_data, at, following, block.first, block.end, scratch)
                if cohort.checked:
                    check_strategies(stage, block.first, block.end, following)
                move_lanes(stage, block.first, block.end, following)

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


@inline
def _add(source: Floats, first: int, sign: float, sums: Floats) -> None:
    """Add `sign * source[first:]` to `sums`, of any length."""
    whole = len(sums) & -PACK
    for k in packs(sums[:whole]):
        sums[k] += sign * source[shifted(k, first)]
    for index in span(whole, len(sums)):
        sums[index] += sign * source[first + index]


def recording() -> Kernel:
    """Add the round's figures to its bin."""

    def kernel(data: Any, at: Any, round: int, first: int, end: int, scratch: int) -> None:
        stage, recorder = at[0], data[0]
        clock, (seats, runs) = stage.clock[0], stage.actions.shape
        _add(stage.earnings, 0, 1.0, recorder.paid)
        sums = recorder.binned[clock.bin]
        if recorder.value_sign != 0.0:
            values = stage.series[recorder.value_row]
            for run in range(runs):
                values[run] = 0.0
            for seat in span(0, seats):
                _add(stage.earnings, seat * runs, recorder.value_sign, values)
        for row in span(0, len(sums)):
            _add(stage.series[row], 0, 1.0, sums[row])
        if round + 1 == recorder.edges[clock.bin + 1]:
            clock.bin += 1

    return kernel
