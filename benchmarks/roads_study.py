"""A toll study's solves beside their peers: a whole region against tap-b, and three classes against AequilibraE.

    python benchmarks/roads_study.py [--region NET.tntp --tap-b BINARY] [--anaheim FOLDER --aequilibrae PYTHON]

NET.tntp has its trips beside it. Times are CPU seconds on one core, after compilation. On Chicago-Regional, tap-b
takes several minutes.
"""

import argparse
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
from timing import print_header, print_row, use_cores

import hedgerow as hr
from hedgerow.games.routing.formats import tntp

GAP, CORDON_LINKS = 1e-6, 27
CLASSES = [
    {"name": "low", "share": 0.5, "value_of_time": 0.15, "pce": 1},
    {"name": "high", "share": 0.4, "value_of_time": 0.5, "pce": 1},
    {"name": "truck", "share": 0.1, "value_of_time": 1, "pce": 2},
]


def solve(game):
    started = time.process_time()
    found = hr.solve(game, "equilibrium", gap=GAP, threads=1).equilibrium
    assert found.converged
    return found, time.process_time() - started


def gigabytes(usage):
    return usage.ru_maxrss * (1 if sys.platform == "darwin" else 1024) / 1e9


def tap_b(binary, network):
    """The seconds of its own clock, which leaves out reading and the first bushes, and those of its process."""
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        (folder / "net.txt").symlink_to(network.resolve())
        (folder / "trips.txt").symlink_to(tntp.beside(network, "trip").resolve())
        settings = {"NETWORK FILE": "net.txt", "TRIPS FILE": "trips.txt", "FILE PATH": "./", "DATA PATH": "./"}
        settings |= {"CONVERGENCE GAP": GAP, "MAX ITERATIONS": 1000, "NUMBER OF THREADS": 1}
        (folder / "run.txt").write_text("".join(f"<{tag}> {value}\n" for tag, value in settings.items()))
        started, before = time.perf_counter(), resource.getrusage(resource.RUSAGE_CHILDREN)
        done = subprocess.run([binary.resolve(), "run.txt"], cwd=folder, capture_output=True, text=True, check=True)
        wall, after = time.perf_counter() - started, resource.getrusage(resource.RUSAGE_CHILDREN)
    gap, seconds = map(float, re.findall(r"gap (\S+?),.*time (\S+?),", done.stdout)[-1])
    assert gap <= GAP, f"tap-b stopped at gap {gap}"
    process = after.ru_utime + after.ru_stime - before.ru_utime - before.ru_stime
    # Its clock is the wall's, so take out the share of time in which it waited for the core.
    return seconds * process / wall, process


def region(network, binary):
    started = time.process_time()
    game = hr.load_game(network)
    reading = time.process_time() - started
    found, seconds = solve(game)
    peak = gigabytes(resource.getrusage(resource.RUSAGE_SELF))
    print_row(f"{len(found.trips):,} pairs: seconds to gap {found.gap:.0e}", f"{seconds:.1f}", "")
    print_row("peak memory in GB, with reading", f"{peak:.2f}", "at most 1.5")
    if binary:
        solver, process = tap_b(binary, network)
        print_row(f"times as fast as tap-b's solver ({solver:.0f} s)", f"{solver / seconds:.1f}", "target 4")
        print_row(f"with reading, against its process ({process:.0f} s)", f"{process / (reading + seconds):.1f}", "")


def central_cordon(roads):
    """The links into the nodes nearest the centre, by road, since the network comes without coordinates."""
    distances = dijkstra(csr_array((roads.length, (roads.tail, roads.head))), directed=False)
    rank = np.argsort(np.argsort(distances[distances.sum(axis=1).argmin()], kind="stable"))
    cordons = ((rank[roads.head] < size) & (rank[roads.tail] >= size) for size in range(len(rank)))
    return next(cordon for cordon in cordons if cordon.sum() >= CORDON_LINKS)


def aequilibrae(python, network):
    roads, ids = network.roads, np.array(network.roads.nodes, int)
    zones = np.flatnonzero(~roads.through)
    demand = np.zeros((len(CLASSES), len(zones), len(zones)))
    demand[network.pair_class, network.origin, network.destination] = network.demand
    arrays = {name: getattr(roads, name) for name in ("time", "capacity", "b", "power")}
    arrays |= {"a_node": ids[roads.tail], "b_node": ids[roads.head], "toll": network.tolls, "zones": ids[zones]}
    with tempfile.TemporaryDirectory() as folder:
        saved = Path(folder) / "network.npz"
        np.savez(saved, demand=demand, pce=network.pce, value_of_time=network.value_of_time, **arrays)
        script = Path(__file__).with_name("roads_study_aequilibrae.py")
        done = subprocess.run([python, script, saved], stdout=subprocess.PIPE, stderr=subprocess.DEVNULL, check=True)
    answer = json.loads(done.stdout.splitlines()[-1])
    assert answer["gap"] <= GAP, f"AequilibraE stopped at gap {answer['gap']}"
    return answer


def classes(folder, python):
    plain = hr.games.Routing(network=folder, classes=CLASSES)
    cordon = central_cordon(plain.road_network.roads)
    game = plain.with_settings(tolls=dict.fromkeys((np.flatnonzero(cordon) + 1).tolist(), 1))
    found, seconds = min((solve(game) for _ in range(5)), key=lambda timed: timed[1])
    crossings = np.round(found.vehicles[:, cordon].sum(axis=1)).tolist()
    print_row(f"Anaheim, three classes, {cordon.sum()} tolled links: seconds", f"{seconds:.4f}", "")
    print_row("crossings by class", crossings, "")
    if python:
        theirs = aequilibrae(python, game.road_network)
        print_row("AequilibraE's crossings", np.round(theirs["crossings"]).tolist(), "")
        ratio = theirs["seconds"] / seconds
        print_row(f"times as fast as AequilibraE ({theirs['seconds']:.2f} s)", f"{ratio:.0f}", "target 50")


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--region", type=Path, help="a TNTP network file")
    parser.add_argument("--tap-b", type=Path, help="a tap-b binary")
    parser.add_argument("--anaheim", type=Path, help="the folder of Anaheim's TNTP files")
    parser.add_argument("--aequilibrae", help="a Python that has AequilibraE 1.7.2")
    options = parser.parse_args()
    use_cores(1)
    hr.solve("city")
    print_header("Measure", "Figure", "Target")
    if options.anaheim:
        classes(options.anaheim, options.aequilibrae)
    if options.region:
        region(options.region, options.tap_b)


if __name__ == "__main__":
    main()
