import itertools
from fractions import Fraction

import numpy as np
import pytest

import hedgerow as hr
from hedgerow.games import CournotCoalitions
from hedgerow.games.oligopoly.partitions import coalition_path, is_stable, stable_partitions, worst_stable_partition


def partitions(firms, most):
    if firms == 0:
        yield ()
    for size in range(min(firms, most), 0, -1):
        yield from ((size, *rest) for rest in partitions(firms - size, size))


def successors(sizes):
    """Every partition that a paying deviation leads to, straight from the rules."""

    def outcome(gone, new, singles):
        after = [size for at, size in enumerate(sizes) if at not in gone] + [new] + [1] * singles
        pay = Fraction(1, new * (len(after) + 1) ** 2)
        if all(pay > Fraction(1, sizes[at] * (len(sizes) + 1) ** 2) for at in gone):
            yield tuple(sorted(after, reverse=True))

    places = range(len(sizes))
    for at, size in enumerate(sizes):
        for leaving in range(1, size):
            yield from outcome([at], leaving, size - leaving)
            for other in set(places) - {at}:
                yield from outcome([at, other], sizes[other] + leaving, size - leaving)
    for number in range(2, len(sizes) + 1):
        for group in itertools.combinations(places, number):
            yield from outcome(group, sum(sizes[at] for at in group), 0)


@pytest.mark.parametrize("firms", [1, 2, 3, 4, 5, 8, 11, 13, 14])
def test_stability_matches_the_rules(firms):
    stable = {sizes for sizes in partitions(firms, firms) if next(successors(sizes), None) is None}
    assert {sizes for sizes in partitions(firms, firms) if is_stable(sizes)} == stable
    assert sorted(stable_partitions(firms)) == sorted(stable)


@pytest.mark.parametrize(("firms", "count", "most"), [(10, 3, 2), (20, 10, 4), (50, 90, 5), (100, 1013, 6)])
def test_numbers_of_stable_partitions(firms, count, most):
    stable = stable_partitions(firms)
    assert (len(stable), max(map(len, stable))) == (count, most)
    assert worst_stable_partition(firms) in stable


@pytest.mark.parametrize(("firms", "most"), [(75, 5), (76, 6), (440, 11), (441, 12), (1000, 18), (10_000, 41)])
def test_worst_stable_partition(firms, most):
    worst = worst_stable_partition(firms)
    assert (len(worst), sum(worst), is_stable(worst)) == (most, firms, True)


@pytest.mark.parametrize("seed", range(5))
def test_paths_follow_the_rules(seed):
    path = coalition_path([3, 3, 2, 2, 1], seed=seed)
    assert len(path) > 1
    assert all(after in successors(before) for before, after in itertools.pairwise(path))
    assert is_stable(path[-1])


@pytest.mark.parametrize("feedback", ["full", "expected"])
def test_coalitions_learn_while_they_regroup(feedback):
    game = CournotCoalitions(size=11, partition=[3, 3, 3, 2], every=200)
    data = hr.simulate(game, "regret-matching-plus", rounds=8000, runs=3, feedback=feedback).data
    counts = (data["members"].values > 0).sum(axis=1)
    assert data["coalitions"].values[:, 0].tolist() == [4] * 3
    assert data["coalitions"].values[:, -1].tolist() == counts.tolist()
    assert data["members"].values.sum(axis=1).tolist() == [11] * 3
    assert data["ends_stable"].values.all()
    assert data["value"].values[:, -20:].mean(axis=1) == pytest.approx(counts / (counts + 1) ** 2, abs=0.01)
    assert np.ptp(data["equilibrium"].values) > 0.05


def test_bad_partitions():
    with pytest.raises(hr.InputError, match="add up to the 5 firms"):
        CournotCoalitions(size=5, partition=[3, 3])
    with pytest.raises(hr.InputError, match="worst_stable_partition"):
        stable_partitions(5000)
    with pytest.raises(hr.InputError, match="sizes"):
        is_stable([2, 0])


def test_a_default_grid_too_coarse_for_the_coalitions_is_refused():
    with pytest.raises(hr.InputError, match="give at least 202"):
        hr.simulate(CournotCoalitions(size=100))
    assert hr.solve(CournotCoalitions(size=100)).summary()["coalitions"]["without_coalitions"] == 101**2 / 400


def test_solve():
    found = hr.solve("coalitions").summary()["coalitions"]
    assert (found["count"], found["worst"], found["price_of_anarchy"]) == (10, [17, 1, 1, 1], 1.5625)
