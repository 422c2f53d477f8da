"""The static solvers beside their peers, on one core and on uniform random payoffs.

    python benchmarks/solvers.py [--quick] [--seeds N] [--only WORD]

Each ratio is the peer's time over ours, one per seed. A peer that runs out of its time gives a lower bound, ">".
"""

import argparse
import functools
import statistics
import time

from timing import best_seconds, print_header, print_row, use_cores

use_cores(1)

import numpy as np  # noqa: E402
from quantecon import game_theory, optimize  # noqa: E402
from scipy import sparse  # noqa: E402
from scipy.optimize import linprog  # noqa: E402

from hedgerow.equilibria.correlated import correlated_equilibrium  # noqa: E402
from hedgerow.equilibria.nash import nash_equilibria  # noqa: E402
from hedgerow.equilibria.stackelberg import stackelberg  # noqa: E402
from hedgerow.equilibria.zero_sum import minimax  # noqa: E402
from hedgerow.games.security.coverage import Stakes, origami  # noqa: E402


def over_simplex(costs, matrix, seconds=np.inf):
    return linprog(
        costs, matrix, np.zeros(matrix.shape[0]), np.ones((1, len(costs))), [1], options={"time_limit": seconds}
    )


def scipy_correlated(payoffs, worst, seconds):
    """One sparse LP with a row for every swap. None if its time runs out."""
    numbers, blocks = np.arange(payoffs[0].size).reshape(payoffs[0].shape), []
    for player, own in enumerate(payoffs):
        pays, cells = (np.moveaxis(part, player, 0).reshape(part.shape[player], -1) for part in (own, numbers))
        count, width = pays.shape
        gains, columns = pays - pays[:, None], np.repeat(cells, count, axis=0)
        starts = width * np.arange(count * count + 1)
        blocks.append(sparse.csr_array((gains.ravel(), columns.ravel(), starts), (count * count, numbers.size)))
    sign = 1 if worst else -1
    answer = over_simplex(sign * payoffs.sum(axis=0).ravel(), sparse.vstack(blocks), seconds)
    return None if answer.status == 1 else sign * answer.fun


def scipy_stackelberg(leader, follower):
    """An LP for each reply, the most promising first, until no other could win."""
    value = -np.inf
    for reply in sorted(range(leader.shape[1]), key=lambda reply: -leader[:, reply].max()):
        if leader[:, reply].max() > value:
            answer = over_simplex(-leader[:, reply], follower.T - follower[:, reply])
            value = max(value, -answer.fun) if answer.success else value
    return value


# Each case gives our work and the peer's, which takes a time limit. Both return the same figure.


def correlated(shape, worst, rng):
    payoffs = rng.random((len(shape), *shape))
    return lambda: correlated_equilibrium(payoffs, worst=worst).value, lambda limit: scipy_correlated(
        payoffs, worst, limit
    )


def commitment(size, rng):
    payoffs = rng.random((2, size, size))
    return lambda: stackelberg(payoffs).value, lambda _: scipy_stackelberg(*payoffs)


def all_nash(size, rng):
    payoffs = rng.random((2, size, size))
    game = game_theory.NormalFormGame(np.moveaxis(payoffs, 0, -1))
    return lambda: len(nash_equilibria(payoffs).equilibria), lambda _: len(game_theory.vertex_enumeration(game))


def zero_sum(size, rng):
    matrix = rng.random((size, size))
    return lambda: minimax(matrix).value, lambda _: optimize.minmax(matrix)[0]


def security(size, sort, rng):
    stakes = Stakes(*rng.random((4, size)) * [[1], [-1], [-1], [1]])

    def ours():
        return origami(stakes, size // 10).gap

    return ours, lambda _: 0 * sort(stakes.attacker_uncovered)[0]


def cases(quick):
    case = functools.partial
    for shape in [(30, 30), (60, 60), (100, 100), (6,) * 5]:
        for worst in (False, True):
            if not (quick and worst and shape[0] >= 60):
                name = f"{'Worst' if worst else 'Best'} correlated, {'x'.join(map(str, shape))}"
                yield name, "SciPy", case(correlated, shape, worst), case(correlated, (3, 3), worst)
    yield "Stackelberg, 200x200", "SciPy", case(commitment, 200), case(commitment, 5)
    yield "All Nash, 12x12", "QuantEcon", case(all_nash, 12), case(all_nash, 5)
    for size in (200, 1000):
        yield f"Zero-sum, {size}x{size}", "QuantEcon", case(zero_sum, size), case(zero_sum, 20)
    for sort in (np.argsort, np.sort):
        yield (
            "Security, 100,000 targets",
            f"numpy.{sort.__name__}",
            case(security, 100_000, sort),
            case(security, 99, sort),
        )


def timed(work):
    start = time.perf_counter()
    return work(), time.perf_counter() - start


def race(ours, peer, patience):
    """Both times, and whether the peer finished. Short works are repeated."""
    answer, our_time = timed(ours)
    limit = max(patience, 4 * our_time)
    theirs, their_time = timed(lambda: peer(limit))
    if theirs is not None and abs(answer - theirs) > 1e-6:
        raise SystemExit(f"the answers differ: {answer} and {theirs}")
    if our_time + their_time < 0.3:
        our_time, their_time = best_seconds(ours, lambda: peer(limit), repeats=3)
    return our_time, their_time, theirs is not None


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--quick", action="store_true", help="leave out the worst equilibria of 60x60 and 100x100")
    parser.add_argument("--seeds", type=int, help="3 by default, and 2 with --quick")
    parser.add_argument("--only", default="", help="run the cases whose names hold this word")
    options = parser.parse_args()
    seeds = options.seeds or (2 if options.quick else 3)
    print_header("Work", "hedgerow, ms", "Peer", "Peer, ms", "Ratio by seed")
    for name, peer, case, warm_up in cases(options.quick):
        if options.only.lower() in name.lower():
            race(*warm_up(np.random.default_rng(0)), 5)
            races = [race(*case(np.random.default_rng(seed)), 5 if options.quick else 120) for seed in range(seeds)]
            ours, theirs = (f"{1e3 * statistics.median(times):,.1f}" for times in list(zip(*races, strict=True))[:2])
            ratios = ", ".join(f"{'' if finished else '>'}{other / own:.1f}" for own, other, finished in races)
            print_row(name, ours, peer, theirs, ratios)


if __name__ == "__main__":
    main()
