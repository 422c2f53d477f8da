"""A sweep gives what single runs give, does only what is missing, and shows its failures."""

import csv
import functools
import json
import operator
import os
import shutil
import threading
import time
import zipfile

import numpy as np
import pandas as pd
import pytest
import xarray as xr
from scipy import interpolate, stats

import hedgerow as hr
from hedgerow.cli import main
from hedgerow.core.loading import load_scenario
from hedgerow.engine.fingerprint import Fingerprints
from hedgerow.sweeps.running import FailedCells

GAME = {"kind": "congestion", "size": 5, "costs": [[0, 1], [1, 2]], "strategies": [[0], [1]]}
CROWD = {"rounds": 40, "runs": 3, "seed": 4, "game": GAME}
OVER = {"population.turnover": [0, 0.1], "game.size": [3, 5, 6]}
TABLE = 'NFG 1 R "" { "A" "B" } { 2 2 } 1 0 0 1 0 1 2 0'
LEARNER = """
import os, time
import hedgerow as hr

class Steady(hr.Learner):
    lean: float = 0.5

    def offer(self, me):
        if self.lean == -1:
            os._exit(9)
        if me.round == 1 and me.seat == 0:
            time.sleep(0.05)
        return [self.lean, 1 - self.lean]

    def learn(self, me):
        pass
"""


def rows_in(folder):
    with (folder / "summary.csv").open(encoding="utf-8", newline="") as file:
        return list(csv.DictReader(file))


@pytest.fixture
def project(tmp_path):
    """A scenario whose game and learner are in files, one by its full name."""
    folder = tmp_path / "project"
    (folder / "study").mkdir(parents=True)
    (folder / "game.nfg").write_text(TABLE)
    (folder / "steady.py").write_text(LEARNER)
    (folder / "study" / "scenario.toml").write_text(
        f"""
        rounds = 30
        game = {{ kind = "matrix", file = "../game.nfg" }}
        players = [{{ learner = '{folder / "steady.py"}:Steady' }}]
        [sweep]
        players.lean = [0.2, 0.7]
        """
    )
    return folder / "study" / "scenario.toml"


def test_each_cell_is_the_single_run_with_the_same_seed(tmp_path):
    sweep = hr.sweep(CROWD, OVER, out=tmp_path, jobs=1)
    assert sweep.data["value"].dims == tuple(OVER)
    xr.testing.assert_identical(xr.load_dataset(tmp_path / "sweep.nc"), sweep.data)
    rows = rows_in(tmp_path)
    assert len(rows) == 6
    for row in rows:
        settings = {"population.turnover": float(row["population.turnover"]), "game.size": int(row["game.size"])}
        alone, cell = hr.run(CROWD, settings), sweep.data.sel(settings)
        xr.testing.assert_identical(sweep.result(settings).data, alone.data)
        assert float(row["value"]) == cell["value"] == alone.summary()["value"]
        assert float(row["regret.external"]) == alone.summary()["regret"]["external"]
        error = cell["value_by_run"].std(ddof=1) / np.sqrt(3)
        assert float(row["standard_error.value"]) == pytest.approx(error)
        assert float(row["standard_error.ratio"]) == pytest.approx(error / cell["optimum"])
    assert (tmp_path / "report.html").read_text().count("<img") == 6


def test_cells_that_run_while_the_workers_start_give_the_same_numbers():
    assert hr.sweep(CROWD, OVER).summary()["rows"] == hr.sweep(CROWD, OVER, jobs=2).summary()["rows"]


def test_settings_share_their_random_numbers():
    over = {"players.learner": ["hedge", "regret-matching"], "seed": [1, 2]}
    replacements = hr.sweep(CROWD, over, {"population.turnover": 0.2}, jobs=1).data["replacements"].values
    assert replacements[0, 0] == replacements[1, 0] != replacements[0, 1] == replacements[1, 1]


def test_running_again_does_only_what_is_missing(project, tmp_path):
    def computed(**options):
        return hr.sweep(project, **options, out=tmp_path / "out", jobs=1).summary()["computed"]

    assert [computed(), computed(), computed(over={"players.lean": [0.2, 0.3, 0.7]})] == [2, 0, 1]
    for cell in (tmp_path / "out" / "cells").iterdir():
        cell.write_bytes(cell.read_bytes()[:-30])
    assert computed() == 2
    (project.parents[1] / "game.nfg").write_text(TABLE.replace("2 0", "3 0"))
    assert computed() == 2
    (project.parents[1] / "steady.py").write_text(LEARNER.replace("0.05", "0.01"))
    assert computed() == 2


