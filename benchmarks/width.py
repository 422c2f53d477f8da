"""Every game, learner, meter, solver, reader and report at a small size, a usual one and ten times that.

python benchmarks/width.py [--only TEXT]... [--python-only]

Each is timed once through Python, after compilation, and once as a whole command, whose peak memory is shown too.
"Growth" is Python's time at the largest size over that at the usual one: 10 is linear.
"""

import argparse
import contextlib
import functools
import json
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from pathlib import Path
from typing import NamedTuple

import tomli_w
import width_inputs as inputs
from timing import print_header, print_row

import hedgerow as hr

ROUNDS = 200
# Linux counts a parent's memory in its child's `ru_maxrss`, so the command reports its own.
COMMAND = (
    "import atexit, hedgerow.cli;"
    "atexit.register(lambda: open('peak', 'w').write(open('/proc/self/status').read().split('VmHWM:')[1].split()[0]));"
    "hedgerow.cli.main()"
)


class Doors(NamedTuple):
    python: Callable[[], object]
    command: list[object]


class Case(NamedTuple):
    name: str
    unit: str
    usual: int
    prepare: Callable[[Path, int], Doors]


def saved(folder, scenario):
    path = folder / "scenario.toml"
    path.write_text(tomli_w.dumps(json.loads(json.dumps(scenario, default=lambda array: array.tolist()))))
    return path


def reported(doors):
    return Doors(lambda: doors.python().report("page.html"), [*doors.command, "--report", "page.html"])


def run(folder, game, **settings):
    scenario = {"rounds": ROUNDS, "game": game, "population": {"turnover": 0.01}, **settings}
    return Doors(lambda: hr.run(scenario), ["run", saved(folder, scenario)])


def run_game(label, folder, size, **settings):
    return run(folder, inputs.game(label, size), **settings)


def run_report(label, folder, size):
    return reported(run_game(label, folder, size))


def run_learner(name, folder, actions):
    game = {"kind": "cournot", "size": 3, "steps": actions}
    return run(folder, game, players=[{"learner": name}], rounds=2000)


def run_meter(name, folder, actions):
    return run(folder, {"kind": "cournot", "size": 2, "steps": actions}, measure=[name], rounds=2000)


def solve(label, concept, folder, size):
    game, concepts = inputs.game(label, size), [concept] if concept else None
    flags = ["--concept", concept] if concept else []
    return Doors(lambda: hr.solve(game, concepts), ["solve", saved(folder, {"game": game}), *flags])


def read_table(write, folder, cells):
    path = write(folder, cells)
    return Doors(lambda: hr.solve(path, ["optimum"]), ["solve", path, "--concept", "optimum"])


def solve_roads(write, folder, links):
    path = write(folder, links)
    return Doors(lambda: hr.solve(path, gap=1e-6), ["solve", path, "--gap", 1e-6])


def infer(folder, rows, suffix=".csv"):
    path = inputs.write_bids(folder, rows, suffix)
    return Doors(lambda: hr.infer(path, "gsp", [1, 0.6]), ["infer", path, "--rule", "gsp", "--click-rates", "1,0.6"])


def what_if(folder, size):
    path = saved(folder, {"game": inputs.game("position-auction", size), "rounds": 2000, "warmup": 1000})
    return Doors(lambda: hr.what_if(path, rule="gfp"), ["what-if", path, "--rule", "gfp"])


def on_table(function, command, folder, cells):
    game = inputs.game("matrix", cells)
    return Doors(lambda: function(game), [command, saved(folder, {"game": game})])


def curve(folder, size):
    path = saved(folder, {"game": inputs.game("congestion", size), "rounds": ROUNDS})
    return Doors(lambda: hr.turnover_curve(path), ["curve", path])


def sweep(folder, cells):
    path = saved(folder, {"game": inputs.game("congestion", 20), "sweep": {"seed": list(range(cells))}})
    return Doors(lambda: hr.sweep(path, out=tempfile.mkdtemp(dir=folder)), ["sweep", path, "--out", "by-command"])


def reopen(folder, runs):
    hr.run({"game": inputs.game("matrix", 100), "runs": runs, "rounds": ROUNDS}, out=folder / "run.nc")
    return Doors(lambda: hr.load_result(folder / "run.nc").report("page.html"), ["report", "run.nc"])


