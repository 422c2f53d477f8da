"""Users' names stay text on pages, in figures, in the terminal and in CSV files."""

import base64
import csv
import json
import re
import xml.etree.ElementTree as ET
from html.parser import HTMLParser

import numpy as np
import pytest

import hedgerow as hr
from hedgerow.cli import main
from hedgerow.formats.nfg import write_nfg
from hedgerow.formats.table import PayoffTable

# The second is mathematical text that Matplotlib cannot parse.
LABELS = ("<script>", "$x_1^$", "[bold]", "=1+1")


class Page(HTMLParser):
    """The tags of a page, and its text with that of its figures."""

    def __init__(self, html):
        super().__init__()
        self.tags, self.text = set(), ""
        self.feed(html)

    def handle_starttag(self, tag, attributes):
        self.tags.add(tag)
        if tag == "img":
            figure = ET.fromstring(base64.b64decode(dict(attributes)["src"].partition(",")[2]))
            self.tags |= {element.tag.rpartition("}")[2] for element in figure.iter()}
            self.text += " ".join(figure.itertext())

    def handle_data(self, text):
        self.text += text


@pytest.fixture
def files(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("COLUMNS", "300")
    pennies = np.array([[[2.0, 0], [0, 1]], [[0, 1], [1, 0]]])
    title = " ".join(LABELS) + "\x1b[2J"
    write_nfg(PayoffTable(pennies, LABELS[2:], (LABELS[:2], LABELS[2:]), title), tmp_path / "game.nfg")
    a, b, c, d = map(json.dumps, LABELS)
    links = (
        f"{{ from = {tail}, to = {head}, id = {name}, time = 1, capacity = 5 }}"
        for tail, head, name in ((a, b, d), (b, d, c), (a, c, b), (c, d, a))
    )
    game = f'kind = "routing"\nlinks = [{", ".join(links)}]\ntrips = {{ "<script>->=1+1" = 10 }}'
    (tmp_path / "roads.toml").write_text(f"title = {json.dumps(title)}\nrounds = 9\n[game]\n{game}")
    auction = 'kind = "single-item-auction"\nrule = "second-price"\nvalues = [1, 2]'
    (tmp_path / "market.toml").write_text(f"title = {json.dumps(title)}\nrounds = 20\n[game]\n{auction}")
    bids = np.random.default_rng(0).uniform(1, 2, (30, 4)).round(2)
    rows = [(auction, LABELS[seat], bid) for (auction, seat), bid in np.ndenumerate(bids)]
    with (tmp_path / "bids.csv").open("w", newline="") as file:
        csv.writer(file).writerows([("auction", "bidder", "bid"), *rows])
    return tmp_path


@pytest.mark.parametrize(
    "command",
    [
        "run game.nfg --set rounds=9 --report report.html",
        "solve game.nfg --report report.html",
        "dynamics game.nfg --time 5 --report report.html",
        "exploit game.nfg --rounds 100 --against hedge --report report.html",
        "run roads.toml --flows out.csv --report report.html",
        "solve roads.toml --flows out.csv --report report.html",
        "infer bids.csv --rule first-price --bootstrap 0 --out out.csv --report report.html",
        "curve roads.toml --turnover 0,0.1 --learner hedge --report report.html",
        "what-if market.toml --rule first-price --learner hedge --turnover 0 --report report.html",
        f"sweep game.nfg --set rounds=9 --jobs 1 --out . --over rounds=5,9 --over title={','.join(LABELS)}",
    ],
    ids=lambda command: " ".join(command.split()[:2]),
)
def test_labels_stay_text(command, files, capsys):
    main(command.split())
    page, printed = Page((files / "report.html").read_text(encoding="utf-8")), capsys.readouterr().out
    assert "script" not in page.tags and "\x1b" not in printed
    for text in (page.text, printed):
        assert [label for label in LABELS if label not in text] == []
    for table in set(files.glob("*.csv")) - {files / "bids.csv"}:
        cells = [cell for row in csv.reader(table.read_text().splitlines()) for cell in row]
        assert "'=1+1" in cells and not any(re.match("[=+@]", cell) for cell in cells)


def test_a_bid_log_holds_no_text_of_the_users(files):
    """So it needs no guard against formulas: it has numbers, and bidders named after their seats."""
    main(["run", "market.toml", "--set", "runs=2", "--set", "population.turnover=0.2", "--log", "log.csv"])
    _, *rows = csv.reader((files / "log.csv").read_text().splitlines())
    assert len(rows) == 80
    assert [cell for row in rows for cell in row if not re.fullmatch(r"r\d-b\d(-\d+)?|[\d.e]*", cell)] == []


def test_a_logs_name_stays_text_in_its_fitted_market(files):
    log = (files / "bids.csv").rename(files / f"{' '.join(LABELS)}.csv")
    hr.infer(log, "first-price", bootstrap=0).write_scenario("fitted.toml")
    main(
        [
            "what-if",
            "fitted.toml",
            "--rule",
            "second-price",
            "--learner",
            "hedge",
            "--turnover",
            "0",
            "--report",
            "report.html",
        ]
    )
    page = Page((files / "report.html").read_text(encoding="utf-8"))
    assert "script" not in page.tags and log.name in page.text


ANSWERS = {
    "run": lambda: hr.run("game.nfg", {"rounds": 9}),
    "solve table": lambda: hr.solve("game.nfg"),
    "solve roads": lambda: hr.solve("roads.toml"),
    "exploit": lambda: hr.exploit("game.nfg", rounds=100),
    "infer": lambda: hr.infer("bids.csv", "first-price", bootstrap=0),
    "what-if": lambda: hr.what_if("market.toml", rule="first-price", learners="hedge", turnover=0),
    "curve": lambda: hr.turnover_curve("roads.toml", [0, 0.1], ["hedge"]),
    "sweep": lambda: hr.sweep("roads.toml", {"seed": [1, 2]}, jobs=1),
    "dynamics": lambda: hr.dynamics.replicator(hr.load_game("game.nfg"), time=5),
}


@pytest.mark.parametrize("name", ANSWERS)
def test_labels_stay_text_in_a_notebook(name, files):
    answer = ANSWERS[name]()
    page = Page(answer._repr_html_())
    assert re.fullmatch(r"<[ -~]{,150}>", repr(answer)) and " at 0x" not in repr(answer)
    assert "table" in page.tags and not page.tags & {"script", "html"}
    assert [label for label in LABELS if label not in page.text] == []
