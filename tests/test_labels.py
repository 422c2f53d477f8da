"""Users' names stay text on pages, in figures, in the terminal and in CSV files."""

import base64
import csv
import json
import re
import xml.etree.ElementTree as ET
from html.parser import HTMLParser

import numpy as np
import pytest

from hedgerow.cli import main
from hedgerow.formats.nfg import write_nfg
from hedgerow.formats.table import PayoffTable

# The second is mathematical text that Matplotlib cannot parse.
LABELS = ("<script>", "$x_1^$", "[bold]", "=1+1")


class Page(HTMLParser):
    """The tags of a page, and its text with that of its figures."""

    def __init__(self, path):
        super().__init__()
        self.tags, self.text = set(), ""
        self.feed(path.read_text(encoding="utf-8"))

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
        f"sweep game.nfg --set rounds=9 --jobs 1 --out . --over rounds=5,9 --over title={','.join(LABELS)}",
    ],
    ids=lambda command: " ".join(command.split()[:2]),
)
def test_labels_stay_text(command, files, capsys):
    main(command.split())
    page, printed = Page(files / "report.html"), capsys.readouterr().out
    assert "script" not in page.tags and "\x1b" not in printed
    for text in (page.text, printed):
        assert [label for label in LABELS if label not in text] == []
    for table in set(files.glob("*.csv")) - {files / "bids.csv"}:
        cells = [cell for row in csv.reader(table.read_text().splitlines()) for cell in row]
        assert "'=1+1" in cells and not any(re.match("[=+@]", cell) for cell in cells)
