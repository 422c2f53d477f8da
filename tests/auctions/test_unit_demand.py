import itertools

import numpy as np
import pytest
from auction_reference import GRID, check_against, check_smoothness, seated, seeds, sell_slots, tenths
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.optimize import linprog

from hedgerow.games.auctions.matching import new_matching, rematch

rules = st.sampled_from(["first-price", "second-price", "vcg", "all-pay"])
tables = st.lists(st.lists(tenths, min_size=2, max_size=2), min_size=1, max_size=5)
supplies = st.lists(st.integers(1, 3), min_size=2, max_size=2)
reserves = st.sampled_from([0, 0, 0.1, 0.25])


def allocations(size, supply):
    every = itertools.product(range(-1, len(supply)), repeat=size)
    return [goods for goods in every if all(goods.count(good) <= units for good, units in enumerate(supply))]


@settings(max_examples=80)
@given(rules, tables, supplies, reserves, st.sampled_from([GRID, GRID[:2], GRID[2:]]), seeds)
def test_payoffs_equal_clearing_again(rule, values, supply, reserve, grid, seed):
    _, replay = seated(
        kind="unit-demand-auction", rule=rule, values=values, supplies=supply, reserve=reserve, bids=grid
    )
    offers = [[(good, bid) for good in (0, 1) for bid in grid if 0 < row[good] >= bid] or [(-1, 0)] for row in values]

    def outcome(actions):
        gains, payments = np.zeros((2, len(values)))
        for good, units in enumerate(supply):
            made = [menu[action] for menu, action in zip(offers, actions, strict=True)]
            bids = [bid if where == good else None for where, bid in made]
            chances, costs = sell_slots(rule.replace("second-price", "vcg"), [1] * units, bids, reserve=reserve)
            gains, payments = gains + chances * np.array(values)[:, good], payments + costs
        return gains, payments

    worths = [
        sum(row[good] for row, good in zip(values, goods, strict=True) if good >= 0)
        for goods in allocations(len(values), supply)
    ]
    assert check_against(replay, outcome, seed)["optimum"] == pytest.approx(max(worths))


@given(rules, tables, supplies, reserves, st.sampled_from([GRID, 21]), seeds)
def test_smoothness_holds_for_any_allocation(rule, values, supply, reserve, grid, seed):
    game, replay = seated(
        kind="unit-demand-auction", rule=rule, values=values, supply=supply, reserve=reserve, bids=grid
    )
    feasible = np.random.default_rng(seed).choice(allocations(len(values), supply))
    assert check_smoothness(game, replay, feasible, seed) == pytest.approx(replay.game_state.data.optima[0])


@given(st.integers(1, 3), st.integers(1, 6), st.booleans(), seeds)
def test_matching_stays_optimal_as_bidders_change(demand, most_supply, tied, seed):
    random = np.random.default_rng(seed)
    supply = random.integers(1, most_supply + 1, 9)
    follow_changes(random, 30, demand, supply, lambda: random.integers(0, 4, 4) / 10 if tied else random.random(4))


@pytest.mark.parametrize(("demand", "whole"), [(1, False), (2, False), (2, True)])
def test_a_market_with_as_many_units_as_are_wanted_is_matched_exactly(demand, whole):
    random, supply = np.random.default_rng(demand), np.full(20, 15 * demand)
    graph = follow_changes(random, 300, demand, supply, lambda: random.integers(1, 999, 4) / (1 if whole else 997))
    assert (graph.duals % 1 == 0).all() == whole


def follow_changes(random, size, demand, supply, draw_values):
    """Check the matching against a linear program as bidders change."""
    wants, goods = 4, len(supply)
    graph, types = new_matching(1, size, wants, demand, supply), np.zeros((size, 1, 2 * wants))
    for turnover in (1, 0.03, 0.1, 0.5):
        changed = random.random((size, 1)) < turnover
        for seat in np.flatnonzero(changed):
            types[seat, 0] = *draw_values(), *random.choice(goods, wants, replace=False)
        values, wanted = types[:, 0, :wants].ravel(), types[:, 0, wants:].ravel()
        uses = np.vstack([np.repeat(np.eye(size), wants, axis=1), wanted == np.arange(goods)[:, None]])
        limits = [demand] * size + list(supply)
        assert rematch(graph, 0, types, changed) == pytest.approx(-linprog(-values, uses, limits, bounds=(0, 1)).fun)
        assert (uses @ graph.held[0] <= limits).all()
    return graph


def test_each_set_of_wanted_items_is_equally_likely():
    _, replay = seated(kind="unit-demand-auction", rule="gfp", size=1500, items=5, wants=3, values={"uniform": [0, 1]})
    sets, counts = np.unique(replay.game_state.types[:, 0, 3:], axis=0, return_counts=True)
    assert list(map(tuple, sets)) == list(itertools.combinations(range(5), 3))
    assert abs(counts - 150).max() < 40