def cases():
    given = functools.partial
    for label, (_, unit, usual, _) in inputs.GAMES.items():
        yield Case(f"run {label}", unit, usual, given(run_game, label))
    for name, learner in sorted(hr.Learner.by_name().items()):
        if not learner.requires and name not in ("schedule", "external"):
            yield Case(f"learner {name}", "actions", 30, given(run_learner, name))
    for name, label in {"pacing": "single-item-auction", "perturbed-paths": "routing"}.items():
        _, unit, usual, _ = inputs.GAMES[label]
        yield Case(f"learner {name}", unit, usual // 10, given(run_game, label, players=[{"learner": name}]))
    for name in ("approximate", "approximate-adaptive", "lifetimes", "shifting", "swap"):
        yield Case(f"meter {name}", "actions", 30, given(run_meter, name))
    # Its limit is 4,096 profiles.
    yield Case("meter joint", "cells", 400, given(run_game, "matrix", measure=["joint"], rounds=2000))
    yield Case("meter bid-log", "bidders", 1000, given(run_game, "position-auction", measure=["bid-log"]))
    for label in ("congestion", "routing", "unit-demand-auction", "combinatorial-auction", "coverage"):
        _, unit, usual, _ = inputs.GAMES[label]
        yield Case(f"certificate {label}", unit, usual, given(run_game, label, measure=["certificate"]))
    for concept in ("nash", "correlated", "coarse_correlated", "stackelberg", "smoothness", "logit"):
        yield Case(f"solve {concept}", "cells", 100, given(solve, "matrix", concept))
    yield Case("solve a table by default", "cells", 1000, given(solve, "matrix", None))
    for label in ("security", "bertrand"):
        yield Case(f"solve {label}", *inputs.GAMES[label][1:3], given(solve, label, None))
    yield Case("solve cournot", "quantities", 60, given(solve, "cournot", "agreement"))
    yield Case("exploit", "cells", 36, given(on_table, hr.exploit, "exploit"))
    yield Case(
        "dynamics", "cells", 400, given(on_table, lambda game: hr.dynamics.replicator(game).summary(), "dynamics")
    )
    yield Case("read .nfg", "cells", 100_000, given(read_table, inputs.write_nfg))
    yield Case("read payoff CSV", "cells", 100_000, given(read_table, inputs.write_payoff_csv))
    yield Case("read and solve TNTP", "links", 1500, given(solve_roads, inputs.write_tntp))
    yield Case("read and solve GMNS", "links", 1500, given(solve_roads, inputs.write_gmns))
    yield Case("infer from CSV", "rows", 100_000, infer)
    yield Case("infer from Parquet", "rows", 100_000, given(infer, suffix=".parquet"))
    yield Case("what-if", "bidders", 10, what_if)
    yield Case("curve", "players", 500, curve)
    yield Case("sweep", "cells", 30, sweep)
    for label in ("matrix", "routing", "position-auction", "security"):
        yield Case(f"report {label}", *inputs.GAMES[label][1:3], given(run_report, label))
    yield Case("report a saved result", "runs", 500, reopen)
    yield Case("report roads solved", "links", 1500, lambda *at: reported(solve_roads(inputs.write_tntp, *at)))
    yield Case("report inference", "rows", 100_000, lambda *at: reported(infer(*at)))
    # With a report, the command replays against ten learners.
    panel = given(hr.exploit, against="all")
    yield Case("report exploit", "cells", 16, lambda *at: reported(on_table(panel, "exploit", *at)))


def seconds_of(work):
    start = time.perf_counter()
    work()
    return time.perf_counter() - start


def measure(case, size, first, by_command):
    """Seconds through Python and, if wanted, seconds and megabytes by command."""
    with tempfile.TemporaryDirectory() as folder, contextlib.chdir(folder):
        doors = case.prepare(Path(folder), size)
        if first:
            doors.python()
        python = seconds_of(doors.python)
        if not by_command:
            return python, None, None
        command = [sys.executable, "-c", COMMAND, *map(str, doors.command)]
        seconds = seconds_of(lambda: subprocess.run(command, capture_output=True, check=True))
        return python, seconds, int(Path("peak").read_text()) / 1000


def listed(figures, form):
    return "; ".join(format(figure, form) for figure in figures if figure is not None)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--only", action="append", help="cases whose name holds this text")
    parser.add_argument("--python-only", action="store_true")
    options = parser.parse_args()
    print_header("Work", "Sizes", "Python, s", "Growth", "Command, s", "Peak MB")
    for case in cases():
        if not options.only or any(text in case.name for text in options.only):
            sizes = [max(5, case.usual // 100), case.usual, 10 * case.usual]
            figures = [measure(case, size, size == sizes[0], not options.python_only) for size in sizes]
            python, command, peaks = zip(*figures, strict=True)
            growth = f"{python[2] / python[1]:.1f}"
            print_row(
                case.name,
                f"{listed(sizes, ',')} {case.unit}",
                listed(python, ".3f"),
                growth,
                listed(command, ".1f"),
                listed(peaks, ".0f"),
            )
