"""Values that vary, keywords, budgets and efficiency, against closed forms and a separate simulator."""

import itertools

import forecast_reference as reference
import numpy as np
import polars as pl
import pytest
from market_reference import market_log
from scipy import stats

import hedgerow as hr
from hedgerow.cli import main


def log_of(bids, **columns):
    auction, bidder = np.indices(bids.shape).reshape(2, -1)
    cells = {key: np.broadcast_to(each, bids.shape).ravel() for key, each in {"bid": bids, **columns}.items()}
    return pl.DataFrame({"auction": auction, "bidder": bidder} | cells)


def changes(found, **proposal):
    return [each["revenue_change"] for each in hr.what_if(found, **proposal).summary()["proposals"]]


def second_price_revenue(values, reserve=0.0):
    second, first = np.sort(values)[:, -2:].T
    return np.mean(np.maximum(second, reserve) * (first >= reserve))


@pytest.mark.parametrize("shape", [stats.uniform(), stats.lognorm(0.4)])
def test_values_behind_first_price_bids_beat_a_plain_gpv_estimator(shape):
    values, bids, log = reference.first_price_equilibrium(shape, 4, 5000, 7)
    found = hr.infer(log, "first-price", bootstrap=0)
    assert found.summary()["values"] == "varying"
    error = np.abs(found.bid_values()["value"].to_numpy() - values.ravel()).mean()
    assert error < min(np.abs(reference.plain_gpv(bids) - values).mean(), 0.01)
    assert found.bidders[0]["quantiles"]["0.75"] == pytest.approx(shape.ppf(0.75), abs=0.02)


def test_a_reserve_at_first_price_earns_what_it_would_at_second():
    values = np.random.default_rng(0).random((5000, 4))
    sale = changes(hr.infer(log_of(0.75 * values), "first-price", bootstrap=0), reserve=[0.5, 0.7])
    assert [each["estimate"] for each in sale] == pytest.approx([0.021, -0.048], abs=0.015)
    tenders = hr.infer(log_of(1 - 0.75 * values), "first-price", reserve=1, procurement=True, bootstrap=0)
    assert tenders.bid_values()["value"].to_numpy() == pytest.approx(1 - values.ravel(), abs=0.03)
    assert changes(tenders, rule="second-price")[0]["estimate"] == pytest.approx(0, abs=0.02)


def test_under_truthful_rules_the_log_is_cleared_again(tmp_path, capsys):
    values = np.random.default_rng(0).random((5000, 2))
    log_of(values).write_csv(path := tmp_path / "bids.csv")
    fitted, rows = tmp_path / "market.toml", tmp_path / "rows.csv"
    main(["infer", str(path), "--rule", "second-price", "--scenario", str(fitted), "--bid-values", str(rows)])
    assert "varying" in capsys.readouterr().out
    assert pl.read_csv(rows)["value"].to_numpy() == pytest.approx(values.ravel())
    summary = hr.what_if(fitted, reserve=0.6).summary()
    truth = second_price_revenue(values, 0.6) / second_price_revenue(values) - 1
    assert summary["proposals"][0]["revenue_change"]["estimate"] == pytest.approx(truth)
    assert summary["log"]["welfare"] == pytest.approx(2 / 3, abs=0.01)
    game = hr.infer(path, "second-price", bootstrap=0).scenario()["game"]
    assert game["values"][1]["choice"] == pytest.approx((np.arange(24) + 0.5) / 24, abs=0.02)


def test_rare_bidders_are_pooled_by_group():
    """Against U[0, 1] at the first price, the bid b is best at the value 2b, whatever one's own distribution."""
    bids = np.random.default_rng(0).random((3000, 2)) ** [1, 0.5]
    log = log_of(bids, group=np.array(["weak", "Strong"]))
    log = log.with_columns(pl.col("group").replace("weak", None), bidder=pl.int_range(6000))
    found = hr.infer(log, "first-price", bootstrap=0)
    assert found.bid_values()["value"].to_numpy().reshape(-1, 2) == pytest.approx(bids * [1.5, 2], abs=0.15)
    medians = {each["group"]: each["quantiles"]["0.5"] for each in found.summary()["groups"]}
    assert medians == pytest.approx({"": 0.75, "strong": 2**0.5}, abs=0.05)


def test_bidders_who_know_how_many_take_part_are_not_pooled_across_sizes():
    random = np.random.default_rng(0)
    values, present = random.random((6000, 5)), random.random((6000, 5)).argsort() < random.choice([2, 5], (6000, 1))
    log = log_of(values * (1 - 1 / present.sum(1, keepdims=True))).filter(present.ravel())
    found = hr.infer(log, "first-price", bootstrap=0).bid_values()["value"].to_numpy()
    assert np.abs(found - values[present]).mean() < 0.01


def test_keywords_keep_their_own_rivals():
    random = np.random.default_rng(0)
    keyword = random.integers(2, size=(2000, 1))
    log = log_of(np.array([1, 0.9]) * (1 + 2 * keyword)).with_columns(bidder=(2 * keyword + [0, 1]).ravel())
    found = hr.infer(log, "second-price", bootstrap=0)
    assert changes(found, reserve=2)[0]["estimate"] == pytest.approx(
        2.7 * keyword.mean() / (0.9 + 1.8 * keyword.mean()) - 1
    )
    assert changes(found, rule="first-price")[0]["estimate"] == pytest.approx(0, abs=0.04)
    queries = hr.load_game(found.scenario()["game"]).queries
    assert {tuple(each.bidders): each.weight for each in queries} == {
        (0, 1): 2000 - keyword.sum(),
        (2, 3): keyword.sum(),
    }


