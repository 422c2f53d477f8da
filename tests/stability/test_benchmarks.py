import itertools
import math

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.optimize import linear_sum_assignment, linprog
from stability_samples import market, six_links

import hedgerow as hr
from hedgerow.stability import Follower


def values_and_holdings(follower):
    """Two tables by bidder and item, from what a follower shows in public."""
    game, types, shares = follower.game, follower.types, follower.shares
    values, held = np.zeros((follower.size, game.goods)), np.zeros((follower.size, game.goods), bool)
    for seat, want in np.ndindex(follower.size, game.wanted):
        if (good := int(types[seat, game.wanted + want])) >= 0:
            values[seat, good] = types[seat, want]
            in_bundle = shares[seat] > 0 and int(shares[seat]) >> want & 1
            held[seat, good] = shares[seat] == good if game.name == "unit-demand-auction" else in_bundle
    return values, held


def best_allocation(values, demand, supply):
    bidders, goods = values.shape
    rows = np.vstack([np.kron(np.eye(bidders), np.ones(goods)), np.kron(np.ones(bidders), np.eye(goods))])
    return -linprog(-values.ravel(), rows, [demand] * bidders + [supply] * goods, bounds=(0, 1)).fun


@given(
    size=st.integers(1, 9),
    items=st.integers(1, 5),
    supply=st.integers(1, 3),
    demand=st.integers(1, 3),
    epsilon=st.sampled_from([0.05, 0.5, 1.0]),
    seed=st.integers(0, 1000),
)
def test_layered_matching_keeps_its_promises_after_every_replacement(size, items, supply, demand, epsilon, seed):
    game = market(size, items, supplies=supply, **({"demand": demand} if demand > 1 else {}))
    follower, random, freed = Follower(game, epsilon=epsilon, seed=seed), np.random.default_rng(seed), 0
    demand, count = min(demand, items), 1 + math.floor(math.log(10) / math.log1p(epsilon))
    for step in range(12):
        before, seat = follower.shares, int(random.integers(size))
        freed += values_and_holdings(follower)[1][seat].sum()
        # Every other newcomer has ties, gaps, and values on the edge of a layer.
        chosen = random.choice([0, 0.1, 0.1 * (1 + epsilon), 1], items) if step % 2 else None
        moved = follower.replace(seat, chosen)
        values, held = values_and_holdings(follower)
        layers = np.where(values > 0, 1 + np.log(np.maximum(values, 0.1) / 0.1) / math.log1p(epsilon) + 1e-9, 0) // 1
        holding = np.where(held, layers, np.inf)
        bidders = np.where(held.sum(axis=1) < demand, 0, holding.min(axis=1))
        goods = np.where(held.sum(axis=0) < supply, 0, holding.min(axis=0))
        assert held.sum(axis=1).max() <= demand
        assert held.sum(axis=0).max() <= supply
        assert not (~held & (layers > bidders[:, None]) & (layers > goods)).any()
        assert follower.value == pytest.approx(values[held].sum())
        assert follower.value >= best_allocation(values, demand, supply) / (2 * (1 + epsilon))
        assert follower.benchmark.potential() == layers[held].sum()
        assert follower.benchmark.moves() <= count * (freed + min(size * demand, items * supply))
        assert moved == np.delete(before != follower.shares, seat).sum()


def test_layered_matching_moves_one_bidder_where_the_optimum_moves_fourteen():
    greedy, exact = (Follower(market(200, 200), name, seed=1) for name in ("greedy", "optimum"))
    assert greedy.turn_over(600) / exact.turn_over(600) == pytest.approx(0.93, abs=0.01)
    assert greedy.changes_per_replacement == pytest.approx(1, abs=0.2)
    assert exact.changes_per_replacement == pytest.approx(14, abs=2)
    values = values_and_holdings(exact)[0]
    assert exact.value == pytest.approx(values[linear_sum_assignment(values, maximize=True)].sum())


@pytest.mark.parametrize("game", [market(9, 4, wants=2), market(9, 4, demand=2, supplies=2), six_links(9)])
def test_the_mean_value_on_the_way_matches_a_recount_after_each_replacement(game):
    follower = Follower(game)
    for _ in range(50):
        assert follower.turn_over(1) == pytest.approx(follower.value)


def test_identical_units_go_to_the_highest_layers():
    game = {"kind": "multi-unit-auction", "rule": "vcg", "size": 30, "units": 20, "demand": 3}
    follower = Follower(game | {"values": {"uniform": [0.1, 1]}}, epsilon=0.01)
    for _ in range(40):
        follower.turn_over(1)
        best = np.sort(follower.types.ravel())[-20:].sum()
        assert np.maximum(follower.shares, 0).sum() == 20
        assert best / 1.01 <= follower.value <= best + 1e-9


def total_cost(game, kinds, strategies):
    loads = np.zeros(len(game.costs))
    for kind, strategy in zip(kinds, strategies, strict=True):
        loads[game.kinds[kind].strategies[int(strategy)]] += game.kinds[kind].weight
    return sum(load * np.polyval(costs[::-1], load) for load, costs in zip(loads, game.costs, strict=True))


WEIGHTED = {
    "kind": "congestion",
    "size": 5,
    "costs": [[1, 2], [0, 0, 1], [3, 0.5]],
    "types": [{"strategies": [[0, 1], [2]], "weight": 1.5}, {"strategies": [[0], [1], [1, 2]]}],
}


@pytest.mark.parametrize("game", [six_links(5), WEIGHTED])
def test_congestion_benchmarks_match_brute_force(game):
    greedy, exact = Follower(game), Follower(game, "optimum")
    for seat in [0, 3, 1, 1, 4, 2] * 4:
        kinds = greedy.types
        assert greedy.replace(seat) == 0
        game, shares, is_new, kinds = greedy.game, greedy.shares, kinds[seat] != greedy.types[seat], greedy.types
        menus = [range(len(game.kinds[kind].strategies)) for kind in kinds]
        costs = [total_cost(game, kinds, [*shares[:seat], own, *shares[seat + 1 :]]) for own in menus[seat]]
        assert greedy.value == pytest.approx(min(costs) if is_new else costs[int(shares[seat])])
        exact.replace(seat, int(kinds[seat]))
        least = min(total_cost(game, kinds, profile) for profile in itertools.product(*menus))
        assert exact.value == pytest.approx(least) == total_cost(game, kinds, exact.shares)


@pytest.mark.parametrize(
    ("work", "message"),
    [
        (lambda: Follower({"kind": "kelly", "values": [1, 2]}), "stands alone for congestion games and for markets"),
        (lambda: Follower(six_links(3), "gready"), "greedy"),
        (lambda: Follower(six_links(3), kappa=10), 'set benchmark = "private"'),
        (lambda: Follower(market(3, 3), epsilon=0), "epsilon"),
        (lambda: Follower(six_links(3)).replace(3), "from 0 to 2"),
        (lambda: Follower(six_links(3)).replace(0, 15), "type: must be the number of a type"),
    ],
)
def test_bad_requests_say_what_would_work(work, message):
    with pytest.raises(hr.InputError, match=message):
        work()
