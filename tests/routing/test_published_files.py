"""Networks as their makers publish them. Each answer is worked out by hand."""

import gzip
import json

import h5py
import numpy as np
import pytest
from routing.road_samples import COST, NET, write
from routing.test_road_formats import DEMAND, LINKS, NODES, command, gmns, omx, with_column

import hedgerow as hr

# All 300 trips on the upper route, or all on the lower.
UPPER, LOWER = 300 * 45, 300 * 55
GROUPS = 'use_group,uses\nmotor,"light, truck"\nlight,"sov, hov2"\nheavy,"truck, bus, heavy"\n'


def cost(folder, **files):
    return gmns(folder, **files)["equilibrium"]["cost"]


@pytest.mark.parametrize(
    ("uses", "right"),
    [
        *((uses, COST) for uses in ("", "(null)", "NA", "ALL", "auto;bike", '"bus, sov"', "motor", "walk car")),
        *((uses, UPPER) for uses in ("truck", '"hov2, hov3+"', "bus;taxi", "heavy", "emergency", "cargo")),
    ],
)
def test_allowed_uses_lists_what_is_permitted(tmp_path, uses, right):
    (tmp_path / "use_group.csv").write_text(GROUPS)
    assert cost(tmp_path, link=with_column(LINKS, "allowed_uses", "", "auto", uses, "")) == pytest.approx(right)


def test_uses_in_another_language_need_a_group(tmp_path):
    link = with_column(LINKS, "allowed_uses", *["Pkw"] * 4)
    with pytest.raises(hr.InputError, match=r"no link is open to cars.*'Pkw'"):
        cost(tmp_path, link=link)
    (tmp_path / "use_group.csv").write_text("use_group,uses\npkw,auto\n")
    assert cost(tmp_path, link=link) == pytest.approx(COST)


def test_a_link_without_lanes_is_closed(tmp_path):
    assert cost(tmp_path, link=LINKS.replace("5,60,1,100", "5,60,0,100", 1)) == pytest.approx(LOWER)


@pytest.mark.parametrize("header", ["vdf_toll", "VDF_toll_auto", "VDF_tollauto1"])
def test_tolls_are_read(tmp_path, header):
    # 15 + x / 10 + 10 = 25 + (300 - x) / 10 at x = 150.
    link = with_column(LINKS, header, 5, "", 0, "")
    assert cost(tmp_path, link=link, toll_weight=2) == pytest.approx(300 * 40)


def test_the_peak_load_factor_scales_capacity(tmp_path):
    link = with_column(LINKS.replace("2,50", "4,50"), "vdf_plf", 0.5, 1, "", 1)
    assert cost(tmp_path, link=link) == pytest.approx(COST)


@pytest.mark.parametrize(
    "link", [LINKS, with_column(with_column(LINKS, "VDF_fftt", 10, 5, 20, 5), "VDF_cap", 100, 1, 200, 1)]
)
def test_a_time_of_day_is_applied_or_named(tmp_path, link):
    (tmp_path / "link_tod.csv").write_text(
        "link_id,timeday_id,lanes,capacity,free_speed,allowed_uses\n"
        "a 1,am,,,,bus\nb 1,pm,0,,,\nb 1,night,1,100,60,\nb 2,noon,,,,\n"
    )
    usual = gmns(tmp_path, link=link)
    assert usual["equilibrium"]["cost"] == pytest.approx(COST)
    assert any("link_tod.csv" in note and note.endswith("am, pm, night") for note in usual["notes"])
    for period, right in {"am": LOWER, "pm": UPPER, "night": 300 * 30, "noon": COST}.items():
        assert cost(tmp_path, link=link, period=period) == pytest.approx(right)
    with pytest.raises(hr.InputError, match="no period 'nihgt'; did you mean 'night'"):
        cost(tmp_path, link=link, period="nihgt")


def short_cut(middle="3,3,,", time=1, road="11,12,10\n"):
    """A road of 10 minutes from 11 to 12, and a way round it through a zone."""
    name = middle.split(",")[0]
    return {
        "node": f"node_id,zone_id,node_type,osm_node_id\n1,1,,\n2,2,,\n{middle}\n11,,,\n12,,,\n",
        "link": with_column(
            f"from_node_id,to_node_id,vdf_fftt\n1,11,1\n12,2,1\n{road}11,{name},{time}\n{name},12,{time}\n",
            "vdf_alpha",
            *[0] * (4 + bool(road)),
        ),
    }


