"""Budgets, return targets, liquid welfare, and the default grids that they and reserves need."""

import numpy as np
import pytest
from scipy.optimize import linprog

import hedgerow as hr
from hedgerow.games.auctions import liquid

SALE = {"kind": "single-item-auction", "rule": "second-price"}
ADS = SALE | {"kind": "position-auction", "click_rates": [1], "values": [1, 1]}
ADS["scores"] = {"uniform": [1e-6, 1], "redraw": True}


def run(game, *players, **scenario):
    return hr.run({"game": game, "players": players, "rounds": 40_000, "warmup": 20_000} | scenario)


def planner(worths, owners, budgets, rates):
    """The best liquid welfare in all, by a linear program over each round's shares of each slot."""
    from scipy import sparse

    (rounds, seats), lives = worths.shape, len(budgets)
    round, seat, slot = np.indices((rounds, seats, len(rates))).reshape(3, -1)

    def sums(rows, weights):
        return sparse.csr_array((weights, (rows, np.arange(len(rows)))))

    ones, won = np.ones(len(slot)), sums(owners[round, seat], worths[round, seat] * rates[slot])
    limits = sparse.vstack([sums(round * seats + seat, ones), sums(round * len(rates) + slot, ones)])
    matrix = sparse.block_array([[limits, None], [-won, sparse.eye_array(lives)]])
    bounds = [(0, None)] * len(slot) + [(0, budget) for budget in budgets]
    upper = np.append(np.ones(limits.shape[0]), np.zeros(lives))
    return -linprog(np.append(0 * ones, -np.ones(lives)), matrix, upper, bounds=bounds).fun


@pytest.mark.parametrize("learner", ["pacing", "return-on-spend"])
@pytest.mark.parametrize("more", [{"participation": [0.5, 1]}, {"participation": [0.1, 1]}, {"throttling": True}])
def test_paced_bidders_spend_their_budget_however_often_they_take_part(learner, more):
    game = ADS | more | {"bids": 201, "budgets": [10, 1e9], "period": 1000}
    assert 0.0093 < run(game, learner, "pacing").data["player_spend"].values[0, 0] <= 0.01


def test_the_default_grid_has_the_reserves_of_the_game_and_its_events():
    game = SALE | {"rule": "first-price", "values": [1, 0.3], "reserve": 0.96}
    assert run(game).summary()["revenue"] == pytest.approx(0.96, abs=1e-3)
    assert run(game, events=[{"round": 9, "reserve": 0.52}]).summary()["revenue"] == pytest.approx(0.52, abs=2e-3)
    assert run(game | {"kind": "position-auction", "click_rates": [1], "scores": [1.3, 1]}).summary()[
        "revenue"
    ] == pytest.approx(0.96, abs=2e-3)
    tender = {"kind": "procurement-auction", "rule": "first-price", "costs": [0.1, 0.9], "buyer_value": 1}
    assert run(tender, events=[{"round": 9, "reserve": 0.43}]).summary()["revenue"] == pytest.approx(0.43, abs=2e-3)


@pytest.mark.parametrize(
    ("more", "revenue"), [({}, 2 / 3), ({"overbidding": True}, 2 / 3), ({"overbidding": False}, 1 / 3)]
)
def test_value_maximisers_spend_all_the_value_that_they_win_unless_forbidden(more, revenue):
    assert run(ADS | more, "return-on-spend").summary()["revenue"] == pytest.approx(revenue, rel=0.02)


def test_others_do_not_overbid_beside_a_value_maximiser():
    players = run(ADS, "return-on-spend", "default", rounds=10, warmup=0).summary()["players"]
    assert len(players[0]["average_strategy"]) > len(players[1]["average_strategy"]) == 21


def test_default_grids_reach_above_the_values_with_overbidding():
    units = {"kind": "multi-unit-auction", "rule": "vcg", "units": 1, "values": [[1], [0.5]]}
    assert [hr.load_game(game | {"overbidding": True}).grid[-1] for game in (ADS, units)] == [2, 2]


@pytest.mark.parametrize("more", [{}, {"budgets": 1e6, "period": 1000}])
def test_liquid_welfare_is_what_a_target_lets_a_bidder_pay(more):
    found = run(SALE | {"values": [1, 0.8]} | more, {"learner": "return-on-spend", "target": 2}).summary()
    assert found["liquid_optimum"] == 0.5
    assert found["liquid_welfare"] == pytest.approx(found["value"] / 2)


def test_the_ratio_under_budgets_compares_liquid_welfare():
    found = run(SALE | {"values": [1, 0.5], "budgets": [200, 1e6], "period": 1000}, "pacing", runs=2).summary()
    assert (found["liquid_optimum"], found["liquid_optimum_is"]) == (pytest.approx(0.6), "exact")
    assert found["ratio"] == pytest.approx(0.6 / found["liquid_welfare"])


def test_the_liquid_optimum_with_participation():
    # The first bidder wins 0.2 of the rounds, all while the second is away, and the second the half that it attends.
    game = SALE | {"values": [1, 0.5], "budgets": [200, 1e6], "period": 1000, "participation": [1, 0.5]}
    found = run(game, "pacing", rounds=200_000).summary()
    assert (found["liquid_optimum"], found["liquid_optimum_is"]) == (pytest.approx(0.45, rel=0.01), "bound")


@pytest.mark.parametrize("seed", range(20))
def test_the_steady_optimum_equals_a_linear_program(seed):
    random = np.random.default_rng(seed)
    worths, budgets, rates = random.random(7), random.random(7) ** 2, np.sort(random.random(1 + seed % 4))[::-1]
    best = planner(worths[None], np.arange(7)[None], budgets, rates)
    assert liquid.steady_optimum(worths, budgets, np.append(rates, 0)) == pytest.approx(best)


@pytest.mark.parametrize(
    ("turnover", "scale", "last_rounds", "slack"),
    [(0, 0.3, [399], 0.01), (0.02, 0.3, [399], 0.02), (0, 0.1, [399], 0.02), (0.005, 0.3, [149, 299, 399], 0.06)],
)
def test_the_bound_lies_just_above_a_linear_program(turnover, scale, last_rounds, slack):
    random, rates = np.random.default_rng(1), np.array([1, 0.5, 0])
    arrives = random.random((400, 5)) < turnover
    arrives[0] = True
    owners = arrives.T.cumsum().reshape(5, -1).T - 1
    values, limits = random.random(owners.max() + 1), scale * random.random(5)
    worths = values[owners] * random.random((400, 5)) * (random.random((400, 5)) < 0.7)
    windows = liquid.new_windows(1, 5, 2, 0, last_rounds)
    for round in range(400):
        windows.seated[0, arrives[round]] = -1
        for seat in range(5):
            liquid.note_bidder(windows, 0, seat, round, worths[round, seat], limits[seat])
        liquid.end_round(windows, 0, round, rates, limits)
    best = planner(worths, owners, np.bincount(owners.ravel(), np.tile(limits, 400)), rates)
    assert 1 - 1e-9 <= windows.bounds[0] / best <= 1 + slack


@pytest.mark.parametrize("turnover", [1, 0.01])
def test_the_bound_carries_on_through_many_windows(turnover):
    game = SALE | {"values": [1, 0.5], "budgets": [200, 1e6], "period": 1000}
    found = run(game, "pacing", rounds=100_000, population={"turnover": turnover}).summary()
    assert 0.6 - 1e-9 <= found["liquid_optimum"] <= 0.62
