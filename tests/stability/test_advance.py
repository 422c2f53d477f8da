import json
import math

import pytest
from stability_samples import market, six_links

import hedgerow as hr
from hedgerow.cli import main
from hedgerow.stability import AdvanceBound

COSTS = AdvanceBound(
    objective="cost", size=30, actions=2, payoff_range=(-180, 0), lambda_=5 / 3, mu=1 / 3, optimum=400, benchmark=400
)
MARKET = AdvanceBound(
    objective="welfare",
    size=200,
    actions=40,
    payoff_range=(0, 1),
    lambda_=0.5,
    mu=1,
    against="revenue",
    optimum=150,
    benchmark=150 / (2 * 1.1),
    changes=2,
)


def test_as_turnover_vanishes_the_bounds_reach_the_theorems_constants():
    assert COSTS.at(0).ratio == pytest.approx(2.5, rel=1e-4)
    assert MARKET.at(0).efficiency == pytest.approx(1 / (4 * 1.1), rel=1e-4)
    assert MARKET.at(1 / math.log(200)).empty


def test_the_bounds_agree_with_their_formulas():
    price = 30 * (0.01 * math.log(2 / 0.01) - 0.99 * math.log(0.99))
    factor = 0.5 / (1 - math.exp(-0.5))
    scaled = factor * (5 / 3 * 400 + 180 * price / 0.5) / (1 - factor / 3)
    learner = {"learner": "fixed-share", "learning_rate": 0.5 / 180, "mixing": 0.01}
    assert COSTS.at(0.01).bound <= COSTS.at(0.01, learner).bound <= scaled * (1 + 1e-12)
    added = (5 / 3 * 400 + 180 * price / 0.5 + 30 * 180 * 0.5 / 8) * 1.5
    assert COSTS.at(0.01, learner).bound == pytest.approx(min(scaled, added))
    logs = math.log(1.645 * 2 * 1e16) + math.log(2.5 + 1.5 * math.log(1 + 1e8))
    regret = 30 * 180 * 2.62 * math.sqrt(3 * logs * (1e-8 + 1e-6))
    adaptive = COSTS.with_settings(rounds=10**8).at(1e-6, {"learner": "adanormalhedge", "payoff_range": [-180, 0]})
    assert adaptive.bound == pytest.approx((5 / 3 * 400 + regret) * 1.5)
    with pytest.raises(hr.InputError, match="fixed-share with a learning_rate"):
        COSTS.at(0.01, "hedge")


@pytest.mark.parametrize(("bound", "target", "too_much"), [(COSTS, 1 / 2.75, 0.41), (MARKET, 0.2, 0.23)])
def test_the_largest_turnover_is_the_inverse(bound, target, too_much):
    turnover = bound.largest_turnover(target)
    assert bound.at(1.02 * turnover).efficiency < target <= bound.at(turnover).efficiency
    assert bound.largest_turnover(too_much) is None


@pytest.mark.parametrize("game", [six_links(30, usable=4), market(20, 20, wants=3)])
def test_tuned_learners_meet_the_bound_that_was_known_in_advance(game):
    def certify(learner, **settings):
        return hr.simulate(game, learner, rounds=3000, turnover=0.001, measure="certificate", **settings)

    first = certify("hedge")
    promised = first.summary()["certificate"]["advance_tuned"]
    assert first.summary()["certificate"]["advance"] is None
    assert AdvanceBound.of(first).at(0.001).bound == pytest.approx(promised["bound"], rel=0.15)
    summary = certify(promised["learner"]).summary()
    assert summary["certificate"]["advance"] == promised
    assert not promised["empty"]
    assert summary["ratio"] < summary["certificate"]["ratio"] < promised["ratio"]
    with pytest.raises(hr.InputError, match="needs full or expected feedback"):
        AdvanceBound.of(certify(None, feedback="bandit"))


def test_a_run_without_turnover_does_not_pass_for_a_benchmark_that_never_moves():
    result = hr.simulate(market(20, 20, wants=3), rounds=10, measure="certificate")
    measured, proved = AdvanceBound.of(result), AdvanceBound.of(result, worst_case=True)
    assert measured.changes == proved.changes == 2 * 4
    assert proved.benchmark == pytest.approx(proved.optimum / 4)


