"""What the benchmarks share: pinning to cores, timing side by side, and a table of ratios."""

import os
import time
from collections.abc import Callable

ALL_CORES = sorted(os.sched_getaffinity(0))


def use_cores(count: int) -> None:
    """Pin this thread and those that it starts. Call it before importing a library that sizes a thread pool."""
    os.sched_setaffinity(0, ALL_CORES[:count])


def best_seconds(*works: Callable[[], object], repeats: int = 5) -> list[float]:
    """Each work's least wall time, after one call to warm up. They take turns, so a slow spell hits them all."""
    times = [[] for _ in works]
    for _ in range(repeats + 1):
        for work, taken in zip(works, times, strict=True):
            start = time.perf_counter()
            work()
            taken.append(time.perf_counter() - start)
    return [min(taken[1:]) for taken in times]


def print_row(*cells: object) -> None:
    print("| " + " | ".join(map(str, cells)) + " |", flush=True)


def print_header(*cells: str) -> None:
    print_row(*cells)
    print("|" + "---|" * len(cells))
