import gzip

import pytest

from hedgerow.errors import InputError
from hedgerow.formats.spreadsheet import Column, read_columns

COLUMNS = [
    Column("zone_id", "integer", aliases=("taz",)),
    Column("name", "text"),
    Column("volume"),
    Column("toll", required=False, blanks=True),
]


def read(tmp_path, text):
    path = tmp_path / "table[1].csv"
    path.write_bytes(text if isinstance(text, bytes) else text.encode())
    return read_columns(path, COLUMNS)


@pytest.mark.parametrize(
    "text",
    [
        "zone_id,name,volume\n1,007,1234.5\n2,b,-2\n",
        "\ufeffZone ID;NAME;Volume\r\n1;007;1234,5\r\n2;b;-2\r\n",
        "zone_id,name,volume\r1,007,1234.5\r2,b,-2\r",
        "sep=;\nTAZ;name;volume\n1;007;1.234,5\n2;b;-2",
        'Demand, "2020\n\nvolume\tother\tname\ttaz\n\n1234.5\t\t007\t1\n\t\t\t\n-2\tx\tb\t2\n\n',
        'zone_id, name, volume,,\n1.0, 007 ,"$1,234.50",,\n 2, b, \u22122 ,,\n',
        '"zone_id","name","volume"\n"1","007","1234,5"\n"2","b","-2"\n',
    ],
)
def test_every_way_of_saving_gives_the_same_table(tmp_path, text):
    assert read(tmp_path, text).drop("line").rows() == [(1, "007", 1234.5), (2, "b", -2.0)]


def test_blanks_become_null_where_allowed_and_lines_are_kept(tmp_path):
    frame = read(tmp_path, "title\ntaz,name,volume,toll\n1,a,1,\n\n2,b,1,NA\n3,c,1,2\n")
    assert frame.select("line", "toll").rows() == [(3, None), (5, None), (6, 2.0)]
    assert read(tmp_path, "taz,name,volume\n").is_empty()


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("", "empty"),
        ("taz,name,vol\n1,a,2", "line 1: expected a column named 'volume'"),
        ("taz,name,volume,volume\n1,a,2,3", "two columns"),
        ("taz,name,VOLUME,Volume\n1,a,2,3", "two columns"),
        ("taz,name,volume\n1,a,2\n\n2,b,many", "line 4: volume must be a number.*'many'"),
        ("taz,name,volume\n1,a,inf", "line 2: volume must be finite"),
        ("taz,name,volume\n1,a,2\n1,a", "line 3: volume must be given"),
        ("taz,name,volume\n1.5,a,1", "line 2: zone_id must be a whole number"),
        ("taz,name,volume\n1,a,1\n1,a,2,5", "line 3: the last cell must be empty"),
        ("taz;name;volume\n1;a;1.500", "line 2: volume must be unambiguous"),
        ("taz;name;volume\n1;a;1.5\n1;a;2,5", "line 3: volume must be a number"),
        ("taz,name,volume\n1,é,1".encode("cp1252"), "UTF-8"),
    ],
)
def test_errors_name_line_and_value(tmp_path, text, message):
    with pytest.raises(InputError, match=message):
        read(tmp_path, text)


@pytest.mark.parametrize("headers", ["_volume,volume", "Volume,volume", "_volume,VOLUME"])
def test_the_closest_header_wins(tmp_path, headers):
    assert read(tmp_path, f"taz,name,{headers}\n1,a,-1,5\n")["volume"].to_list() == [5]


def test_columns_can_be_named_or_ignored(tmp_path):
    path = tmp_path / "table.csv"
    path.write_text("taz,name,volume,toll,%\n1,a,2,3,4\n")
    assert read_columns(path, COLUMNS, {"volume": "%", "toll": ""}).drop("line").rows() == [(1, "a", 4)]
    assert read_columns(path, COLUMNS, {"volume": "toll"}).drop("line").rows() == [(1, "a", 3)]
    with pytest.raises(InputError, match=r"expected a column named 'fee'.*--column toll=HEADER"):
        read_columns(path, COLUMNS, {"toll": "fee"})
    with pytest.raises(InputError, match="volume cannot be left out"):
        read_columns(path, COLUMNS, {"volume": ""})


@pytest.mark.parametrize("mark", [",", ";"])
def test_a_gzipped_file_is_read_whole_or_refused(tmp_path, mark):
    text = "\ufefftitle\r\ntaz,name,volume\r\n" + "".join(f"{at},n{at * at},{at}.5\r\n" for at in range(30_000))
    path, packed = tmp_path / "table.csv.gz", gzip.compress(text.replace(",", mark).encode(), 1)
    path.write_bytes(packed)
    assert read_columns(path, COLUMNS).equals(read(tmp_path, text))
    wrong_sum = packed[:-8] + bytes(4) + packed[-4:]
    for damaged in (packed[:40], packed[: len(packed) // 2], packed[:-3], wrong_sum, text.encode()):
        path.write_bytes(damaged)
        with pytest.raises(InputError, match=r"cut off|gzip"):
            read_columns(path, COLUMNS)
