"""Logs that invite a wrong number. None comes from the package's own simulator."""

import numpy as np
import polars as pl
import pytest
from market_reference import market_log

import hedgerow as hr
from hedgerow.cli import main

VALUES = np.array([1, 0.85, 0.7, 0.6, 0.45])
QUICK = {"learners": "hedge", "turnover": 0, "threads": 1, "changes": {"runs": 2}}


def log_of(bids, names=None, **columns):
    """From bids by auction and seat, with NaN for no bid."""
    auctions, seats = np.nonzero(~np.isnan(bids))
    rows = {"auction": auctions, "bidder": seats if names is None else names[auctions, seats]}
    return pl.DataFrame(rows | {key: cells[auctions, seats] for key, cells in {"bid": bids, **columns}.items()})


@pytest.mark.parametrize(
    "extra",
    [
        [],
        [(99, "rival", 1.0), (99, "stray", 7.0)],
        [(5, "stray", 700.0)],
        [(99, "firm", 1.0), (99, "stray", 7.0)],
        [(99, "firm", 1.0), (98, "firm", 1.0), (97, "stray", 7.0)],
        [(99, "new", 6.0), (99, "stray", 7.0), (98, "firm", 1.0)],
    ],
)
def test_stray_bids_and_tenders_with_no_rival_leave_a_firms_cost_alone(extra):
    """Against a rival uniform on [0.8, 1.2], the best bid at cost c is (c + 1.2) / 2."""
    rows = [(at, "firm", 1.0) for at in range(40)] + [(at, "rival", 0.805 + at / 100) for at in range(40)]
    log = pl.DataFrame(rows + extra, ["auction", "bidder", "bid"], orient="row")
    firm = hr.infer(log, "first-price", procurement=True, bootstrap=0).bidders[0]
    assert (firm["value"], firm["status"]) == (pytest.approx(0.8, abs=0.011), "identified")


def test_the_median_value_is_over_all_bidders_and_says_so(tmp_path, capsys, monkeypatch):
    monkeypatch.setenv("COLUMNS", "200")
    bids = np.random.default_rng(0).integers(20, 150, (120, 6)).astype(float)
    log_of(bids, np.arange(720).reshape(120, 6)).write_csv(path := tmp_path / "bids.csv")
    summary = hr.infer(path, "second-price").summary()
    assert summary["median_value"] == pytest.approx(np.median(bids))
    assert summary["rests_on"]["estimated"] == summary["rests_on"]["bidders"] == 720
    assert hr.infer(path, "first-price", values="fixed").summary()["median_value"] is None
    main(["infer", str(path), "--rule", "second-price"])
    assert "over 720 bidders" in capsys.readouterr().out


@pytest.mark.parametrize("learner", ["hedge", "regret-matching", "greedy", "daily"])
@pytest.mark.parametrize(("rule", "rates"), [("gsp", [1, 0.6]), ("first-price", [1])])
def test_values_that_vary_are_told_from_bidders_who_explore(learner, rule, rates):
    for spread, model in ((0, "fixed"), (0.3, "varying")):
        log = market_log(learner, rule, VALUES, rates, spread=spread, rounds=2000)[0]
        assert hr.infer(log, rule, rates, 0.1, bootstrap=0).summary()["values"] == model


@pytest.mark.parametrize(("keywords", "strays"), [(2, 0), (10, 0), (10, 0.3), (1500, 0)])
def test_keywords_become_queries(keywords, strays):
    random = np.random.default_rng(0)
    keyword = np.repeat(random.integers(keywords, size=(6000, 1)), 3, axis=1)
    keyword = np.where(random.random(keyword.shape) < strays, random.integers(keywords, size=keyword.shape), keyword)
    names = 3 * keyword + np.arange(3)
    log = log_of(random.lognormal(0, 0.5, 3 * keywords)[names], names)
    queries = hr.infer(log, "second-price", bootstrap=0).scenario()["game"]["queries"]
    assert len(queries) == len(np.unique(np.sort(names), axis=0))


@pytest.mark.parametrize(("bidders", "entry"), [(3, 0.5), (40, 0.1), (1500, 0.002)])
def test_bidders_who_meet_by_chance_are_not_taken_for_keywords(bidders, entry):
    random = np.random.default_rng(0)
    present = random.random((3000, bidders)) < entry * random.uniform(0.3, 1.7, bidders)
    log = log_of(np.where(present, random.uniform(1, 2, bidders), np.nan))
    assert "queries" not in hr.infer(log, "second-price", bootstrap=0).scenario()["game"]


def test_auctions_that_nobody_entered_count_in_the_chance_of_taking_part():
    log = log_of(np.where(np.random.default_rng(0).random((20_000, 2)) < [0.2, 0.4], [1.0, 0.8], np.nan))
    game = hr.infer(log, "second-price", bootstrap=0).scenario()["game"]
    assert game["participation"] == pytest.approx([0.2, 0.4], abs=0.02)


def test_the_forecast_covers_only_assumptions_that_fit_and_matches_an_independent_market():
    log, revenue = market_log("regret-matching", "gsp", VALUES, [1, 0.6], entry=0.4, rounds=6000)
    truth = market_log("regret-matching", "gsp", VALUES, [1, 0.6], 0.4, entry=0.4, rounds=6000)[1] / revenue - 1
    found = hr.infer(log, "gsp", [1, 0.6], 0.1, bootstrap=0)
    options = QUICK | {"reserve": 0.4, "newcomers": "fresh"}
    (proposal,) = hr.what_if(found, **options | {"turnover": [0, 1]}).summary()["proposals"]
    fitting, other = proposal["forecasts"]
    assert (fitting["fits"], other["fits"], proposal["reason"]) == (True, False, None)
    assert proposal["revenue_change"] == dict.fromkeys(["estimate", "low", "high"], fitting["revenue_change"])
    assert fitting["revenue_change"] == pytest.approx(truth, abs=0.06)
    (proposal,) = hr.what_if(found, **options | {"turnover": 1}).summary()["proposals"]
    assert proposal["basis"] == "best replies"
    assert proposal["revenue_change"]["low"] < truth < proposal["revenue_change"]["high"]


def test_calibration_never_makes_a_fit_worse():
    """No fixed values leave these bids, so the correction has nothing to settle on."""
    found = hr.infer(
        log_of(0.75 * np.random.default_rng(0).random((5000, 4))), "first-price", values="fixed", bootstrap=0
    )
    plain, corrected = (
        hr.what_if(found, reserve=0.5, simplify=True, calibrate=calibrate, **QUICK).summary()["baselines"][0]
        for calibrate in (False, True)
    )
    for name, gap in corrected["gap"].items():
        assert abs(gap) <= max(abs(plain["gap"][name]), 0.05)
    assert corrected["welfare"] <= 0.8


def test_the_fitted_market_does_not_depend_on_the_bootstrap(tmp_path):
    random = np.random.default_rng(0)
    bids = np.tile([0.83, 0.91, 1.07, 1.19], (2000, 1))
    log_of(bids, score=random.lognormal(0, 0.3, bids.shape)).write_csv(path := tmp_path / "bids.csv")
    for name, options in (("a.toml", {}), ("b.toml", {"bootstrap": 0})):
        hr.infer(path, "second-price", **options).write_scenario(tmp_path / name)
    assert (tmp_path / "a.toml").read_text() == (tmp_path / "b.toml").read_text()
    assert hr.what_if(tmp_path / "a.toml", reserve=1, **QUICK).summary()["calibrated"]
