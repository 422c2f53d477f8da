import itertools

import numpy as np
import pytest
import xarray as xr
from engine_reference import external_and_adaptive, hedge_self_play, lifetimes, logged

import hedgerow as hr
from hedgerow.engine import playing


def matrix(shape, seed=0):
    return {"kind": "matrix", "payoffs": np.random.default_rng(seed).normal(size=(len(shape), *shape))}


CROWD = {
    "kind": "congestion",
    "size": 9000,
    "costs": [[0.1 * link, 1e-3, 1e-7] for link in range(7)],
    "types": [{"strategies": [[0], [1, 2], [3]]}, {"strategies": [[one] for one in range(7)], "weight": 0.7}],
}


@pytest.mark.parametrize("shape", [(2, 5), (9, 3), (2, 3, 4), (5, 1, 2, 6), (7,)])
@pytest.mark.parametrize(("warmup", "runs"), [(0, 1), (25, 40)])
def test_hedge_with_expected_payoffs_matches_numpy(shape, warmup, runs):
    game = matrix(shape)
    settings = {"rounds": 120, "warmup": warmup, "runs": runs, "feedback": "expected"}
    summary = hr.simulate(game, hr.learners.Hedge(learning_rate=0.3), **settings).summary()
    welfare = 0
    for player, (played, paid) in zip(summary["players"], hedge_self_play(game["payoffs"], 120, 0.3), strict=True):
        played, paid = played[warmup:], paid[warmup:]
        earned = (played * paid).sum(axis=1)
        regrets = np.array(external_and_adaptive(paid - earned[:, None])) / len(paid)
        welfare += earned.mean()
        assert player["average_strategy"] == pytest.approx(played.mean(axis=0), abs=1e-9)
        assert player["final_strategy"] == pytest.approx(played[-1], abs=1e-9)
        assert player["payoff"] == pytest.approx(earned.mean(), abs=1e-9)
        assert [player["regret"]["external"], player["regret"]["adaptive"]] == pytest.approx(regrets, abs=1e-9)
    assert summary["value"] == pytest.approx(welfare, abs=1e-9)
    assert summary["optimum"] == game["payoffs"].sum(axis=0).max()


def test_start_is_hedges_prior():
    game, starts = matrix((2, 3)), [[0.2, 0.8], [0.5, 0.1, 0.4]]
    players = [{"learner": "hedge", "learning_rate": 0.1, "start": start} for start in starts]
    strategy = hr.simulate(game, players, rounds=30, feedback="expected").data["strategy"].values
    for seat, (played, _) in enumerate(hedge_self_play(game["payoffs"], 30, 0.1, starts)):
        np.testing.assert_allclose(strategy[:, seat, : played.shape[1]], played, atol=1e-12)


def test_sampled_payoffs_come_from_the_others_actions():
    game = matrix((2, 5, 3))
    result, log = logged(game, rounds=40)
    welfare = []
    for _, players in itertools.groupby(log, lambda me: me.round):
        players = list(players)
        profile = [me.action for me in players]
        for seat, me in enumerate(players):
            line = game["payoffs"][seat][*profile[:seat], :, *profile[seat + 1 :]]
            assert me.payoffs[me.available].tolist() == line.tolist()
            assert me.earned == line[me.action]
        welfare.append(sum(me.earned for me in players))
    np.testing.assert_allclose(result.data["value"].values[0], welfare)


def test_actions_are_sampled_independently_with_their_probabilities():
    first, second = [0.1, 0.0, 0.6, 0.05, 0.25], [0.7, 0.3]
    payoffs = np.zeros((2, 5, 2))
    payoffs[0, 2, 1] = payoffs[1, 4, 0] = 1
    players = [{"learner": "schedule", "phases": [{"play": play}]} for play in (first, second)]
    summary = hr.simulate({"kind": "matrix", "payoffs": payoffs}, players, rounds=2000, runs=200).summary()
    assert [player["payoff"] for player in summary["players"]] == pytest.approx([0.18, 0.175], abs=0.002)
    assert summary["standard_error"]["value"] == pytest.approx((0.355 * 0.645 / 400_000) ** 0.5, rel=0.15)


@pytest.mark.parametrize(("feedback", "warmup"), [("full", 0), ("full", 17), ("expected", 9)])
def test_regret_is_summed_over_lifetimes(feedback, warmup):
    result, log = logged(CROWD | {"size": 9}, rounds=60, warmup=warmup, turnover=0.1, feedback=feedback)
    lives = lifetimes(log, warmup)
    regrets = [external_and_adaptive(np.array([me.payoffs[me.available] - me.earned for me in life])) for life in lives]
    summary = result.summary()
    assert list(summary["regret"].values()) == pytest.approx(np.sum(regrets, axis=0) / (9 * (60 - warmup)))
    assert summary["replacements"] == sum(me.age == 0 and me.round >= max(warmup, 1) for me in log) > 20


def test_bandit_players_see_no_payoffs_but_are_metered_on_all():
    game, players = matrix((3, 4)), {"learner": "exp3-ix"}
    full, bandit = (hr.simulate(game, players, feedback=mode).summary() for mode in ("full", "bandit"))
    assert bandit["regret"] == full["regret"]
    assert bandit["regret"]["adaptive"] > 0


