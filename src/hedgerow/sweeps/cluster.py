"""Running a sweep's cells on a Dask cluster."""

import contextlib
import functools
import warnings
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import CancelledError
from pathlib import Path
from typing import Any

from hedgerow.errors import InputError
from hedgerow.sweeps.cargo import Answers, Cargo, Task, cause_of, in_workshop
from hedgerow.sweeps.store import Store, Stored

_CONNECT_SECONDS = 10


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
    return in_workshop(delivered[0], lambda workshop: workshop.run(task, 1), Path(get_worker().local_directory))


def on_dask(client: Any, cargo: Cargo, store: Store, tasks: Sequence[Task], say: Callable[[str], None]) -> Answers:
    import distributed

    if not client.nthreads():
        say("Waiting for the cluster's first worker.")
    # As a task, unlike scattered data, the cargo outlives the workers that hold it.
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Sending large graph")
        delivered = client.submit(functools.partial(_deliver, cargo), pure=False)
    running = dict(zip(client.map(_run_on_dask, tasks, [delivered] * len(tasks), pure=False), tasks, strict=True))
    try:
        for future in distributed.as_completed(running, loop=client.loop):
            try:
                answer = future.result()
            except CancelledError:
                raise InputError("scheduler: the connection was lost; run the sweep again to do the rest") from None
            except Exception as error:
                answer = cause_of(error)
            task = running.pop(future)
            yield task, answer if isinstance(answer, str) else store.keep(task.key, answer)
            future.release()
    finally:
        if client.status == "running":
            client.cancel([*running, delivered])