def test_whatever_a_users_function_reads_is_hashed():
    def fingerprint(captured):
        return Fingerprints()(load_scenario(CROWD, [("population.newcomers", lambda arrival: captured)]))

    def samples():
        frames = [pd.DataFrame({"a": [1.0, last]}) for last in (2, 3)]
        yield from [*frames, np.exp, np.log, stats.gamma(1, 2)]
        for n in (2, 3):
            yield from [stats.beta(1, n), stats.multivariate_normal([0, n]), stats.rv_histogram(([1, n], [0, 1, 2]))]
            yield from [np.poly1d([1, n]), interpolate.CubicSpline([0, 1, 2], [0, 1, n]), np.random.default_rng(n)]
            yield from [operator.itemgetter(n), functools.partial(max, n), {"a": n}.get]
            yield from [wrap(lambda x, n=n: n) for wrap in (functools.cache, np.vectorize)]
            yield type("Table", (), {"__getitem__": lambda self, key, n=n: n, "__module__": __name__})()
        # This moves the global generator, which must not count.
        stats.norm.rvs()

    first, again = ([fingerprint(sample) for sample in samples()] for _ in range(2))
    assert first == again and len(set(first)) == len(first)


def test_a_trips_file_found_beside_its_network_is_hashed_and_a_moved_folder_is_not_new(tmp_path):
    def computed(folder):
        over, changes = {"seed": [0]}, {"rounds": 3}
        return hr.sweep(tmp_path / folder / "a_net.tntp", over, changes, out=tmp_path / "out").summary()["computed"]

    write_roads(tmp_path / "here")
    assert computed("here") == 1
    shutil.move(tmp_path / "here", tmp_path / "there")
    assert computed("there") == 0
    write_roads(tmp_path / "there", trips=11)
    assert computed("there") == 1


def write_roads(folder, trips=10):
    folder.mkdir(exist_ok=True)
    tags = "<NUMBER OF ZONES> 2\n<NUMBER OF NODES> 2\n<FIRST THRU NODE> 1\n<NUMBER OF LINKS> 2\n<END OF METADATA>\n"
    (folder / "a_net.tntp").write_text(tags + "1 2 5 1 1 0.15 4 0 0 1 ;\n1 2 5 1 2 0.15 4 0 0 1 ;\n")
    (folder / "a_trips.tntp").write_text(f"<NUMBER OF ZONES> 2\n<END OF METADATA>\nOrigin 1\n2 : {trips};\n")


def test_failed_cells_neither_stop_nor_hide_among_the_others(project, tmp_path):
    # One is refused, one fails in play, and one takes its worker down.
    leans = [0.2, "far", 1.5, -1, 0.4, 0.7]
    with pytest.warns(FailedCells, match="3 cells failed"):
        sweep = hr.sweep(project, {"players.lean": leans}, out=tmp_path / "out", jobs=2)
    rows = rows_in(tmp_path / "out")
    assert [row["status"] for row in rows] == ["done", "failed", "failed", "failed", "done", "done"]
    for row, cause in zip(rows[1:4], ("valid number", "Steady offered", "worker died"), strict=True):
        assert cause in row["error"] and row["value"] == ""
    assert sweep.data["value"].values[[0, 5]].tolist() == hr.sweep(project, jobs=1).data["value"].values.tolist()
    assert "3 of 6 cells failed" in (tmp_path / "out" / "report.html").read_text()


def test_the_command_keeps_text_as_text_and_exits_with_1_on_a_failure(project, tmp_path, capsys):
    titles = ["=1+1", "<b>$x$</b>"]
    arguments = ["--over", f"title={json.dumps(titles)}", "--over", "warmup=0,30", "--set", "players.lean=0.5"]
    with pytest.raises(SystemExit, match="1"):
        main(["sweep", str(project), "--out", str(tmp_path / "out"), "--jobs", "1", "--json", *arguments])
    summary = json.loads(capsys.readouterr().out)
    assert summary["swept"] == {"title": titles, "warmup": [0, 30]}
    assert (summary["computed"], summary["failed"]) == (2, 2)
    assert rows_in(tmp_path / "out")[0]["title"] == "'=1+1"
    assert "<b>" not in (tmp_path / "out" / "report.html").read_text()