def long_run(game, **population):
    scenario = {"game": game, "rounds": 300, "warmup": 1, "population": population}
    result = hr.run(scenario | {"measure": "certificate"})
    return AdvanceBound.of(result).with_settings(rounds=None)


def test_drift_counts_against_the_largest_turnover():
    still, drifting = (long_run(six_links(30, usable=4), drift=drift) for drift in (0, 0.2))
    assert still.largest_turnover(0.3) > 1e-4
    assert drifting.largest_turnover(0.3) is None
    assert drifting.at(0.5) == drifting.with_settings(drift=0).at(0.6)


def test_moves_hidden_by_fast_turnover_do_not_flatter_slow_turnover():
    slow, fast = (long_run(market(40, 40, wants=4), turnover=turnover) for turnover in (0.01, 1))
    fast = fast.with_settings(**{key: getattr(slow, key) for key in ("benchmark", "optimum", "allowance")})
    assert fast.changes < 0.01 < 0.5 < slow.changes
    assert 0 < fast.at(0.01).efficiency < slow.at(0.01).efficiency
    rates = [0, 1e-4, 1e-3, 0.005, 0.01, 0.02, 1]
    assert [slow.at(rate).bound for rate in rates] == sorted((slow.at(rate).bound for rate in rates), reverse=True)


def test_a_benchmark_that_moves_in_bursts_is_not_judged_by_a_quiet_spell():
    settings = {"rounds": 20, "turnover": 0.001, "measure": {"measure": "certificate", "benchmark": "private"}}
    result = hr.simulate(six_links(1000), **settings)
    assert result.summary()["certificate"]["changes_per_replacement"] == 0
    assert AdvanceBound.of(result).changes > 1.5  # Its mean over very many replacements.


def test_newcomers_who_can_see_the_play_leave_no_advance_bound():
    assert long_run(six_links(6), turnover=0.1, newcomers=[0, 3]).size == 6
    with pytest.raises(hr.InputError, match="do not depend on the play"):
        long_run(six_links(6), turnover=0.1, newcomers=lambda arrival: int(arrival.actions[0]))


def test_a_curves_error_is_that_of_the_ratio_and_it_says_how_the_optimum_was_found():
    scenario = {"game": six_links(12), "rounds": 300, "runs": 6}
    curve = hr.turnover_curve(scenario, [0, 0.1], "hedge")
    summary = hr.run(scenario | {"players": "hedge"}).summary()
    error = summary["standard_error"]["ratio"] / summary["ratio"] ** 2
    assert curve.points[0]["standard_error"] == pytest.approx(error)
    assert [bool(point["optimum_sampled_rounds"]) for point in curve.summary()["points"]] == [False, True]
    with pytest.raises(hr.InputError, match=r"events\[0\].turnover"):
        hr.turnover_curve(scenario | {"events": [{"round": 1, "turnover": 0.5}]})


def test_the_curve_is_one_run_for_each_learner_and_turnover(capsys, tmp_path):
    curve = hr.turnover_curve({"game": six_links(30), "rounds": 500}, [0.2, 0], ["hedge", "tuned"])
    assert [(point["turnover"], point["learner"]) for point in curve.points] == [
        (turnover, learner) for turnover in (0, 0.2) for learner in ("hedge", "tuned")
    ]
    alone = hr.simulate(six_links(30), "hedge", rounds=500, turnover=0.2, measure="certificate").summary()
    assert curve.points[2]["measured"] == pytest.approx(1 / alone["ratio"])
    assert curve.points[2]["certified"] == alone["certificate"]["efficiency"]
    assert list(curve.figure().axes[0].lines[0].get_ydata()) == [curve.points[at]["measured"] for at in (0, 2)]
    page = tmp_path / "curve.html"
    main(["curve", "turnover-congestion", "--set", "rounds=50", "--turnover", "0,0.1", "--json", "--report", str(page)])
    assert len(json.loads(capsys.readouterr().out)["points"]) == 4
    assert "Efficiency against turnover" in page.read_text()
    with pytest.raises(hr.InputError, match=r"turnovers\[0\]"):
        hr.turnover_curve("turnover-congestion", [2])
