"""Examples, kinds of drivers and events, against closed forms."""

import numpy as np
import pytest

import hedgerow as hr
from hedgerow.games.routing.population import reseat, seated, whole_drivers
from hedgerow.games.routing.stages import event_settles, rounds_to_settle


def corridor(**settings):
    """Times 10 + x / 100 and 20 + x / 100. Of 3000 trips, 2000 take the first road and all take 30."""
    links = [{"from": "a", "to": "b", "time": time, "delay": 10, "capacity": 1000, "power": 1} for time in (10, 20)]
    links.append({"from": "b", "to": "c", "time": 5, "b": 0})
    return {"kind": "routing", "links": links, "trips": {"a->b": 3000}, **settings}


def test_braess_learners_are_worse_off_with_the_extra_link():
    (event,) = hr.run("braess").summary()["events"]
    assert event["before"]["value"] == pytest.approx(2000 * 61, rel=0.005)
    assert event["after"]["value"] == pytest.approx(2000 * 50, rel=0.005)


def test_an_event_settles_when_the_series_says_so():
    result = hr.simulate(corridor(atomic=False), rounds=400, bins=400, events=[{"round": 200, "demand_scale": 0.4}])
    rounds, costs = int(result.summary()["events"][0]["rounds_to_settle"]), result.data["value"].values[0, 200:]
    strays = np.abs(costs / costs[150:].mean() - 1) > 0.01
    assert strays[rounds - 1]
    assert not strays[rounds:].any()


@pytest.mark.parametrize("atomic", [True, False])
def test_pigou_goes_from_the_optimum_to_four_thirds_of_it(atomic):
    result = hr.run("pigou", {"game.atomic": atomic, "bins": 2000})
    assert float(result.data["value"][0, 0]) == pytest.approx(45_000, rel=0.01 if atomic else 1e-9)
    assert result.summary()["ratio"] == pytest.approx(4 / 3, abs=0.005)
    assert result.summary()["optimum_is"] == ("bound" if atomic else "exact")


def test_a_continuum_follows_hedge_exactly():
    game = corridor(atomic=False, start="optimum")
    result = hr.simulate(game, hr.learners.Hedge(learning_rate=0.01), rounds=30, bins=30)
    weights, costs, earned, totals = np.array([1750.0, 1250.0]), [], 0, np.zeros(2)
    for _ in range(30):
        flows = 3000 * weights / weights.sum()
        times = np.array([10, 20]) + flows / 100
        costs.append(flows @ times)
        weights, earned, totals = weights * np.exp(-0.01 * times), earned + costs[-1] / 3000, totals + times
    assert result.data["value"].values[0] == pytest.approx(costs, rel=1e-9)
    regret = result.summary()["regret"]
    assert regret["audited"] == pytest.approx((earned - totals.min()) / 30) == regret["external"]


@pytest.mark.parametrize("settings", [{}, {"atomic": False, "groups": 3}])
def test_a_start_from_equilibrium_is_not_wild(settings):
    cold, warm = (
        float(hr.simulate(corridor(start=start, **settings), rounds=1).summary()["gap"])
        for start in ("free-flow", "equilibrium")
    )
    assert cold == pytest.approx(0.5)
    assert warm < 0.01


def test_regret_in_a_continuum_is_weighted_by_the_measured_demand():
    game = corridor(atomic=False, start="optimum", trips={"a->b": 3000, "b->c": 1000})
    # Trips from b to c have one route and no regret, so a crowd of them during warm-up must change nothing.
    crowded = game | {"demand": {"b->c": 100_000}}
    still = hr.learners.Hedge(learning_rate=1e-12)
    plain, after_crowd = (
        hr.simulate(each, still, rounds=20, warmup=10, events=[{"round": 5, "demand": {}}]).summary()["regret"]
        for each in (game, crowded)
    )
    assert after_crowd == pytest.approx(plain)
    assert plain["external"] == pytest.approx(5 * 1250 / 4000) == plain["audited"]


def test_turnover_renews_a_continuum_steadily_as_it_does_drivers():
    drivers, continuum, lump = (
        hr.simulate(corridor(**settings), rounds=1000, warmup=200, turnover=0.05).summary()["gap"]
        for settings in ({}, {"atomic": False}, {"atomic": False, "groups": 1})
    )
    assert continuum == pytest.approx(drivers, abs=0.003)
    assert lump != pytest.approx(drivers, abs=0.003)


def test_the_summary_says_what_an_event_or_rounding_left_out(tmp_path):
    game = corridor(trips={"a->b": 3, "a->c": 1.4}, unreachable="drop")
    result = hr.simulate(game, rounds=4, events=[{"round": 2, "closed": ["b->c"]}])
    result.save(tmp_path / "run.nc")
    dropped, rounded = hr.load_result(tmp_path / "run.nc").summary()["notes"]
    assert dropped.startswith("After round 2: Left out for want of a route: 1 of the pairs, with 1.4 trips")
    assert "4 trips of the 4.4" in rounded


