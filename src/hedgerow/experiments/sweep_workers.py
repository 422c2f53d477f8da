"""Where a sweep's cells run: in this process, in local processes, or on a Dask cluster."""

import collections
import contextlib
import functools
import os
import queue
import signal
import threading
import time
import warnings
from collections.abc import Callable, Generator, Iterator, Sequence
from concurrent.futures import CancelledError
from pathlib import Path
from typing import Any

import loky
import psutil

from hedgerow.errors import InputError
from hedgerow.experiments.sweep_cargo import Cargo, Task, Workshop, cause_of, workshop_for
from hedgerow.experiments.sweep_store import Stored

Answers = Generator[tuple[int, Stored | str], None, None]
"""Each task's number, with its file or the cause of its failure, as they finish."""

_POOL_SIZES = ("NUMBA_NUM_THREADS", "OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS", "POLARS_MAX_THREADS")
_CONNECT_SECONDS = 10
_cargo: Cargo


def in_this_process(workshop: Workshop, tasks: Sequence[Task], threads: int) -> Answers:
    for number, task in enumerate(tasks):
        yield number, workshop.run(task, threads)


def _end_with(parent: psutil.Process) -> None:
    with contextlib.suppress(psutil.NoSuchProcess):
        while parent.is_running() and parent.status() != psutil.STATUS_ZOMBIE:
            time.sleep(0.25)
    os._exit(1)


def _start_worker(cargo: Cargo, parent: int) -> None:
    global _cargo
    _cargo = cargo
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    threading.Thread(target=_end_with, args=(psutil.Process(parent),), daemon=True).start()


def _run_locally(task: Task, threads: int) -> Stored | str:
    try:
        return workshop_for(_cargo).run(task, threads)
    except Exception as error:
        return cause_of(error)


class _Process:
    """A pool of one, so that a crash is known to belong to the oldest of its tasks."""

    def __init__(self, cargo: Cargo, threads: int) -> None:
        limits = dict.fromkeys(_POOL_SIZES, str(threads))
        self.pool = loky.ProcessPoolExecutor(1, initializer=_start_worker, initargs=(cargo, os.getpid()), env=limits)
        self.held: collections.deque[tuple[int, Any]] = collections.deque()


def in_local_processes(cargo: Cargo, tasks: Sequence[Task], workers: int, threads: int) -> Answers:
    waiting, news = collections.deque(range(len(tasks))), queue.SimpleQueue[Any]()
    processes = [_Process(cargo, threads) for _ in range(workers)]

    crashed: set[int] = set()

    def feed(process: _Process) -> None:
        # A second task hides the round trip, but near the end it could leave another process idle.
        with contextlib.suppress(loky.BrokenProcessPool):
            while waiting and len(process.held) < 1 + (len(waiting) > 4 * workers):
                future = process.pool.submit(_run_locally, tasks[waiting[0]], threads)
                process.held.append((waiting.popleft(), future))
                future.add_done_callback(news.put)

    try:
        while waiting or any(process.held for process in processes):
            for place, process in enumerate(processes):
                feed(process)
                if waiting and not process.held:  # It died while idle.
                    processes[place] = _Process(cargo, threads)
                    feed(processes[place])
            news.get()
            for place, process in enumerate(processes):
                while process.held and process.held[0][1].done():
                    number, future = process.held.popleft()
                    if future.exception() is None:
                        yield number, future.result()
                        continue
                    waiting.extendleft(number for number, _ in process.held)
                    process.held.clear()
                    process.pool.shutdown(kill_workers=True)
                    processes[place] = _Process(cargo, threads)
                    if number in crashed:
                        yield number, "its worker died twice, perhaps for lack of memory"
                    else:
                        crashed.add(number)
                        waiting.append(number)
    finally:
        for process in processes:
            process.pool.shutdown(kill_workers=True)


@contextlib.contextmanager
def dask_client(scheduler: Any) -> Iterator[Any]:
    """A client that the caller gave stays open."""
    try:
        import distributed
    except ImportError:
        raise InputError('a scheduler needs Dask; install it with pip install "hedgerow[dask]"') from None
    if isinstance(scheduler, distributed.Client):
        yield scheduler
        return
    try:
        client = distributed.Client(scheduler, timeout=_CONNECT_SECONDS, set_as_default=False)
    except (OSError, ValueError, TypeError) as error:
        raise InputError(
            f"scheduler: cannot reach {scheduler!r} ({error}); give the address that `dask scheduler` prints"
        ) from None
    with client:
        yield client


def _deliver(cargo: Cargo) -> list[Cargo]:
    return [cargo]


def _run_on_dask(task: Task, delivered: list[Cargo]) -> Stored | str:
    from distributed import get_worker

    # Dask runs as many cells at once as the worker has threads.
    return workshop_for(delivered[0], Path(get_worker().local_directory)).run(task, 1)


def on_dask(client: Any, cargo: Cargo, tasks: Sequence[Task], say: Callable[[str], None]) -> Answers:
    import distributed

    if not client.nthreads():
        say("Waiting for the cluster's first worker.")
    # As a task, unlike scattered data, the cargo outlives the workers that hold it.
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Sending large graph")
        delivered = client.submit(functools.partial(_deliver, cargo), pure=False)
    numbers = {
        future: number
        for number, future in enumerate(client.map(_run_on_dask, tasks, [delivered] * len(tasks), pure=False))
    }
    try:
        for future in distributed.as_completed(numbers, loop=client.loop):
            try:
                answer = future.result()
            except CancelledError:
                raise InputError("scheduler: the connection was lost; run the sweep again to do the rest") from None
            except Exception as error:
                answer = cause_of(error)
            yield numbers.pop(future), answer
            future.release()
    finally:
        if client.status == "running":
            client.cancel([*numbers, delivered])