def test_a_key_of_the_game_needs_no_prefix():
    sweep = hr.sweep(CROWD, {"size": [3, 4]}, {"costs": [[2], [2]]}, jobs=1)
    assert sweep.data["value"].to_pandas().to_dict() == {3: 6, 4: 8}
    assert list(sweep.labels) == ["game.size"]


@pytest.mark.parametrize(
    ("key", "values", "fixed"),
    [
        ("players", [[{"learner": "hedge"}], [{"learner": "ftpl"}]], {"players.start": [0.9, 0.1]}),
        ("population", [{"drift": 0}, {"newcomers_start": "copy"}], {"population.turnover": 0.3}),
        ("players.learner", ["hedge", "ftpl"], {"players.0.learner": "regret-matching"}),
    ],
)
def test_a_fixed_key_holds_within_a_swept_table(key, values, fixed):
    alone = [hr.run(CROWD, {key: value} | fixed).summary()["value"] for value in values]
    assert hr.sweep(CROWD, {key: values}, fixed, jobs=1).data["value"].values.tolist() == alone


def test_values_as_people_type_them(tmp_path, capsys):
    (path := tmp_path / "a.nfg").write_text(TABLE)
    over = ["population.turnover=0, .5", "players.start=[1,0],[0,1]", "players.learner=hedge, ftpl"]
    main(["sweep", str(path), "--out", str(tmp_path), "--jobs", "1", "--json", *(f"--over={each}" for each in over)])
    swept = json.loads(capsys.readouterr().out)["swept"]
    assert list(swept.values()) == [[0, 0.5], ["[1, 0]", "[0, 1]"], ["hedge", "ftpl"]]


def test_a_sweep_repeats_the_caveats_of_its_cells(tmp_path):
    write_roads(tmp_path)
    (tmp_path / "a_trips.tntp").write_text("<TOTAL OD FLOW> 5\nOrigin 1\n2 : 10;\n")
    changes = {"rounds": 3}
    alone = hr.run(tmp_path / "a_net.tntp", changes).summary()
    assert alone["optimum_is"] == "bound" and alone["notes"]
    sweep = hr.sweep(tmp_path / "a_net.tntp", {"seed": [0, 1]}, changes, out=tmp_path, jobs=1)
    bound, *notes = sweep.summary()["notes"]
    assert "In 2 cells the optimum is a bound" in bound and notes == alone["notes"]
    assert bound in (tmp_path / "report.html").read_text()


def test_cells_of_another_version_are_named_and_never_used(tmp_path, monkeypatch, capsys):
    with monkeypatch.context() as patch:
        for module in ("engine.fingerprint", "sweeps.store"):
            patch.setattr(f"hedgerow.{module}.library", lambda: "0.0.1+old")
        hr.sweep(CROWD, {"seed": [1, 2]}, out=tmp_path, jobs=1)
    assert hr.sweep(CROWD, {"seed": [1, 2, 3]}, out=tmp_path, jobs=1, progress=True).reused == 0
    assert "Another version of hedgerow wrote 2 cells" in capsys.readouterr().err


def test_a_damaged_checkpoint_does_not_fail_its_cell(project, tmp_path):
    whole = hr.sweep(project, out=tmp_path, jobs=1)
    for cell in tmp_path.glob("cells/*.cell"):
        cell.rename(cell.with_suffix(".checkpoint"))
    xr.testing.assert_identical(hr.sweep(project, out=tmp_path, jobs=1).data, whole.data)


def test_a_worker_that_cannot_store_stops_the_sweep_and_says_why(tmp_path):
    hr.sweep(CROWD, {"seed": [1, 2]}, out=tmp_path, jobs=1)
    for cell in tmp_path.glob("cells/*.cell"):
        cell.unlink()
        cell.mkdir()
    with pytest.raises(hr.InputError, match=r"\.cell: cannot write there"):
        hr.sweep(CROWD, {"seed": [1, 2]}, out=tmp_path, jobs=2)


