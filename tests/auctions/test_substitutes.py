import itertools

import numpy as np
import pytest
from auction_reference import check_against, check_smoothness, exact, play, seated, seeds, sell_slots, tenths
from hypothesis import given, settings
from hypothesis import strategies as st

FRACTIONS = [0, 0.25, 0.5, 1]
tables = st.lists(st.lists(tenths, min_size=3, max_size=3), min_size=1, max_size=4)
supplies = st.lists(st.integers(1, 2), min_size=3, max_size=3)
demands = st.integers(1, 3)
reserves = st.sampled_from([0, 0, 0.1, 0.15])
falling = tables.map(lambda rows: [sorted(row, reverse=True) for row in rows])
unit_rules = st.sampled_from(["pay-as-bid", "uniform", "vcg"])


def market(rule, values, supply, demand, reserve, fractions=FRACTIONS, seed=0):
    keys = {"values": values, "supplies": supply, "demand": demand, "reserve": reserve, "fractions": fractions}
    return seated(seed, kind="combinatorial-auction", rule=rule, **keys)


def allocations(wanted, supply, demand):
    """Every feasible allocation, by allocation, bidder and good."""
    bundles = [bundle for bundle in itertools.product((0, 1), repeat=len(supply)) if sum(bundle) <= demand]
    every = np.array(list(itertools.product(*([b for b in bundles if (b <= row).all()] for row in wanted))))
    return every[(every.sum(axis=1) <= supply).all(axis=1)]


def best(values, supply, demand):
    return (allocations(values > 0, supply, demand) * values).sum(axis=(1, 2)).max()


