"""Road networks: the solver against tap-b and AequilibraE, and a round of learning against SciPy's Dijkstra.

    python benchmarks/roads.py TNTP_FOLDER [--tap-b BINARY] [--aequilibrae PYTHON] [--quick]

TNTP_FOLDER holds the public networks, one to a folder. Everything runs on one core, after compilation.
"""

import argparse
import functools
import json
import re
import resource
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np
from scipy.sparse import csr_array
from scipy.sparse.csgraph import dijkstra
from timing import best_seconds, print_header, print_row, use_cores

import hedgerow as hr
from hedgerow.games.routing.formats import tntp

CHICAGO = "Chicago-Sketch"


def game_of(data, name, **settings):
    weights = {"toll_weight": 0.02, "distance_weight": 0.04} if name == CHICAGO else {}
    return {"kind": "routing", "network": tntp.networks_in(data / name)[0], **weights, **settings}


def show(what, figure, target=""):
    print_row(what.strip(), figure, target)


def tap_b(binary, game, repeats):
    """The seconds that the whole process takes, which reads the same files and writes its flows."""
    network = game["network"]
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        tags = f"<TOLL FACTOR> {game.get('toll_weight', 0)}\n<DISTANCE FACTOR> {game.get('distance_weight', 0)}\n"
        (folder / "net.txt").write_text(tags + network.read_text())
        (folder / "trips.txt").write_text(tntp.beside(network, "trip").read_text())
        settings = {"NETWORK FILE": "net.txt", "TRIPS FILE": "trips.txt", "FILE PATH": "./", "DATA PATH": "./"}
        settings |= {"CONVERGENCE GAP": 1e-10, "MAX ITERATIONS": 1000, "NUMBER OF THREADS": 1}
        (folder / "run.txt").write_text("".join(f"<{tag}> {value}\n" for tag, value in settings.items()))
        command = [binary.resolve(), "run.txt"]
        done = subprocess.run(command, cwd=folder, capture_output=True, text=True, check=True)
        (seconds,) = best_seconds(
            lambda: subprocess.run(command, cwd=folder, stdout=subprocess.DEVNULL), repeats=repeats
        )
    last_gap = re.findall(r"gap (\S+?),", done.stdout)[-1]
    assert float(last_gap) <= 1e-10, f"tap-b stopped at gap {last_gap}"
    return seconds


def aequilibrae(python, game):
    """The seconds of its assignment alone, to a gap of 1e-6."""
    network = hr.load_game(game).road_network
    roads, ids = network.roads, np.array(network.roads.nodes, int)
    zones = np.union1d(np.union1d(network.origin, network.destination), np.flatnonzero(~roads.through))
    demand = np.zeros((len(zones), len(zones)))
    demand[np.searchsorted(zones, network.origin), np.searchsorted(zones, network.destination)] = network.demand
    arrays = {name: getattr(roads, name) for name in ("time", "capacity", "b", "power")}
    arrays["fixed"] = network.toll_weight * roads.toll + network.distance_weight * roads.length
    arrays |= {"a_node": ids[roads.tail], "b_node": ids[roads.head], "blocked": not roads.through.all()}
    with tempfile.TemporaryDirectory() as folder:
        np.savez(saved := Path(folder) / "network.npz", zones=ids[zones], demand=demand, **arrays)
        script = Path(__file__).with_name("roads_aequilibrae.py")
        done = subprocess.run([python, script, saved], stdout=subprocess.PIPE, stderr=subprocess.DEVNULL, check=True)
    answer = json.loads(done.stdout.splitlines()[-1])
    assert answer["gap"] <= 1e-6, f"AequilibraE stopped at gap {answer['gap']}"
    return answer["seconds"]


def solver(options):
    repeats = 2 if options.quick else 7
    hr.solve(game_of(options.data, "SiouxFalls"))
    for name in ("Anaheim", "Winnipeg", CHICAGO, "Berlin-Center"):
        game, large = game_of(options.data, name), name == "Berlin-Center"
        solve = functools.partial(hr.solve, game, "equilibrium", threads=1)
        answer, (seconds,) = solve(), best_seconds(solve, repeats=1 if large else repeats)
        show(f"{name}: seconds to read and solve, reaching gap {answer.equilibrium.gap:.0e}", f"{seconds:.3f}")
        if options.tap_b and not large:
            theirs = tap_b(options.tap_b, game, repeats)
            show(f"  times as fast as tap-b ({theirs:.3f} s)", f"{theirs / seconds:.1f}", "target 3")
        if options.aequilibrae and name in ("Winnipeg", CHICAGO):
            theirs = aequilibrae(options.aequilibrae, game)
            show(f"  times as fast as AequilibraE to gap 1e-6 ({theirs:.2f} s)", f"{theirs / seconds:.1f}", "target 15")