def test_ranges_and_tables_as_values():
    over = {
        "rounds": {"start": 1, "stop": 100, "points": 3, "log": True},
        "players": [{"learner": "hedge", "learning_rate": 0.5}, hr.learners.Hedge()],
    }
    labels = hr.sweep(CROWD, over, jobs=1).summary()["swept"]
    assert labels == {"rounds": [1, 10, 100], "players": ["hedge, learning_rate=0.5", "hedge"]}


@pytest.mark.parametrize(
    ("over", "message"),
    [
        ({}, "nothing to vary"),
        ({"population.turnovr": [0, 1]}, "did you mean 'turnover'"),
        ({"seed": 3}, "sweep.seed: must be a list"),
        ({"seed": []}, "sweep.seed: must be a list"),
        ({"seed": [1, 1]}, "each value once"),
        ({"seed": [1, 2**70]}, "below 2"),
        ({"game.trips.a/b->c": [1]}, "without a slash"),
        ({"seed": range(10**12)}, "1,000,000 cells"),
        ({"seed": {"start": 0, "stop": 1, "points": 2, "log": True}}, "positive start"),
    ],
)
def test_bad_input_is_refused_before_any_work(over, message, tmp_path):
    with pytest.raises(hr.InputError, match=message):
        hr.sweep(CROWD, over, out=tmp_path / "out")
    assert not (tmp_path / "out").exists()


def test_a_failed_write_is_explained_and_leaves_earlier_files_whole(tmp_path, monkeypatch):
    def cut_short(archive, name, content):
        archive.fp.write(content.encode()[:100])
        raise OSError(28, "No space left on device")

    hr.sweep(CROWD, {"seed": [1]}, out=tmp_path, jobs=1)
    before = {path: path.read_bytes() for path in tmp_path.rglob("*.*")}
    with pytest.raises(hr.InputError, match="cannot make a folder there"):
        hr.sweep(CROWD, {"seed": [1]}, out=tmp_path / "summary.csv")
    monkeypatch.setattr(zipfile.ZipFile, "writestr", cut_short)
    with pytest.raises(hr.InputError, match=r"cannot write there \(No space left"):
        hr.sweep(CROWD, {"seed": [1, 2]}, out=tmp_path, jobs=1)
    assert {path: path.read_bytes() for path in tmp_path.rglob("*.*")} == before


class Leaning(hr.Learner):
    name = "leaning-in-a-test"

    @hr.kernel
    def offer(self, me):
        me.strategy[0], me.strategy[1] = 0.25, 0.75

    @hr.kernel
    def learn(self, me):
        pass


def test_dask_gives_the_local_numbers_without_a_shared_disk_and_with_a_worker_killed(project, tmp_path):
    distributed = pytest.importorskip("distributed")
    over, out, killed = {"seed": range(10)}, tmp_path / "out", []
    local = hr.sweep(project, over, jobs=1)
    loopback = {
        "host": "127.0.0.1",
        "dashboard_address": None,
        "scheduler_kwargs": {"dashboard_address": "127.0.0.1:0"},
    }
    with (
        distributed.LocalCluster(n_workers=2, threads_per_worker=1, local_directory=tmp_path, **loopback) as cluster,
        distributed.Client(cluster, set_as_default=False) as client,
    ):
        victim = next(iter(client.run(os.getpid).values()))

        def kill_midway():
            deadline = time.monotonic() + 120
            while len(list(out.glob("cells/*.cell"))) < 3 and time.monotonic() < deadline:
                time.sleep(0.01)
            shutil.move(project.parents[1], tmp_path / "gone")
            os.kill(victim, 9)
            killed.append(len(list(out.glob("cells/*.cell"))))

        (killer := threading.Thread(target=kill_midway)).start()
        remote = hr.sweep(project, over, out=out, scheduler=cluster.scheduler_address)
        killer.join()
        assert 3 <= killed[0] < 20
        xr.testing.assert_identical(remote.data, local.data)
        assert remote.result({"players.lean": 0.2, "seed": 0}).scenario["game"]["file"].startswith(str(project.parent))

        # A compiled learner that the workers cannot import.
        over = {"players.learner": ["hedge", "leaning-in-a-test"]}
        xr.testing.assert_identical(hr.sweep(CROWD, over, scheduler=client).data, hr.sweep(CROWD, over, jobs=1).data)
