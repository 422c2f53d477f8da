import json
import re
import subprocess
import sys

import numpy as np
import pytest
import xarray as xr

import hedgerow as hr
from hedgerow.cli import main

SCENARIO = """
rounds = 50
seed = 4

[game]
kind = "matrix"
payoffs = [[[3, 0, 1], [5, 1, 0]], [[3, 5, 0], [0, 1, 2]]]

[[players]]
learner = "hedge"
"""
HOSTILE = 'NFG 1 R "" { "<script>alert(1)</script>" "[red]\x1b[2J" } { { "$x_1$" "$^{$" } { "=1+1" "b" } }' + " 1" * 8


@pytest.fixture
def folder(tmp_path, monkeypatch):
    (tmp_path / "game.toml").write_text(SCENARIO)
    monkeypatch.chdir(tmp_path)
    return tmp_path


def output(capsys, *arguments):
    main(list(arguments))
    return capsys.readouterr().out


def refusal(capsys, *arguments):
    with pytest.raises(SystemExit) as stop:
        main(list(arguments))
    printed = capsys.readouterr()
    assert (stop.value.code, printed.out) == (2, "")
    return printed.err


def test_run_prints_saves_and_reports_the_same_result(folder, capsys):
    changes = ["--set", "rounds=1e2", "--set", "players.learning_rate=0.5", "--set", "population.turnover=0.1"]
    printed = json.loads(output(capsys, "run", "game.toml", *changes, "--out", "run.nc", "--json"))
    game = hr.load_game("game.toml")
    result = hr.simulate(game, hr.learners.Hedge(learning_rate=0.5), rounds=100, turnover=0.1, seed=4)
    assert printed == result.summary()
    stored = hr.load_result("run.nc")
    xr.testing.assert_equal(stored.data, result.data)
    assert hr.run(stored.scenario).summary() == printed
    assert json.loads(stored.data.attrs["versions"])["hedgerow"] == hr.__version__
    assert json.loads(output(capsys, "report", "run.nc", "--json")) == printed
    page = (folder / "run.html").read_text()
    assert page.count("<img") == 4
    assert "From worst equilibrium to optimum" in page
    assert not re.search(r'(src|href)="(?!data:)', page)


def test_large_payoffs_are_stored_with_the_result(folder):
    payoffs = np.random.default_rng(0).random((2, 40, 30))
    hr.simulate({"kind": "matrix", "payoffs": payoffs}, rounds=3).save("run.nc")
    np.testing.assert_array_equal(hr.load_result("run.nc").scenario["game"]["payoffs"], payoffs)


