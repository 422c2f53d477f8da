"""Loops that apply a game's, learner's or meter's one-player kernels to a range of lanes.

Every adapter has the signature `(data, stage, round, first, end, scratch)`. Around compiled kernels it is compiled
with them inlined. Around plain Python ones the same loop runs uncompiled, behind a callback.
"""

from collections.abc import Callable
from typing import Any

import numpy as np
from numba import types

from hedgerow.errors import InputError
from hedgerow.games.base import Seat
from hedgerow.learners.base import Memory
from hedgerow.numerics.calls import Call, Callback, CallbackFailed, Pinned, address_of, call_c, invoke
from hedgerow.numerics.compile import inline, is_compiled
from hedgerow.numerics.data import as_data
from hedgerow.numerics.packs import PACK, for_any, span, span_by_fours
from hedgerow.simulation import stage as layout
from hedgerow.simulation.faults import PythonKernelError, blame
from hedgerow.simulation.observers import Watched
from hedgerow.simulation.stage import (
    Part,
    Stage,
    four_bases,
    four_players_view,
    play_view,
    player_view,
    round_key,
    seat_view,
    vitals,
    wide,
)

Kernel = Callable[..., Any]


def offering(begin: Kernel, offer: Kernel, in_fours: bool = False) -> Kernel:
    def adapter(data: Any, at: Any, round: int, first: int, end: int, scratch: int) -> None:
        stage, (own, tuning), key = at[0], data[0], round_key(round, layout.OFFERING)
        part = Part(Memory(0, 0, 0, 0), own)
        for start in span_by_fours(first, end):
            if in_fours:  # noqa: SIM102 - alone, it is pruned before typing
                if stage.lanes[start].together:
                    we = four_players_view(stage, part, start, round, scratch, 0)
                    if not for_any(we.age == 0.0):
                        offer(tuning, we)
                        continue
            for index in span(start, min(start + PACK, end)):
                if stage.lanes[index].width > 0:
                    me = player_view(stage, part, index, round, key, scratch, 0)
                    if me.age == 0:
                        begin(tuning, me)
                    else:
                        offer(tuning, me)

    return adapter


def learning(learn: Kernel, in_fours: bool = False) -> Kernel:
    def adapter(data: Any, at: Any, round: int, first: int, end: int, scratch: int) -> None:
        stage, (own, tuning), key = at[0], data[0], round_key(round, layout.LEARNING)
        part = Part(Memory(0, 0, 0, 0), own)
        for start in span_by_fours(first, end):
            if stage.outgrows_cache:
                layout.fetch_ahead(stage.lanes, start, end - first, 2, 5)
            if in_fours:  # noqa: SIM102
                if stage.lanes[start].together:
                    ages = vitals(four_bases(stage.lanes, start))
                    learn(tuning, four_players_view(stage, part, start, round, scratch, stage.sees_all))
                    ages[layout.AGE] += 1.0
                    continue
            for index in span(start, min(start + PACK, end)):
                if stage.lanes[index].width > 0:
                    age = vitals(stage.lanes[index].address)
                    learn(tuning, player_view(stage, part, index, round, key, scratch, stage.sees_all))
                    age[layout.AGE] += 1.0

    return adapter


def offering_in_fours(begin: Kernel, offer: Kernel) -> Kernel:
    return offering(begin, offer, in_fours=True)


def learning_in_fours(learn: Kernel) -> Kernel:
    return learning(learn, in_fours=True)


def seating(kernel: Kernel) -> Kernel:
    def adapter(data: Any, at: Any, round: int, first: int, end: int, scratch: int) -> None:
        game, lanes, play, key = data[0], at[0].lanes, play_view(at[0], round), round_key(round, layout.PAYING)
        for index in span(first, end):
            if lanes[index].width > 0:
                kernel(game, seat_view(lanes[index], play, key, scratch))

    return adapter


@inline
def nothing(data: Any, seat: Seat) -> int:
    return 0


def entering(arrive: Kernel, drift: Kernel, context: Kernel, menu: Kernel) -> Kernel:
    def adapter(data: Any, at: Any, round: int, first: int, end: int, scratch: int) -> None:
        stage, game = at[0], data[0]
        play, everyone = play_view(stage, round), stage.menus_change or stage.clock[0].refresh == round
        arrival_key, context_key = round_key(round, layout.ARRIVING), round_key(round, layout.CONTEXT)
        for index in span(first, end):
            lane = stage.lanes[index]
            if lane.status == layout.ARRIVES:
                arrive(game, seat_view(lane, play, arrival_key, scratch))
            elif lane.status == layout.DRIFTS:
                drift(game, seat_view(lane, play, arrival_key, scratch))
            if everyone or lane.status != layout.STAYS:
                seat = seat_view(lane, play, context_key, scratch)
                lane.context = context(game, seat)
                lane.next_menu = menu(game, seat)

    return adapter


