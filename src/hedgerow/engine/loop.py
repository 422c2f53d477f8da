"""The loop that plays rounds: it runs a program of compiled calls, and shares the large ones with helper threads.

Helpers claim pieces of a call as they come free, and the leader waits only for claimed pieces. A busy machine
therefore slows a run no more than it would slow one thread.
"""

import ctypes
import sys
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from typing import Any

import numpy as np

from hedgerow._numba.calls import call_c, invoke
from hedgerow._numba.compile import compiled, inline
from hedgerow._numba.machine import atomic_add, atomic_claim, atomic_read, prefetch
from hedgerow._numba.packs import block_starts, span
from hedgerow.numerics.arrays import Ints

# Columns of a program. A call that is AHEAD belongs to the next round.
CODE, DATA, AHEAD, TASKS, PIECES = range(5)
# Shared counters; the busy ones have a cache line each.
_NEXT, _DONE, _LIMIT, _FIRST_TICKET, _CALL, _ROUND, _STOP, _YIELD = 0, 16, 32, 33, 34, 35, 36, 37
_MOST_WORDS_AHEAD = 256

_yield_core = ctypes.windll.kernel32.SwitchToThread if sys.platform == "win32" else ctypes.CDLL(None).sched_yield  # type: ignore[attr-defined]
_YIELD_ADDRESS = ctypes.cast(_yield_core, ctypes.c_void_p).value or 0


def passing() -> Callable[..., None]:
    """Take each chunk through several stages while it is in the cache. Their calls go by group and stage."""

    def call(data: Any, at: Any, round: int, first: int, end: int, scratch: int) -> None:
        (stages,) = data[0]
        for number in span(first, end):
            chunk = at[0].chunks[number]
            calls = stages[chunk.group]
            for row in span(0, len(calls)):
                if calls[row, CODE]:
                    invoke(
                        calls[row, CODE],
                        calls[row, DATA],
                        at,
                        round + calls[row, AHEAD],
                        chunk.first,
                        chunk.end,
                        scratch,
                    )

    return call


@inline
def _call_for(at: Any, stages: Ints, first: int, end: int, slot: int, round: int, scratch: int) -> None:
    state = at[0]
    for stage in stages[state.chunks[state.blocks[state.slots[slot].block].chunk].group, first:end]:
        if stage[CODE]:
            invoke(stage[CODE], stage[DATA], at, round + stage[AHEAD], slot, slot + 1, scratch)


def passing_listed() -> Callable[..., None]:
    """The same for the slots that act or, with `leavers_too`, for all that are listed."""

    def call(data: Any, at: Any, round: int, first: int, end: int, scratch: int) -> None:
        state, (stages, leavers_too) = at[0], data[0]
        listed = state.listed[: state.clock[0].listed if leavers_too else state.clock[0].acting]
        # Seating first finds each player's context. Its record then loads while the other players find theirs.
        early = min(int(leavers_too and state.contexts > 1), stages.shape[1])
        for slot in listed[: len(listed) * early]:
            _call_for(at, stages, 0, early, slot, round, scratch)
            block = state.blocks[state.slots[slot].block]
            start = block.start + np.int64(state.slots[slot].context) * block.words
            for word in block_starts(start, start + min(block.words, _MOST_WORDS_AHEAD)):
                prefetch(state.memory, word)
        for slot in listed:
            _call_for(at, stages, early, stages.shape[1], slot, round, scratch)

    return call


@inline
def _take_piece(program: Ints, state: int, shared: Ints, scratch: int) -> None:
    ticket = atomic_read(shared, _NEXT)
    if ticket >= atomic_read(shared, _LIMIT):
        call_c(shared[_YIELD])
    elif atomic_claim(shared, _NEXT, ticket):
        call, piece = program[shared[_CALL]], ticket - shared[_FIRST_TICKET]
        first, end = call[TASKS] * piece // call[PIECES], call[TASKS] * (piece + 1) // call[PIECES]
        invoke(call[CODE], call[DATA], state, shared[_ROUND] + call[AHEAD], first, end, scratch)
        atomic_add(shared, _DONE, 1)


@compiled
def _work(program: Ints, state: int, shared: Ints, scratch: int, first: int, end: int) -> None:
    """The thread whose scratch space comes first leads."""
    while scratch and not atomic_read(shared, _STOP):
        _take_piece(program, state, shared, scratch)
    for round in range(first, end):
        for row in range(len(program)):
            if program[row, PIECES] == 1:
                ahead, tasks = program[row, AHEAD], program[row, TASKS]
                invoke(program[row, CODE], program[row, DATA], state, round + ahead, 0, tasks, scratch)
                continue
            shared[_CALL], shared[_ROUND], shared[_FIRST_TICKET] = row, round, shared[_LIMIT]
            limit = atomic_add(shared, _LIMIT, program[row, PIECES]) + program[row, PIECES]
            while atomic_read(shared, _DONE) < limit:
                if atomic_read(shared, _STOP):
                    return
                _take_piece(program, state, shared, scratch)


def execute(program: Ints, state: int, scratches: range, first: int, end: int) -> None:
    """Run `program` for rounds `first` up to `end`, with one thread for each start of a scratch space."""
    shared = np.zeros(_YIELD + 1, dtype=np.int64)
    shared[_YIELD] = _YIELD_ADDRESS
    if len(scratches) == 1:
        _work(program, state, shared, 0, first, end)
        return

    def work(scratch: int) -> None:
        try:
            _work(program, state, shared, scratch, first, first if scratch else end)
        finally:
            shared[_STOP] = 1

    with ThreadPoolExecutor(len(scratches) - 1) as pool:
        try:
            helpers = [pool.submit(work, scratch) for scratch in scratches[1:]]
            work(0)
        finally:
            shared[_STOP] = 1
    for helper in helpers:
        helper.result()