@pytest.mark.parametrize(
    ("files", "minutes"),
    [
        (short_cut(), 12),
        (short_cut("3,3,centroid,"), 12),
        (short_cut("30,3,,", time=0), 12),
        (short_cut("30,3,,"), 4),
        (short_cut("30,30,,"), 4),
        (short_cut("3,3,,4145943"), 4),
        (short_cut(road=""), 4),
        (short_cut() | {"through_zones": True}, 4),
        (short_cut("3,3,centroid,") | {"through_zones": True}, 4),
        (short_cut("30,3,,") | {"through_zones": False}, 12),
    ],
)
def test_routes_cross_a_zone_only_at_a_real_junction(tmp_path, files, minutes):
    assert cost(tmp_path, **files) == pytest.approx(300 * minutes)


def test_centroids_that_block_a_trip_are_named(tmp_path):
    with pytest.raises(hr.InputError, match=r"cross centroids.*\(3\).*through_zones = true"):
        cost(tmp_path, **short_cut("3,3,centroid,", road=""))
    assert cost(tmp_path, node=with_column(NODES, "node_type", *["centroid"] * 4)) == pytest.approx(COST)


def test_through_zones_overrides_a_tntp_file(tmp_path):
    game = {"kind": "routing", "network": write(tmp_path, NET.replace("NODE> 1", "NODE> 4"))}
    assert hr.solve(game).equilibrium.cost == pytest.approx(LOWER)
    assert hr.solve(game | {"through_zones": True}).equilibrium.cost == pytest.approx(COST)
    game = {"kind": "routing", "network": write(tmp_path), "trips": {"1->2": 300, "3->2": 1}, "through_zones": False}
    assert hr.solve(game).equilibrium.cost == pytest.approx(LOWER + 5)


def test_a_node_that_shares_its_zones_number_by_chance_is_no_centroid(tmp_path):
    node = "node_id,zone_id\n10,10\n30,10\n20,2\n40,7\n"
    assert cost(tmp_path, node=node, demand=DEMAND.replace("1,2", "10,2")) == 300 * 5


def test_metres_are_recognised_by_the_coordinates(tmp_path):
    node = "node_id,zone_id,x_coord,y_coord,osm_node_id\n10,1,8,0,55\n20,2,8.0004,0,56\n"
    link = "from_node_id,to_node_id,length,free_speed,vdf_alpha\n10,20,45,54,0\n"
    assert cost(tmp_path, node=node, link=link) == pytest.approx(300 * 0.05)
    with pytest.raises(hr.InputError, match="set length_unit and speed_unit"):
        cost(tmp_path, node=node.replace("osm_node_id", "name"), link=link)
    link = with_column(with_column(link, "vdf_length_mi", 1), "vdf_free_speed_mph", 30)
    assert cost(tmp_path, node=node, link=link) == pytest.approx(300 * 2)


@pytest.mark.parametrize("name", ["Anaheim", "Berlin-Friedrichshain", "SiouxFalls", "Winnipeg"])
def test_a_converted_network_has_the_centroids_of_its_source(data, tmp_path, name):
    theirs = hr.load_game(data / "tntp" / name).road_network
    roads, zones = theirs.roads, max(theirs.origin.max(), theirs.destination.max()) + 1
    node = "node_id,zone_id\n" + "".join(f"{n},{n if at < zones else 0}\n" for at, n in enumerate(roads.nodes))
    rows = zip(roads.tail, roads.head, roads.time, strict=True)
    link = "from_node_id,to_node_id,vdf_fftt,capacity\n"
    link += "".join(f"{roads.nodes[tail]},{roads.nodes[head]},{time},1\n" for tail, head, time in rows)
    gmns(tmp_path, node=node, link=link)
    assert (hr.load_game(tmp_path).road_network.roads.through == roads.through).all()


@pytest.mark.parametrize(
    "files",
    [
        {"link": with_column(LINKS + "c,10,20,true,2,,,,,\n", "link_type_name", "", "", "", "", "subway")},
        {"link": LINKS + "c,10,20,true,,,0,,,\n"},
        {"demand": DEMAND + "1,1,\n2,1,\n,2,0\n"},
        {"demand": "O,D,Ton\n1,2,300\n"},
        {"node": with_column(NODES, "_zone_id", -1, -1, -1, -1)},
        {"demand": "a,b,trips,cars\n1,2,9,300\n", "columns": {"o_zone_id": "a", "d_zone_id": "b", "volume": "cars"}},
        {"node": NODES.replace("zone_id", "TAZ"), "columns": {"zone_id": "TAZ"}},
        {"link": with_column(LINKS, "VDF_cap", 1, 1, 1, 1), "columns": {"vdf_cap": ""}},
    ],
)
def test_blanks_and_headers_change_nothing(tmp_path, files):
    assert cost(tmp_path, **files) == pytest.approx(COST)


