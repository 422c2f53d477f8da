import csv
import json

import h5py
import numpy as np
import pytest
from routing.road_samples import COST, FLOWS, write

import hedgerow as hr
from hedgerow.cli import main

NODES = "node_id,zone_id,x_coord,y_coord\n30,,1,1\n10,1,0,0\n40,0,1,-1\n20,2,2,0\n"
LINKS = """link_id,from_node_id,to_node_id,directed,length,free_speed,lanes,capacity,VDF_alpha,VDF_beta
a 1,10,30,true,10,60,2,50,1,1
a 2,30,20,true,5,60,1,100,0,4
b 1,10,40,true,10,30,4,50,1,1
b 2,40,20,true,5,60,1,100,0,4
"""
DEMAND = "o_zone_id,d_zone_id,volume\n1,2,300\n"
FEET = LINKS.replace(",10,60", ",52800,60").replace(",5,60", ",26400,60").replace(",10,30,4", ",52800,30,4")
MILES = "dataset_name,long_length,speed,crs\ntown,mile,mph,3735\n"


def gmns(folder, node=NODES, link=LINKS, demand=DEMAND, config=None, **settings):
    for name, text in {"node": node, "link": link, "demand": demand, "config": config}.items():
        if text is not None:
            (folder / f"{name}.csv").write_text(text, encoding="utf-8")
    return hr.solve({"kind": "routing", "network": folder, **settings}, "equilibrium").summary()


def with_column(table, name, *cells):
    return "".join(f"{line},{cell}\n" for line, cell in zip(table.splitlines(), (name, *cells), strict=True))


@pytest.mark.parametrize(
    "files",
    [
        {},
        {"node": "\ufeff" + NODES},
        {"link": LINKS.replace("alpha", "alpha1").replace("beta", "beta1")},
        {"link": LINKS.replace("true", "")},
        {"link": LINKS.replace(",", ";").upper()},
        {"link": with_column(LINKS, "capacity_ba", "", "", "", "")},
        {"link": with_column(with_column(FEET, "VDF_fftt1", 10, 5, 20, 5), "VDF_cap1", 100, 1, 200, 1)},
        {"link": with_column(LINKS + "c,10,20,true,1,60,0,,0,4\n", "allowed_uses", "auto", "", "all", "car", "walk")},
        {"link": FEET, "config": MILES, "length_unit": "feet"},
        {"link": FEET, "config": MILES.replace("mile", "foot")},
        {"demand": "orig_taz,dest_taz,total\n1.0,2,300\n2,2,7\n"},
        {"demand": "origin,destination,trips\n10,20,100\n10,20,200\n"},
        {
            "node": NODES.replace("30,,", "30,1,")
            .replace("10,1,", "10,1,")
            .replace("y_coord", "y_coord,node_type")
            .replace("10,1,0,0", "10,1,0,0,centroid")
        },
    ],
)
def test_gmns_quirks_change_nothing(tmp_path, files):
    found = gmns(tmp_path, **files)["equilibrium"]
    assert found["cost"] == pytest.approx(COST)
    assert found["flows"][:4] == pytest.approx(FLOWS)


def test_assumed_columns_are_stated(tmp_path):
    summary = gmns(tmp_path, link="from_node_id,to_node_id,length,free_speed,capacity\n10,20,10,60,150\n")
    assert summary["equilibrium"]["cost"] == pytest.approx(300 * 10 * (1 + 0.15 * 2**4))
    for assumed in ("alpha for every link: 0.15", "beta for every link: 4", "lanes for every link: 1", "share a unit"):
        assert any(assumed in note for note in summary["notes"])


def test_an_undirected_link_carries_trips_both_ways(tmp_path):
    link = (
        "from_node_id,to_node_id,directed,VDF_fftt,capacity,capacity_ba,VDF_alpha,VDF_beta\n10,20,FALSE,1,300,10,1,1\n"
    )
    found = gmns(tmp_path, link=link, demand=DEMAND + "2,1,20\n")["equilibrium"]
    assert (found["flows"], found["cost"]) == ([300, 20], 300 * 2 + 20 * 3)


