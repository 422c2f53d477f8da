import json

import numpy as np
import polars as pl
import pytest

import hedgerow as hr
from hedgerow.cli import main
from hedgerow.games.auctions.inference.claims import ad_market, direct_change, inferred_from, relative_errors

SLOTS = {"kind": "position-auction", "click_rates": [1, 0.6], "reserve": 0.1, "values": [0.4, 0.6, 0.8, 1.0]}
NOISE = {"choice": [0.5, 1, 1.5], "redraw": True}


def played(tmp_path, game, **settings):
    result = hr.simulate(game, "hedge", measure="bid-log", **{"rounds": 600} | settings)
    result.write_log(path := tmp_path / "bids.csv")
    options = {"click_rates": game.get("click_rates"), "procurement": game["kind"] == "procurement-auction"}
    return result.summary(), hr.infer(path, game["rule"], bootstrap=0, **options), pl.read_csv(path)


@pytest.mark.parametrize(
    "game",
    [
        SLOTS | {"rule": "gsp"},
        SLOTS | {"rule": "gfp", "scores": NOISE, "participation": 0.7},
        SLOTS | {"rule": "vcg", "scores": [1, 2, 1, 0.5], "qualities": NOISE},
        {"kind": "single-item-auction", "rule": "second-price", "values": [0.9, 1, 1]},
        {"kind": "procurement-auction", "rule": "second-price", "values": [0.2, 0.3, 0.5], "reserve": 0.9},
        {
            "kind": "procurement-auction",
            "rule": "first-price",
            "values": [0.2, 0.3],
            "reserve": 1,
            "participation": 0.5,
        },
    ],
)
def test_a_simulated_log_passes_the_audit_and_has_the_runs_revenue(tmp_path, game):
    summary, answer, log = played(tmp_path, game, warmup=100, runs=2, turnover=0.01)
    assert answer.summary()["audit"]["mismatches"] == 0
    revenue = sum(entry["payment"] * entry["auctions"] for entry in answer.bidders) / 1000
    assert revenue == pytest.approx(summary["revenue"], rel=1e-9)
    assert log.drop_nulls("slot").select("auction", "slot").is_unique().all()
    if "participation" not in game:
        assert len(answer.bidders) == pytest.approx(2 * (summary["size"] + summary["replacements"]), abs=1)


def test_tied_bidders_share_the_logged_slots(tmp_path):
    log = played(tmp_path, {"kind": "single-item-auction", "rule": "first-price", "values": [1, 1, 1], "bids": [0.5]})[
        2
    ]
    assert log.drop_nulls("slot")["bidder"].value_counts()["count"].to_list() == pytest.approx([200] * 3, abs=45)


def test_a_simulated_budget_is_flagged(tmp_path):
    answer = played(tmp_path, SLOTS | {"rule": "gsp", "budgets": [99, 99, 99, 5], "period": 100})[1]
    assert ["budget-exhausted" in entry["flags"] for entry in answer.bidders] == [False, False, False, True]


def test_bidders_who_sit_out_leave_the_optimum_to_the_others():
    game = {"kind": "single-item-auction", "rule": "second-price", "values": [0.5, 1], "participation": [1, 0.25]}
    assert hr.simulate(game, "hedge", rounds=8000).summary()["optimum"] == pytest.approx(0.625, abs=0.01)


@pytest.mark.parametrize(
    ("learner", "rule", "most"), [("hedge", "gsp", 0.02), ("hedge", "gfp", 0.04), ("exp3", "gfp", 0.04)]
)
def test_learners_values_are_recovered(learner, rule, most):
    answers = [inferred_from(ad_market(rule, learner, seed), bootstrap=0) for seed in range(3)]
    assert np.median(list(map(relative_errors, answers))) < most


def test_bidders_who_settle_on_a_step_get_values_that_allow_for_it():
    answer = inferred_from(ad_market("gsp", "default", 100, overbidding=False), bootstrap=0)
    assert all(entry["plausible"][0] < entry["true_value"] < entry["plausible"][1] for entry in answer.bidders)
    game, highest = answer.scenario()["game"], answer.log.column("bid").reshape(-1, 6).max(axis=0)
    assert not game["overbidding"]
    assert (game["values"] >= highest).all()


