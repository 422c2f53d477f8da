import numpy as np
import pytest
from routing.road_samples import COST, FLOWS, NET, TRIPS, write

import hedgerow as hr
from hedgerow.errors import InputError
from hedgerow.games.routing.formats import tntp


def solved(path, **settings):
    return hr.solve({"kind": "routing", "network": path, **settings}, "equilibrium").equilibrium


def with_links(*rows, net=NET):
    return net.replace("LINKS> 4", f"LINKS> {4 + len(rows)}") + "".join(f"{row} 50 0 1 ;\n" for row in rows)


NETS = {
    "clean": NET,
    "padded tags": NET.replace("> ", ">\t\t ").replace("4\n", "4\t\t\n"),
    "unknown tag holding ~ and ;": "<ORIGINAL HEADER>~ a ; b\n<COLOUR> red\n" + NET,
    "text after the end tag": NET.replace("METADATA>", "METADATA> ~ Init node ; ."),
    "lower-case tags": NET.lower(),
    "title": "Our town, 2020\n" + NET,
    "no tags": NET[NET.index("~") :],
    "no semicolons": NET.replace(";", ""),
    "glued semicolons": NET.replace("\t;", ";"),
    "spaces": NET.replace("\t", "  "),
    "tabs and spaces": NET.replace("\t", " \t  "),
    "long exponent": NET.replace("200", "2.0e+002"),
    "CRLF and a byte-order mark": "\ufeff" + NET.replace("\n", "\r\n"),
    "comments among links": NET.replace("\t1\t4", "~ 9 9 9\n\n\t1\t4"),
    "power 0": NET.replace("5\t0\t4", "2.5\t1\t0"),
    "zero capacity on a constant link": NET.replace("3\t2\t100", "3\t2\t0"),
    "blank speed": NET.replace("1\t1\t50\t0", "1\t1\t\t0", 1),
    "no speeds at all": "<TOLL FACTOR> 1\n" + NET.replace("\t50\t", "\t\t").replace("\t8\t", "\t0\t"),
    "huge ids": NET.replace("\t1\t3\t", "\t1\t21462379320\t").replace("\t3\t2\t", "\t21462379320\t2\t"),
    "unused nodes": NET.replace("NODES> 4", "NODES> 4000"),
    "dead end": with_links("3 9 10 1 1 0.15 4"),
    "zero-cost cycle": with_links("3 9 10 1 0 0.15 4", "9 3 10 1 0 0.15 4"),
    "dear parallel link": with_links("1 3 10 1 99 0.15 4"),
    "infinite time": with_links("1 2 0 0 inf 0.15 4"),
    "fractional power on an empty link": with_links("1 2 1 1 99 1e-16 4.4683"),
    "short cut through a zone": with_links("1 0 9 1 1 0 1", "0 2 9 1 1 0 1", net=NET.replace("NODE> 1", "NODE> 3")),
}
TRIP_TABLES = {
    "comments with colons": TRIPS.replace("Origin", "~ Date: June 15, 1999\n~ 2 : 7;\nOrigin"),
    "empty origin": TRIPS + "\nOrigin 2\n\n",
    "rounded total": TRIPS.replace("> 300.0", "> 3e+002"),
    "absurd exponent": TRIPS.replace("> 300.0", "> 0e" + "9" * 30),
    "stale low total": TRIPS.replace("> 300.0", "> 250"),
    "no semicolons": TRIPS.replace(";", ""),
    "no spaces": TRIPS.replace(" : ", ":").replace(";    ", ";"),
    "exponent, capitals, CRLF": TRIPS.replace(": 300.0", ": +3.0E+002").upper().replace("\n", "\r\n"),
    "trips within a zone": TRIPS.replace("1 : 0.0", "1 : 5.5").replace("> 300.0", "> 305.5"),
}


@pytest.mark.parametrize(
    ("net", "trips"),
    [(net, TRIPS) for net in NETS.values()] + [(NET, trips) for trips in TRIP_TABLES.values()],
    ids=[*NETS, *TRIP_TABLES],
)
def test_quirks_change_nothing(tmp_path, net, trips):
    found = solved(write(tmp_path, net, trips))
    assert found.cost == pytest.approx(COST)
    assert found.flows[:4] == pytest.approx(FLOWS)


