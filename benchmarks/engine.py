"""The round loop beside hand-tuned JAX and the packaged peers, through the public API with the default meters.

python benchmarks/engine.py
"""

import functools
import subprocess
import sys

from timing import best_seconds, print_header, print_row, use_cores

use_cores(1)

import jax_loops  # noqa: E402
import numpy as np  # noqa: E402

import hedgerow as hr  # noqa: E402

RATE = 0.05
random = np.random.default_rng(2027)


def report(work, ours, theirs, units, peer):
    print_row(work, f"{ours / units * 1e9:,.0f}", peer, f"{theirs / units * 1e9:,.0f}", f"{theirs / ours:.2f}")


def self_play(payoffs, rounds, runs=1, feedback="expected"):
    game, learner = hr.load_game({"kind": "matrix", "payoffs": payoffs}), hr.learners.Hedge(learning_rate=RATE)
    return functools.partial(hr.simulate, game, learner, rounds=rounds, runs=runs, feedback=feedback, threads=1)


def against_jax(actions, rounds, runs, feedback):
    payoffs = random.random((2, actions, actions))
    ours = self_play(payoffs, rounds, runs, feedback)
    theirs = jax_loops.hedge_pair(payoffs, RATE, rounds, runs, feedback == "full")
    if feedback == "expected":
        same_start = jax_loops.hedge_pair(payoffs, RATE, 100, 1, False)()[0][0] / 100
        assert np.isclose(self_play(payoffs, 100)().summary()["value"], same_start), "the two loops disagree"
    name = f"{'Sampled' if feedback == 'full' else 'Expected'} {actions}x{actions}" + f", {runs:,} runs" * (runs > 1)
    report(name, *best_seconds(ours, theirs), rounds * runs, "JAX")


def crowd(size, links, rounds):
    costs = random.random((links, 2)) * [0.2, 1 / size]
    game = hr.load_game({"kind": "congestion", "size": size, "costs": costs})
    learner = hr.learners.FixedShare(learning_rate=0.1, mixing=0.001)

    def ours(threads):
        use_cores(threads)
        value = hr.simulate(game, learner, rounds=rounds, turnover=0.01, threads=threads).summary()["value"]
        use_cores(1)
        return value

    theirs = jax_loops.fixed_share_crowd(costs, size, 0.1, 0.001, 0.01, rounds)
    assert np.isclose(ours(1), theirs()[0] / rounds, rtol=0.01), "the two loops disagree"
    one, two, jax = best_seconds(lambda: ours(1), lambda: ours(2), theirs, repeats=4)
    report(f"{size:,} players, {links} links, per player", one, jax, size * rounds, "JAX")
    report("The same on two cores", two, one, size * rounds, "one core")


def packaged_peers(payoffs, rounds):
    import pyspiel
    import quantecon.game_theory as quantecon
    from open_spiel.python.algorithms.regret_matching import regret_matching

    tree = pyspiel.convert_to_turn_based(pyspiel.create_matrix_game(*payoffs.tolist()))
    solver = pyspiel.CFRSolver(tree)
    fictitious = quantecon.FictitiousPlay(quantecon.NormalFormGame(np.moveaxis(payoffs, 0, -1)))
    peers = {
        "OpenSpiel regret matching": lambda: regret_matching(list(payoffs), iterations=rounds),
        "QuantEcon fictitious play": lambda: fictitious.play(num_reps=rounds),
    }
    # The tree solvers take a thousand times longer at 100x100.
    if payoffs.shape[1] < 10:
        peers["OpenSpiel CFR"] = lambda: [solver.evaluate_and_update_policy() for _ in range(rounds)]
        peers |= lite_efg(tree, rounds)
    return peers


def lite_efg(tree, rounds):
    try:
        import LiteEFG
        from LiteEFG.baselines import CFR
    except ImportError:
        print("LiteEFG is not installed, so it is left out.", file=sys.stderr)
        return {}
    environment, graph = LiteEFG.OpenSpielEnv(tree, traverse_type="Enumerate"), CFR.graph()
    environment.set_graph(graph)

    def solve():
        for _ in range(rounds):
            graph.update_graph(environment)
            environment.update_strategy(graph.current_strategy())

    return {"LiteEFG CFR": solve}


def against_packages(actions, rounds, peer_rounds=5000):
    payoffs = random.random((2, actions, actions))
    peers = packaged_peers(payoffs, peer_rounds)
    ours, *theirs = best_seconds(self_play(payoffs, rounds), *peers.values())
    fastest, name = min(zip(theirs, peers, strict=True))
    report(f"Expected {actions}x{actions}", ours, fastest * rounds / peer_rounds, rounds, name)


def peak_megabytes(rounds):
    program = (
        "import hedgerow as hr;"
        f"hr.simulate(dict(kind='matrix', payoffs=[[[1, 0], [0, 2]]] * 2), rounds={rounds}, turnover=0.01);"
        "print(open('/proc/self/status').read().split('VmHWM:')[1].split()[0])"
    )
    return int(subprocess.run([sys.executable, "-c", program], capture_output=True, check=True).stdout) / 1000


if __name__ == "__main__":
    print_header("Work", "hedgerow, ns a round", "Peer", "Peer, ns a round", "Ratio")
    crowd(2000, 12, 4000)
    crowd(100_000, 16, 100)
    for actions in (2, 6, 20):
        against_jax(actions, 1000, 5000, "full")
    against_jax(3, 200, 10_000, "full")
    against_jax(100, 400, 256, "expected")
    against_jax(900, 100, 32, "expected")
    against_jax(3, 200_000, 1, "full")
    against_jax(1000, 5000, 1, "full")
    against_jax(3, 200_000, 1, "expected")
    against_jax(100, 20_000, 1, "expected")
    against_jax(1000, 300, 1, "expected")
    against_packages(3, 500_000)
    against_packages(100, 50_000)
    _, *peaks = map(peak_megabytes, (10, 10**6, 10**7))
    print("\nPeak memory: {:.1f} MB at 1e6 rounds, {:.1f} MB at 1e7.".format(*peaks))
