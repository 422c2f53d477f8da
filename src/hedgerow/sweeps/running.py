"""Running a scenario at every combination of some keys' values."""

import collections
import contextlib
import functools
import math
import shutil
import sys
import tempfile
import warnings
import weakref
from collections.abc import Callable, Iterable, Iterator, Mapping
from pathlib import Path
from typing import Any

import loky

from hedgerow.core.loading import Source
from hedgerow.engine.fingerprint import Fingerprints
from hedgerow.engine.spec import RunSpec
from hedgerow.errors import InputError
from hedgerow.formats.files import check_writable, noting_reads
from hedgerow.numerics.current import forget_outdated
from hedgerow.numerics.limits import usable_memory
from hedgerow.report.blocks import counted
from hedgerow.report.progress import Bar, progress_bar
from hedgerow.settings import Count, Settings
from hedgerow.sweeps.cargo import DIFFERS, Answers, Inputs, Task, Workshop, cause_of, pack_cargo
from hedgerow.sweeps.cluster import dask_client, on_dask
from hedgerow.sweeps.grid import Cell, Grid
from hedgerow.sweeps.processes import Processes
from hedgerow.sweeps.results import Sweep
from hedgerow.sweeps.store import Store
from hedgerow.users_files import noting_opens, stamp

Pairs = Mapping[str, Any] | Iterable[tuple[str, Any]]
_OUTPUTS = {"summary.csv": Sweep.write_csv, "sweep.nc": Sweep.save, "report.html": Sweep.report}
# In actions played, about half a second's worth. A smaller cell is not worth a checkpoint.
_LONG_CELL = 10**8
_FAILURES_TOLD = 5
# `Fingerprints` keeps alive all that it has hashed.
_CELLS_PER_FINGERPRINTS = 1000


class FailedCells(UserWarning):
    """Some cells of a sweep failed. Means in xarray would skip them silently."""


class _Options(Settings):
    jobs: Count | None = None