def test_the_summary_sets_the_first_wild_rounds_apart():
    cold, warm = (hr.simulate(corridor(atomic=False), rounds=40, warmup=warmup).summary() for warmup in (0, 30))
    assert cold["last_quarter"]["value"] == pytest.approx(warm["value"])
    assert f"{cold['value'] / warm['value'] - 1:+.1%}" in cold["notes"][0]
    assert warm["notes"] == []


def test_bandit_drivers_approach_equilibrium():
    summary = hr.simulate(corridor(trips_per_driver=10), feedback="bandit", rounds=3000, warmup=2000).summary()
    assert summary["gap"] < 0.03  # Choosing at random leaves a gap of 1/6.
    assert summary["value"] == pytest.approx(90_000, rel=0.02)


def test_the_perturbed_leader_learns_routes_that_no_menu_holds():
    game = corridor(trips_per_driver=10, routes=1)
    short, long = (hr.simulate(game, "perturbed-paths", rounds=rounds).summary() for rounds in (20, 2000))
    assert long["regret"]["audited"] < min(0.2, short["regret"]["audited"] / 4)
    assert long["value"] == pytest.approx(90_000, rel=0.01)


CHANGES = [
    ({"closed": [1]}, [0, 3000, 0], 3000 * 50, 0),
    ({"capacity": {1: 2000}}, [8000 / 3, 1000 / 3, 0], 3000 * 70 / 3, 0),
    ({"capacity_scale": {"a->b": 0.5}}, [1750, 1250, 0], 3000 * 45, 0),
    ({"demand_scale": 2}, [3500, 2500, 0], 6000 * 45, 0),
    ({"demand_scale": 0.5}, [1250, 250, 0], 1500 * 22.5, 0),
    ({"demand": {"a->b": 1000, "a->c": 1000}}, [1500, 500, 1000], 2000 * 25 + 5000, 0),
    ({"demand": {"a->b": 0, "b->c": 10}}, [0, 0, 10], 50, 0),
    ({"tolls": {1: 10}}, [1500, 1500, 0], 1500 * (25 + 35), 15_000),
    ({"marginal_tolls": True}, [1750, 1250, 0], 1750 * 27.5 + 1250 * 32.5, 1750 * 17.5 + 1250 * 12.5),
    ({"added": [{"from": "a", "to": "b", "time": 25}]}, [1500, 500, 0, 1000], 3000 * 25, 0),
]


@pytest.mark.parametrize(("change", "flows", "cost", "tolls"), CHANGES)
def test_solve_makes_each_change(change, flows, cost, tolls):
    summary = hr.solve(corridor(**change)).summary()
    found = summary["equilibrium"]
    assert found["flows"] == pytest.approx(flows)
    assert (found["cost"], found["tolls_paid"]) == pytest.approx((cost, tolls))
    assert (
        "baseline" not in summary if next(iter(change)).startswith("demand") else summary["baseline"]["cost"] == 90_000
    )


@pytest.mark.parametrize("atomic", [True, False])
@pytest.mark.parametrize(("change", "flows", "cost", "tolls"), CHANGES)
def test_learners_adapt_to_each_event(change, flows, cost, tolls, atomic):
    game = corridor(atomic=atomic)
    result = hr.simulate(game, rounds=700, warmup=600, events=[{"round": 100, **change}])
    summary = result.summary()
    assert summary["equilibrium"] == pytest.approx(cost)
    assert (summary["value"], summary["tolls_paid"]) == pytest.approx((cost, tolls), rel=0.02)
    assert result.data["flow"].values[0] == pytest.approx(flows, abs=40)
    assert summary["events"][0]["before"]["value"] == pytest.approx(90_000, rel=0.01)
    assert abs(summary["regret"]["audited"]) < 0.5


