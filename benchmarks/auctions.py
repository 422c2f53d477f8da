"""Auctions beside hand-tuned JAX loops, how their time grows, and a market of 100,000 bidders.

python benchmarks/auctions.py [slots] [growth] [market] [optimum] [queries]
"""

import functools
import subprocess
import sys
import time

from timing import best_seconds, print_header, print_row, use_cores

use_cores(1)

import numpy as np  # noqa: E402

import hedgerow as hr  # noqa: E402
from hedgerow.engine.replay import Replay  # noqa: E402
from hedgerow.games.auctions.matching import new_matching, rematch  # noqa: E402

RATE, RESERVE, BIDS = 0.05, 0.1, np.round(np.linspace(0, 1.5, 31), 2)
random = np.random.default_rng(2027)


def gsp_by_comparison(values, rates):
    """Payoffs at every bid with fair ties, by comparing each bid with each rival's."""
    import jax.numpy as jnp

    size, levels = len(values), np.arange(len(BIDS))
    rates = jnp.asarray(np.pad(rates, (0, size)))
    before = jnp.cumsum(rates) - rates

    def payoffs(actions):
        rivals = jnp.where(np.eye(size, dtype=bool), -1, actions)[:, :, None]
        above, tied = (rivals > levels).sum(axis=1), (rivals == levels).sum(axis=1)
        below = jnp.where(rivals < levels, rivals, 0).max(axis=1)
        upper, lowest = before[above + tied] - before[above], rates[above + tied]
        price = jnp.maximum(jnp.asarray(BIDS)[below], RESERVE)
        earned = upper * (values[:, None] - BIDS) + lowest * (values[:, None] - price)
        return jnp.where(BIDS >= RESERVE, earned / (tied + 1), 0.0)

    return payoffs


def jax_gsp(values, rates, rounds):
    import jax
    import jax.numpy as jnp
    from jax_loops import Meters, choose

    payoffs, seats = gsp_by_comparison(values, rates), np.arange(len(values))

    def play(state, draws):
        meters, paid = state
        actions = choose(jax.nn.softmax(RATE * meters.totals), draws)
        lines = payoffs(actions)
        earned = lines[seats, actions]
        return (meters.after(lines - earned[:, None]), paid + earned), None

    @jax.jit
    def run():
        start = Meters.fresh(len(values), len(BIDS)), jnp.zeros(len(values))
        return jax.lax.scan(play, start, jax.random.uniform(jax.random.key(0), (rounds, len(values))))[0]

    return lambda: jax.block_until_ready(run()), payoffs


def position_auction(values, rates, **more):
    market = {"rule": "gsp", "click_rates": rates, "reserve": RESERVE, "bids": BIDS, "overbidding": True}
    return hr.load_game({"kind": "position-auction", "values": values, **market, **more})


def slots():
    print_header("GSP, 31 bids, Hedge", "hedgerow, auctions/s", "JAX, auctions/s", "Ratio")
    for size, rates, rounds in ((6, [1, 0.6, 0.35], 200_000), (30, 0.8 ** np.arange(8), 20_000)):
        values = random.uniform(0.3, 1, size)
        game = position_auction(values, rates)
        theirs, payoffs = jax_gsp(values, rates, rounds)
        actions = random.integers(8, size=size)
        assert np.allclose(Replay(game).play(actions[:, None])[0][:, 0, :31], payoffs(actions)), "the payoffs differ"
        ours = functools.partial(hr.simulate, game, hr.learners.Hedge(learning_rate=RATE), rounds=rounds, threads=1)
        mine, other = best_seconds(ours, theirs, repeats=3)
        speeds = (f"{rounds / seconds:,.0f}" for seconds in (mine, other))
        print_row(f"{size} bidders, {len(rates)} slots", *speeds, f"{other / mine:.2f}")


def growth():
    print_header("GSP, 10 slots, redrawn scores", "ns per bidder, bid and round")
    for size, bids in ((100, 32), (10_000, 32), (100, 512), (10_000, 512)):
        more = {"size": size, "bids": bids, "scores": {"uniform": [0.5, 1], "redraw": True}}
        game, rounds = position_auction({"uniform": [0.3, 1]}, 0.8 ** np.arange(10), **more), 10**8 // (size * bids)
        (seconds,) = best_seconds(functools.partial(hr.simulate, game, rounds=rounds, threads=1), repeats=1)
        print_row(f"{size:,} bidders, {bids} bids", f"{seconds / (rounds * size * bids) * 1e9:.1f}")


