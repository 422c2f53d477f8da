"""What a sweep sends to its workers, and what a worker does with it."""

import contextlib
import hashlib
import os
import pickle
import sys
import threading
import zlib
from collections.abc import Generator, Iterable, Mapping
from pathlib import Path
from typing import Any, NamedTuple

import cloudpickle

from hedgerow.errors import InputError
from hedgerow.experiments.sweep_grid import Axis, Cell, Grid
from hedgerow.experiments.sweep_store import Header, Store, Stored, pack_result
from hedgerow.formats.files import reading
from hedgerow.numerics.compile import kernel
from hedgerow.settings import Registered
from hedgerow.simulation.checkpoint import Checkpoint
from hedgerow.simulation.fingerprint import library
from hedgerow.simulation.run import run_scenario
from hedgerow.simulation.scenario import Scenario

Stamps = dict[Path, tuple[int, int]]
"""Each input file's size and time of change, from when it was hashed."""


class Task(NamedTuple):
    cell: Cell
    key: str
    is_long: bool


Answers = Generator[tuple[Task, Header | str], None, None]
"""Each task as it finishes, with the header of its stored cell or the cause of its failure."""


class Cargo(NamedTuple):
    key: str
    library: str
    grid: bytes
    stamps: Stamps
    files: dict[Path, bytes]
    """Compressed contents, for workers that do not share the disk."""


def stamp(path: Path) -> tuple[int, int]:
    with reading(path):
        status = path.stat()
    return status.st_size, status.st_mtime_ns


def _check_unchanged(stamps: Stamps) -> None:
    for path, hashed in stamps.items():
        if stamp(path) != hashed:
            raise InputError(f"{path}: this file changed during the sweep; run the sweep again")


def cause_of(error: BaseException) -> str:
    return str(error) if isinstance(error, InputError) else f"{type(error).__name__}: {error}"


def _pickle(grid: Grid, users_code: list[Any], modules: Iterable[str]) -> bytes:
    """With the code of `modules`, as cloudpickle does by itself for a script or a notebook."""
    wanted = set(modules) & sys.modules.keys() - cloudpickle.list_registry_pickle_by_value()
    with contextlib.ExitStack() as stack:
        for module in map(sys.modules.__getitem__, wanted):
            cloudpickle.register_pickle_by_value(module)
            stack.callback(cloudpickle.unregister_pickle_by_value, module)
        try:
            return cloudpickle.dumps((grid.keys, grid.folder, grid.axes, grid.held, users_code))
        except (pickle.PicklingError, TypeError) as error:
            raise InputError(f"the scenario cannot be sent to workers ({error}); sweep with jobs=1") from None


def pack_cargo(grid: Grid, users_code: list[Any], stamps: Stamps, with_files: bool) -> Cargo:
    modules = {member.__module__ for member in users_code}
    pickled = _pickle(grid, users_code, (name for name in modules if with_files or name.startswith("_user_")))
    files = {}
    for path in stamps if with_files else ():
        with reading(path):
            files[path] = zlib.compress(path.read_bytes(), 1)
    _check_unchanged(stamps)
    key = hashlib.sha256(b"".join([pickled, *files.values()])).hexdigest()[:16]
    return Cargo(key, library(), pickled, {} if with_files else stamps, files)


def _mirrored(root: Path, path: Path) -> Path:
    return root.joinpath(*path.parts[1:])


def _relocated(value: Any, root: Path, sent: set[Path]) -> Any:
    """A scenario's keys, with the full names of files that were sent turned into those of their copies."""
    if isinstance(value, Mapping):
        return {key: _relocated(entry, root, sent) for key, entry in value.items()}
    if type(value) in (list, tuple):
        return [_relocated(entry, root, sent) for entry in value]
    if isinstance(value, str | os.PathLike):
        file, marker, name = str(value).partition(".py:")
        path = Path(file + marker[:-1])
        # The sender's home folder may lie elsewhere than the worker's.
        for place in sent if file.startswith("~") else sent & {path}:
            if place.parts[1 - len(path.parts) :] == path.parts[1:]:
                return f"{_mirrored(root, place)}{marker[-1:]}{name}"
    return value


def _resumed(path: Path, scenario: Scenario) -> Checkpoint:
    try:
        return Checkpoint(path, scenario, resume=True)
    except InputError:
        # The file is the sweep's own, and would otherwise fail its cell on every attempt.
        path.unlink(missing_ok=True)
        return Checkpoint(path, scenario, resume=False)


class Workshop:
    """Runs a sweep's cells in this process, on any of its threads."""

    def __init__(self, grid: Grid, stamps: Stamps, root: Path | None = None) -> None:
        self._grid, self._stamps, self._root, self._loading = grid, stamps, root, threading.Lock()

    @classmethod
    def unpack(cls, cargo: Cargo, scratch: Path | None) -> "Workshop":
        if cargo.library != library():
            raise InputError(f"a worker has hedgerow {library()}, and the sweep has {cargo.library}; install the same")
        keys, folder, axes, held, users_code = pickle.loads(cargo.grid)
        # A copy of a class or kernel is unknown to the registries that its original entered.
        for member in users_code:
            if isinstance(member, type) and issubclass(member, Registered):
                member.registry[member.name] = member
            elif getattr(member, "is_compiled", False):
                kernel(member)
        if scratch is None:
            return cls(Grid(keys, folder, axes, held), cargo.stamps)
        root = scratch / f"hedgerow-{cargo.key}"
        for path, contents in cargo.files.items():
            _mirrored(root, path).parent.mkdir(parents=True, exist_ok=True)
            _mirrored(root, path).write_bytes(zlib.decompress(contents))
        sent = {*cargo.files, *(path.parent for path in cargo.files)}
        axes, held = ([Axis(key, _relocated(values, root, sent)) for key, values in part] for part in (axes, held))
        return cls(Grid(_relocated(keys, root, sent), _mirrored(root, folder), axes, held), {}, root)

    def _as_sent(self, text: str) -> str:
        return text.replace(str(self._root), "") if self._root else text

    def run(self, task: Task, threads: int, checkpoint: Path | None = None) -> Stored | str:
        """What to store, or the cause of the cell's failure."""
        try:
            with self._loading:
                scenario = self._grid.scenario(task.cell)
            _check_unchanged(self._stamps)
            result = run_scenario(scenario, threads, checkpoint=_resumed(checkpoint, scenario) if checkpoint else None)
            for name in ("scenario", "summary"):
                result.data.attrs[name] = self._as_sent(result.data.attrs[name])
            return pack_result(result)
        except (Exception, SystemExit) as error:
            return self._as_sent(cause_of(error))

    def run_into(self, store: Store, task: Task, threads: int) -> Header | str:
        """A failure to store is raised, since it would meet every other cell too."""
        outcome = self.run(task, threads, store.checkpoint(task.key) if task.is_long else None)
        return outcome if isinstance(outcome, str) else store.keep(task.key, outcome)


_unpacking = threading.Lock()
_workshops: dict[str, Workshop] = {}


def workshop_for(cargo: Cargo, scratch: Path | None = None) -> Workshop:
    """Unpacked once in each process, so that users' kernels compile once. Files are copied to `scratch`."""
    with _unpacking:
        if (key := f"{cargo.key} {scratch}") not in _workshops:
            if len(_workshops) > 3:
                del _workshops[next(iter(_workshops))]
            _workshops[key] = Workshop.unpack(cargo, scratch)
        return _workshops[key]
