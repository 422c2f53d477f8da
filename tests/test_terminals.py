import io
import json
import sys

import pytest

import hedgerow as hr
from hedgerow.cli import main
from hedgerow.report.terminal import show


def written(monkeypatch, encoding, write):
    terminal = io.TextIOWrapper(io.BytesIO(), encoding, write_through=True)
    monkeypatch.setattr(sys, "stdout", terminal)
    write()
    return terminal.buffer.getvalue().decode(encoding)


@pytest.mark.parametrize(("encoding", "arrow"), [("cp1252", "->"), ("ascii", "->"), ("utf-8", "→")])
def test_signs_that_the_terminal_lacks_are_spelt_out(monkeypatch, encoding, arrow):
    path = hr.dynamics.replicator(hr.load_game("pennies-ring"), [0.2, 0.5, 0.7])
    assert f" {arrow} " in written(monkeypatch, encoding, lambda: show(path))


def test_names_stay_distinct_on_a_western_terminal(monkeypatch, tmp_path):
    game = tmp_path / "game.nfg"
    game.write_text('NFG 1 R "" { "Zoë" "Łucja" } { { "東" "西" } { "a" "b" } } 1 1 0 0 0 0 1 1', encoding="utf-8")
    command = ["solve", str(game), "--concept", "nash"]
    text = written(monkeypatch, "cp1252", lambda: main(command))
    assert all(name in text for name in ("Zoë", r"\u0141ucja", r"\u6771", r"\u897f"))
    assert json.loads(written(monkeypatch, "cp1252", lambda: main([*command, "--json"])))["nash"]["complete"]


@pytest.mark.parametrize("encoding", ["cp1252", "ascii"])
def test_help_needs_no_box_drawing_letters(monkeypatch, encoding):
    assert "--concept" in written(monkeypatch, encoding, lambda: main(["solve", "--help"]))
