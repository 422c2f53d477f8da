import itertools

import numpy as np
import pytest
from auction_reference import GRID, check_against, check_smoothness, exact, menus, seated, seeds, sell_slots, tenths
from hypothesis import given, settings
from hypothesis import strategies as st

from hedgerow.games.auctions.pricing import clear

RULES = ["first-price", "second-price", "vcg"]
rates = st.lists(st.sampled_from([1, 0.6, 0.6, 0.3]), min_size=1, max_size=4).map(lambda row: sorted(row)[::-1])
reserves = st.sampled_from([0, 0, 0.1, 0.25, 0.3])
weights = st.sampled_from([1, 1, 1, 3, 0.5])
bidders = st.lists(st.tuples(tenths, weights, weights), min_size=1, max_size=4)
grids = st.sampled_from([GRID, GRID[1:]])


def bids_of(actions, grid, values, overbidding):
    return [grid[a] if overbidding or grid[a] <= value else None for a, value in zip(actions, values, strict=True)]


@settings(max_examples=80)
@given(st.sampled_from(RULES), rates, bidders, reserves, grids, st.booleans(), seeds)
def test_position_payoffs_equal_clearing_again(rule, rates, bidders, reserve, grid, overbidding, seed):
    values, scores, qualities = map(list, zip(*bidders, strict=True))
    # Many slots take another path through the code.
    rates = rates + [0] * 12 * (seed % 2)
    market = {"rule": rule, "click_rates": rates, "reserve": reserve, "bids": grid, "overbidding": overbidding}
    _, replay = seated(kind="position-auction", values=values, scores=scores, qualities=qualities, **market)

    def outcome(actions):
        clicks, costs = sell_slots(rule, rates, bids_of(actions, grid, values, overbidding), scores, reserve)
        return clicks * qualities * values, costs * qualities

    series = check_against(replay, outcome, seed)
    orders = itertools.permutations(np.multiply(values, qualities))
    assert series["optimum"] == pytest.approx(max(sum(map(np.multiply, rates, order)) for order in orders))


@given(st.sampled_from([*RULES, "all-pay"]), st.lists(tenths, min_size=1, max_size=4), reserves, grids, seeds)
def test_single_item_payoffs_equal_clearing_again(rule, values, reserve, grid, seed):
    _, replay = seated(kind="single-item-auction", rule=rule, values=values, reserve=reserve, bids=grid)

    def outcome(actions):
        chances, costs = sell_slots(rule, [1], bids_of(actions, grid, values, False), reserve=reserve)
        return chances * values, costs

    assert check_against(replay, outcome, seed)["optimum"] == max(values)


@given(st.sampled_from(RULES), st.lists(tenths, min_size=1, max_size=4), st.sampled_from([0.1, 0.3, 0.5, 0.7]), seeds)
def test_lowest_bid_wins_a_procurement(rule, costs, reserve, seed):
    game, replay = seated(
        kind="procurement-auction", rule=rule, costs=costs, reserve=reserve, bids=GRID, buyer_value=0.7
    )
    assert menus(replay) == [[a for a, bid in enumerate(GRID) if bid >= cost] or [4] for cost in costs]

    def outcome(actions):
        bids = {i: GRID[a] for i, a in enumerate(actions) if costs[i] <= GRID[a] <= reserve}
        gains, buyers = np.zeros(len(costs)), np.zeros(len(costs))
        winners = [i for i in bids if bids[i] == min(bids.values())]
        for i in winners:
            paid = bids[i] if rule == "first-price" else sorted([*bids.values(), reserve])[1]
            gains[i], buyers[i] = (0.7 - costs[i]) / len(winners), (0.7 - paid) / len(winners)
        return gains, buyers

    series = check_against(replay, outcome, seed)
    assert series["optimum"] == pytest.approx(max(0, 0.7 - min(costs)))
    assert check_smoothness(game, replay, [0] + [-1] * (len(costs) - 1), seed) == pytest.approx(series["optimum"])


@given(st.sampled_from(RULES), rates, st.lists(st.tuples(bidders, reserves), min_size=1, max_size=3))
def test_logged_bids_clear_by_the_same_rules(rule, rates, auctions):
    bids, scores, qualities = np.array([row for rows, _ in auctions for row in rows]).T
    starts = np.cumsum([0] + [len(rows) for rows, _ in auctions])
    cleared = clear(rule, rates, bids, starts, scores, qualities, [reserve for _, reserve in auctions])
    for (_, reserve), first, end in zip(auctions, starts, starts[1:], strict=False):
        rows = slice(first, end)
        clicks, costs = sell_slots(rule, rates, list(bids[rows]), list(scores[rows]), reserve)
        assert cleared.clicks[rows] == pytest.approx(clicks * qualities[rows])
        assert cleared.cost[rows] == pytest.approx(costs * qualities[rows])
        ranked = [exact(bid) * exact(score) for bid, score in zip(bids[rows], scores[rows], strict=True)]
        places = [sum(other > own for other in ranked) for own in ranked]
        assert cleared.first[rows].tolist() == np.where(clicks > 0, places, -1).tolist()


@settings(max_examples=80)
@given(st.sampled_from([*RULES, "all-pay"]), rates, bidders, reserves, st.sampled_from([GRID, 41]), seeds)
def test_smoothness_holds_for_any_allocation(rule, rates, bidders, reserve, grid, seed):
    values, scores, _ = map(list, zip(*bidders, strict=True))
    kind = {"kind": "position-auction", "click_rates": rates, "scores": scores}
    if rule == "all-pay":
        kind, rates, scores = {"kind": "single-item-auction"}, [1], 1
    game, replay = seated(**kind, rule=rule, values=values, reserve=reserve, bids=grid)
    slots = np.random.default_rng(seed).permutation([*range(len(rates)), *[-1] * len(values)])[: len(values)]
    best = sum(map(np.multiply, rates, sorted(np.multiply(values, scores), reverse=True)))
    assert check_smoothness(game, replay, slots, seed) == pytest.approx(best)
