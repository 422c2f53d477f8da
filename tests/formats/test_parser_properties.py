"""Our own parsers read back what is written, and answer any damage with a result or an `InputError`."""

import contextlib
import re

import numpy as np
import pytest
from hypothesis import example, given, settings
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays
from routing.road_samples import NET, TRIPS

from hedgerow.errors import InputError
from hedgerow.formats.nfg import read_nfg, write_nfg
from hedgerow.formats.payoff_csv import read_payoff_csv
from hedgerow.formats.table import PayoffTable
from hedgerow.games.routing.formats import tntp

NAMES = st.text('ab é{}",\\<$=1', max_size=6).map(lambda name: " ".join(name.split()).rstrip("\\ "))
NODES = st.integers(0, 10**12)
AMOUNTS = st.floats(1e-30, 1e30)
SPACES = st.sampled_from([" ", "\t", "  ", " \t"])
ODD_WORDS = [*'{}"<>~;:,/\\.-\n\t\r\0 0e(', "", "nan", "inf", "1e999", "-1", "1/0", "1_0", "٣", "²", "9" * 5000]
ODD_WORDS += ["1000000000", "0e" + "9" * 30, "Origin", "<NUMBER OF LINKS>", "<TOTAL OD FLOW>", "\x85", "\x1c", "İ"]
SAMPLES = {
    "network": (tntp.read_network, NET),
    "trips": (tntp.read_trips, TRIPS),
    "nodes": (lambda path: tntp.read_coordinates(path, ["1", "2"]), "Node X Y ;\n1 -1.5 2 ;\n2 5 6 ;\n"),
    "payoffs": (read_nfg, 'NFG 1 R "t" { "a" "b" } { 2 1 } "note"\n1 1/2 -3 4e1\n'),
    "outcomes": (read_nfg, 'NFG 1 R "t" { "a" "b" } { { "u" "d" } { "l" } }\n{ { "" 1, 2 } { "o" 3, 4 } }\n2 0\n'),
    "pairs": (read_payoff_csv, ',l,r\nu,"1, 2",(3;4)\nd,1/2 6,"7, 8"\n'),
    "grids": (read_payoff_csv, "Row\n;l;r\nu;1;2,5\nd;3;4\n\n;l;r\nu;5;6\nd;7;8\n"),
}


@pytest.fixture(scope="module")
def path(tmp_path_factory):
    return tmp_path_factory.mktemp("parsers") / "file.nfg"


@given(st.data(), st.lists(st.integers(1, 3), min_size=1, max_size=4))
def test_any_game_reads_back(path, data, shape):
    payoffs = data.draw(arrays(float, (len(shape), *shape), elements=st.floats(allow_nan=False, allow_infinity=False)))
    players, *actions = (data.draw(st.tuples(*[NAMES] * count)) for count in payoffs.shape)
    write_nfg(table := PayoffTable(payoffs, players, tuple(actions), data.draw(NAMES)), path)
    back = read_nfg(path)
    assert np.array_equal(back.payoffs, payoffs)
    assert (back.players, back.actions, back.title) == (table.players, table.actions, table.title)


def test_a_game_of_several_megabytes_reads_back(path):
    payoffs = np.random.default_rng(0).normal(size=(2, 250, 250))
    write_nfg(PayoffTable(payoffs, ("a", "b"), (("",) * 250,) * 2), path)
    assert np.array_equal(read_nfg(path).payoffs, payoffs)


@given(
    st.lists(st.tuples(NODES, NODES, *[AMOUNTS] * 7), min_size=1, max_size=5),
    SPACES,
    st.sampled_from(["\n", ";\n", " ;\r\n", "\n\n", "; ~ where flow < 5 or > 9\n"]),
    st.sampled_from(["", "<NUMBER OF LINKS> {}\n<END OF METADATA>\n", "Title\n<number of links> {}\n"]),
)
@example([(1, 2, *[1.0] * 7)] * 2, " ", "\n~ b < 1\n", "")
def test_any_network_reads_back(path, links, space, end, tags):
    path.write_bytes((tags.format(len(links)) + "".join(space.join(map(repr, link)) + end for link in links)).encode())
    roads = tntp.read_network(path)
    ends = [[int(roads.nodes[node]) for node in side] for side in (roads.tail, roads.head)]
    numbers = roads.capacity, roads.length, roads.time, roads.b, roads.power, roads.toll
    assert list(zip(*ends, *numbers, strict=True)) == [(*link[:7], link[8]) for link in links]


@given(st.lists(st.tuples(NODES, NODES, AMOUNTS), min_size=1, max_size=8), SPACES)
def test_any_trip_table_reads_back(path, rows, space):
    path.write_text("".join(f"Origin{space}{a}\n{space}{b}{space}:{space}{volume!r};\n" for a, b, volume in rows))
    trips = tntp.read_trips(path)
    pairs = [(int(trips.zones[a]), int(trips.zones[b])) for a, b in zip(trips.origin, trips.destination, strict=True)]
    assert pairs == [row[:2] for row in rows]
    np.testing.assert_allclose(trips.volume, [row[2] for row in rows], rtol=1e-14)


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("kind", SAMPLES)
@settings(max_examples=150)
@given(st.lists(st.tuples(st.integers(0, 200), st.sampled_from([0, 1, 1, 2, 9, 200]), st.sampled_from(ODD_WORDS))))
def test_damage_gives_a_result_or_an_input_error(path, kind, edits):
    read, text = SAMPLES[kind]
    words = re.findall(r"[\w.]+|.", text, re.DOTALL)
    for place, removed, inserted in edits[:4]:
        place %= len(words)
        words[place : place + removed] = [inserted]
    path.write_bytes("".join(words).encode())
    with contextlib.suppress(InputError):
        read(path)
