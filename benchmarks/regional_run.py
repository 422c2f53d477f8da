"""Learning drivers on a whole region, in sweeps of SciPy's Dijkstra from every origin, on one core.

    python benchmarks/regional_run.py regional_net.tntp [trips_per_driver]

The targets are for Chicago-Regional with 1.3 million drivers and 1% turnover: a round in 3 sweeps, 10 rounds with the
equilibrium and the optimum in 70, and 4 GB. Times are CPU seconds, and leave out reading the files and compiling.
"""

import resource
import sys
import time

from timing import print_header, print_row, use_cores

use_cores(1)

import numpy as np  # noqa: E402
from scipy.sparse import csr_array  # noqa: E402
from scipy.sparse.csgraph import dijkstra  # noqa: E402

import hedgerow as hr  # noqa: E402

ROUNDS, ORIGINS_TIMED = 10, 200
SETTINGS = {"rounds": ROUNDS, "population": {"turnover": 0.01}}


def sweep_seconds(network) -> float:
    graph, origins = network.graph, np.unique(network.origin)
    vertices, timed = len(graph.first_out) - 1, origins[:: max(len(origins) // ORIGINS_TIMED, 1)]
    costs = csr_array((network.cost_curves[:, 0] + 1e-9, (graph.tail, graph.head)), shape=(vertices, vertices))
    began = time.process_time()
    dijkstra(costs, indices=graph.exit[timed], return_predecessors=True)
    return (time.process_time() - began) * len(origins) / len(timed)


def main(path: str, trips_per_driver: str = "1") -> None:
    hr.run({"game": {"kind": "routing", "city": {"blocks": 4, "trips": 2000}}, **SETTINGS}, threads=1)
    game = hr.games.Routing(network=path, trips_per_driver=float(trips_per_driver))
    sweep, began, rounds = sweep_seconds(game.road_network), time.process_time(), []
    simulation = hr.Simulation({"game": game, **SETTINGS}, threads=1)
    for _ in range(ROUNDS):
        before = time.process_time()
        simulation.step()
        rounds.append(time.process_time() - before)
    summary, whole = simulation.result().summary(), time.process_time() - began
    print(
        f"{summary['size']:,} drivers; a sweep takes {sweep:.1f} s. Rounds, in sweeps:",
        np.round(rounds / np.float64(sweep), 1),
    )
    print(f"The solves' gap is {summary['benchmark_gap']:.0e}, and menus hold {summary['routes_per_pair']:.1f} routes.")
    print_header("Work", "Measured", "Target")
    print_row("The median round, in sweeps", f"{np.median(rounds) / sweep:.1f}", 3)
    print_row(f"{ROUNDS} rounds with the yardsticks, in sweeps", f"{whole / sweep:.0f}", 70)
    print_row("Peak memory, in GB", f"{resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1e6:.1f}", 4)


if __name__ == "__main__":
    main(*sys.argv[1:])
