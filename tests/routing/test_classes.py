"""Classes, elastic demand and cordons in the static solver."""

import itertools
import json

import numpy as np
import pytest
from routing.road_samples import CLASSES, all_paths, random_game, two_roads
from scipy.integrate import quad
from scipy.optimize import brentq

import hedgerow as hr
from hedgerow.core.loading import load_scenario
from hedgerow.errors import InputError
from hedgerow.games.routing.elastic import DemandCurves


def verhoef(**settings):
    return two_roads((20, 0.02), (20, 0.02), elastic={"1->2": {"intercept": 50, "slope": 0.01}}, **settings)


def least_prices(network, prices):
    pairs = zip(network.pair_class, network.origin, network.destination, strict=True)
    return np.array([min(prices[own][path].sum() for path in all_paths(network.roads, *ends)) for own, *ends in pairs])


def times_and_slopes(roads, flows):
    rise = roads.time * roads.b / roads.capacity**roads.power
    return roads.time + rise * flows**roads.power, rise * roads.power * flows ** (roads.power - 1)


def test_a_toll_sorts_the_classes_and_says_who_gains():
    summary = hr.solve(two_roads(classes=CLASSES, tolls={"A": 2})).summary()
    found = summary["equilibrium"]
    assert summary["baseline"]["flows"] == pytest.approx([1000, 1000])
    assert found["flows"] == pytest.approx([2200 / 3, 3800 / 3])
    assert found["tolls_paid"] == pytest.approx(3200 / 3)
    for key, expected in {
        "trips": [1000, 600, 200],
        "cost_per_trip": [64 / 3, 64 / 3, 58 / 3],
        "tolls_paid": [0, 2000 / 3, 400],
        "change_per_trip": [4 / 3, 4 / 3, -2 / 3],
        "gain": [-400 / 3, -400, 400 / 3],
    }.items():
        assert [own[key] for own in found["classes"].values()] == pytest.approx(expected, abs=1e-6)


def test_the_optimum_of_cars_and_trucks_matches_a_search():
    cars, trucks = np.meshgrid(np.arange(1601), np.arange(201))
    load = cars + 2 * trucks
    costs = (cars + trucks) * (10 + 0.01 * load) + (1800 - cars - trucks) * (15 + 0.005 * (2000 - load))
    found = hr.solve(two_roads(classes=CLASSES), "optimum").summary()["optimum"]
    assert found["cost"] == pytest.approx(costs.min())
    assert not found["exact"]
    assert 0.9 * costs.min() < found["least_cost"] <= costs.min()


@pytest.mark.parametrize("seed", range(12))
@pytest.mark.parametrize("elasticity", [None, -0.4, -2])
def test_no_class_has_a_better_choice(seed, elasticity):
    solved = hr.solve(random_game(seed, elasticity=elasticity))
    network, found = solved.network, solved.equilibrium
    bans = np.zeros((3, 21))
    bans[2, [12, 13, 14, 0]] = 1e9
    times, _ = times_and_slopes(network.roads, [1, 1, 2.5] @ found.vehicles)
    prices = times + network.tolls / np.array([[0.2], [2], [1]]) + bans
    least = least_prices(network, prices)
    assert found.converged
    assert (found.vehicles * prices).sum() == pytest.approx(found.trips @ least, rel=1e-8)
    if elasticity:
        fixed = hr.solve(random_game(seed, tolls={}), "equilibrium").equilibrium
        before = least_prices(network, times_and_slopes(network.roads, fixed.flows)[0] + bans)
        ratio = least / np.where(before > 0, before, np.nan)
        on_curve = (ratio > 0.26) & (ratio < 9.9)
        assert found.trips[on_curve] == pytest.approx((fixed.trips * ratio**elasticity)[on_curve], rel=1e-4)
        assert solved.baseline.trips == pytest.approx(fixed.trips, rel=1e-5)

    best, weights = solved.optimum, np.array([0.2, 2, 1] if elasticity else [1, 1, 1])
    times, slopes = times_and_slopes(network.roads, best.flows)
    marginal = times + np.outer([1, 1, 2.5] / weights, weights @ best.vehicles * slopes) + bans
    assert (best.vehicles * marginal).sum() == pytest.approx(best.trips @ least_prices(network, marginal), rel=1e-8)
    summary = solved.summary()
    if elasticity:
        assert summary["welfare_lost"] >= 0
    else:
        assert summary["optimum"]["least_cost"] <= best.cost <= found.cost * (1 + 1e-9)


