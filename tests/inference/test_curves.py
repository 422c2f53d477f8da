from fractions import Fraction

import numpy as np
import polars as pl
import pytest
from inference_reference import exact, replay, tied_log
from scipy import integrate

import hedgerow as hr
from hedgerow.games.auctions.inference.ordering import order_within

HAIR = Fraction(1, 10**13)
RATES = [[1.0], [1.0, 0.6, 0.35], [1.0, 0.5, 0.5, 0.25, 0.125, 0.0]]
FORMS = [(), ("score",), ("score", "quality", "weight"), ("score", "value_scale"), ("score", "limit")]
RULES = pytest.mark.parametrize("rule", ["gfp", "gsp", "vcg"])


def procurement_log(seed, *columns):
    return tied_log(seed, *columns).with_columns(reserve=0.7 - pl.col("reserve"))


@RULES
@pytest.mark.parametrize("columns", FORMS)
def test_curves_equal_literal_replay(rule, columns):
    for seed in range(9):
        log, rates = tied_log(seed, *columns), RATES[seed % 3]
        answer = hr.infer(log, rule, rates, bootstrap=0)
        for entry in answer.summary()["bidders"]:
            name = entry["bidder"]
            assert (entry["clicks"], entry["payment"]) == pytest.approx(replay(rule, rates, log, name), abs=1e-12)
        curve = answer.curve("a")
        literal = [replay(rule, rates, log, "a", exact(bid) + at % 2 * HAIR) for at, bid in enumerate(curve.bids)]
        np.testing.assert_allclose(np.column_stack(curve[1:]), literal, atol=1e-11)
        # Nothing happens between the listed bids.
        before = [replay(rule, rates, log, "a", exact(bid) - HAIR)[0] for bid in [*curve.bids[::2], 99]]
        np.testing.assert_allclose(before, [0, *curve.clicks[1::2]], atol=1e-11)


@RULES
def test_a_tick_keeps_curves_on_its_multiples(rule):
    for seed in range(12):
        log, rates = tied_log(seed, *FORMS[1 + 3 * (seed % 2)]), RATES[seed % 3]
        curve = hr.infer(log, rule, rates, tick=0.1, bootstrap=0).curve("a")
        ticks = np.round(curve.bids * 10)
        np.testing.assert_allclose(curve.bids, ticks / 10)
        for tick in range(int(ticks[0]), 20):
            clicks, paid = replay(rule, rates, log, "a", Fraction(tick, 10))
            at = np.searchsorted(ticks, tick, side="right") - 1
            listed = curve.clicks[at] * tick / 10 if rule == "gfp" else curve.payments[at]
            assert (curve.clicks[at], listed) == pytest.approx((clicks, paid), abs=1e-12)


def literal_regret(rule, rates, log, bids, procurement=False):
    """Functions of the value: the best constant bid's utility in each context, summed, and what was earned."""
    sign, contexts = -1 if procurement else 1, log["context"].unique() if "context" in log else [None]
    outcomes = [
        np.array([(0, 0), *(replay(rule, rates, log, "a", bid, context, procurement) for bid in bids)])
        for context in contexts
    ]
    clicks, paid = replay(rule, rates, log, "a", procurement=procurement)

    def best(values):
        return sum((sign * (np.multiply.outer(values, each[:, 0]) - each[:, 1])).max(axis=-1) for each in outcomes)

    return best, lambda values: sign * (values * clicks - paid)


def thresholds(log):
    """Every bid at which anything could change, by trying all scores against all weights and scales."""
    scores = log["bid"] * log["score"] if "score" in log else log["bid"]
    levels = {*map(exact, [*scores, *log["reserve"], 0.3, 0.45])}
    divisors = [Fraction(1, 2), 1, 2, 3, 6] if "score" in log else [1, 2]
    return [
        level / each + hair for level in levels for each in divisors for hair in (-HAIR, 0, HAIR) if level or hair >= 0
    ]