def test_one_large_bidder_leaves_the_others_a_fine_grid_and_their_caution():
    market = ad_market("gsp", "hedge", 1, overbidding=False, rounds=5000)
    market["game"] |= {"bids": {"count": 801, "high": 16}, "values": [16, 1, 0.8, 0.7, 0.5, 0.4]}
    answer = inferred_from(market, bootstrap=0)
    game = hr.load_game(answer.scenario()["game"])
    assert np.diff(game.grid[game.grid < 1]).max() < 0.06
    assert (answer.bidders[0]["status"], game.overbidding) == ("always-wins", False)


def test_bidders_who_seldom_take_part_get_enough_rounds_to_learn():
    random, auctions = np.random.default_rng(0), np.repeat(np.arange(20_000), 2)
    bidders = (random.integers(100, size=(20_000, 1)) + np.array([0, 100])).ravel()
    log = pl.DataFrame({"auction": auctions, "bidder": bidders, "bid": random.uniform(0.5, 1, 40_000)})
    assert hr.infer(log, "first-price", bootstrap=0).scenario()["rounds"] >= 20_000


@pytest.mark.parametrize(
    ("column", "cells", "key", "lacks"),
    [
        ("context", np.arange(200) // 100, "queries", None),
        ("budget", np.full(200, 400.0), "budgets", None),
        ("budget", np.full(200, 30.0), None, "budgets"),
        ("pacing_multiplier", np.full(200, 0.5), "budgets", None),
        ("limit", np.full(200, 0.9), None, "limits"),
    ],
)
def test_a_scenario_keeps_what_shaped_the_bids_or_says_that_it_does_not(column, cells, key, lacks):
    rows = {"auction": np.arange(200) // 2, "bidder": ["a", "b"] * 100, "bid": [0.7, 0.69, 0.69, 0.7] * 50}
    answer = hr.infer(pl.DataFrame(rows | {column: cells}), "first-price", bootstrap=0)
    scenario, options = answer.scenario(), {"rule": "vcg", "learners": "hedge", "turnover": 0}
    assert scenario.get("log") == (lacks and {"lacks": [lacks]})
    assert lacks or key in scenario["game"]
    hr.load_game(scenario["game"])
    if lacks:
        assert lacks in hr.what_if(scenario, **options).summary()["proposals"][0]["reason"]


def test_the_fitted_market_has_the_logs_scores_attendance_and_turnover(tmp_path):
    game = SLOTS | {"rule": "gsp", "scores": NOISE, "score_factors": [2, 1, 1, 0.8], "participation": [1, 0.5, 1, 0.8]}
    fitted = played(tmp_path, game, rounds=6000)[1].scenario()
    for key in ("values", "score_factors", "participation"):
        assert fitted["game"][key] == pytest.approx(game[key], rel=0.1)
    noise = fitted["game"]["scores"]
    assert np.cov(noise["choice"], aweights=noise["weights"]) == pytest.approx(np.var(NOISE["choice"]), rel=0.05)
    assert (fitted["population"]["turnover"], fitted["game"]["bids"]["step"]) == (0, 0.05)
    game = SLOTS | {"rule": "gsp", "scores": NOISE}
    fitted = played(tmp_path, game, rounds=10_000, turnover=0.002)[1].scenario()
    assert fitted["population"]["turnover"] == pytest.approx(0.002, rel=0.3)
    assert sorted(fitted["game"]["values"]) == pytest.approx(game["values"], abs=0.08)
    fitted = played(tmp_path, game | {"size": 4, "values": {"uniform": [0.5, 1]}}, rounds=10_000, turnover=0.002)[
        1
    ].scenario()
    assert (fitted["game"]["size"], np.mean(fitted["game"]["values"]["choice"])) == (4, pytest.approx(0.75, abs=0.08))


def test_the_forecast_matches_the_true_market_where_frozen_bids_mislead():
    market = ad_market("gsp", "hedge", 1, rounds=10_000)
    answer = inferred_from(market, bootstrap=0)
    summary = hr.what_if(answer, rule="gfp", learners="hedge", turnover=0).summary()
    proposal = summary["proposals"][0]
    assert proposal["forecasts"][0]["revenue_change"] == pytest.approx(
        direct_change(market, "gfp", answer.scenario()), abs=0.02
    )
    assert proposal["revenue_change"]["high"] < 0.1 < proposal["frozen"]["revenue_change"]
    assert summary["baselines"][0]["fits"]


def test_calibration_removes_the_bias_that_exploring_bidders_leave():
    explorer = {"learner": "exp3", "exploration": 0.08}
    market = ad_market("gsp", "exp3", 2, rounds=10_000, players=explorer)
    answer = inferred_from(market, bootstrap=0)
    fitted, truth = sum(answer.scenario()["game"]["values"]), market["game"]["values"].sum()
    options = {"rule": "gfp", "learners": explorer, "turnover": 0}
    shift = hr.what_if(answer, **options, changes={"runs": 2}).summary()["baselines"][0]["value_correction"]
    assert abs(fitted * (1 + shift) - truth) < 0.5 * (fitted - truth)
    edited = hr.what_if(answer, **options, changes={"runs": 2, "game.values": [1] * 6}).summary()
    assert not edited["calibrated"]
    assert any("not corrected" in note for note in edited["notes"])


def test_frozen_bids_are_replayed_under_a_new_rule_and_reserve():
    log = pl.DataFrame({"auction": np.repeat(np.arange(20), 2), "bidder": ["a", "b"] * 20, "bid": [4.0, 6, 8, 5] * 10})
    answer = hr.infer(log, "first-price", reserve=10, procurement=True)
    options = {"learners": "hedge", "turnover": 0, "changes": {"rounds": 20, "warmup": 0}}
    proposals = hr.what_if(answer, rule="second-price", reserve=[10, 7, 4.5], **options).summary()["proposals"]
    assert [each["frozen"]["revenue"] for each in proposals] == pytest.approx([7, 6.5, 2.25])
    assert proposals[0]["frozen"]["revenue_change"] == pytest.approx(7 / 4.5 - 1)


def test_three_commands_lead_from_a_simulation_to_a_forecast(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "fitted").mkdir()
    game = 'kind = "single-item-auction"\nrule = "second-price"\nvalues = [0.8, 0.9, 1]\nparticipation = 0.6'
    (tmp_path / "true.toml").write_text(f'players = "hedge"\n[game]\n{game}')
    main(["run", "true.toml", "--log", "bids.parquet"])
    main(["infer", "bids.parquet", "--rule", "second-price", "--scenario", "fitted/market.toml"])
    command = ["what-if", "fitted/market.toml", "--rule", "first-price", "--rule", "second-price", "--learner", "hedge"]
    main([*command, "--report", "forecast.html"])
    assert "Bids stay frozen" in capsys.readouterr().out
    assert (tmp_path / "forecast.html").read_text().count("<img") == 2
    main([*command, "--json"])
    changed, same = json.loads(capsys.readouterr().out)["proposals"]
    assert [(each["turnover"], each["newcomers"]) for each in same["forecasts"]] == [
        (0, None),
        (0.001, "fresh"),
        (0.001, "copy"),
    ]
    assert same["revenue_change"] == {"estimate": 0, "low": 0, "high": 0}
    assert all(each["standard_error"]["revenue_change"] > 0 for each in changed["forecasts"])
    assert hr.what_if("true.toml", reserve=0.5, turnover=0).summary()["proposals"][0]["frozen"] is None
    for arguments, message in [
        (["what-if", "true.toml"], "nothing to compare"),
        (["what-if", "pigou", "--rule", "gfp"], "takes a position"),
        (["run", "pigou", "--log", "roads.csv"], "a bid log needs"),
        (["run", "true.toml", "--log", "bids.txt"], ".csv or a .parquet"),
        (["run", "true.toml", "--log", "long.csv", "--set", "rounds=1e11"], "GB"),
        (["infer", "bids.parquet", "--rule", "vcg", "--out", "bids.parquet"], "already reads"),
    ]:
        with pytest.raises(SystemExit, match="2"):
            main(arguments)
        assert message in capsys.readouterr().err
