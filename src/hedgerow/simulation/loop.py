"""The round loop: it runs a program of steps, and shares the large ones with helper threads.

Helpers claim pieces of a step as they come free, and the leader waits only for claimed pieces. A busy machine
therefore slows a run no more than it would slow one thread.
"""

import ctypes
import sys
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from typing import Any

import numpy as np

from hedgerow.numerics.arrays import Floats, Ints
from hedgerow.numerics.calls import Call, call_c, invoke
from hedgerow.numerics.compile import compiled, inline
from hedgerow.numerics.memory import atomic_add, atomic_claim, atomic_read

CODE, DATA, TASKS, PIECES = range(4)
# Shared counters; the busy ones have a cache line each.
_NEXT, _DONE, _LIMIT, _FIRST_TICKET, _STEP, _ROUND, _STOP, _YIELD = 0, 16, 32, 33, 34, 35, 36, 37
_PIECES_PER_THREAD = 16

if sys.platform == "win32":
    _yield_core = ctypes.windll.kernel32.SwitchToThread
else:
    _yield_core = ctypes.CDLL(None).sched_yield


@inline
def _take_piece(program: Ints, stage: int, shared: Ints, scratch: int) -> None:
    ticket = atomic_read(shared, _NEXT)
    if ticket >= atomic_read(shared, _LIMIT):
        call_c(shared[_YIELD])
    elif atomic_claim(shared, _NEXT, ticket):
        step, piece = program[shared[_STEP]], ticket - shared[_FIRST_TICKET]
        first, end = step[TASKS] * piece // step[PIECES], step[TASKS] * (piece + 1) // step[PIECES]
        invoke(step[CODE], step[DATA], stage, shared[_ROUND], first, end, scratch)
        atomic_add(shared, _DONE, 1)


@compiled
def _work(program: Ints, stage: int, shared: Ints, scratch: int, first: int, end: int, leads: bool) -> None:
    while not leads and not atomic_read(shared, _STOP):
        _take_piece(program, stage, shared, scratch)
    for round in range(first, end):
        for step in range(len(program)):
            if program[step, PIECES] == 1:
                invoke(program[step, CODE], program[step, DATA], stage, round, 0, program[step, TASKS], scratch)
                continue
            shared[_STEP], shared[_ROUND], shared[_FIRST_TICKET] = step, round, shared[_LIMIT]
            limit = atomic_add(shared, _LIMIT, program[step, PIECES]) + program[step, PIECES]
            while atomic_read(shared, _DONE) < limit:
                if atomic_read(shared, _STOP):
                    return
                _take_piece(program, stage, shared, scratch)


def program_of(steps: Sequence[tuple[Call, int]], threads: int) -> Ints:
    """A program from each step's call and number of tasks."""
    most_pieces = 1 if threads == 1 else _PIECES_PER_THREAD * threads
    return np.array([(*call, tasks, min(tasks, most_pieces)) for call, tasks in steps if tasks], dtype=np.int64)


def execute(program: Ints, stage: int, scratch: Floats, first: int, end: int) -> None:
    """Run `program` for rounds `first` up to `end`, with one thread for each row of `scratch`."""
    shared = np.zeros(_YIELD + 1, dtype=np.int64)
    shared[_YIELD] = ctypes.cast(_yield_core, ctypes.c_void_p).value or 0

    def work(thread: int) -> None:
        rounds: Any = (first, end, True) if thread == 0 else (0, 0, False)
        try:
            # Rounded up to a cache line.
            _work(program, stage, shared, -(-scratch[thread].ctypes.data // 64) * 64, *rounds)
        finally:
            shared[_STOP] = 1

    if len(scratch) == 1:
        work(0)
        return
    with ThreadPoolExecutor(len(scratch) - 1) as pool:
        try:
            helpers = [pool.submit(work, thread) for thread in range(1, len(scratch))]
            work(0)
        finally:
            shared[_STOP] = 1
    for helper in helpers:
        helper.result()