def test_a_link_can_close_and_reopen_under_turnover():
    events = [{"round": 50, "closed": [1]}, {"round": 100, "closed": []}, {"round": 100, "tolls": {2: 0}}]
    players = [{"learner": "perturbed-paths", "share": 0.2}, {"share": 0.8}]
    result = hr.simulate(corridor(trips_per_driver=10), players, rounds=400, turnover=0.01, events=events)
    assert result.data["stage_flow"].values[0, 1].tolist() == [0, 3000, 0]
    assert result.data["stage_flow"].values[0, 2] == pytest.approx([2000, 1000, 0], abs=100)
    assert 0 < result.summary()["regret"]["audited"] < 3


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"events": [{"round": 5, "closed": ["a->b"]}]}, r"events\[0\].*no route leads from a to b"),
        ({"events": [{"round": 5, "closed": ["b->a"]}]}, r'events\[0\].closed: there is no link "b->a"'),
        ({"events": [{"round": 5, "tolls": {1: -1}}]}, r"events\[0\].tolls.*greater than or equal to 0"),
        ({"events": [{"round": 5, "atomic": False}]}, "an event cannot set this"),
        ({"events": [{"round": 5, "demand": {"a->z": 1}}]}, "not two different zones"),
        ({"events": [{"round": 5, "added": [{"from": "a", "to": "z", "time": 1}]}]}, "no node z"),
        ({"feedback": "expected"}, "supports 'full' or 'bandit'"),
        ({"game": corridor(atomic=False), "players": "perturbed-paths"}, "perturbed-paths"),
        ({"game": corridor(demand_scale=1e9)}, "trips_per_driver"),
        ({"game": corridor(demand_scale=1e-9)}, "trips_per_driver"),
    ],
)
def test_bad_scenarios_are_refused(settings, message):
    with pytest.raises(hr.InputError, match=message):
        hr.run({"game": corridor(), **settings})


def test_rounds_to_settle_counts_to_the_last_stray_round():
    assert rounds_to_settle(100 + 64 * 0.5 ** np.arange(40), 0.011) == 6
    assert rounds_to_settle(np.full(40, 100.0), 0.01) == 0
    assert np.isnan(rounds_to_settle(np.arange(1.0, 41), 0.01))


def test_a_change_of_demand_moves_only_the_drivers_that_it_must():
    rng, old, new = np.random.default_rng(0), np.array([50, 30.5, 19.5, 0]), np.array([50, 0, 39.5, 15.5])
    before = seated(whole_drivers(old), 105, rng)
    after = before.copy()
    newcomers = reseat(after, old, new, rng)
    assert np.bincount(after + 1).tolist() in ([0, 50, 0, 39, 16], [0, 50, 0, 40, 15])
    assert sorted(newcomers) == np.flatnonzero(before != after).tolist()
    assert (after == before)[(before == 0) | (before == 2)].all()


def test_the_braess_search_finds_the_short_cut_alone():
    summary = hr.solve("braess", ["braess", "bicriteria"]).summary()
    assert [(link["link"], link["saving"]) for link in summary["braess"]["links"]] == [
        ("short cut", pytest.approx(22_000))
    ]
    assert summary["braess"]["complete"]
    assert not hr.solve("braess", "braess", candidates=1).summary()["braess"]["complete"]
    assert hr.solve(corridor(), "braess").summary()["braess"] == {"links": [], "tried": 2, "complete": True}
    assert summary["bicriteria"]["optimum_at_twice_demand"] == pytest.approx(4000 * 65)
    assert summary["bicriteria"]["ratio"] == pytest.approx(122 / 260)


def two_roads():
    links = [{"from": "o", "to": "d", "time": time, "delay": 10, "capacity": 1000, "power": 1} for time in (1000, 1002)]
    return hr.games.Routing(links=links, trips={"o->d": 1000}, atomic=False, start="equilibrium")


def test_a_toll_has_not_settled_while_its_takings_move():
    result = hr.simulate(two_roads(), rounds=2000, bins=2000, events=[{"round": 1000, "tolls": {"1": 4}}])
    rounds = int(result.summary()["events"][0]["rounds_to_settle"])
    costs, takings = (result.data[name].values[0, 1000:] for name in ("value", "tolls_paid"))
    assert np.ptp(costs) < 0.01 * costs.min()
    assert takings[-1] == pytest.approx(4 * 400, rel=0.01)
    assert rounds == pytest.approx(np.flatnonzero(np.abs(takings / takings[-1] - 1) > 0.01)[-1] + 1, abs=2)


def test_noisy_takings_settle_and_drifting_ones_do_not():
    costs, noise = np.full(400, 100.0), np.random.default_rng(0).normal(0, 0.3, 400)
    assert event_settles(costs, np.where(np.arange(400) < 30, 15, 10) + noise, 0.01) == 30
    assert np.isnan(event_settles(costs, np.linspace(20, 10, 400), 0.01))


def test_flows_are_written_for_the_network_as_it_ends(tmp_path):
    events = [{"round": 500, "closed": [1]}, {"round": 1000, "closed": []}]
    result = hr.simulate(two_roads(), rounds=4000, events=events)
    result.write_flows(tmp_path / "flows.tntp")
    written = np.loadtxt(tmp_path / "flows.tntp", skiprows=1, usecols=(2, 3))
    assert written == pytest.approx(np.array([[600, 1006], [400, 1006]]), abs=2)
    open_flow = result.data["flow"].values[0, 0] * 4000 / 3500
    assert result.data["link_cost"].values[0, 0] == pytest.approx(1000 + open_flow / 100)