LARGE_MARKET = """
import resource, time, hedgerow as hr
def run(size, rounds):
    game = dict(kind="unit-demand-auction", rule="first-price", size=size, items=1000, wants=5, supplies={supplies})
    began = time.perf_counter()
    scenario = dict(rounds=rounds, game=game | dict(values=dict(uniform=[0.1, 1])), population=dict(turnover=0.01))
    return hr.run(scenario).summary()["ratio"], time.perf_counter() - began
run(1000, 1)
print(*run(100_000, 100), resource.getrusage(resource.RUSAGE_SELF).ru_maxrss)
"""


def market():
    print_header("100,000 bidders wanting 5 of 1,000 items, 100 rounds", "Welfare / optimum", "Seconds", "Peak GB")
    for supplies in (1, 100):
        printed = subprocess.check_output([sys.executable, "-c", LARGE_MARKET.format(supplies=supplies)], text=True)
        ratio, seconds, kilobytes = map(float, printed.split())
        print_row(f"{supplies} of each item", f"{1 / ratio:.3f}", f"{seconds:.1f}", f"{kilobytes / 2**20:.2f}")


def optimum():
    from scipy import sparse
    from scipy.sparse.csgraph import min_weight_full_bipartite_matching

    print_header("Maximum matching, 5 wants", "From nothing, ms", "After 1% turnover, ms", "SciPy's sparse solver, ms")
    for size in (200, 20_000):
        types = np.empty((2, size, 1, 10))
        types[..., :5] = random.uniform(0.1, 1, (2, size, 1, 5))
        types[..., 0, 5:] = np.array([random.choice(size, 5, replace=False) for _ in range(2 * size)]).reshape(2, -1, 5)
        replaced = (np.arange(size) % 100 == 0)[:, None]
        types[1, ~replaced] = types[0, ~replaced]
        kept, everyone = new_matching(1, size, 5, 1, np.ones(size, int)), np.ones((size, 1), bool)
        rematch(kept, 0, types[0], everyone.copy())

        def afresh(size=size, types=types, everyone=everyone):
            return rematch(new_matching(1, size, 5, 1, np.ones(size, int)), 0, types[0], everyone.copy())

        def there_and_back(kept=kept, types=types, replaced=replaced):
            return [rematch(kept, 0, types[which], replaced.copy()) for which in (1, 0)]

        # Each bidder has a column of its own for staying out, and every weight is raised by 1 to be positive.
        columns = np.column_stack([types[0, :, 0, 5:].astype(int), size + np.arange(size)])
        weights = np.column_stack([types[0, :, 0, :5], np.zeros(size)]) + 1
        graph = sparse.csr_array((weights.ravel(), (np.repeat(np.arange(size), 6), columns.ravel())))
        theirs = functools.partial(min_weight_full_bipartite_matching, graph, maximize=True)
        assert np.isclose(graph[theirs()].sum() - size, afresh()), "the optima differ"
        fresh, twice, other = best_seconds(afresh, there_and_back, theirs, repeats=2)
        print_row(f"{size:,} bidders and items", *(f"{1e3 * seconds:.3g}" for seconds in (fresh, twice / 2, other)))


def queries():
    """The target is a million auctions in 10 s."""
    size, each, rounds = 1000, 20, 250_000
    values, groups = random.lognormal(0, 0.5, size), [random.choice(size, each, replace=False) for _ in range(1000)]
    met = [{"weight": 1, "bidders": seats} for seats in groups]
    valued = [query | {"values": values[query["bidders"]] * random.lognormal(0, 0.2, each)} for query in met]
    budgets = {"budgets": random.uniform(10, 100, size), "period": 20_000}
    markets = {
        "Independent entry": ({"values": values, "participation": each / size}, "default"),
        "1,000 queries, one value a bidder": ({"values": values, "size": size, "queries": met}, "default"),
        "1,000 queries with their own values": ({"size": size, "queries": valued}, "default"),
        "The same, paced to budgets": ({"size": size, "queries": valued} | budgets, "pacing"),
    }
    print_header("1,000 advertisers, 20 in each auction", "Seconds for a million auctions", "Target / that")
    for name, (market, learner) in markets.items():
        game = hr.load_game({"kind": "single-item-auction", "rule": "second-price"} | market)
        hr.simulate(game, learner, rounds=10, threads=1)
        began = time.process_time()
        hr.simulate(game, learner, rounds=rounds, threads=1)
        seconds = (time.process_time() - began) * 1e6 / rounds
        print_row(name, f"{seconds:.1f}", f"{10 / seconds:.2f}")


if __name__ == "__main__":
    parts = {part.__name__: part for part in (slots, growth, market, optimum, queries)}
    for name in sys.argv[1:] or parts:
        parts[name]()
        print()
