import gzip

import pytest

import hedgerow as hr
from hedgerow.errors import InputError
from hedgerow.formats.payoff_csv import read_payoff_csv

PAYOFFS = [[[6, 2.5, 1], [7, 0, -1]], [[6, 7, 3], [2, 0.5, 4]]]
NAMES = (("up", "down"), ("a", "b", "c"))
NUMBERS = (("1", "2"), ("1", "2", "3"))


def read(tmp_path, text):
    path = tmp_path / "game.csv"
    path.write_bytes(text.encode())
    return hr.load_game(path).table()


@pytest.mark.parametrize(
    ("text", "actions"),
    [
        (',a,b,c\nup,"6,6","2.5, 7","1,3"\ndown,"7,2","0,1/2","-1,4"\n', NAMES),
        ("\ufeffGame 2;;;\r\n\r\n;a;b;c\r\nup;6, 6;2,5, 7;1, 3\r\n;;;\r\ndown;7, 2;0, 0,5;-1, 4\r\n", NAMES),
        ("me/you,a,b,c,\nup,(6,6),(2.5,7),(1,3),\ndown,(7,2),(0,.5),(-1,4),\n", NAMES),
        (",a,b,c\nup,6;6,2.5;7,1;3\ndown,7;2,0;0.5,-1;4\n", NAMES),
        ("6 6\t2.5 7\t1 3\n7 2\t0 0.5\t-1 4", NUMBERS),
        (",10,20,30\n5,6 6,2.5 7,1 3\n6,7 2,0 0.5,-1 4", (("5", "6"), ("10", "20", "30"))),
        ("price,10,20,30\nup,6 6,2.5 7,1 3\ndown,7 2,0 0.5,-1 4", (NAMES[0], ("10", "20", "30"))),
        ("Row\n;a;b;c\nup;6;2,5;1\ndown;7;0;-1\n\nColumn\n;A;B;C\nUp;6;7;3\ndown;2;0,5;4\n", NAMES),
        ("6,2.5,1\n7,0,-1\n\n6,7,3\n2,0.5,4\n", NUMBERS),
        (",1,2,3\n1,6,2.5,1\n2,7,0,-1\n\n,1,2,3\n1,6,7,3\n2,2,0.5,4\n", NUMBERS),
        (
            "Row,Column,Row payoff,Column payoff\nup,a,6,6\ndown,a,7,2\nup,b,2.5,7\ndown,b,0,.5\nup,c,1,3\ndown,c,-1,4",
            NAMES,
        ),
    ],
)
def test_every_layout_gives_the_same_game(tmp_path, text, actions):
    table = read(tmp_path, text)
    assert (table.payoffs.tolist(), table.actions) == (PAYOFFS, actions)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("", "found no payoffs"),
        (",a,b\nup,,1 1\ndown,,2 2", "column 2 has no payoffs"),
        (",a,b\nup,1,2\ndown,3,4", "line 2: expected both payoffs"),
        (";a;b\nup;1,5;2,5\ndown;3,5;4,5", "line 2: .*could be one number or two"),
        ("\ta\nup\t1,5\ndown\t2,5\n\nup\t3,5\ndown\t4,5", "line 2: .*could be one number or two"),
        (',a,b\nup,"1,000","0,500"\ndown,"2,000","1,500"', "line 2: '1,000' is ambiguous"),
        (',a,b\nup,"1,250","3,500"\ndown,"2,750","1,500"', "line 2: '1,250' is ambiguous"),
        (',a,b\nup,"3, 1","1,500"\ndown,"2, 2","0, 4"', "line 2: '1,500' is ambiguous"),
        (",a,b\nup,1 000,1 500\ndown,2 000,3 500", "line 2: '1 000' is ambiguous"),
        (',a,b\nup,"3,1","1,000"\ndown,"2,2","0,4"', "line 2: expected both payoffs.*'1,000'"),
        (',a,b\nup,"3,1","0,05"\ndown,"2,2","0,4"', "line 2: expected both payoffs.*'0,05'"),
        (",a,b\nup,1,2\ndown,3,4\n\ndown,1,2\nup,3,4", "same rows in the same order"),
        (",a,b\nup,1 1,2 2\ndown,3 3", "line 3: expected 2 cells"),
        (",a,b\nup,1 1,2 2\ndown,x,3 3", "line 3"),
        (",a,b\nup,x,2 2\ndown,3 3,3 3", "line 2"),
        (",a,b\nup,1 1,2 2\nmid,?,?\ndown,3 3,3 3", "line 3"),
        (",a,b\nup,1 1,2 2\ndown,?,?", "line 3"),
        (",a,b\nup,1 1,2 1/0\ndown,3 3,4 4", "line 2: payoff must be a finite number"),
        (",a,b\nup,1,2\ndown,3,4\n\n,b,a\nup,1,2\ndown,3,4", "same order"),
        ("row,column,row payoff,column payoff\nu,a,1,1\nd,b,1,1", "none for"),
    ],
)
def test_doubtful_tables_are_refused(tmp_path, text, message):
    with pytest.raises(InputError, match=message):
        read(tmp_path, text)


def test_a_second_grid_must_repeat_the_names_of_the_first(tmp_path):
    path, first = tmp_path / "grids.csv", ",left,right\ncaf\u00e9,3,0\ndown,5,1\n\n"
    path.write_text(first + ",left,right\ncafe\u0301,3,5\ndown,0,1\n", encoding="utf-8")
    assert read_payoff_csv(path).payoffs.tolist() == [[[3, 0], [5, 1]], [[3, 5], [0, 1]]]
    path.write_text(first + ",west,right\ncaf\u00e9,3,5\ndown,0,1\n", encoding="utf-8")
    with pytest.raises(InputError, match=r"line 5: .*both grids must name the columns"):
        read_payoff_csv(path)


@pytest.mark.parametrize(
    ("text", "payoffs"),
    [
        (',a,b\nup,"100,100","5,50"', [[[100, 5]], [[100, 50]]]),
        (",a,b\nup,(100,100),(0,200)", [[[100, 0]], [[100, 200]]]),
        (',a,b\nup,"1,000.5, 2,000","$ 3, $ 4"', [[[1000.5, 3]], [[2000, 4]]]),
        (",a,b\nup,1 000; 2'000,3 \u20ac; \u00a54", [[[1000, 3]], [[2000, 4]]]),
        (',a\nup,"1,200.5"\n\n,a\nup,"2,300.5"', [[[1200.5]], [[2300.5]]]),
        (",none,inf\nNA,1 2,3 4", [[[1, 3]], [[2, 4]]]),
    ],
)
def test_payoffs_are_spelled_as_numbers_in_any_table_are(tmp_path, text, payoffs):
    assert read(tmp_path, text).payoffs.tolist() == payoffs


def test_a_gzipped_grid_and_a_list_with_its_own_headers(tmp_path):
    path = tmp_path / "game.csv.gz"
    path.write_bytes(gzip.compress(b",a,b\nup,1 2,3 4\n"))
    assert hr.load_game(path).table().payoffs.tolist() == [[[1, 3]], [[2, 4]]]
    path.write_bytes(gzip.compress(b"me;you;yours;mine\nup;a;2;1\nup;b;4;3\n"))
    columns = {"row": "me", "column": "you", "row_payoff": "mine", "column_payoff": "yours"}
    assert hr.games.Matrix(file=path, columns=columns).table().payoffs.tolist() == [[[1, 3]], [[2, 4]]]
