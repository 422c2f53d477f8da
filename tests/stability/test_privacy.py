import math

import numpy as np
import pytest
from scipy import stats
from stability_samples import market, six_links

import hedgerow as hr
from hedgerow.stability import Follower, couple, tree_counter


def test_a_tree_counter_is_exact_without_noise_and_errs_by_its_number_of_nodes():
    bits = np.random.default_rng(0).integers(0, 2, 100)
    assert tree_counter(bits, 0).tolist() == bits.cumsum().tolist()
    errors = np.array([tree_counter(bits[:16], 3, seed) for seed in range(1500)]) - bits[:16].cumsum()
    assert errors.var(axis=0) == pytest.approx([2 * 3**2 * step.bit_count() for step in range(1, 17)], rel=0.25)
    with pytest.raises(hr.InputError, match="zeros and ones"):
        tree_counter([0, 2], 1)


def first_redraw(algorithm, transcript, types, seats, old, random):
    """The tempting shortcut: after a rejection, accept the first fresh run."""
    if random.random() < math.exp(min(algorithm.shift(transcript, seats, old, types[seats]), 0)):
        return transcript
    return algorithm.draw(types, random)


def congestion_case():
    follower = Follower(six_links(20), "private", kappa=30, iterations=5)
    old = follower.types[:, None]
    new = old.copy()
    old[3], new[3] = 0, 14
    return follower.benchmark.algorithm, old, new, lambda run: run.published[:, 4].sum() - run.published[:, 0].sum()


def auction_case(**demand):
    follower = Follower(market(8, 3, supplies=4, **demand), "private", noise=3, reserve=1, iterations=2)
    old = follower.types
    new = old.copy()
    old[0, :3], new[0, :3] = [1, 0, 0.5], [0, 1, 0.5]
    steps = [1, 2, 4, 8, 16]
    return follower.benchmark.algorithm, old, new, lambda run: (run.readings[steps, 1] - run.readings[steps, 0]).sum()


CASES = {"congestion": congestion_case, "matching": auction_case, "substitutes": lambda: auction_case(demand=2)}


@pytest.mark.parametrize("case", CASES.values(), ids=CASES)
def test_coupled_runs_are_distributed_as_independent_ones_and_the_shortcut_is_not(case):
    (algorithm, old, new, statistic), random, trials = case(), np.random.default_rng(1), 3000
    seats = np.flatnonzero((old != new).any(axis=1))
    fresh = [algorithm.draw(new, random) for _ in range(trials)]
    independent, p_values, kept = list(map(statistic, fresh)), {}, {}
    for method in (couple, first_redraw):
        starts = [algorithm.draw(old, random) for _ in range(trials)]
        ends = [method(algorithm, start, new, seats, old[seats], random) for start in starts]
        p_values[method] = stats.ks_2samp(list(map(statistic, ends)), independent).pvalue
        kept[method] = np.mean([start is end for start, end in zip(starts, ends, strict=True)])
    assert p_values[couple] > 0.01
    assert p_values[first_redraw] < 1e-5
    # No coupling keeps a transcript more often than the two densities overlap.
    overlap = np.mean([math.exp(min(algorithm.shift(run, seats, new[seats], old[seats]), 0)) for run in fresh])
    assert kept[couple] == pytest.approx(overlap, abs=0.035)


class Replaying:
    """A generator that hands out given noise."""

    def __init__(self, noise):
        self.normal = self.laplace = lambda *unused: noise.copy()


def noise_of(run):
    if hasattr(run, "published"):
        return run.published - run.loads
    steps = np.arange(len(run.readings))
    return run.readings - run.readings[steps & (steps - 1)] - run.sums


@pytest.mark.parametrize("case", CASES.values(), ids=CASES)
def test_a_kept_transcript_is_a_true_run_on_the_new_types(case):
    (algorithm, old, new, _), random = case(), np.random.default_rng(2)
    seats = np.flatnonzero((old != new).any(axis=1))
    for _ in range(50):
        run = algorithm.draw(old, random)
        law = (stats.norm if hasattr(run, "published") else stats.laplace)(0, algorithm.noise)
        before = law.logpdf(noise_of(run)).sum()
        ratio = algorithm.shift(run, seats, old[seats], new[seats])
        assert ratio == pytest.approx(law.logpdf(noise_of(run)).sum() - before, abs=1e-9)
        for kept, replayed in zip(run, algorithm.draw(new, Replaying(noise_of(run))), strict=True):
            np.testing.assert_allclose(kept, replayed, atol=1e-9)


def test_private_congestion_is_near_the_optimum_and_moves_few():
    follower = Follower(six_links(1000, 1000), "private", kappa=100, seed=1)
    ratios = []
    for _ in range(100):
        follower.turn_over(40)
        ratios.append(follower.value / follower.optimum)
    assert 1 <= min(ratios) <= np.mean(ratios) < 1.03
    assert 0 < follower.changes_per_replacement < 5 < follower.benchmark.proved_changes < 40


def units_sold(follower):
    shares = follower.shares.astype(int)
    if follower.game.name == "unit-demand-auction":
        return np.bincount(shares[shares >= 0])
    return ((shares[shares > 0, None] >> np.arange(follower.game.goods)) & 1).sum(axis=0)


@pytest.mark.parametrize(("demand", "noise"), [({}, 5), ({"demand": 2}, 10)])
def test_private_auctions_reach_nine_tenths_and_never_oversell(demand, noise):
    follower = Follower(market(10_000, 4, low=0, supplies=250 * noise, **demand), "private", noise=noise)
    assert follower.benchmark.algorithm.privacy == 68
    for _ in range(10):
        follower.turn_over(1)
        assert units_sold(follower).max() <= 250 * noise
    assert follower.failures == 0
    assert follower.value / follower.optimum == pytest.approx(0.9, abs=0.02)


def test_an_auction_that_fails_is_cut_back_to_the_supply():
    follower = Follower(market(60, 2, supplies=10), "private", noise=4, reserve=0)
    for _ in range(30):
        follower.turn_over(1)
        assert units_sold(follower).max(initial=0) <= 10
    assert follower.failures > 0


def test_a_reserve_beyond_the_supply_is_refused_with_settings_that_work():
    game = market(10_000, 4, supplies=1250)
    with pytest.raises(hr.InputError, match=r"reserve of 7,930 .* supply of 1,250.* privacy of about 63.4"):
        Follower(game, "private", privacy=1)
    assert Follower(game, "private", privacy=63.4).benchmark.algorithm.reserve == 125


def test_the_proved_moves_allow_for_an_auction_that_oversells():
    follower = Follower(market(12, 2, supplies=2), "private", privacy=1e-4, reserve=0, iterations=1)
    follower.turn_over(300)
    assert follower.failures
    assert 0.01 < follower.changes_per_replacement <= follower.benchmark.proved_changes
