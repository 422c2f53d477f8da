"""Result files stay readable, and are only ever data."""

import contextlib
import json
from pathlib import Path

import numpy as np
import pytest
import xarray as xr

import hedgerow as hr

# Never regenerate it. For a new format, store another file beside it.
VERSION_1 = Path(__file__).with_name("result-format-1.nc")


def test_a_stored_file_of_version_1_opens(tmp_path):
    result = hr.load_result(VERSION_1)
    summary = result.summary()
    assert result.data.attrs["hedgerow_format"] == 1
    # A prisoner's dilemma in which one always cooperates and the other always defects.
    assert (summary["value"], summary["optimum"], summary["ratio"], summary["runs"]) == (5, 6, 1.2, 2)
    assert [player["regret"]["external"] for player in summary["players"]] == [1, 0]
    assert result.scenario["game"]["payoffs"] == [[[3, 0], [5, 1]], [[3, 5], [0, 1]]]
    assert result.data["value"].dims == ("run", "time")
    result.report(tmp_path / "page.html")
    assert "Strategies over time" in (tmp_path / "page.html").read_text()


def test_a_stored_cell_of_version_1_opens():
    result = hr.load_result(VERSION_1.with_name("cell-format-1.cell"))
    assert (result.summary()["value"], result.summary()["optimum"], result.scenario["seed"]) == (5, 6, 7)
    assert result.data["value"].values.tolist() == [[5, 5]]


@pytest.mark.parametrize(
    ("attrs", "message"),
    [
        ({"hedgerow_format": 2}, "a newer hedgerow wrote this file"),
        ({"hedgerow_format": "one"}, "not a hedgerow result"),
        ({"summary": "{"}, "not a hedgerow result"),
    ],
)
def test_other_formats_are_refused(attrs, message, tmp_path):
    hr.Result(hr.load_result(VERSION_1).data.assign_attrs(attrs)).save(tmp_path / "other.nc")
    with pytest.raises(hr.InputError, match=message):
        hr.load_result(tmp_path / "other.nc")


def test_a_damaged_result_is_refused(tmp_path):
    hr.load_result(VERSION_1).save(path := tmp_path / "run.nc")
    whole, random = path.read_bytes(), np.random.default_rng(0)
    for at in [*range(64), *random.integers(len(whole), size=100), *range(len(whole) - 40, len(whole))]:
        flipped = whole[:at] + bytes([whole[at] ^ 1 << random.integers(8)]) + whole[at + 1 :]
        for damaged in (flipped, whole[:at].ljust(len(whole), b"\1"), whole[: min(at, len(whole) - 33)]):
            path.write_bytes(damaged)
            with pytest.raises(hr.InputError, match="damaged"):
                hr.load_result(path)


def test_a_result_that_xarray_has_opened_and_saved_still_opens(tmp_path):
    (stored := hr.load_result(VERSION_1)).save(tmp_path / "run.nc")
    xr.load_dataset(tmp_path / "run.nc").to_netcdf(tmp_path / "copy.nc")
    for name in ("run.nc", "copy.nc"):
        xr.testing.assert_identical(hr.load_result(tmp_path / name).data, stored.data)


def test_a_damaged_cell_is_refused_unless_its_contents_are_the_same(tmp_path):
    cell, path = VERSION_1.with_name("cell-format-1.cell"), tmp_path / "a.cell"
    whole, stored = cell.read_bytes(), hr.load_result(cell)
    for at in [*range(0, len(whole), 37), *range(len(whole) - 260, len(whole))]:
        for bits in (1, 8, 14, 128):
            path.write_bytes(whole[:at] + bytes([whole[at] ^ bits]) + whole[at + 1 :])
            with contextlib.suppress(hr.InputError):
                xr.testing.assert_identical(hr.load_result(path).data, stored.data)


@pytest.mark.parametrize("game", [{"kind": "CODE"}, {"kind": "bertrand", "size": 2, "steps": 4, "demand": "CODE"}])
def test_showing_a_result_runs_no_code_that_it_names(game, tmp_path):
    (tmp_path / "mine.py").write_text(f"open({str(tmp_path / 'ran')!r}, 'w').close()")
    stored = hr.simulate({"kind": "bertrand", "size": 2, "steps": 4}, rounds=5)
    scenario = json.dumps(stored.scenario | {"game": game}).replace("CODE", (tmp_path / "mine.py:name").as_posix())
    hr.Result(stored.data.assign_attrs(scenario=scenario)).save(tmp_path / "named.nc")
    hr.load_result(tmp_path / "named.nc").report(tmp_path / "page.html")
    assert not (tmp_path / "ran").exists()


@pytest.mark.parametrize("name", ["braess", "matching", "slots"])
def test_released_results_give_the_summaries_that_they_printed(data, tmp_path, name):
    stem = data.parent / "released" / "0.2.0" / name
    result = hr.load_result(stem.with_suffix(".nc"))
    assert json.loads(json.dumps(result.summary())) == json.loads(stem.with_suffix(".json").read_text())
    result.report(tmp_path / "page.html")


def test_released_cells_and_fitted_markets_open(data):
    folder = data.parent / "released" / "0.2.0"
    values = [hr.load_result(cell).summary()["value"] for cell in (folder / "sweep" / "cells").iterdir()]
    assert sorted(values) == sorted(row["value"] for row in json.loads((folder / "sweep.json").read_text())["rows"])
    assert hr.run(folder / "market.toml").summary()["ratio"] == pytest.approx(1, abs=0.01)