@pytest.mark.parametrize(
    ("net", "trips", "message"),
    [
        (TRIPS, TRIPS, "this is a trips file"),
        (NET, NET, "got a network file"),
        ("", TRIPS, "not a TNTP network"),
        (NET[: NET.index("\t4\t2\t")], TRIPS, "holds 3 links.*cut off"),
        (NET[: NET.index("\t5\t0\t4\t50\t8")], TRIPS, "line 11: the link from 4 to 2 has no free-flow time.*cut off"),
        (NET.replace("\t20\t", "\t\t"), TRIPS, "line 10: the link from 1 to 4 has no free-flow time"),
        (NET.replace("\t20\t", "\t").replace("\t", " "), TRIPS, "line 10.* 9 fields where the others have 10"),
        (NET.replace("\t20\t", "\t"), TRIPS, "line 10.* 9 fields where the others have 10"),
        (NET[: NET.index("\t1\t;", NET.index("\t8"))], TRIPS, "line 11.* 9 fields.*cut off"),
        (NET.replace("\t20\t", "\t2,5\t"), TRIPS, "line 10: time is '2,5'"),
        (NET.replace("\t20\t", "\tnan\t"), TRIPS, r"link 3 \(from 1 to 4\) has time nan"),
        (NET.replace("\t20\t", "\t-1\t"), TRIPS, r"link 3 \(from 1 to 4\) has time -1"),
        (NET.replace("\t200\t", "\t0\t"), TRIPS, r"link 3 \(from 1 to 4\) has capacity 0"),
        (NET.replace("NODES> 4", "NODES> 99999999999999"), TRIPS, "at most 50,000,000"),
        (NET, TRIPS.replace("ZONES> 2", "ZONES> 1e12"), "at most 50,000,000"),
        (NET, TRIPS[:-5], "sum to 30.00.*cut off"),
        (NET, TRIPS[:-8], "line 6.*cut off"),
        (NET, TRIPS.replace("<TOTAL OD FLOW> 300.0", "")[:-5], "cut off"),
        (NET, TRIPS.replace(": 300.0", ": 300,0"), "line 6: expected"),
        (NET, TRIPS.replace(": 300.0", ": -300"), "from 1 to 2 is -300"),
        (NET, TRIPS.replace("2 :", "7 :"), "from 1 to 7"),
        (NET, TRIPS + "Origin 2\n 1 : 4;\n", "no route leads from 2 to 1"),
    ],
)
def test_faults_are_named(tmp_path, net, trips, message):
    with pytest.raises(InputError, match=message):
        solved(write(tmp_path, net, trips))


def test_numbers_in_a_trip_table_are_read_as_python_reads_them(tmp_path):
    words = ["0.1", "12.600000", ".5", "7.", "1e-3", "1.49999e+006", "18.993333333333332", "0.000000000000000000000123"]
    write(tmp_path, trips="Origin 1\n" + "".join(f"{zone} : {word};" for zone, word in enumerate(words)))
    volume = tntp.read_trips(tmp_path / "town_trips.tntp").volume
    np.testing.assert_allclose(volume, [float(word) for word in words], rtol=1e-15)


def test_weights_come_from_tags_unless_given(tmp_path):
    path = write(tmp_path, "<TOLL FACTOR> 0.5\n<DISTANCE FACTOR> 2\n" + NET)
    assert solved(path).flows[0] == pytest.approx(220)
    assert solved(path).cost == pytest.approx(300 * 47)
    assert solved(path, toll_weight=0, distance_weight=0).cost == pytest.approx(COST)
    assert "ignore" in solved(write(tmp_path)).network.notes[0]


def test_a_ninth_column_of_speeds_is_no_toll(tmp_path):
    found = solved(write(tmp_path, NET.replace("toll", "critical_speed")), toll_weight=1)
    assert found.cost == pytest.approx(COST)
    assert "no toll column" in found.network.notes[0]


def test_files_are_found_beside_the_network(tmp_path):
    (tmp_path / "Old-Town_NET.tntp").write_text(NET)
    (tmp_path / "centre_Trips.TNTP").write_text(TRIPS)
    (tmp_path / "old-town_Nodes.tntp").write_text("Node X Y ;\n3 5 6 ;\n1 -1.5 2 ;\n")
    found = solved(tmp_path / "Old-Town_NET.tntp")
    assert found.cost == pytest.approx(COST)
    assert found.network.roads.coordinates[[0, 2]].tolist() == [[-1.5, 2], [5, 6]]
    (tmp_path / "other_net.tntp").write_text(NET)
    assert tntp.beside(tmp_path / "Old-Town_NET.tntp", "trips") is None


@pytest.mark.parametrize(
    ("heading", "missing"),
    [("from to length capacity time b power", "time"), ("from to fft capacity b power speed", "length")],
)
def test_a_heading_in_another_order_is_never_ignored(tmp_path, heading, missing):
    (path := tmp_path / "net.tntp").write_text(f"~ {heading}\n1 2 3 10 5 1 1 ;\n")
    with pytest.raises(InputError, match=f"unusual order, and names no {missing}"):
        tntp.read_network(path)


@pytest.mark.parametrize("time", ["fft", "time", "free flow time"])
def test_spaces_inside_column_names_shift_nothing(tmp_path, time):
    heading = f"from to capacity length {time} b power speed limit toll type"
    (path := tmp_path / "net.tntp").write_text(f"~ {heading}\n1 2 10 3 5 1 4 60 7 1 ;\n")
    roads = tntp.read_network(path)
    assert [column.item() for column in (roads.capacity, roads.time, roads.power, roads.toll)] == [10, 5, 4, 7]
