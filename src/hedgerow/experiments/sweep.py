"""Running a scenario at every combination of some keys' values."""

import contextlib
import shutil
import sys
import tempfile
import warnings
import weakref
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any

import loky

from hedgerow.errors import InputError
from hedgerow.experiments import sweep_workers
from hedgerow.experiments.loading import Source
from hedgerow.experiments.sweep_cargo import Stamps, Task, Workshop, cause_of, pack_cargo, stamp
from hedgerow.experiments.sweep_grid import Cell, Grid
from hedgerow.experiments.sweep_results import Sweep
from hedgerow.experiments.sweep_store import Store
from hedgerow.formats.files import check_writable, noting_reads
from hedgerow.report.blocks import counted
from hedgerow.report.progress import Bar, progress_bar
from hedgerow.settings import Count, Settings
from hedgerow.simulation.blueprint import Blueprint, usable_memory
from hedgerow.simulation.fingerprint import Fingerprints

Pairs = Mapping[str, Any] | Iterable[tuple[str, Any]]
_OUTPUTS = {"summary.csv": Sweep.write_csv, "sweep.nc": Sweep.save, "report.html": Sweep.report}
# In actions played, about half a second's worth. A smaller cell is not worth a checkpoint.
_LONG_CELL = 10**8
_FAILURES_TOLD = 5


class FailedCells(UserWarning):
    """Some cells of a sweep failed. Means in xarray would skip them silently."""


class _Options(Settings):
    jobs: Count | None = None


class _Survey:
    """Reads and checks every cell's scenario, before any of them runs."""

    def __init__(self, grid: Grid, answer: Sweep, bar: Bar) -> None:
        self.long: set[Cell] = set()
        self.most_bytes = 1
        self.stamps: Stamps = {}
        code: dict[int, Any] = {}
        game, cells, fingerprints = None, grid.cells(), Fingerprints()
        bar.expect(len(cells), "Checking")
        for cell in cells:
            try:
                with noting_reads() as files:
                    scenario = grid.scenario(cell)
                    if scenario.game is not game or scenario.events:
                        game, fingerprints = scenario.game, Fingerprints()
                    blueprint, answer.keys[cell] = Blueprint(scenario), fingerprints(scenario)
            except Exception as error:
                answer.causes[cell] = cause_of(error)
                continue
            code |= {id(member): member for member in fingerprints.users_code}
            modules = {sys.modules[member.__module__] for member in code.values() if member.__module__[:6] == "_user_"}
            files |= {Path(str(module.__file__)) for module in modules}
            self.stamps |= {path: stamp(path) for path in files - self.stamps.keys() if path.is_file()}
            self.most_bytes = max(self.most_bytes, blueprint.batch_bytes)
            played = (
                scenario.rounds * scenario.runs * (blueprint.plan.size * blueprint.usual_width + blueprint.plan.work)
            )
            if played >= _LONG_CELL or fingerprints.users_code:
                self.long.add(cell)
            bar.advance(1)
        self.users_code = list(code.values())


def _name(answer: Sweep, cell: Cell) -> str:
    return ", ".join(f"{key}={label}" for key, label in answer.settings(cell).items())


def _pairs(given: Pairs) -> Iterable[tuple[str, Any]]:
    return given.items() if isinstance(given, Mapping) else given


def sweep(
    scenario: Source,
    over: Pairs = (),
    changes: Pairs = (),
    *,
    out: str | Path | None = None,
    jobs: int | None = None,
    scheduler: Any = None,
    progress: bool | None = None,
) -> Sweep:
    """Run a scenario at every combination of the values in its `[sweep]` table and in `over`.

    `over` maps dotted keys to lists: `{"population.turnover": [0, 0.01]}`. `changes` sets keys for all cells. Every
    cell has the scenario's seed, so they share their random numbers. Finished cells are kept in the folder `out` and
    never run again. They run on `jobs` local cores, by default all, or on Dask if `scheduler` is an address, a client
    or a cluster. A cell that fails is listed in `failures`, with a `FailedCells` warning, and the others still run.
    """
    jobs = _Options(jobs=jobs).jobs
    if jobs and scheduler is not None:
        raise InputError("give either jobs or a scheduler, and not both: a cluster's workers set its size")
    grid = Grid.read(scenario, _pairs(over), _pairs(changes))
    labels, folder = grid.labels(), Path(out or tempfile.mkdtemp(prefix="hedgerow-"))
    answer = Sweep(str(grid.keys.get("title", "")), labels, store := Store(folder))
    if not out:
        weakref.finalize(answer, shutil.rmtree, folder, ignore_errors=True)
    with progress_bar(progress) as bar:
        survey = _Survey(grid, answer, bar)
        if not answer.keys:
            cell, cause = next(iter(answer.causes.items()))
            raise InputError(f"no cell of the sweep can run. With {_name(answer, cell)}: {cause}")
        store.prepare()
        for name in _OUTPUTS:
            check_writable(folder / name)
        for cell, cause in list(answer.causes.items())[:_FAILURES_TOLD]:
            bar.say(f"Cannot run {_name(answer, cell)}: {cause}")
        try:
            _fill(answer, grid, survey, store, jobs or loky.cpu_count(), scheduler, bar)
        except KeyboardInterrupt:
            bar.say(f"{counted(len(answer.headers), 'cell')} finished. Run the same sweep again to do the rest.")
            raise
    for name, write in _OUTPUTS.items() if out else ():
        write(answer, folder / name)
    if answer.causes:
        cell, cause = min(answer.causes.items())
        told = f"{counted(len(answer.causes), 'cell')} failed; see `failures`. With {_name(answer, cell)}: {cause}"
        warnings.warn(told, FailedCells, stacklevel=2)
    return answer


def _fill(answer: Sweep, grid: Grid, survey: _Survey, store: Store, cores: int, scheduler: Any, bar: Bar) -> None:
    """Run the cells that the store lacks. Those with the same hash run once."""
    missing: dict[str, list[Cell]] = {}
    for cell, key in answer.keys.items():
        if header := store.header(key):
            answer.headers[cell] = header
        else:
            missing.setdefault(key, []).append(cell)
    answer.reused, keys = len(answer.headers), list(missing)
    if not missing:
        return
    is_local = scheduler is None
    tasks = [
        Task(cell, store.checkpoint(key) if is_local and cell in survey.long else None)
        for key, (cell, *_) in missing.items()
    ]
    workers = max(1, min(cores, len(tasks), usable_memory() // (2 * survey.most_bytes)))
    bar.expect(len(tasks), "Sweeping", done=0)
    with contextlib.ExitStack() as stack:
        if is_local and workers == 1:
            answers = sweep_workers.in_this_process(Workshop(grid, survey.stamps), tasks, cores)
        else:
            cargo = pack_cargo(grid, survey.users_code, survey.stamps, with_files=not is_local)
            if is_local:
                answers = sweep_workers.in_local_processes(cargo, tasks, workers, cores // workers)
            else:
                client = stack.enter_context(sweep_workers.dask_client(scheduler))
                answers = sweep_workers.on_dask(client, cargo, tasks, bar.say)
        for number, outcome in stack.enter_context(contextlib.closing(answers)):
            cells = missing[keys[number]]
            if isinstance(outcome, str):
                answer.causes |= dict.fromkeys(cells, outcome)
                if len(answer.causes) <= _FAILURES_TOLD:
                    bar.say(f"Failed with {_name(answer, cells[0])}: {outcome}")
            else:
                store.keep(keys[number], outcome)
                answer.headers |= dict.fromkeys(cells, outcome.header)
            bar.advance(1)
