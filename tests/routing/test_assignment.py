import json
from dataclasses import replace

import numpy as np
import pytest
from routing.road_samples import all_paths, build, link_times, random_links
from scipy.sparse import csr_array
from scipy.sparse.csgraph import dijkstra

from hedgerow.errors import InputError
from hedgerow.games.routing.assignment import assign, least_cost
from hedgerow.games.routing.formats import tntp
from hedgerow.games.routing.network import make_network
from hedgerow.games.routing.trees import make_forest, make_graph, update_trees


def public(data, name, **weights):
    (path,) = tntp.networks_in(data / "tntp" / name)
    return make_network(tntp.read_network(path), tntp.read_trips(tntp.beside(path, "trips")), **weights).checked()


def random_network(seed):
    rng = np.random.default_rng(seed)
    demand = {tuple(rng.choice(6, 2, replace=False)): rng.uniform(1, 30) for _ in range(6)}
    return build(random_links(rng), demand, closed_nodes=[0] if seed % 2 else [])


@pytest.mark.parametrize("seed", range(40))
@pytest.mark.parametrize("optimum", [False, True])
def test_no_path_beats_those_in_use(seed, optimum):
    network = random_network(seed)
    roads, found = network.roads, assign(network, optimum=optimum)
    costs = link_times(roads, found.flows)
    assert found.cost == pytest.approx(found.flows @ costs)
    if optimum:
        costs = costs + roads.power * (costs - roads.time)
    pairs = zip(network.origin, network.destination, strict=True)
    best = [min(costs[path].sum() for path in all_paths(roads, *pair)) for pair in pairs]
    assert found.converged
    assert found.flows @ costs == pytest.approx(network.demand @ best, rel=2e-10)
    surplus = np.bincount(roads.tail, found.flows, 6) - np.bincount(roads.head, found.flows, 6)
    wanted = np.bincount(network.origin, network.demand, 6) - np.bincount(network.destination, network.demand, 6)
    assert surplus == pytest.approx(wanted, abs=1e-9)


def test_repaired_trees_match_scipy():
    rng = np.random.default_rng(0)
    tail, head = np.nonzero(rng.random((60, 60)) < 0.06)
    graph = make_graph(tail, head, np.ones(60, bool))
    forest = make_forest(graph, np.repeat(np.arange(60), 60), np.tile(np.arange(60), 60))
    for _ in range(10):
        cost = rng.choice([0, np.inf, *rng.random(8)], len(tail))
        update_trees(graph, cost, forest)
        assert forest.shortest == pytest.approx(dijkstra(csr_array((cost, (tail, head)), (60, 60))).ravel())


@pytest.mark.parametrize("seed", range(6))
def test_a_warm_start_gives_the_cold_answer_and_leaves_the_start_alone(seed):
    network = random_network(2 * seed)
    first = assign(network)
    kept = first.paths.flow.copy()
    closed = np.arange(len(network.tolls)) == first.flows.argmax()
    demand = network.demand * np.resize([0, 2, 0.7], len(network.demand))
    changed = replace(network, demand=demand, closed=closed).checked()
    warm = assign(changed, start=first)
    assert warm.cost == pytest.approx(assign(changed).cost, rel=1e-7)
    assert warm.flows[closed] == 0
    assert np.array_equal(first.paths.flow, kept)
    assert assign(network, start=first).iterations <= 1


def test_an_iteration_limit_reports_the_true_gap():
    network = build([(0, 1, 1, 1, 1, 1), (0, 1, 2, 1, 0, 1)], {(0, 1): 4})
    found = assign(network, iterations=0)
    assert not found.converged
    assert found.gap == pytest.approx(1 - 2 / 5)