@RULES
@pytest.mark.parametrize("columns", [("score", "weight"), ("context",), ("limit", "value_scale")])
def test_sets_and_estimates_equal_a_search_over_values(rule, columns):
    values = np.linspace(0, 3, 6001)
    for seed in range(3):
        log, rates = tied_log(seed, *columns, auctions=8), RATES[1 + seed % 2]
        answer = hr.infer(log, rule, rates, value_range=(0, 3), rationality=20, bootstrap=0)
        entry, found = answer.summary()["bidders"][0], answer.rationalizable_set("a")
        best, earned = literal_regret(rule, rates, log, thresholds(log))
        regrets = best(values) - earned(values)
        np.testing.assert_allclose(found.regret(values), regrets, atol=1e-9)
        assert entry["regret"] <= regrets.min() + 1e-9
        for end, step in (("low", -1e-5), ("high", 1e-5)):
            assert best(entry[end]) - earned(entry[end]) == pytest.approx(entry["regret"], abs=1e-9)
            assert found.regret(entry[end] + step) > entry["regret"] + 1e-9
        inside = values[regrets <= entry["regret"] + 0.02]
        assert found.values_within(entry["regret"] + 0.02) == pytest.approx(inside[[0, -1]], abs=1e-3)
        assert found.values_within(entry["regret"] - 0.01) is None
        near = values[regrets <= entry["regret"] + abs(entry["regret"]) + 1e-9]
        assert ((entry["plausible"][0] - 1e-6 <= near) & (near <= entry["plausible"][1] + 1e-6)).all()
        weights = np.exp(-20 * regrets)
        mean = integrate.trapezoid(values * weights) / integrate.trapezoid(weights)
        assert entry["quantal_value"] == pytest.approx(mean, rel=1e-4)
        usable = best(values) > 1e-7
        ratios = regrets[usable] / best(values)[usable]
        if entry["multiplicative_regret"] is None:
            assert ratios.min() < -1
        else:
            assert ratios.min() - 0.01 <= entry["multiplicative_regret"] <= ratios.min() + 1e-6
        if (value := entry["multiplicative_value"]) and entry["multiplicative_regret"] is not None:
            assert 1 - earned(value) / best(value) == pytest.approx(entry["multiplicative_regret"], abs=1e-8)


@pytest.mark.parametrize("rule", ["gfp", "gsp"])
@pytest.mark.parametrize("columns", [(), ("limit", "value_scale", "context")])
def test_procurement_equals_literal_replay_with_the_lowest_bid_winning(rule, columns):
    costs = np.linspace(0, 0.35, 71)
    for seed in range(6):
        log = procurement_log(seed, *columns)
        names = {} if columns else {"value_scale": ""}
        answer = hr.infer(log, rule, [1], procurement=True, columns=names, bootstrap=0)
        entry = answer.summary()["bidders"][0]
        assert (entry["clicks"], entry["payment"]) == pytest.approx(replay(rule, [1], log, "a", procurement=True))
        best, earned = literal_regret(rule, [1], log, thresholds(log), procurement=True)
        np.testing.assert_allclose(answer.rationalizable_set("a").regret(costs), best(costs) - earned(costs), atol=1e-9)


def test_a_tie_can_be_the_best_bid():
    # A bid of exactly 0.2 meets the second reserve, yet takes the dear top slot of the first only half the time.
    log = pl.DataFrame(
        {"auction": [1, 1, 2], "bidder": ["a", "b", "a"], "bid": [0.2, 0.2, 0.2], "reserve": [0.0, 0.0, 0.2]}
    )
    found = hr.infer(log, "gsp", [1, 0.9]).rationalizable_set("a")
    # At a value of 1: tying earns (0.85 + 0.8) / 2, outbidding (0.8 + 0.8) / 2 and underbidding 0.9 / 2.
    assert found.regret(1.0) == pytest.approx(0, abs=1e-12)


@RULES
def test_a_long_logs_set_is_that_of_its_whole_curve(rule):
    random, values = np.random.default_rng(0), np.linspace(0, 2, 41)
    bids = np.where(random.random(8000) < 0.1, random.integers(5, size=8000) / 4, random.random(8000))
    log = pl.DataFrame({"auction": np.arange(8000) // 4, "bidder": list("abcd") * 2000, "bid": bids})
    answer = hr.infer(log, rule, RATES[1], 0.05, bootstrap=0)
    entry, curve = answer.summary()["bidders"][0], answer.curve("a")
    best = (np.outer(values, curve.clicks) - curve.payments).max(axis=1, initial=0)
    regrets = best - values * entry["clicks"] + entry["payment"]
    np.testing.assert_allclose(answer.rationalizable_set("a").regret(values), regrets, atol=1e-11)


def test_numbers_that_differ_only_in_their_last_bits_are_sorted():
    random = np.random.default_rng(0)
    numbers = np.concatenate([1e9 + random.permutation(70_000) / 100, random.random(70_000)])
    order = order_within(np.column_stack([numbers, numbers]), np.array([0, 70_000, 140_000]))
    assert order.tolist() == [*np.argsort(numbers[:70_000]), *70_000 + np.argsort(numbers[70_000:])]
