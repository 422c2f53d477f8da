"""Users' files and finished answers survive slips, failures and damage."""

import json
import os
import subprocess
import sys
from pathlib import Path

import pytest

import hedgerow as hr
from hedgerow.cli import main
from hedgerow.formats.nfg import write_nfg

GAME = "rounds = 20\n[game]\nkind = 'matrix'\npayoffs = [[[1, 1], [1, 1]], [[2, 2], [2, 2]]]"
MINE = "# hedgerow_format, <p>Written by hedgerow\n"
SWEEP = "sweep game.toml --over seed=1,2 --jobs 1 --out ."


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("game.toml").write_text(GAME)


def exit_code(command):
    try:
        main(command.split())
    except SystemExit as stop:
        return stop.code
    return 0


@pytest.mark.parametrize(
    ("command", "name"),
    [
        *[(f"run game.toml {option} mine.py", "mine.py") for option in ("--out", "--report", "--checkpoint")],
        *[(f"{verb} game.toml --report notes", "notes") for verb in ("solve", "dynamics", "exploit", "curve")],
        *[(SWEEP, name) for name in ("summary.csv", "sweep.nc", "report.html")],
        ("run game.toml --out run.nc", "run.nc.checkpoint"),
        ("solve game.toml --nfg mine.py", "mine.py"),
        ("reproduce pigou --report mine.py", "mine.py"),
        ("report saved.nc --out mine.py", "mine.py"),
        ("report saved.nc", "saved.html"),
    ],
)
def test_no_command_replaces_a_users_file(command, name, capsys):
    hr.run("game.toml", out="saved.nc")
    Path(name).write_text(MINE)
    assert exit_code(command) == 2 and name in capsys.readouterr().err
    assert Path(name).read_text() == MINE
    assert {path.name for path in Path().iterdir()} == {"game.toml", "saved.nc", name}


def test_a_writer_replaces_a_users_file_only_under_its_proper_ending():
    result, sweep = hr.run("game.toml"), hr.sweep("game.toml", {"seed": [1]}, jobs=1)
    writers = [(result.save, ".nc"), (result.report, ".html"), (sweep.save, ".nc"), (sweep.write_csv, ".csv")]
    for write, ending in [*writers, (lambda path: write_nfg(hr.load_game("game.toml").table(), path), ".nfg")]:
        for name in ("mine.py", f"mine{ending}"):
            Path(name).write_text(MINE)
        with pytest.raises(hr.InputError, match=f"ends in {ending}"):
            write("mine.py")
        write(f"mine{ending}")
        assert Path("mine.py").read_text() == MINE and Path(f"mine{ending}").read_bytes() != MINE.encode()


@pytest.mark.skipif(sys.platform == "win32", reason="links need a privilege there")
def test_a_link_does_not_lend_its_ending():
    Path("run.nc").symlink_to("game.toml")
    with pytest.raises(hr.InputError, match="will not replace"):
        hr.run("game.toml", out="run.nc")


def test_hedgerows_own_files_are_replaced_under_any_name():
    for command in [SWEEP, "run game.toml --out saved --report page", "report saved"] * 2:
        assert exit_code(command) == 0


@pytest.mark.parametrize(("failure", "code"), [(KeyboardInterrupt, 130), (MemoryError, 2)])
def test_a_finished_run_survives_its_report(failure, code, monkeypatch, capsys):
    def fail(*arguments, **options):
        raise failure

    monkeypatch.setattr("hedgerow.report.page._render", fail)
    assert exit_code("run game.toml --json --out run.nc --report page.html --checkpoint-every 0") == code
    assert json.loads(capsys.readouterr().out)["value"] == hr.load_result("run.nc").summary()["value"] == 3
    assert Path("run.nc.checkpoint").exists()


def test_a_finished_run_survives_a_full_disk(monkeypatch, capsys):
    def full(*arguments, **options):
        raise OSError(28, "No space left on device")

    monkeypatch.setattr("xarray.Dataset.to_netcdf", full)
    assert exit_code("run game.toml --json --out run.nc --report page.html") == 2
    assert json.loads(capsys.readouterr().out)["value"] == 3 and Path("page.html").exists()
    with pytest.raises(hr.InputError, match="No space") as caught:
        hr.run("game.toml", out="run.nc")
    assert caught.value.result.summary()["value"] == 3


def test_a_damaged_compile_cache_is_rebuilt():
    program = """
import numpy as np
from hedgerow._numba.compile import dispatcher
from hedgerow.numerics.streams import uniform
kernel = dispatcher(uniform)
print(kernel(np.uint64(1), 2), sum(kernel.stats.cache_hits.values()))
"""

    def number_and_hits():
        environment = os.environ | {"NUMBA_CACHE_DIR": "cache"}
        return subprocess.check_output([sys.executable, "-c", program], env=environment, text=True).split()

    number, _ = number_and_hits()
    (stored,) = Path("cache").rglob("*.nbc")
    whole = stored.read_bytes()
    stored.write_bytes(whole[:500] + bytes(200) + whole[700:])
    assert [number_and_hits(), number_and_hits()] == [[number, "0"], [number, "1"]]