def drive(data, trips_per_driver, rounds):
    """Play Chicago-Sketch in this process and print what it took: everything in `simulate` counts."""
    hr.simulate("city", rounds=3, turnover=0.01)
    game = hr.load_game(game_of(data, CHICAGO, trips_per_driver=trips_per_driver))
    started = time.perf_counter()
    result = hr.simulate(game, rounds=rounds, turnover=0.01, threads=1, seed=1)
    seconds = time.perf_counter() - started
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * (1 if sys.platform == "darwin" else 1024)
    gap = float(result.data["gap"][0, -1])
    print(json.dumps({"seconds": seconds / rounds, "bytes": peak, "gap": gap, "drivers": result.summary()["size"]}))


def driven(data, trips_per_driver, rounds):
    command = [sys.executable, __file__, data, "--drive", str(trips_per_driver), str(rounds)]
    return json.loads(subprocess.run(command, stdout=subprocess.PIPE, check=True).stdout)


def learning(options):
    game = game_of(options.data, CHICAGO)
    solved = hr.solve(game, "equilibrium").equilibrium
    roads, zones = solved.network.roads, np.unique(solved.network.origin)
    graph = csr_array((solved.costs, (roads.tail, roads.head)), (len(roads.nodes),) * 2)
    (sweep,) = best_seconds(lambda: dijkstra(graph, indices=zones, return_predecessors=True))
    driven(options.data, 1000, 3)
    full = driven(options.data, 1, 100)
    show(f"{CHICAGO}, {full['drivers']:,} drivers, 1% turnover: seconds a round", f"{full['seconds']:.3f}")
    show(f"  in SciPy sweeps from all zones ({sweep:.4f} s)", f"{full['seconds'] / sweep:.2f}", "at most 5")
    show("  peak memory in GB", f"{full['bytes'] / 1e9:.2f}", "under 1.5")
    show("  gap in round 100", f"{full['gap']:.1e}", "under 3e-3")
    rounds = 100 if options.quick else 20
    few, many = (
        (driven(options.data, 10, rounds), full)
        if options.quick
        else (driven(options.data, w, rounds) for w in (1, 0.1))
    )
    for key, what in (("seconds", "time"), ("bytes", "memory")):
        show(
            f"  {what} of {many['drivers']:,} drivers over {few['drivers']:,}",
            f"{many[key] / few[key]:.1f}",
            "at most 11",
        )


def outcomes(options):
    settings = {"rounds": 300, "warmup": 200, "turnover": 0.01, "threads": 1}
    plain = hr.simulate(game_of(options.data, "SiouxFalls"), **settings).summary()
    show(
        "Sioux Falls, 1% turnover: cost over equilibrium", f"{plain['value'] / plain['equilibrium']:.4f}", "under 1.02"
    )
    show("  gap", f"{plain['gap']:.4f}", "under 0.02")
    tolled = game_of(options.data, "SiouxFalls", marginal_tolls=True)
    ratio = hr.simulate(tolled, **settings | {"turnover": 0}).summary()["ratio"]
    show("Sioux Falls, marginal-cost tolls: travel time over the optimum", f"{ratio:.4f}", "under 1.015")
    show("  with 1% turnover", f"{hr.simulate(tolled, **settings).summary()['ratio']:.4f}")
    (event,) = hr.run("braess").summary()["events"]
    show(
        "Braess: cost with the extra link over cost without",
        f"{event['before']['value'] / event['after']['value']:.3f}",
        "over 1",
    )
    show("Pigou: cost over the optimum", f"{hr.run('pigou').summary()['ratio']:.4f}", "near 4/3")


def main():
    parts = {part.__name__: part for part in (solver, learning, outcomes)}
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("data", type=Path)
    parser.add_argument("--tap-b", type=Path, help="a tap-b binary")
    parser.add_argument("--aequilibrae", help="a Python that has AequilibraE 2")
    parser.add_argument(
        "--quick", action="store_true", help="fewer repeats, and a tenth of the drivers in place of ten times"
    )
    parser.add_argument("--only", choices=parts)
    parser.add_argument("--drive", nargs=2, type=float, help=argparse.SUPPRESS)
    options = parser.parse_args()
    use_cores(1)
    if options.drive:
        drive(options.data, options.drive[0], int(options.drive[1]))
        return
    print_header("Measure", "Figure", "Target")
    for name in [options.only] if options.only else parts:
        parts[name](options)


if __name__ == "__main__":
    main()
