"""What a sweep adds to its cells' own time, how it scales to two workers, and whether a cold cache is safe.

python benchmarks/sweeps.py [--quick] [--only overhead|overhead-alone|scaling|cold]

Each part takes about a minute.
"""

import argparse
import json
import os
import subprocess
import sys
import tempfile
import time

from timing import print_header, print_row

import hedgerow as hr

CELL_SECONDS = 0.02
GAME = {"kind": "congestion", "size": 100, "costs": [[0, 1], [1, 2], [2, 1]], "strategies": [[0], [1], [2]]}


def scenario(rounds):
    return {"rounds": rounds, "game": GAME, "population": {"turnover": 0.01}}


def seconds_per_run(rounds, count):
    start = time.perf_counter()
    for seed in range(count):
        hr.run(scenario(rounds), {"seed": seed}, threads=1, progress=False)
    return (time.perf_counter() - start) / count


def sweep_seconds(rounds, cells, jobs):
    """Into an empty folder, with the table, the dataset and the report."""
    with tempfile.TemporaryDirectory() as folder:
        start = time.perf_counter()
        sweep = hr.sweep(scenario(rounds), {"seed": range(cells)}, out=folder, jobs=jobs, progress=False)
        seconds = time.perf_counter() - start
    assert sweep.summary()["computed"] == cells
    return seconds


def overhead(cells, workers):
    rounds = 2000
    sweep_seconds(rounds, 2, 1)
    for _ in range(4):
        rounds = max(1, round(rounds * CELL_SECONDS / seconds_per_run(rounds, 5)))
    # Timed before and after, in case the machine's speed drifts.
    before = seconds_per_run(rounds, cells // 20)
    start_up = {jobs: min(sweep_seconds(rounds, 2, jobs) for _ in range(2)) for jobs in workers}
    whole = {jobs: sweep_seconds(rounds, cells, jobs) for jobs in workers}
    summed = cells * (before + seconds_per_run(rounds, cells // 20)) / 2
    print(f"{cells:,} cells of {1000 * summed / cells:.1f} ms each. Start-up is a whole sweep of two cells.\n")
    print_header("Workers", "Seconds", "Start-up", "Core time after start-up / summed run time (target 1.3)")
    for jobs, seconds in whole.items():
        print_row(jobs, f"{seconds:.1f}", f"{start_up[jobs]:.1f}", f"{jobs * (seconds - start_up[jobs]) / summed:.2f}")
    print()
    if len(workers) == 2:
        after = (whole[1] - start_up[1]) / (whole[2] - start_up[2])
        print(f"Two workers against one (target 1.8): {whole[1] / whole[2]:.2f} in all, {after:.2f} after start-up.\n")


def scaling(cells):
    """Cells of the size that research uses, with start-up and the report counted."""
    rounds = 20_000
    sweep_seconds(rounds, 2, 1)
    for _ in range(2):
        rounds = round(rounds * 0.5 / seconds_per_run(rounds, 1))
    one, two = (sweep_seconds(rounds, cells, jobs) for jobs in (1, 2))
    print_header("Cells of about 0.5 s", "One worker, s", "Two workers, s", "Ratio (target 1.8)")
    print_row(cells, f"{one:.1f}", f"{two:.1f}", f"{one / two:.2f}")
    print()


def cold_cache(workers):
    """Workers fill one empty cache together; a second sweep then reads what they left."""
    script = (
        f"import hedgerow as hr, json; sweep = hr.sweep({scenario(50)}, {{'seed': range(16)}}, jobs={workers});"
        "print(json.dumps(sweep.summary()))"
    )
    expected = hr.sweep(scenario(50), {"seed": range(16)}, jobs=1).summary()["rows"]
    print_header(f"Cache shared by {workers} workers", "Seconds", "Failed cells", "Same numbers")
    with tempfile.TemporaryDirectory() as cache:
        for state in ("cold", "as they left it"):
            start, environment = time.perf_counter(), os.environ | {"NUMBA_CACHE_DIR": cache}
            summary = json.loads(subprocess.check_output([sys.executable, "-c", script], env=environment))
            print_row(state, f"{time.perf_counter() - start:.1f}", summary["failed"], summary["rows"] == expected)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--quick", action="store_true", help="under a minute: 300 short cells, and two cold workers")
    parser.add_argument("--only", choices=["overhead", "overhead-alone", "scaling", "cold"])
    options = parser.parse_args()
    if workers := {None: (1, 2), "overhead": (2,), "overhead-alone": (1,)}.get(options.only):
        overhead(300 if options.quick else 2000, workers)
    if options.only == "scaling" or not (options.only or options.quick):
        scaling(24 if options.quick else 84)
    if options.only in (None, "cold"):
        cold_cache(2 if options.quick else 4)