def test_labels_stay_text_and_folders_stay_private(folder, capsys):
    (folder / "odd.nfg").write_text(HOSTILE)
    printed = output(capsys, "run", "odd.nfg", "--report", "run.html")
    assert "[red]\\x1b[2J" in printed
    page = (folder / "run.html").read_text()
    assert "&lt;script&gt;" in page
    assert "<script" not in page
    assert folder.name not in page


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ("round=5", "round: unknown key; did you mean 'rounds'?"),
        ("population.turnover=1.5", "population.turnover: should be less than or equal to 1; got 1.5"),
        ("population.turnvoer=0.1", "population.turnvoer: unknown key; did you mean 'turnover'?"),
        ("rounds=true", "rounds: must be a number"),
        ("rounds=2.5", "rounds: should be a valid integer"),
        ("warmup=50", "warmup: must be less than rounds (50); got 50"),
        ("players.0.learner=hegde", "players[0].learner: unknown name 'hegde'; did you mean 'hedge'?"),
        ("players.0.learning_rate=-0.1", "players[0].learning_rate: should be greater than 0; got -0.1"),
        ("players.0.learning_rate=inf", "players[0].learning_rate: should be a finite number"),
        ("players.0.start=[0.5, 0.6]", "players[0].start: must sum to 1"),
        ("players.0.start=[0.5, 0.5]", "players[0].start: needs players who all have the same fixed actions"),
        ("players.0.count=1", "counts and shares must add up to the game's 2 seats; got 1"),
        ("players=[{}, {}, {}]", "players: has 3 entries for 2 seats"),
        ("players.3.learner=hedge", "there is no entry 3"),
        ("feedback=bandit", "players[0].learner: hedge cannot learn from bandit feedback; these can: "),
        (
            "game.payoffs=[[[1, nan]], [[1, 2]]]",
            "game.payoffs: numbers must be finite and at most 1e+100 in size; got nan at [0, 0, 1]",
        ),
        ("game.payoffs=[[1, 2], [3, 4]]", "game.payoffs: must have the shape (players, *actions)"),
        ("game.payoffs=[[[1, 2], [3]]]", "game.payoffs: must be a table with rows of equal length"),
        ("game.kind=matrx", "game.kind: unknown name 'matrx'; did you mean 'matrix'?"),
        ('game={kind="congestion", size=1e12, costs=[[1], [2]]}', "GB; use fewer players"),
        ('game={kind="congestion", size=2, costs=[[1]], strategies=[[1]]}', "game.strategies[0]: must list different"),
        ('game={kind="congestion", size=2, costs=[[1, -1]]}', "game.costs[0][1]: should be greater than or equal to 0"),
        ('measure=["swop"]', "measure[0].measure: unknown name 'swop'; did you mean 'swap'?"),
        ("events=[{round=5, size=3}]", "events[0].size: an event cannot set this in a matrix game"),
        ("events=[{round=50, turnover=0}]", "events[0].round: must be less than rounds (50)"),
        ("rounds", "--set needs KEY=VALUE"),
    ],
)
def test_bad_settings_are_named_and_the_old_output_survives(folder, capsys, change, message):
    (folder / "run.nc").write_text("earlier")
    assert message in refusal(capsys, "run", "game.toml", "--set", change, "--out", "run.nc")
    assert (folder / "run.nc").read_text() == "earlier"


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["run", "cty"], "did you mean 'city'?"),
        (["run", "cut.toml"], "cut.toml: this is not valid TOML"),
        (["run", "game.toml", "--out", "nowhere/run.nc"], "the folder nowhere does not exist"),
        (["run", "game.toml", "--report", "game.toml"], "already reads or writes this file"),
        (["run", "game.toml", "--threads", "0"], "threads: should be greater than or equal to 1"),
        (["run", "game.toml", "--bogus"], "--bogus"),
        (["report", "game.toml"], "this is not a whole netCDF file"),
        (["run", "game.toml", "--rounds", "9"], "write --set rounds=VALUE"),
        (["run", "game.toml", "--turnover=0.1"], "write --set population.turnover=VALUE"),
        (["solve", "game.toml", "--rounds", "9"], "Unknown option: --rounds"),
        (["run", "game.toml", "--repot", "a.html"], "Did you mean --report?"),
        (["run", "game.toml", "rounds=9"], "'rounds=9' belongs to no option"),
        (["run", "game.toml", "--set", "turnover=0.1"], "did you mean 'population.turnover'?"),
        (["run", "game.toml", "--out", "run.csv"], "will hold a netCDF result"),
        (["run", "game.toml", "--report", "run.pdf"], "will hold an HTML page"),
        (["sweep", "game.toml", "--out", "s", "--over", "rounds"], "--over needs KEY=VALUE"),
        (["sweep", "game.toml", "--out", "s", "--over", "learner=hedge,ftpl"], "did you mean 'players.learner'?"),
        (["exploit", "game.toml", "--rounds", "1,000"], "one number without commas"),
        (["curve", "braess", "--turnover", "0,01"], "decimal comma"),
        (["infer", "bids.csv", "--rule", "vcg", "--value-range", "5"], "the lowest and the highest value"),
        (["what-if", "bids.csv", "--rule", "vcg"], "hedgerow infer --scenario"),
        (["report", "absent.nc"], "absent.nc: cannot read it"),
    ],
)
def test_bad_files_and_options_are_named(folder, capsys, arguments, message):
    (folder / "cut.toml").write_text(SCENARIO[:70])
    assert message in refusal(capsys, *arguments)
    assert (folder / "game.toml").read_text() == SCENARIO