def test_a_zone_of_several_nodes_is_reached_at_the_handiest(tmp_path):
    assert gmns(tmp_path, node=NODES.replace("30,,", "30,1,"))["equilibrium"]["cost"] == 300 * 5


@pytest.mark.parametrize(
    ("files", "message"),
    [
        ({"link": FEET, "config": MILES}, "lengths in mile and speeds in mph.*set length_unit"),
        ({"link": FEET}, "units look inconsistent"),
        ({"config": MILES.replace("3735", "EPSG:4326")}, "times as long as the distance between its nodes"),
        ({"config": MILES.replace("mile", "furlong")}, "unknown unit 'furlong'"),
        ({"link": LINKS.replace("10,40", "10,41")}, "line 4: to_node_id must be a node_id"),
        ({"link": LINKS.replace("10,30,4,50", "10,0,4,50")}, "line 4: free_speed must be positive"),
        ({"link": LINKS.replace("4,50", "4,")}, "line 4: capacity must be given"),
        ({"link": LINKS.replace("4,50", "4,0")}, r"link b 1 \(from 10 to 40\) has capacity 0"),
        ({"link": LINKS.replace("true", "maybe")}, "directed must be true or false"),
        ({"node": NODES + "10,3,0,0\n"}, "line 6: node_id must be used once"),
        ({"node": None}, "found no node.csv"),
        ({"demand": None}, "trips: no one trips file"),
        ({"demand": DEMAND + "1,9,5\n"}, "from 1 to 9.*9 is not a zone"),
        ({"demand": DEMAND + "2,1,5\n"}, "no route leads from zone 2 .node 20. to zone 1"),
        ({"demand": DEMAND + "1,2,-5\n"}, "line 3: volume must be zero or more"),
    ],
)
def test_gmns_faults_are_named(tmp_path, files, message):
    with pytest.raises(hr.InputError, match=message):
        gmns(tmp_path, **files)


def test_dropping_a_pair_without_a_route_is_explicit(tmp_path):
    summary = gmns(tmp_path, demand=DEMAND + "2,1,5\n1,9,4\n", unreachable="drop")
    assert summary["equilibrium"]["cost"] == pytest.approx(COST)
    assert "Left out for want of a route" in summary["notes"][-1]
    assert "not on the network: 4 trips" in summary["notes"][-2]


def test_public_gmns_folders(data):
    ours, theirs = (hr.solve(data / folder) for folder in ("gmns/Sioux_Falls", "tntp/SiouxFalls"))
    assert ours.equilibrium.flows == pytest.approx(theirs.equilibrium.flows, rel=1e-9)
    assert hr.solve(data / "gmns" / "Braess_Paradox").equilibrium.cost == pytest.approx(4000 * 66)
    assert hr.solve(data / "gmns" / "Two_Corridor").equilibrium.converged
    with pytest.raises(hr.InputError, match="units look inconsistent"):
        hr.load_game(data / "gmns" / "Lima")
    assert hr.solve({"kind": "routing", "network": data / "gmns" / "Lima", "length_unit": "foot"}).optimum.converged


def omx(folder, lookups, **matrices):
    with h5py.File(folder / "demand.omx", "w") as file:
        for group, arrays in (("data", matrices), ("lookup", lookups)):
            file.create_group(group).update(arrays)
    return {"kind": "routing", "network": write(folder), "trips": folder / "demand.omx"}


def test_omx_zones_are_matched_by_id(tmp_path):
    forward = np.array([[0, 300], [0, 0]], np.float32)
    assert hr.solve(omx(tmp_path, {"taz": [2, 1]}, car=forward.T)).equilibrium.cost == pytest.approx(COST)
    assert "assumed to be 1 to 2" in hr.solve(omx(tmp_path, {}, car=forward)).summary()["notes"][0]
    game = omx(tmp_path, {"taz": [1, 2], "county": [7, 7]}, car=forward, bus=forward / 10)
    assert hr.solve(game | {"matrix": "car", "lookup": "taz"}).equilibrium.cost == pytest.approx(COST)
    for settings, message in [
        ({}, "set matrix to one of: bus, car"),
        ({"matrix": "cars"}, "did you mean 'car'"),
        ({"matrix": "car", "lookup": "county"}, "names a zone twice"),
    ]:
        with pytest.raises(hr.InputError, match=message):
            hr.solve(game | settings)
    with pytest.raises(hr.InputError, match="from 1 to 2 is nan"):
        hr.solve(omx(tmp_path, {}, car=np.where(forward, np.nan, 0)))
    (tmp_path / "demand.omx").write_text("not HDF5")
    with pytest.raises(hr.InputError, match="cannot read"):
        hr.solve(game)