@pytest.mark.parametrize("seed", [7, 17, 46, 57])
def test_links_at_a_hundred_times_their_capacity_do_not_stall_the_solver(seed):
    rng = np.random.default_rng(seed)
    nodes, most = int(rng.choice([8, 15, 30])), rng.choice([30, 100, 300])
    demand = {tuple(rng.choice(nodes, 2, replace=False)): rng.uniform(1, most) for _ in range(3 * nodes)}
    powers = (1, 2, 4, 4.5, 8) if seed % 2 else (0, 0.5, 1, 2, 4, 4.5)
    network = build(random_links(rng, nodes, 2 * nodes, powers), demand)
    found, roads = assign(network), network.roads
    costs, table = link_times(roads, found.flows), np.full((nodes, nodes), np.inf)
    np.minimum.at(table, (roads.tail, roads.head), costs + 1e-300)
    shortest = dijkstra(csr_array(table))[network.origin, network.destination]
    assert found.flows @ costs == pytest.approx(network.demand @ shortest, rel=2e-10)


def test_an_unfinished_optimum_gives_a_lower_bound():
    network = build([(0, 1, 1, 1, 1, 1), (0, 1, 2, 1, 0, 1)], {(0, 1): 1})
    rough, best = assign(network, optimum=True, iterations=0), assign(network, optimum=True)
    assert (least_cost(rough), best.cost, rough.cost) == pytest.approx((1, 1.75, 2))
    assert least_cost(best) == pytest.approx(best.cost)


def test_zero_and_constant_times():
    assert assign(build([(1, 2, 0, 1, 0, 0), (2, 3, 5, 1, 0, 0)], {(1, 3): 10})).cost == 50


def test_a_pair_without_a_route_is_named_or_dropped_on_request():
    with pytest.raises(InputError, match=r"no route leads from 1 to 0, which has 3 trips.*unreachable"):
        build([(0, 1, 1, 1, 0, 1)], {(0, 1): 1, (1, 0): 3})
    network = build([(0, 1, 1, 1, 0, 1), (1, 0, 1, 1, 0, 1)], {(0, 1): 1, (1, 0): 3})
    kept = replace(network, closed=np.array([False, True])).checked(drop_unreachable=True)
    assert assign(kept).cost == 1
    assert "75.0% of demand" in kept.notes[-1]


def test_costs_that_overflow_are_refused():
    with pytest.raises(InputError, match=r"link 1 \(from 0 to 1\) overflows"):
        build([(0, 1, 1, 1, 1, 900)], {(0, 1): 100})


@pytest.mark.parametrize(
    "name",
    [
        *("Braess-Example", "SiouxFalls", "Anaheim", "Berlin-Friedrichshain", "Winnipeg"),
        *("Chicago-Sketch", "Chicago-Sketch (time only)", "Chicago-Sketch (demand x2)"),
    ],
)
def test_public_networks_match_their_published_answers(data, name):
    expected = json.loads((data / "tntp" / "expected.json").read_text())["networks"][name]
    weighted = name.startswith("Chicago") and "time only" not in name
    network = public(data, name.split()[0], toll_weight=0.02 * weighted, distance_weight=0.04 * weighted)
    network = replace(network, demand=network.demand * (2 if "x2" in name else 1))
    equilibrium = assign(network)
    optimum = assign(network, optimum=True, start=equilibrium)
    assert max(equilibrium.gap, optimum.gap) <= 1e-10
    assert equilibrium.cost == pytest.approx(expected["equilibrium_cost"], rel=1e-8)
    assert optimum.cost == pytest.approx(expected["optimum_cost"], rel=1e-8)


def test_berlin_center_converges_despite_cycles_that_cost_nothing(data):
    assert assign(public(data, "Berlin-Center")).converged


def test_munich_is_refused_since_its_closed_links_strand_trips(data):
    with pytest.raises(InputError, match="no route leads from 73510 to 1000000"):
        public(data, "Munich")


def test_terrassa_converges_with_links_at_ninety_times_their_capacity(data):
    assert assign(public(data, "Terrassa-Asymmetric")).converged