@pytest.mark.parametrize(
    ("command", "option", "values"),
    [
        ("solve game.toml", "--concept", ["nash", "correlated"]),
        ("exploit game.toml --rounds 50", "--against", ["hedge", "default"]),
        ("what-if ad-slots --rule gfp --learner hedge --set rounds=20 --set warmup=0", "--turnover", ["0", "0.1"]),
    ],
)
def test_commas_do_what_repeating_an_option_does(folder, capsys, command, option, values):
    def printed(*words):
        return output(capsys, *command.split(), *(f"{option}={word}" for word in words))

    assert printed(",".join(values)) == printed(*values) != printed(values[0])


def test_a_sweeps_table_is_told_from_a_result(folder, capsys):
    output(capsys, "sweep", "game.toml", "--over", "seed=1,2", "--jobs", "1", "--out", "s")
    assert "this is a sweep's table" in refusal(capsys, "report", "s/sweep.nc")


def test_list_names_what_a_scenario_accepts(capsys):
    listing = json.loads(output(capsys, "list", "--json"))
    assert {"hedge", "exp3-ix", "schedule"} <= {entry["name"] for entry in listing["learners"]}
    assert {"braess", "pigou", "city"} <= {entry["name"] for entry in listing["examples"]}
    assert "congestion" in output(capsys, "list")


def in_new_process(program):
    return subprocess.run([sys.executable, "-c", program], capture_output=True, text=True, check=True).stdout


def test_help_loads_neither_numba_nor_xarray():
    program = (
        "import sys; from hedgerow.cli import main; main(['--help']); main(['run', '--help']); print(*sys.modules)"
    )
    words = set(in_new_process(program).split())
    assert {"solve", "--set", "cyclopts"} <= words
    assert not {"numba", "xarray", "numpy"} & words


def test_a_second_run_compiles_nothing(folder):
    program = """
import hedgerow as hr
from numba.core import event
with event.install_recorder("numba:compile") as compilations:
    hr.run("game.toml"), hr.run("braess")
print(len(compilations.buffer))
"""
    in_new_process(program)
    assert in_new_process(program).strip() == "0"


def test_a_second_run_loads_no_library_that_it_does_not_use(folder):
    program = "import sys; from hedgerow.cli import main; main(['run', 'game.toml']); print(*sys.modules)"
    in_new_process(program)
    words = set(in_new_process(program).split())
    assert {"numba", "xarray"} <= words
    assert not {"scipy.linalg", "dask.array", "polars", "matplotlib", "highspy"} & words


def test_memory_does_not_grow_with_rounds(folder):
    import tracemalloc

    def peak(rounds):
        tracemalloc.start()
        hr.run("game.toml", {"rounds": rounds, "population.turnover": 0.01})
        most = tracemalloc.get_traced_memory()[1]
        tracemalloc.stop()
        return most

    peak(10)
    assert peak(2_000_000) < 1.2 * peak(20_000)


@pytest.fixture
def roads(folder):
    (folder / "a_net.tntp").write_text("<NUMBER OF LINKS> 1\n1 2 10 3 5 0 4 0 0 1 ;\n")
    (folder / "a_trips.tntp").write_text("Origin 1\n2 : 10;\n")


@pytest.mark.parametrize("command", ["run", "solve"])
def test_a_file_found_beside_the_network_is_not_overwritten(folder, roads, capsys, command):
    assert "already reads" in refusal(capsys, command, "a_net.tntp", "--flows", "a_trips.tntp")
    assert (folder / "a_trips.tntp").read_text().startswith("Origin")


def test_run_takes_a_key_of_the_game_as_solve_does(roads, capsys):
    summary = json.loads(output(capsys, "run", "a_net.tntp", "--set", "distance_weight=2", "--json"))
    assert summary["value"] == pytest.approx(10 * (5 + 2 * 3))
