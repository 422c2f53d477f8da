"""Running a sweep's cells in local processes.

A worker imports this module first, so the rest of hedgerow is imported only once the worker is set up.
"""

import collections
import contextlib
import gc
import importlib
import os
import queue
import signal
import threading
import time
from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

import loky
import psutil

from hedgerow.errors import InputError

if TYPE_CHECKING:
    from hedgerow.sweeps.cargo import Answers, Cargo, Task
    from hedgerow.sweeps.store import Header, Store

_POOL_SIZES = ("NUMBA_NUM_THREADS", "OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS", "POLARS_MAX_THREADS")
_delivered: list["Cargo"] = []
"""In a worker, the sweep's cargo once it has come."""


def _end_with(parent: psutil.Process) -> None:
    with contextlib.suppress(psutil.NoSuchProcess):
        while parent.is_running() and parent.status() != psutil.STATUS_ZOMBIE:
            time.sleep(0.25)
    os._exit(1)


def _receive(cargo: list["Cargo"]) -> None:
    _delivered[:] = cargo


def _start_worker(parent: int, cargo: list["Cargo"]) -> None:
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    threading.Thread(target=_end_with, args=(psutil.Process(parent),), daemon=True).start()
    _receive(cargo)
    # Imports make only lasting objects, which the collector would go over again and again.
    gc.disable()
    importlib.import_module("hedgerow.sweeps.cargo")
    gc.freeze()
    gc.enable()


def _run(store: "Store", task: "Task", threads: int) -> "Header | str":
    from hedgerow.sweeps.cargo import in_workshop

    return in_workshop(_delivered[0], lambda workshop: workshop.run_into(store, task, threads))


class _Process:
    """A pool of one, so that a crash is known to belong to the oldest of its tasks."""

    def __init__(self, cargo: list["Cargo"], threads: int) -> None:
        limits = dict.fromkeys(_POOL_SIZES, str(threads))
        self.pool = loky.ProcessPoolExecutor(1, initializer=_start_worker, initargs=(os.getpid(), cargo), env=limits)
        self.held: collections.deque[tuple[Task, Any]] = collections.deque()
        # The first task starts the process.
        self.started = self.pool.submit(int)


class Processes:
    """Workers that can start while the cells are still being checked. Close it to end them."""

    def __init__(self, library_threads: int) -> None:
        self._library_threads = library_threads
        self._processes: list[_Process] = []
        self._cargo: list[Cargo] = []
        """Filled in place, so that a worker that loky renews for its memory use starts with it."""

    def resize(self, count: int) -> None:
        while len(self._processes) < count:
            self._processes.append(_Process(self._cargo, self._library_threads))
        while len(self._processes) > count:
            self._processes.pop().pool.shutdown(kill_workers=True)

    def are_starting(self) -> bool:
        return not any(process.started.done() for process in self._processes)

    def close(self) -> None:
        self.resize(0)

    def _renew(self, place: int) -> None:
        self._processes[place].pool.shutdown(kill_workers=True)
        self._processes[place] = _Process(self._cargo, self._library_threads)

    def run(self, cargo: "Cargo", store: "Store", tasks: Sequence["Task"], threads: int) -> "Answers":
        """Each worker stores its own cells, so only their headers come back."""
        waiting, news, processes = collections.deque(tasks), queue.SimpleQueue[Any](), self._processes
        crashed: set[Task] = set()
        self._cargo[:] = [cargo]
        for process in processes:
            with contextlib.suppress(loky.BrokenProcessPool):
                process.pool.submit(_receive, self._cargo)

        def feed(process: _Process) -> None:
            # A second task hides the round trip, but near the end it could leave another process idle.
            with contextlib.suppress(loky.BrokenProcessPool):
                while waiting and len(process.held) < 1 + (len(waiting) > 4 * len(processes)):
                    future = process.pool.submit(_run, store, waiting[0], threads)
                    process.held.append((waiting.popleft(), future))
                    future.add_done_callback(news.put)

        while waiting or any(process.held for process in processes):
            for place, process in enumerate(processes):
                feed(process)
                if waiting and not process.held:  # It died while idle.
                    self._renew(place)
                    feed(processes[place])
            news.get()
            for place, process in enumerate(processes):
                while process.held and process.held[0][1].done():
                    task, future = process.held.popleft()
                    if isinstance(future.exception(), InputError | None):
                        yield task, future.result()
                        continue
                    waiting.extendleft(task for task, _ in process.held)
                    process.held.clear()
                    self._renew(place)
                    if task in crashed:
                        yield task, "its worker died twice, perhaps for lack of memory"
                    else:
                        crashed.add(task)
                        waiting.append(task)
