"""Time every learner, users' compiled learners and games beside built-in ones, and Blum-Mansour beside noregret's.

    python benchmarks/learners.py [--quick] [--only learners|own|noregret]
    python benchmarks/learners.py --only long      # every learner stays finite for ten million rounds

Times are on one core, and include each run's setup and its regret meters. Compilation is left out.
"""

import argparse
import functools
import math
import time

import numpy as np
from timing import best_seconds, print_header, print_row, use_cores

import hedgerow as hr

SCRIPTED = ("schedule", "external")
GENERAL = [name for name, kind in hr.learners.Learner.by_name().items() if not kind.requires and name not in SCRIPTED]
ACTIONS = (3, 100, 1000)


class OwnHedge(hr.Learner):
    learning_rate: float
    rows = 1

    @hr.kernel
    def offer(self, me):
        hr.softmax(me.rows[0], self.learning_rate, me.available, me.strategy)

    @hr.kernel
    def learn(self, me):
        for action in range(len(me.payoffs)):
            me.rows[0, action] += me.payoffs[action] - me.earned


class OwnHedgeInBlocks(OwnHedge):
    in_blocks = True

    @hr.kernel
    def learn(self, me):
        for k in hr.packs(me.payoffs):
            me.rows[0][k] += me.payoffs[k] - me.earned


class OwnLinks(hr.CrowdGame):
    """Parallel links, of which number e costs e + 1 times its load."""

    objective = "cost"

    @hr.kernel
    def payoff(self, player, action, others):
        return -(action + 1.0) * (others[action] + 1)


def built_in_links(size, links):
    costs, strategies = [[0, link + 1] for link in range(links)], [[link] for link in range(links)]
    return hr.games.Congestion(size=size, costs=costs, strategies=strategies)


@functools.cache
def random_game(actions):
    return hr.games.Matrix(payoffs=np.random.default_rng(actions).random((2, actions, actions)))


def player(game, learner, **settings):
    return lambda rounds: hr.simulate(game, learner, rounds=rounds, threads=1, progress=False, **settings)


def rounds_filling(play, seconds):
    """About how many rounds take this long."""
    rounds = 4
    play(rounds)
    while True:
        start = time.perf_counter()
        play(rounds)
        taken = time.perf_counter() - start
        if taken > seconds / 3:
            return max(4, int(rounds * seconds / taken))
        rounds *= 4


def nanoseconds_a_round(plays, seconds, repeats):
    counts = [rounds_filling(play, seconds) for play in plays]
    works = [functools.partial(play, rounds) for play, rounds in zip(plays, counts, strict=True)]
    return [1e9 * taken / rounds for taken, rounds in zip(best_seconds(*works, repeats=repeats), counts, strict=True)]


def learners(seconds, repeats):
    print("\nNanoseconds a round: two players, random payoffs, sampled actions\n")
    print_header("Learner", *(f"{actions:,} actions" for actions in ACTIONS))
    for name in GENERAL:
        plays = [player(random_game(actions), name) for actions in ACTIONS]
        print_row(name, *(f"{taken:,.0f}" for taken in nanoseconds_a_round(plays, seconds, repeats)))


def own(seconds, repeats):
    print("\nA user's compiled code beside the same thing built in, in nanoseconds a round\n")
    print_header("Case", "User's", "Built in", "Ratio")
    pair = OwnHedge(learning_rate=0.1), hr.learners.Hedge(learning_rate=0.1)
    cases = {f"Hedge, {actions:,} actions": [(random_game(actions), one) for one in pair] for actions in ACTIONS}
    cases["Hedge, 1,000 players on 8 links"] = [(built_in_links(1000, 8), one) for one in pair]
    in_blocks = OwnHedgeInBlocks(learning_rate=0.1), pair[1]
    cases["The same with in_blocks"] = [(built_in_links(1000, 8), one) for one in in_blocks]
    for size, links in ((4, 4), (12, 4), (100, 8), (10_000, 16)):
        games = OwnLinks(size=size, actions=links), built_in_links(size, links)
        cases[f"Game, {size:,} players on {links} links"] = [(game, "default") for game in games]
    for label, sides in cases.items():
        mine, built_in = nanoseconds_a_round([player(*side) for side in sides], seconds, repeats)
        print_row(label, f"{mine:,.0f}", f"{built_in:,.0f}", f"{mine / built_in:.2f}")


def noregret(seconds, repeats):
    try:
        from noregret.regret_minimizers import BlumMansour, MultiplicativeWeightsUpdate
    except ImportError:
        print("\nnoregret is not installed")
        return

    def theirs(actions, rate, rounds):
        base = functools.partial(MultiplicativeWeightsUpdate, learning_rate=rate, is_time_symmetric=True)
        row, column = (BlumMansour(actions, base, is_time_symmetric=True) for _ in range(2))
        a, b = random_game(actions).payoffs
        for _ in range(rounds):
            x, y = row.next_strategy(), column.next_strategy()
            row.observe_utility(a @ y)
            column.observe_utility(x @ b)
        return x

    print("\nBlum-Mansour over Hedge in self-play on expected payoffs, in nanoseconds a round\n")
    print_header("Actions", "hedgerow", "noregret", "Times faster", "Largest difference after 20 rounds")
    for actions in ACTIONS[:2]:
        rate = math.sqrt(8 * actions * math.log(actions) / 10_000)
        ours = player(random_game(actions), hr.learners.BlumMansour(learning_rate=rate), feedback="expected")
        difference = np.abs(ours(20).summary()["players"][0]["final_strategy"] - theirs(actions, rate, 20)).max()
        fast, slow = nanoseconds_a_round([ours, functools.partial(theirs, actions, rate)], seconds, repeats)
        print_row(actions, f"{fast:,.0f}", f"{slow:,.0f}", f"{slow / fast:.0f}", f"{difference:.0e}")


def long(seconds, repeats):
    shapley = hr.games.Matrix(payoffs=[np.roll(np.eye(3), 1, axis=1), np.roll(np.eye(3), 1, axis=0)])
    print_header("Learner", "Largest error in a strategy's sum", "External regret a round")
    for name in GENERAL:
        result = player(shapley, name)(10**7)
        error = np.abs(result.data["strategy"].values.sum(axis=2) - 1).max()
        print_row(name, f"{error:.0e}", f"{result.summary()['regret']['external']:.1e}")
        assert error < 1e-9


if __name__ == "__main__":
    parts = {part.__name__: part for part in (learners, own, noregret, long)}
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--quick", action="store_true", help="shorter runs, timed once")
    parser.add_argument("--only", choices=parts)
    options = parser.parse_args()
    use_cores(1)
    for part in [parts[options.only]] if options.only else [learners, own, noregret]:
        part(*((0.08 if part is learners else 0.2, 1) if options.quick else (0.5, 3)))