@inline
def _watched(stage: Stage, part: Any, index: int, round: int, block: int, scratch: int, sees: int) -> Watched:
    base, width = stage.lanes[index].address, wide(stage.lanes[index].width)
    return Watched(
        player_view(stage, part, index, round, np.uint64(0), scratch, sees),
        layout.counted(base, width),
        layout.own_row(base, width, layout.TOTALS),
        round - int(stage.tallies[index, layout.BORN]),
        block,
    )


def watching(watch: Kernel) -> Kernel:
    """Takes a block in place of a range of lanes."""

    def adapter(data: Any, at: Any, round: int, block: int, unused: int, scratch: int) -> None:
        stage, (part, _, meter) = at[0], data[0]
        for index in span(stage.blocks[block].first, stage.blocks[block].end):
            if stage.lanes[index].width > 0:
                watch(meter, _watched(stage, part, index, round, block, scratch, 1))

    return adapter


def closing(close: Kernel) -> Kernel:
    """Takes a block and one of its lanes in place of a range of lanes."""

    def adapter(data: Any, at: Any, round: int, block: int, index: int, scratch: int) -> None:
        stage, (part, column, meter) = at[0], data[0]
        stage.tallies[index, column] += close(meter, _watched(stage, part, index, round, block, scratch, 0))

    return adapter


def stepping(kernel: Kernel) -> Kernel:
    def adapter(data: Any, at: Any, round: int, first: int, end: int, scratch: int) -> None:
        game, play = data[0], play_view(at[0], round)
        for task in span(first, end):
            kernel(game, play, task)

    return adapter


def asking(kernel: Kernel) -> Kernel:
    """For a step with a Python sequel: notes in the stage's clock whether it is wanted."""

    def adapter(data: Any, at: Any, round: int, first: int, end: int, scratch: int) -> None:
        game, play = data[0], play_view(at[0], round)
        for task in span(first, end):
            if kernel(game, play, task):
                at[0].clock[0].wanted = 1

    return adapter


def _calling_python() -> Kernel:
    def adapter(data: Any, at: Any, round: int, first: int, end: int, scratch: int) -> None:
        callback, only_if_wanted = data[0]
        if only_if_wanted:
            if not at[0].clock[0].wanted:
                return
            at[0].clock[0].wanted = 0
        if call_c(callback, round, first, end, scratch):
            raise CallbackFailed

    return adapter


@inline
def run_call(call: Call, at: Any, round: int, first: int, end: int, scratch: int) -> None:
    invoke(call.code, call.data, at, round, first, end, scratch)


class Binder:
    """Makes `Call`s for one stage, and keeps alive all that they point to."""

    def __init__(self, stage_type: Any, stage: Callable[[], Stage]) -> None:
        self._stage_type, self._stage = stage_type, stage
        self._pinned: dict[Callable[[], Any], tuple[Any, Pinned]] = {}
        self._callbacks: list[Callback] = []
        self.runs_python = False
        """Whether a one-player kernel is plain Python, so that threads would only wait for the GIL."""

    def bind(self, factory: Kernel, kernels: tuple[Kernel, ...], data: Callable[[], Any]) -> Call:
        """`data` is asked again by `refresh`."""
        if not all(map(is_compiled, kernels)):
            self.runs_python = True
            adapter, stage = factory(*map(self._reporting, kernels)), self._stage
            return self.bind_python(lambda *where: adapter((data(),), (stage(),), *where))
        if data not in self._pinned:
            self._pinned[data] = (value := data()), Pinned(as_data(value))
        _, pinned = self._pinned[data]
        code = address_of(factory, kernels, pinned.pointer_type, self._stage_type, *[types.int64] * 4)
        return Call(code, pinned.address)

    def _reporting(self, kernel: Kernel) -> Kernel:
        """Say which kernel failed, and for whom."""

        def reporting(data: Any, view: Any, *task: int) -> Any:
            try:
                return kernel(data, view, *task)
            except InputError:
                raise
            except Exception as error:
                stage, me = self._stage(), getattr(view, "player", view)
                seat = getattr(me, "seat", getattr(me, "number", 0))
                lane = seat * stage.actions.shape[1] + getattr(me, "run", 0)
                blame(stage.clock, lane, getattr(me, "play", me).round)
                raise PythonKernelError(kernel.__qualname__) from error

        return reporting

    def bind_python(self, function: Callable[[int, int, int, int], None], only_if_wanted: bool = False) -> Call:
        callback = Callback(function, 4)
        self._callbacks.append(callback)
        return self.bind(_calling_python, (), lambda: (callback.address, only_if_wanted))

    def refresh(self) -> None:
        """Show compiled code any data that Python has replaced."""
        for source, (old, pinned) in self._pinned.items():
            new = source()
            if not _same(old, new):
                pinned.update(as_data(new))
                self._pinned[source] = new, pinned

    def python_error(self) -> BaseException:
        return next(callback.error for callback in self._callbacks if callback.error is not None)


def _same(old: Any, new: Any) -> bool:
    if type(old) is tuple:
        return all(map(_same, old, new))
    return old is new or (isinstance(old, int) and old == new)