def test_a_budget_that_the_proposal_would_exceed_is_kept():
    values = np.random.default_rng(0).random((2000, 1)) * [1, 0]
    found = hr.infer(log_of(values + np.array([1, 0.1]), budget=np.array([400.0, 1e6])), "second-price", bootstrap=0)
    (proposal,) = hr.what_if(found, reserve=0.8).summary()["proposals"]
    assert proposal["frozen"]["revenue_change"] == pytest.approx(7)
    assert proposal["revenue_change"]["estimate"] == pytest.approx(1, abs=0.3)


@pytest.mark.parametrize(("rule", "keeps_low_bids"), list(itertools.product(["second-price", "first-price"], [0, 1])))
def test_a_lower_reserve_is_refused_unless_the_log_shows_the_values_under_it(rule, keeps_low_bids):
    values = np.random.default_rng(0).random((1000, 3))
    found = hr.infer(log_of(values).filter(pl.col("bid") >= 0.3 - keeps_low_bids), rule, reserve=0.3, bootstrap=0)
    if keeps_low_bids and rule == "second-price":
        truth = second_price_revenue(values, 0.1) / second_price_revenue(values, 0.3) - 1
        assert changes(found, reserve=0.1)[0]["estimate"] == pytest.approx(truth)
    else:
        with pytest.raises(hr.InputError, match="says nothing of its value" if keeps_low_bids else "no bids below"):
            hr.what_if(found, reserve=0.1)


def test_a_fit_that_misses_the_part_it_did_not_see_gives_no_forecast():
    """Bids triple in just the stretches that are held out, and one value for each bidder is insisted on."""
    rises = 1 + 2 * (np.arange(2400)[:, None] // 100 % 3 == 2)
    log = log_of(rises * np.linspace(0.8, 1, 100), score=np.random.default_rng(0).lognormal(0, 0.3, (2400, 100)))
    found = hr.infer(log, "second-price", values="fixed", bootstrap=0)
    (proposal,) = hr.what_if(found, rule="first-price").summary()["proposals"]
    assert proposal["revenue_change"] is None
    assert "its revenue is off by -6" in proposal["reason"]


@pytest.mark.parametrize("seed", [2049, 2054, 2067, 2076])
def test_forecasts_match_a_separate_simulator(seed):
    market = reference.draw_market(seed, daily=200)
    now = reference.play(market, days=36, kept=18)
    found = hr.infer(now["log"], market.rule, market.rates, market.reserve, bootstrap=0)
    assert found.summary()["values"] == ("varying" if market.spread else "fixed")
    assert found.summary()["efficiency"]["at_least"] < now["efficiency"]
    for change in reference.proposals(market, now["log"]):
        truth = reference.play(market, **change, days=36, kept=18)["revenue"] / now["revenue"] - 1
        assert changes(found, **change)[0]["estimate"] == pytest.approx(truth, abs=0.05)


@pytest.mark.parametrize(("rule", "values"), [("gsp", [0.5, 0.6, 0.8, 1]), ("gfp", [0.2, 0.3, 0.35, 1])])
def test_the_least_efficiency_is_a_little_below_the_true_one(rule, values):
    log = market_log("hedge", rule, np.array(values), [1, 0.6], 0, 3000, 1)[0]
    bids, scores = (log[name].to_numpy().reshape(-1, 4) for name in ("bid", "score"))
    won, best = (np.take_along_axis(scores * values, np.argsort(-scores * by), 1)[:, :2] for by in (bids, values))
    truth, found = (won @ [1, 0.6]).sum() / (best @ [1, 0.6]).sum(), hr.infer(log, rule, [1, 0.6], bootstrap=0)
    assert truth - 0.07 < found.summary()["efficiency"]["at_least"] < truth
    assert found.summary()["efficiency"]["estimate"] == pytest.approx(truth, abs=0.01)


def test_a_tenders_reserve_that_is_constant_in_money_stays_so():
    random = np.random.default_rng(0)
    costs = random.random((1000, 3)) * (scales := random.choice([1.0, 3.0], (1000, 1)))
    found = hr.infer(log_of(costs, value_scale=scales), "second-price", reserve=3, procurement=True, bootstrap=0)
    first, second = np.sort(costs)[:, :2].T
    truth = np.mean(np.minimum(second, 1.5) * (first <= 1.5)) / second.mean() - 1
    assert [each["estimate"] for each in changes(found, reserve=[3, 1.5])] == pytest.approx([0, truth], abs=1e-9)


def test_the_mean_value_scale_counts_weights():
    random = np.random.default_rng(0)
    values = random.random((1000, 3)) * (scales := np.resize([1.0, 3.0], (1000, 1)))
    weights = np.where(scales == 1, 4, 1)
    log = log_of(values, value_scale=scales, reserve=0.1 * scales, weight=weights)
    shares = np.repeat(values / scales, (weights * scales).astype(int).ravel(), axis=0)
    truth = second_price_revenue(shares, 0.5) / second_price_revenue(shares, 0.1) - 1
    found = hr.infer(log, "second-price", bootstrap=0)
    assert [each["estimate"] for each in changes(found, reserve=[0.14, 0.7])] == pytest.approx([0, truth], abs=1e-9)
    assert found.scenario()["game"]["reserve"] == pytest.approx(0.14)


def test_rivals_with_other_value_scales_are_met_in_money():
    values = np.random.default_rng(0).random((3000, 2))
    found = hr.infer(log_of(values / 2, value_scale=np.array([1.0, 2.0])), "first-price", bootstrap=0)
    assert np.abs(found.bid_values()["value"].to_numpy() - values.ravel()).mean() < 0.03