@given(st.sampled_from(["first-price", "second-price"]), tables, supplies, demands, reserves, seeds)
def test_item_bidding_equals_clearing_again(rule, values, supply, demand, reserve, seed):
    game, replay = market(rule, values, supply, demand, reserve)
    values = np.array(values)
    wanted = [np.flatnonzero(row).tolist() for row in values]
    bundles = [sorted(itertools.combinations(row, min(demand, len(row))), key=lambda b: b[::-1]) for row in wanted]
    assert game.plan().actions == [len(row) * len(FRACTIONS) for row in bundles]

    def outcome(actions):
        gains, payments = np.zeros((2, len(values)))
        for good, units in enumerate(supply):
            bids = [
                row[good] * FRACTIONS[action % 4] if good in menu[action // 4] else None
                for row, menu, action in zip(values, bundles, actions, strict=True)
            ]
            chances, costs = sell_slots(rule.replace("second-price", "vcg"), [1] * units, bids, reserve=reserve)
            gains, payments = gains + chances * values[:, good], payments + costs
        return gains, payments

    assert check_against(replay, outcome, seed)["optimum"] == pytest.approx(best(values, supply, demand))


def walrasian(declared, supply, demand, reserve):
    """The best allocations, and each good's lowest price: what one more unit would add."""
    above = np.where((declared > 0) & (declared >= reserve - 1e-12), declared - reserve + 1e-13, 0)
    every = allocations(above > 0, supply, demand)
    welfare = (every * above).sum(axis=(1, 2))
    prices = [reserve + best(above, supply + extra, demand) - welfare.max() for extra in np.eye(len(supply))]
    return every[welfare > welfare.max() - 1e-10], np.array(prices)


@settings(max_examples=25)
@given(tables, supplies, demands, reserves, st.booleans(), seeds)
def test_walrasian_payoffs_equal_solving_again(values, supply, demand, reserve, generic, seed):
    random = np.random.default_rng(seed)
    values = np.array(values) * (random.uniform(0.5, 1, np.shape(values)) if generic else 1)
    _, replay = market("walrasian", values, supply, demand, reserve, seed=seed)
    actions = random.integers(4, size=len(values))
    payoffs, series = play(replay, actions)
    for seat, action in np.ndindex(len(values), 4):
        fractions = np.take(FRACTIONS, np.where(np.arange(len(values)) == seat, action, actions))
        optimal, prices = walrasian(values * fractions[:, None], supply, demand, reserve)
        assert abs(optimal[:, seat] @ (values[seat] - prices) - payoffs[seat, action]).min() < 1e-9
    assert payoffs[np.arange(len(values)), actions].sum() == pytest.approx(series["value"] - series["revenue"])
    assert series["optimum"] == pytest.approx(best(values, supply, demand))


@pytest.mark.parametrize("demand", [1, 2])
def test_walrasian_shortcuts_hold_in_a_larger_market_with_ties(demand):
    drawn = {"size": 30, "items": 4, "wants": 3, "values": {"uniform": [0.2, 1], "count": 5}, "fractions": FRACTIONS}
    _, replay = seated(kind="combinatorial-auction", rule="walrasian", demand=demand, supplies=4 * demand, **drawn)
    actions = np.random.default_rng(0).integers(4, size=30)
    payoffs, _ = play(replay, actions)
    for seat in range(6):
        changed = actions.copy()
        changed[seat] = 3 - actions[seat]
        again, series = play(replay, changed)
        assert again[seat] == pytest.approx(payoffs[seat], abs=1e-9)
        assert again[np.arange(30), changed].sum() == pytest.approx(series["value"] - series["revenue"])


def test_walrasian_ties_favour_nobody():
    wins = [play(market("walrasian", [[1], [1]], 1, 1, 0, seed=seed)[1], [2, 2])[0][0, 2] for seed in range(100)]
    assert 0.18 < np.mean(wins) < 0.32


@given(st.sampled_from(["first-price", "second-price", "walrasian"]), tables, supplies, demands, reserves, seeds)
def test_markets_are_smooth_against_any_allocation(rule, values, supply, demand, reserve, seed):
    game, replay = market(rule, values, supply, demand, reserve, fractions=4 + seed % 8)
    values = np.array(values)
    held = np.random.default_rng(seed).choice(allocations(values > 0, supply, demand))
    masks = [sum(bit << place for place, bit in enumerate(row[own > 0])) for row, own in zip(held, values, strict=True)]
    assert check_smoothness(game, replay, masks, seed) == pytest.approx(best(values, supply, demand))


def sell_units(rule, units, bids, values, reserve):
    """Average over every way of picking among the bids tied at the margin."""
    offers = sorted(((bid, seat) for seat, row in enumerate(bids) for bid in row if 0 < bid >= reserve), reverse=True)
    margin = offers[units - 1][0] if len(offers) >= units else -1
    sure, tied = [offer for offer in offers if offer[0] > margin], [offer for offer in offers if offer[0] == margin]
    draws = list(itertools.combinations(tied, min(units - len(sure), len(tied))))
    gains, payments = np.zeros((2, len(bids)))
    for draw, seat in itertools.product(draws, range(len(bids))):
        won = sum(owner == seat for _, owner in [*sure, *draw])
        rivals = [bid for bid, owner in offers if owner != seat] + [reserve] * units
        uniform = offers[units][0] if len(offers) > units else reserve
        paid = {"pay-as-bid": sum(bids[seat][:won]), "uniform": won * uniform, "vcg": sum(rivals[units - won : units])}
        gains[seat] += sum(values[seat][:won]) / len(draws)
        payments[seat] += paid[rule] / len(draws)
    return gains, payments


@settings(max_examples=50)
@given(unit_rules, falling, st.integers(1, 6), reserves, seeds)
def test_multi_unit_payoffs_equal_clearing_again(rule, values, units, reserve, seed):
    game, replay = seated(
        kind="multi-unit-auction", rule=rule, values=values, units=units, reserve=reserve, fractions=FRACTIONS
    )

    def outcome(actions):
        bids = [
            [exact(v * FRACTIONS[a % 4]) for v in row[: a // 4 + 1]] for row, a in zip(values, actions, strict=True)
        ]
        return sell_units(rule, units, bids, values, exact(reserve))

    splits = [split for split in itertools.product(range(4), repeat=len(values)) if sum(split) <= units]
    most = max(sum(sum(row[:count]) for row, count in zip(values, split, strict=True)) for split in splits)
    assert check_against(replay, outcome, seed)["optimum"] == pytest.approx(most)
    assert check_smoothness(game, replay, splits[seed % len(splits)], seed) == pytest.approx(most)
