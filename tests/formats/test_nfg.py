import json

import numpy as np
import pytest

import hedgerow as hr
from hedgerow.errors import InputError
from hedgerow.formats.nfg import read_nfg, write_nfg
from hedgerow.formats.table import PayoffTable

HEAD = 'NFG 1 R "t" { "a" "b" } '


def read(tmp_path, text):
    path = tmp_path / "game.nfg"
    path.write_bytes(text.encode())
    return read_nfg(path)


def test_public_games_have_their_checksums(data):
    for name, expected in json.loads((data / "nfg" / "expected.json").read_text())["files"].items():
        table = read_nfg(data / "nfg" / name)
        flat = table.payoffs.reshape(len(table.players), -1)
        assert (table.title, list(table.payoffs.shape[1:])) == (expected["title"], expected["shape"])
        assert flat.sum(1) == pytest.approx(expected["sum"])
        assert flat @ np.arange(1, flat.shape[1] + 1) == pytest.approx(expected["weighted_sum"])


def test_escapes_null_outcomes_and_every_spelling_of_a_number(tmp_path):
    table = read(
        tmp_path,
        '\ufeffNFG 1 D "say \\"hi\\" {,}" { "Zoë" "" }\r\n{ { "a" "a" } { "x\r\ny" "}" } } "note"\r\n'
        '{ { "o" -1/4, .5 } { "" 5. 1e+3 } }\r\n1 0 2 1',
    )
    assert (table.title, table.players, table.actions) == ('say "hi" {,}', ("Zoë", ""), (("a", "a"), ("x\ny", "}")))
    assert table.payoffs.tolist() == [[[-0.25, 5], [0, -0.25]], [[0.5, 1000], [0, 0.5]]]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("", "expected 'NFG'"),
        ('NFG 1 R "open', "double quotes"),
        (HEAD + "{ 2 2 } 1 2 3", "expected 8 payoffs; got 3; is the file cut off"),
        (HEAD + "{ 1 1 } 1 2 3", "expected 2 payoffs; got 3"),
        (HEAD + "{ 1 1 }\n1\nnan", "line 3: expected a finite payoff; got 'nan'"),
        (HEAD + "{ 1 1 } 1 1/0", "got '1/0'"),
        (HEAD + "{ 0 1 }", "number of strategies"),
        (HEAD + "{ 99999999999 99999999999 } 1", "too large"),
        (HEAD + '{ 1 1 } { { "" 1 2 } } 2', "from 0 to 1; got '2'"),
        (HEAD + '{ 1 1 } { { "" 1 ', "cut off"),
    ],
)
def test_bad_files_are_refused(tmp_path, text, message):
    with pytest.raises(InputError, match=message):
        read(tmp_path, text)


def test_written_games_read_back_exactly(tmp_path):
    rng = np.random.default_rng(0)
    payoffs = rng.normal(size=(3, 2, 1, 3)) * 10.0 ** rng.integers(-30, 30, (3, 2, 1, 3))
    table = PayoffTable(payoffs, ("a", 'b "c"', "é"), (("1", "{"), ("",), ("x", "y", "z")), "title")
    write_nfg(table, tmp_path / "game.nfg")
    back = read_nfg(tmp_path / "game.nfg")
    assert "+" not in (tmp_path / "game.nfg").read_text()
    assert np.array_equal(back.payoffs, payoffs)
    assert (back.players, back.actions) == (table.players, table.actions)


def test_written_names_hold_nothing_that_gambit_refuses(tmp_path):
    names = (" a  b\u00a0", "c\nd\te\x7f", "f\\", 'g\\"h')
    write_nfg(PayoffTable(np.ones((1, 4)), ("row ",), (names,)), tmp_path / "game.nfg")
    back = read_nfg(tmp_path / "game.nfg")
    assert (back.players, back.actions) == (("row",), (("a b", "c d e", "f/", 'g\\"h'),))


def test_a_file_has_the_same_limit_on_payoffs_as_an_array(tmp_path):
    read(tmp_path, HEAD + "{ 1 1 } 1 -1e200")
    with pytest.raises(InputError, match=r"at most 1e\+100 in size; .*game.nfg has 1e\+200"):
        hr.load_game(tmp_path / "game.nfg")