def test_columns_are_named_on_the_command_line(tmp_path, capsys):
    gmns(tmp_path)
    for name, text in {"demand": "o,d,Ton,Cars\n1,2,9,300\n", "link": LINKS}.items():
        (tmp_path / f"{name}.csv").unlink()
        (tmp_path / f"{name}.csv.gz").write_bytes(gzip.compress(text.encode()))
    assert "--column volume=HEADER" in " ".join(command(capsys, "solve", tmp_path)[1].err.split())
    _, said = command(capsys, "solve", tmp_path, "--column", "volume=Cars", "--json")
    assert json.loads(said.out)["equilibrium"]["cost"] == pytest.approx(COST)
    assert "did you mean 'volume'" in " ".join(
        command(capsys, "run", tmp_path, "--column", "volum=Cars")[1].err.split()
    )


PER_LANE = NET.replace("link_type", "lanes").replace("4\t200\t4\t20\t1\t1\t50\t0\t1", "4\t50\t4\t20\t1\t1\t50\t0\t4")


@pytest.mark.parametrize(
    "net",
    [
        PER_LANE.replace("capacity", "capacity (per lane)"),
        PER_LANE.replace("capacity", "capacity_per_lane"),
        PER_LANE.replace("<END", "<ORIGINAL HEADER>~ from to Capacity (veh/h/lane)\n<END"),
        "~ Capacity per lane was 1800\n" + NET.replace("link_type", "lanes").replace("\t1\t;", "\t3\t;"),
        NET.replace("LINKS> 4", "LINKS> 5") + "\t1\t2\t0\t0\t\t0.15\t4\t0\t0\t0\t;\n",
        NET.replace("3\t2\t100\t3\t5\t0\t4\t50\t0", "3\t2\t\t\t5\t0\t\t50\t"),
        NET.replace("speed", "toll_class").replace("<END", "<TOLL FACTOR> 1\n<END").replace("\t8\t", "\t0\t"),
    ],
)
def test_tntp_lanes_blanks_and_headers(tmp_path, net):
    assert hr.solve(write(tmp_path, net)).equilibrium.cost == pytest.approx(COST)


def test_what_a_tntp_file_lacks_is_refused_where_it_matters(tmp_path):
    with pytest.raises(hr.InputError, match="names no column of lanes"):
        hr.load_game(write(tmp_path, NET.replace("capacity", "capacity (per lane)")))
    path = write(tmp_path, NET.replace("100\t3\t5", "100\t\t5"))
    with pytest.raises(hr.InputError, match=r"link 2.*distance_weight"):
        hr.games.Routing(network=path, distance_weight=1)


@pytest.mark.parametrize(("mark", "kind"), [(99999, int), (-1, float), (np.nan, float), (1e20, np.float32)])
def test_omx_cells_marked_na_are_empty(tmp_path, mark, kind):
    game = omx(tmp_path, {}, car=np.array([[mark, 300], [mark, 0]], kind))
    with h5py.File(game["trips"], "a") as file:
        file["data/car"].attrs["NA"] = mark
    assert hr.solve(game).equilibrium.cost == pytest.approx(COST)


def test_an_omx_lookup_can_be_skipped(tmp_path):
    car = np.array([[0, 300], [0, 0]])
    assert hr.solve(omx(tmp_path, {"district": [7, 7]}, car=car)).equilibrium.cost == pytest.approx(COST)
    game = omx(tmp_path, {"taz": [7, 7]}, car=car)
    with pytest.raises(hr.InputError, match="names a zone twice"):
        hr.solve(game)
    assert hr.solve(game | {"lookup": ""}).equilibrium.cost == pytest.approx(COST)


def test_node_files_in_geojson_and_csv(tmp_path):
    path, places = write(tmp_path), [[node + 0.5, -node] for node in (1, 2, 3, 4)]
    points = [
        {"properties": {"ID": node}, "geometry": {"type": "Point", "coordinates": places[node - 1]}}
        for node in (4, 2, 3, 1)
    ]
    (tmp_path / "town_nodes.geojson").write_text(json.dumps({"features": points}))
    (tmp_path / "places.csv").write_text("no;lat;lon\n" + "".join(f"{-y};{y};{x}\n" for x, y in places))
    for settings in ({}, {"node_file": tmp_path / "places.csv", "columns": {"node_id": "no"}}):
        assert hr.games.Routing(network=path, **settings).road_network.roads.coordinates.tolist() == places
    (tmp_path / "town_nodes.geojson").write_text("[1]")
    with pytest.raises(hr.InputError, match="expected GeoJSON"):
        hr.games.Routing(network=path, node_file=tmp_path / "town_nodes.geojson")