def test_identical_classes_give_the_answer_of_one():
    city = hr.load_game("city")
    classes = [{"name": name, "share": share} for name, share in (("a", 0.5), ("b", 0.4), ("c", 0.1))]
    one, three = hr.solve(city), hr.solve(city.with_settings(classes=classes))
    assert three.equilibrium.cost == pytest.approx(one.equilibrium.cost, rel=1e-8)
    assert three.optimum.cost == pytest.approx(one.optimum.cost, rel=1e-8)
    assert three.optimum.exact


def test_identical_classes_on_anaheim(data):
    classes = [{"name": name, "share": share} for name, share in (("a", 0.5), ("b", 0.4), ("c", 0.1))]
    expected = json.loads((data / "tntp" / "expected.json").read_text())["networks"]["Anaheim"]["equilibrium_cost"]
    game = hr.games.Routing(network=data / "tntp" / "Anaheim", classes=classes)
    assert hr.solve(game, "equilibrium").equilibrium.cost == pytest.approx(expected, rel=1e-8)


@pytest.mark.parametrize(
    ("tolls", "flows", "welfare"),
    [
        ({}, [750, 750], 11250),
        ({"A": 60 / 11}, [6000 / 11, 9000 / 11], 135000 / 11),
        ({"A": 10, "B": 10}, [500, 500], 15000),
        ({"A": 40, "B": 40}, [0, 0], 0),
    ],
)
def test_elastic_demand_on_two_routes(tolls, flows, welfare):
    summary = hr.solve(verhoef(tolls=tolls)).summary()
    found, trips = summary["equilibrium"], sum(flows)
    assert found["flows"] == pytest.approx(flows)
    assert (found["trips"], found["welfare"]) == pytest.approx((trips, welfare))
    assert found["consumer_surplus"] == pytest.approx(0.005 * trips**2)
    assert found["cost"] == pytest.approx(sum(flow * (20 + 0.02 * flow) for flow in flows))
    assert (summary["optimum"]["trips"], summary["optimum"]["welfare"]) == pytest.approx((1000, 15000))
    assert "price_of_anarchy" not in summary


def test_classes_share_a_demand_line_and_surplus_is_money():
    classes = [{"name": name, "share": share, "value_of_time": 0.5} for name, share in (("a", 0.75), ("b", 0.25))]
    found = hr.solve(verhoef(classes=classes, tolls={"A": 5, "B": 5})).summary()["equilibrium"]
    assert [own["trips"] for own in found["classes"].values()] == pytest.approx([750, 250])
    assert (found["tolls_paid"], found["welfare"]) == pytest.approx((5000, 7500))


def test_one_elasticity_loses_the_area_under_its_curve():
    game = two_roads((20, 0.02), (20, 0.02), trips={"1->2": 1000}, elastic={"elasticity": -0.5}, tolls={"1->2": 6})
    summary = hr.solve(game).summary()
    price = brentq(lambda price: 26 + 10 * (price / 30) ** -0.5 - price, 20, 50)
    assert summary["equilibrium"]["trips"] == pytest.approx(1000 * (price / 30) ** -0.5)
    lost = summary["baseline"]["consumer_surplus"] - summary["equilibrium"]["consumer_surplus"]
    assert lost == pytest.approx(quad(lambda cost: 1000 * (cost / 30) ** -0.5, 30, price)[0])


@pytest.mark.parametrize(("elasticity", "share"), list(itertools.product([0, 0.3, 1, 2], [0.01, 0.7])))
def test_benefit_is_the_integral_of_worth(elasticity, share):
    curves = DemandCurves(np.array([50.0]), np.array([2.0]), elasticity)
    assert curves.benefit(share) == pytest.approx(quad(lambda at: curves.worth(at)[0], 0, share)[0], rel=1e-6)


def test_marginal_tolls_lead_classes_to_the_optimum():
    classes = [{"name": "a", "share": 0.5, "value_of_time": 0.2}, {"name": "b", "share": 0.5, "closed": [13]}]
    solved = hr.solve(random_game(1, classes=classes, tolls={}, marginal_tolls=True))
    assert solved.equilibrium.cost == pytest.approx(solved.optimum.cost, rel=1e-8)
    assert solved.equilibrium.cost < solved.baseline.cost


def test_classes_read_their_own_matrices(tmp_path):
    import h5py

    with h5py.File(tmp_path / "trips.omx", "w") as file:
        file["data/cars"], file["data/trucks"] = [[0, 700], [0, 0]], [[0, 50], [0, 0]]
    classes = [{"name": "car", "matrix": "cars"}, {"name": "truck", "matrix": "trucks", "pce": 3}]
    game = two_roads(trips=tmp_path / "trips.omx", classes=classes)
    assert hr.solve(game).equilibrium.flows.sum() == pytest.approx(850)
    assert game.after({"demand": {"1->2": 1500}}).road_network.demand == pytest.approx([1400, 100])