class _Survey:
    """Reads and checks every cell's scenario before any of them runs, and finds those that the store lacks."""

    def __init__(self, grid: Grid, answer: Sweep, store: Store) -> None:
        self._grid, self._answer, self._store = grid, answer, store
        self.tasks: list[Task] = []
        self.missing: dict[str, list[Cell]] = {}
        """By hash. Cells that share one run once."""
        self.most_bytes = 1
        self.inputs = Inputs()
        self._game: Any = None
        self._fingerprints = Fingerprints()

    def check_all(self, bar: Bar, after_each: Callable[[], None]) -> None:
        cells = self._grid.cells()
        bar.expect(len(cells), "Checking")
        for number, cell in enumerate(cells):
            if number % _CELLS_PER_FINGERPRINTS == 0:
                self._fingerprints = Fingerprints()
            try:
                self._check(cell)
            except Exception as error:
                self._answer.causes[cell] = cause_of(error)
            after_each()
            bar.advance(1)
        self._answer.reused = len(self._answer.headers)
        # Checking has called users' code, which may have changed its own globals.
        self.tasks = [
            task._replace(expected=Fingerprints()(self._grid.scenario(task.cell))) if task.expected else task
            for task in self.tasks
        ]

    def _check(self, cell: Cell) -> None:
        inputs = self.inputs
        with noting_reads() as files:
            scenario = self._grid.scenario(cell)
            if scenario.game is not self._game or scenario.events or self._fingerprints.users_code:
                self._game, self._fingerprints = scenario.game, Fingerprints()
            key, code = self._fingerprints(scenario), self._fingerprints.users_code
            forget_outdated(self._fingerprints)
            with noting_opens(inputs.opened) if code else contextlib.nullcontext():
                spec = RunSpec(scenario)
        inputs.code |= {id(member): member for member in code}
        for module, names in self._fingerprints.users_modules.items():
            inputs.modules.setdefault(module, set()).update(names)
        homes = {sys.modules[member.__module__] for member in code if member.__module__.startswith("_user_")}
        files |= {*map(Path, self._fingerprints.files), *(Path(str(module.__file__)) for module in homes)}
        inputs.stamps |= {path: stamp(path) for path in files - inputs.stamps.keys() if path.is_file()}
        self._answer.keys[cell] = key
        if key in self.missing:
            self.missing[key].append(cell)
        elif header := self._store.header(key):
            self._answer.headers[cell] = header
        else:
            plan = spec.plan
            played = scenario.rounds * scenario.runs * (plan.size * spec.usual_width + plan.work)
            self.tasks.append(Task(cell, key, played >= _LONG_CELL or bool(code), key if code else ""))
            self.missing[key] = [cell]
            self.most_bytes = max(self.most_bytes, spec.batch_bytes)

    def workers(self, cores: int) -> int:
        """How many local processes the tasks can use. Zero where one would do, since this process can be it."""
        count = min(cores, len(self.tasks), usable_memory() // (2 * self.most_bytes))
        return count if count > 1 else 0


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
    cores = 1 if scheduler is not None else jobs or loky.cpu_count()
    processes, survey = Processes(max(1, cores // math.prod(grid.shape))), _Survey(grid, answer, store)
    with progress_bar(progress) as bar, contextlib.closing(processes):
        survey.check_all(bar, lambda: processes.resize(survey.workers(cores)))
        if not answer.keys:
            cell, cause = next(iter(answer.causes.items()))
            raise InputError(f"no cell of the sweep can run. With {_name(answer, cell)}: {cause}")
        for name in _OUTPUTS if folder.is_dir() else ():
            check_writable(folder / name, is_named=False)
        store.prepare()
        for cell, cause in list(answer.causes.items())[:_FAILURES_TOLD]:
            bar.say(f"Cannot run {_name(answer, cell)}: {cause}")
        if survey.tasks and (outdated := store.count_outdated(set(answer.keys.values()))):
            bar.say(f"Another version of hedgerow wrote {counted(outdated, 'cell')} in {folder}. None of them is used.")
        try:
            if survey.tasks:
                _gather(answer, survey, _answers(grid, survey, store, processes, cores, jobs, scheduler, bar), bar)
        except KeyboardInterrupt:
            if out:
                bar.say(f"{counted(len(answer.headers), 'cell')} finished. Run the same sweep again to do the rest.")
            raise
    for name, write in _OUTPUTS.items() if out else ():
        check_writable(folder / name, is_named=False)
        write(answer, folder / name)
    if answer.causes:
        cell, cause = min(answer.causes.items())
        told = f"{counted(len(answer.causes), 'cell')} failed; see `failures`. With {_name(answer, cell)}: {cause}"
        warnings.warn(told, FailedCells, stacklevel=2)
    return answer


def _answers(
    grid: Grid,
    survey: _Survey,
    store: Store,
    processes: Processes,
    cores: int,
    jobs: int | None,
    scheduler: Any,
    bar: Bar,
) -> Answers:
    """A cell runs only where a user's code is as the survey found it, so its numbers do not depend on the place."""
    inputs, tasks = survey.inputs, collections.deque(survey.tasks)
    workshop, workers = Workshop(grid, inputs.stamps, inputs.opened), survey.workers(cores)
    pack = functools.cache(lambda: pack_cargo(grid, inputs, with_files=scheduler is not None))
    if inputs.code:
        pack()  # Now, since a cell that runs here may change the code's globals.
    differing: list[Task] = []

    def sifted(answers: Answers) -> Answers:
        with contextlib.closing(answers):
            for task, outcome in answers:
                if outcome == DIFFERS:
                    differing.append(task)
                else:
                    yield task, outcome

    def here(tasks: Iterable[Task], threads: int) -> Answers:
        return ((task, workshop.run_into(store, task, threads)) for task in tasks)

    def early() -> Iterator[Task]:
        # Workers take over a second to start, which is longer than many a whole sweep. Those asked for are waited for.
        while tasks and (not workers or (not jobs and processes.are_starting() and not tasks[0].is_long)):
            yield tasks.popleft()

    if scheduler is None:
        yield from sifted(here(early(), 1 if workers else cores))
        tasks += differing
        differing.clear()
    if not tasks:
        return
    if not (cargo := pack()):
        differing += tasks
    elif scheduler is not None:
        with dask_client(scheduler) as client:
            yield from sifted(on_dask(client, cargo, store, tasks, bar.say))
    else:
        processes.resize(max(1, workers))
        yield from sifted(processes.run(cargo, store, tasks, cores // max(1, workers)))
    if differing:
        left = counted(len(differing), "cell")
        bar.say(f"Workers cannot get your code or its data as they are here, so this process takes {left}.")
        yield from here(differing, cores)


def _gather(answer: Sweep, survey: _Survey, answers: Answers, bar: Bar) -> None:
    bar.expect(len(survey.tasks), "Sweeping", done=0)
    with contextlib.closing(answers):
        for task, outcome in answers:
            cells = survey.missing[task.key]
            if isinstance(outcome, str):
                answer.causes |= dict.fromkeys(cells, outcome)
                if len(answer.causes) <= _FAILURES_TOLD:
                    bar.say(f"Failed with {_name(answer, task.cell)}: {outcome}")
            else:
                answer.headers |= dict.fromkeys(cells, outcome)
            bar.advance(1)
