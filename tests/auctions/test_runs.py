"""Whole runs, against theory."""

import numpy as np
import pytest

import hedgerow as hr
from hedgerow.engine.replay import Replay

UNIFORM = {"uniform": [0, 1], "count": 11, "redraw": True}


def sale(**more):
    return {"kind": "single-item-auction", "rule": "second-price", "size": 2, "values": UNIFORM} | more


def summary(game, **scenario):
    return hr.run({"game": game, **scenario}).summary()


@pytest.mark.parametrize("rule", ["first-price", "second-price"])
def test_learners_find_revenue_equivalence(rule):
    game = sale(rule=rule, bids=41, values=UNIFORM | {"count": 21})
    found = summary(game, rounds=200_000, warmup=100_000)
    assert found["value"] > 0.99 * found["optimum"]
    assert found["revenue"] == pytest.approx(1 / 3, abs=0.02)


def test_a_matching_market_keeps_most_of_a_changing_optimum():
    found = hr.run("matching-market").summary()
    assert found["value"] >= 0.75 * found["optimum"] and "optimum_sampled_rounds" not in found


def test_a_sampled_optimum_equals_an_assignment_solver():
    from scipy.optimize import linear_sum_assignment

    values = np.random.default_rng(0).random((70, 40))
    found = summary({"kind": "unit-demand-auction", "rule": "gsp", "values": values, "bids": 3}, rounds=2)
    assert found["optimum"] == pytest.approx(values[linear_sum_assignment(values, maximize=True)].sum())


def test_events_move_the_reserve_and_the_rule():
    events = [{"round": 10, "reserve": 0.3}, {"round": 20, "rule": "first-price"}, {"round": 30, "reserve": 0.6}]
    game = sale(size=1, values=[1], bids=[0.5])
    revenue = hr.run({"game": game, "rounds": 40, "events": events}).data["revenue"].values[0]
    assert revenue == pytest.approx(np.repeat([0, 0.3, 0.5, 0], 10))


def test_newcomers_bring_values_and_menus_of_their_own():
    population = {"turnover": 0.002, "newcomers": [2.0]}
    found = summary(sale(values=[0.1, 0.1], bids=[0, 1, 1.5]), rounds=15_000, warmup=10_000, population=population)
    assert found["optimum"] == 2 and found["players"][0]["average_strategy"][2] > 0.9


@pytest.mark.parametrize("more", [{}, {"kind": "unit-demand-auction", "items": 3, "wants": 2}])
def test_nobody_overbids_while_values_drift(more):
    game = sale(rule="first-price", size=3, values={"uniform": [0.05, 1], "drift": 0.5}, bids=[0.3, 0.9]) | more
    data = hr.run({"game": game, "rounds": 3000, "population": {"drift": 0.3}}).data
    values, bids = data["bid_value"].values[0], data["bid_mean"].values[0]
    assert (bids <= values + 1e-9).all() and (values > 0).sum() > 40
    assert bids[values < 0.89].max() == pytest.approx(0.3) and bids.max() > 0.3


def test_newcomers_do_not_copy_bidders_who_want_other_items():
    game = {"kind": "unit-demand-auction", "rule": "first-price", "values": np.eye(4) + np.eye(4)[[1, 2, 3, 0]] / 2}
    fresh, copying = (
        summary(game, population={"turnover": 0.02, "newcomers_start": start})["value"] for start in ("fresh", "copy")
    )
    assert copying == pytest.approx(fresh, rel=0.02)


def test_a_copied_bid_stays_the_same_bid_on_the_same_item():
    # All want item 1 most, and there is enough of it. They differ only in how many bids item 0 allows them.
    game = {"kind": "unit-demand-auction", "rule": "first-price", "values": [[0.25, 1]] * 4, "supplies": 9, "bids": 21}
    population = {"turnover": 0.01, "newcomers_start": "copy", "newcomers": lambda at: [at.random.random() / 2, 1]}
    found = summary(game, rounds=3000, warmup=1000, population=population)
    assert found["value"] > 0.99 * 4 and found["revenue"] < 0.01


@pytest.mark.parametrize(
    "market",
    [
        {"kind": "multi-unit-auction", "units": 3, "demand": 3},
        {"kind": "combinatorial-auction", "items": 3, "demand": 2},
    ],
)
def test_drawn_bidders_keep_the_planned_menu_when_some_values_are_zero(market):
    game = hr.load_game(market | {"rule": "first-price", "size": 20, "values": {"choice": [0, 0.5, 1]}})
    replay = Replay(game)
    assert (replay.available.sum(axis=2) == replay.plan.actions).all()
    given = hr.simulate(game, rounds=3, turnover=1, newcomers=[[1, 0, 0]]).summary()["players"][0]["final_strategy"]
    assert np.count_nonzero(given) == replay.plan.actions


@pytest.mark.parametrize("throttling", [False, True])
def test_a_hard_budget_is_never_passed_and_throttling_spreads_it(throttling):
    game = sale(rule="first-price", size=1, values=[1], bids=[0.5], budgets=100, period=1000, throttling=throttling)
    result = hr.run({"game": game, "rounds": 4000, "bins": 8})
    spent = np.cumsum((result.data["revenue"] * result.data["bin_rounds"]).values[0])
    halves = np.diff(spent[result.data["time"].values % 500 == 0], prepend=0).reshape(4, 2)
    assert halves.sum(axis=1) == pytest.approx(100, abs=1) and halves.sum(axis=1).max() <= 100 + 1e-9
    assert halves[:, 0] == pytest.approx(50 if throttling else 100, abs=12 * throttling)
    assert result.summary()["liquid_welfare"] == pytest.approx(0.1)


@pytest.mark.parametrize(
    ("rule", "bidder", "limits", "gain", "spend"),
    [
        # Against a uniform rival, bidding b wins a share b of the auctions, for b^2 / 2 at the second price.
        ("second-price", {"learner": "pacing"}, {"budgets": [80, 1e9], "period": 1000}, 0.4, 0.08),
        ("first-price", {"learner": "pacing"}, {"budgets": [90, 1e9], "period": 1000}, 0.3, 0.09),
        ("first-price", {"learner": "pacing"}, {}, 0.5, 0.25),
        ("second-price", {"learner": "return-on-spend", "target": 4}, {}, 0.5, 0.125),
        ("first-price", {"learner": "return-on-spend", "target": 2.5}, {}, 0.4, 0.16),
        ("second-price", {"learner": "return-on-spend"}, {"budgets": [80, 1e9], "period": 1000}, 0.4, 0.08),
    ],
)
def test_autobidders_reach_their_constrained_optimum(rule, bidder, limits, gain, spend):
    rival = {"learner": "schedule", "phases": [{"play": [1 / 101] * 101}]}
    game = sale(rule=rule, values=[1, 1], bids=101, **limits)
    data = hr.run({"game": game, "players": [bidder, rival], "rounds": 100_000, "warmup": 50_000}).data
    assert data["player_gain"].values[0, 0] == pytest.approx(gain, rel=0.05)
    assert data["player_spend"].values[0, 0] == pytest.approx(spend, rel=0.05)


def test_the_report_shows_bids_prices_and_spending(tmp_path):
    hr.run("ad-budgets").report(tmp_path / "page.html")
    page = (tmp_path / "page.html").read_text(encoding="utf-8")
    assert all(title in page for title in ("Revenue and welfare", "Bids against values", "Price per click", "Liquid"))