def test_networkx_graphs():
    networkx = pytest.importorskip("networkx")
    graph = networkx.MultiDiGraph()
    graph.add_edge("a", "b", free_flow_time=15, capacity=150, alpha=1, beta=1)
    graph.add_edge("a", "b", time=25, capacity=250, b=1, power=1)
    game = hr.games.Routing(network=graph, trips={("a", "b"): 300})
    assert hr.solve(game).equilibrium.flows == pytest.approx([200, 100])
    assert hr.load_game(hr.simulate(game, rounds=1).scenario["game"]).links == game.links
    grid = networkx.grid_2d_graph(3, 3)
    with pytest.raises(hr.InputError, match="give it free_flow_time"):
        hr.games.Routing(network=grid, trips={((2, 2), (0, 0)): 1})
    networkx.set_edge_attributes(grid, 2, "time")
    assert hr.solve(hr.games.Routing(network=grid, trips={((2, 2), (0, 0)): 10})).equilibrium.cost == 80


def command(capsys, *words):
    try:
        code = main([str(word) for word in words])
    except SystemExit as stop:
        code = stop.code
    return code or 0, capsys.readouterr()


def test_solve_writes_flows_and_a_report(tmp_path, capsys):
    gmns(tmp_path, link=LINKS.replace("a 1", "=1+1").replace("b 1", "<b>"))
    flows, page = tmp_path / "flows.csv", tmp_path / "page.html"
    _, said = command(
        capsys, "solve", tmp_path, "--flows", flows, "--report", page, "--set", "tolls={'<b>'=0}", "--json"
    )
    assert json.loads(said.out)["price_of_anarchy"] == pytest.approx(COST / (175 * 32.5 + 125 * 37.5))
    rows = list(csv.DictReader(flows.read_text().splitlines()))
    assert [float(row["flow"]) for row in rows] == pytest.approx(FLOWS)
    assert [float(row["cost"]) for row in rows] == pytest.approx([30, 5, 30, 5])
    assert float(rows[0]["optimum_flow"]) == pytest.approx(175)
    assert rows[0]["link_id"] == "'=1+1"
    assert "Change in link loads" in page.read_text()
    assert "<b>" not in page.read_text().rpartition("</head>")[2]
    command(capsys, "solve", tmp_path, "--flows", tmp_path / "flows.tntp")
    assert np.loadtxt(tmp_path / "flows.tntp", skiprows=1)[0] == pytest.approx([10, 30, 200, 30])
    code, said = command(capsys, "solve", tmp_path, "--flows", tmp_path / "flows.xls")
    assert (code, ".csv" in said.err, ".tntp" in said.err) == (2, True, True)
    _, said = command(capsys, "solve", tmp_path, "--iterations", 0)
    assert "NOT CONVERGED" in " ".join(said.out.split())


def test_a_saved_run_maps_its_change_against_another(tmp_path, capsys):
    before, after, flows = (tmp_path / name for name in ("before.nc", "after.nc", "flows.csv"))
    short = ("--set", "events=[]", "--set", "rounds=200", "--set", "warmup=150")
    command(capsys, "run", "braess", *short, "--out", before)
    command(capsys, "run", "braess", *short, "--set", "game.closed=['short cut']", "--out", after, "--flows", flows)
    rows = list(csv.DictReader(flows.read_text().splitlines()))
    assert [float(row["flow"]) for row in rows] == pytest.approx([1000, 1000, 1000, 1000, 0], abs=20)
    assert command(capsys, "report", after, "--baseline", before)[0] == 0
    assert "against the baseline run" in (tmp_path / "after.html").read_text()