SQUARE = [[0.5, -1], [1.5, -1], [1.5, 1], [0.5, 1]]


def street(**cordon):
    links = [{"from": a, "to": b, "time": 1} for a, b in ((0, 1), (1, 0), (1, 2), (2, 1))]
    nodes = [{"id": node, "x": node, "y": 0} for node in range(3)]
    return hr.games.Routing(links=links, nodes=nodes, trips={"0->2": 1}, tolls={1: 1}, cordon={"toll": 2} | cordon)


@pytest.mark.parametrize(("direction", "tolls"), [("in", [3, 0, 0, 2]), ("out", [1, 2, 2, 0]), ("both", [3, 2, 2, 2])])
def test_a_cordon_charges_the_links_that_cross_it(tmp_path, direction, tolls):
    geometry = {"type": "MultiPolygon", "coordinates": [[[*SQUARE, SQUARE[0]]]]}
    features = [{"type": "Feature", "properties": {}, "geometry": geometry}]
    (file := tmp_path / "zone.geojson").write_text(json.dumps({"type": "FeatureCollection", "features": features}))
    for polygon in (SQUARE, geometry, file):
        assert street(polygon=polygon, direction=direction).road_network.tolls.tolist() == tolls


def test_an_events_polygon_is_found_beside_its_scenario(tmp_path):
    (tmp_path / "zone.geojson").write_text(json.dumps({"type": "Polygon", "coordinates": [[*SQUARE, SQUARE[0]]]}))
    (file := tmp_path / "study.toml").write_text(
        'events = [{ round = 5, cordon = { polygon = "zone.geojson", toll = 2 } }]\n'
        '[game]\nkind = "routing"\ntrips = { "a->b" = 1 }\nlinks = [{ from = "a", to = "b", time = 1 }]\n'
        'nodes = [{ id = "a", x = 0, y = 0 }, { id = "b", x = 1, y = 0 }]\n'
    )
    ((_, game),) = load_scenario(file).with_settings(rounds=10).changes
    assert game.road_network.tolls.tolist() == [2]


@pytest.mark.parametrize(
    ("polygon", "message"),
    [
        ([[5, 5], [6, 5], [6, 6]], "crosses no link.*x from 5 to 6.*x from 0 to 2"),
        ([[0, 0], [1, 1], [1, 0], [0, 1]], "the outline must not cross itself"),
        ([[0, 0], [1, 1]], "give a GeoJSON file, or at least three corners"),
        ({"type": "Point", "coordinates": [1, 0]}, "holds no polygon"),
        ({"type": "Blob"}, "expected GeoJSON"),
    ],
)
def test_a_bad_polygon_is_named(polygon, message):
    with pytest.raises(InputError, match=f"cordon.polygon: {message}"):
        street(polygon=polygon)


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"classes": [{"name": "a", "share": 0.5}, {"name": "b", "share": 0.4}]}, r"classes.share: must sum to 1"),
        ({"classes": [{"name": "a", "share": 1, "value_of_time": 0}]}, r"classes\[0\].value_of_time: .*greater than 0"),
        ({"classes": [{"name": "a", "share": 1, "closed": ["1->2"]}]}, r"classes\[0\].closed: leaves 'a' no route"),
        ({"classes": [{"name": "a", "share": 1, "closed": ["C"]}]}, r'classes\[0\].closed: there is no link "C"'),
        ({"classes": [{"name": "a", "share": 1}, {"name": "b", "trips": {"2->1": 1}}]}, r"no route.*classes\[1\]"),
        ({"classes": [{"name": "a", "share": 0.5}] * 2}, r"classes\[1\].name"),
        ({"classes": [{"name": "a"}]}, r"classes\[0\].share"),
        ({"classes": CLASSES}, "trips: no class has a share"),
        ({"classes": CLASSES, "trips": None, "marginal_tolls": True}, "marginal_tolls: need classes of one pce"),
        ({"elastic": {"1->9": {"intercept": 5, "slope": 1}}}, 'elastic: "1->9" is not'),
        ({"elastic": {"1->2": {"intercept": 5, "slope": 0}}}, "slope: must not be 0"),
        ({"elasticity": -0.3, "demand": {"1->2": 5}}, "demand: .*follow a demand curve"),
        ({"cordon": {"polygon": SQUARE, "toll": 1}}, "cordon.polygon: needs the coordinates"),
    ],
)
def test_bad_settings_name_their_key(settings, message):
    with pytest.raises(InputError, match=message):
        two_roads(**{"trips": {"1->2": 100}} | settings)