def test_turnover_replaces_the_stated_share():
    summary = hr.simulate(CROWD, rounds=51, turnover=0.02).summary()
    assert summary["replacements"] == pytest.approx(9000 * 50 * 0.02, rel=0.035)
    assert hr.simulate(matrix((2, 2)), rounds=10, turnover=1).summary()["players"][0]["average_strategy"] == [0.5, 0.5]


MIXED = [{"share": 0.5}, {"learner": "hedge", "share": 0.3}, {"learner": "exp3-ix", "share": 0.2}]
SCENARIOS = [
    {"game": CROWD, "players": MIXED, "rounds": 30, "warmup": 10, "population": {"turnover": 0.05}},
    {"game": matrix((3, 6)), "rounds": 50, "runs": 101, "population": {"turnover": 0.05}},
    {"game": matrix((600, 600)), "rounds": 20, "feedback": "expected"},
]


@pytest.mark.parametrize("scenario", SCENARIOS)
def test_numbers_depend_on_neither_threads_nor_chunks(scenario, monkeypatch):
    one = hr.run(scenario, threads=1).data
    xr.testing.assert_identical(one, hr.run(scenario, threads=2).data)
    monkeypatch.setattr(playing, "_SECONDS_BETWEEN_RETURNS", 0.0)
    monkeypatch.setattr(playing, "_FIRST_WORK", 0)
    xr.testing.assert_identical(one, hr.run(scenario, threads=3).data)


def test_each_run_and_seed_has_its_own_randomness():
    def values(**settings):
        return hr.simulate(matrix((3, 3)), rounds=50, bins=50, **settings).data["value"].values

    many = values(runs=70, seed=3)
    np.testing.assert_allclose(values(seed=3)[0], many[0])
    assert len({row.tobytes() for row in (*many, *values(runs=70, seed=4))}) == 140


def test_warmup_and_bins_leave_play_unchanged():
    first, second = (
        hr.simulate(CROWD, rounds=40, turnover=0.1, **settings).data["value"].values[0, -1]
        for settings in ({}, {"warmup": 13, "bins": 3})
    )
    assert first == second


@pytest.mark.parametrize("feedback", ["full", "expected"])
@pytest.mark.parametrize(("scale", "shift"), [(1e-12, 0), (1e20, 0), (1, -10), (0.1, 0.7)])
@pytest.mark.parametrize(
    "payoffs", [matrix((3, 4))["payoffs"], np.array([[[0, -1, 1], [1, 0, -1], [-1, 1, 0]]]) * [[[1]], [[-1]]]]
)
def test_default_play_ignores_shift_and_scale(payoffs, scale, shift, feedback):
    plain, moved = (
        hr.simulate({"kind": "matrix", "payoffs": table}, rounds=150, feedback=feedback).data["strategy"].values
        for table in (payoffs, payoffs * scale + shift)
    )
    np.testing.assert_allclose(moved, plain, atol=1e-8)


@pytest.mark.parametrize("learner", ["default", "hedge", "fixed-share", "regret-matching", "regret-matching-plus"])
def test_four_at_a_time_plays_as_one_at_a_time(learner):
    alone, together = (
        hr.simulate(matrix((5, 3)), learner, rounds=60, feedback="expected", runs=runs).data["strategy"].values
        for runs in (1, 64)
    )
    np.testing.assert_allclose(together, alone, atol=1e-10)


def test_default_learner_follows_a_best_action_that_moves():
    script = {"learner": "schedule", "phases": [{"share": 0.2, "play": play} for play in np.eye(5).tolist()]}
    game = {"kind": "matrix", "payoffs": [np.eye(5), np.zeros((5, 5))]}
    default, hedge = (
        hr.simulate(game, [learner, script], rounds=50_000).summary()["players"][0]["payoff"]
        for learner in ("default", "hedge")
    )
    assert default > 0.95
    assert hedge < 0.3


def test_prisoners_defect():
    payoffs = np.array([[3, 0], [5, 1]])
    summary = hr.simulate({"kind": "matrix", "payoffs": [payoffs, payoffs.T]}, warmup=500).summary()
    assert [player["average_strategy"][1] for player in summary["players"]] == pytest.approx([1, 1], abs=1e-3)
    assert summary["ratio"] == pytest.approx(3, rel=0.01)


def test_seats_are_shared_out_by_count_and_share():
    players = [{"learner": "hedge", "count": 2}, {"share": 0.5}, {"learner": "regret-matching"}]
    summary = hr.simulate(CROWD | {"size": 10}, players, rounds=2).summary()
    assert [player["learner"] for player in summary["players"]] == ["hedge"] * 2 + ["default"] * 5 + [
        "regret-matching"
    ] * 3


def test_an_optimum_that_is_positive_by_rounding_alone_gives_no_ratio():
    payoffs = np.multiply.outer([0.1, 0.2, -0.3], np.ones((2, 2, 2)))
    summary = hr.simulate({"kind": "matrix", "payoffs": payoffs}, rounds=5).summary()
    assert (summary["optimum"], summary["ratio"]) == (0, None)
