"""What a sweep sends to its workers, and what a worker does with it."""

import contextlib
import dataclasses
import hashlib
import io
import os
import pickle
import sys
import threading
import types
import zlib
from collections.abc import Callable, Generator, Mapping
from pathlib import Path
from typing import Any, NamedTuple, TypeVar

import cloudpickle

from hedgerow._numba.compile import compile_like
from hedgerow.core.registry import Registered
from hedgerow.core.scenario import Scenario
from hedgerow.engine.checkpoint import Checkpoint
from hedgerow.engine.fingerprint import Fingerprints, library
from hedgerow.engine.playing import run_scenario
from hedgerow.errors import InputError
from hedgerow.formats.files import reading
from hedgerow.numerics.current import forget_outdated
from hedgerow.sweeps.grid import Axis, Cell, Grid
from hedgerow.sweeps.store import Header, Store, Stored, pack_result
from hedgerow.users_files import Stamp, forget_files, noting_opens, stamp

Stamps = dict[Path, Stamp]
"""Each input file's size and time of change, from when it was hashed."""
DIFFERS = (
    "your code changes a global, a closure or a file as it runs, and cannot be sent to a fresh process, so this cell "
    "would depend on those before it; keep state in `me` or the game_state, and cache with functools.cache"
)
"""The outcome of a task in a process where a user's code or data is not as the sweep found it."""


class Task(NamedTuple):
    cell: Cell
    key: str
    is_long: bool
    expected: str = ""
    """For a cell with a user's code, the hash that it must have when it starts."""


@dataclasses.dataclass
class Inputs:
    """What the cells bring in besides their settings."""

    code: dict[int, Any] = dataclasses.field(default_factory=dict)
    modules: dict[types.ModuleType, set[str]] = dataclasses.field(default_factory=dict)
    stamps: Stamps = dataclasses.field(default_factory=dict)
    opened: set[Path] = dataclasses.field(default_factory=set)
    """The files that users' code has opened by itself."""


Answers = Generator[tuple[Task, Header | str], None, None]
"""Each task as it finishes, with the header of its stored cell or the cause of its failure."""


class Cargo(NamedTuple):
    key: str
    library: str
    grid: bytes
    stamps: Stamps
    files: dict[Path, bytes]
    """Compressed contents, for workers that do not share the disk."""


def _check_unchanged(stamps: Stamps) -> None:
    for path, hashed in stamps.items():
        if stamp(path) != hashed:
            raise InputError(f"{path}: this file changed during the sweep; run the sweep again")


def cause_of(error: BaseException) -> str:
    return str(error) if isinstance(error, InputError) else f"{type(error).__name__}: {error}"


class _Pickler(cloudpickle.Pickler):
    """Sends a user's module as the values that are read from it here. Its file may say something else."""

    def __init__(self, file: io.BytesIO, modules: Mapping[types.ModuleType, set[str]]) -> None:
        super().__init__(file)
        self._modules = modules

    def reducer_override(self, value: Any) -> Any:
        if isinstance(value, types.ModuleType) and value in self._modules:
            return _module, (value.__name__,), {name: getattr(value, name) for name in sorted(self._modules[value])}
        return super().reducer_override(value)


def _module(name: str) -> types.ModuleType:
    return types.ModuleType(name)


def _pickle(grid: Grid, inputs: Inputs, by_value: set[str], modules: Mapping[types.ModuleType, set[str]]) -> bytes:
    """With the code of the modules `by_value`, as cloudpickle does by itself for a script or a notebook."""
    wanted = by_value & sys.modules.keys() - cloudpickle.list_registry_pickle_by_value()
    with contextlib.ExitStack() as stack:
        for module in map(sys.modules.__getitem__, wanted):
            cloudpickle.register_pickle_by_value(module)
            stack.callback(cloudpickle.unregister_pickle_by_value, module)
        sent = grid.keys, grid.folder, grid.axes, grid.held, list(inputs.code.values()), inputs.opened
        _Pickler(file := io.BytesIO(), modules).dump(sent)
        return file.getvalue()


def pack_cargo(grid: Grid, inputs: Inputs, with_files: bool) -> Cargo | None:
    """None if the scenario cannot be sent."""
    homes, stamps = {member.__module__ for member in inputs.code.values()}, inputs.stamps
    # What cannot be copied, such as a lock, a worker may still get by importing its module.
    for by_value, modules in ((homes, inputs.modules), ({name for name in homes if name.startswith("_user_")}, {})):
        with contextlib.suppress(pickle.PicklingError, TypeError, ValueError):
            pickled = _pickle(grid, inputs, by_value, modules)
            break
    else:
        return None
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
        (checkpoint := Checkpoint(path, scenario, resume=True)).load()
        return checkpoint
    except InputError:
        # The file is the sweep's own, and would otherwise fail its cell on every attempt.
        path.unlink(missing_ok=True)
        return Checkpoint(path, scenario, resume=False)


class Workshop:
    """Runs a sweep's cells in this process, on any of its threads."""

    def __init__(self, grid: Grid, stamps: Stamps, opened: set[Path], root: Path | None = None) -> None:
        self._grid, self._stamps, self._opened, self._root = grid, stamps, opened, root
        self._loading = threading.Lock()

    @classmethod
    def unpack(cls, cargo: Cargo, scratch: Path | None) -> "Workshop":
        keys, folder, axes, held, users_code, opened = pickle.loads(cargo.grid)
        # A copy of a class or kernel is unknown to the registries that its original entered.
        for member in users_code:
            if isinstance(member, type) and issubclass(member, Registered):
                member.registry[member.name] = member
            elif hasattr(member, "is_compiled"):
                compile_like(member, member)
        if scratch is None:
            return cls(Grid(keys, folder, axes, held), cargo.stamps, opened)
        root = scratch / f"hedgerow-{cargo.key}"
        for path, contents in cargo.files.items():
            _mirrored(root, path).parent.mkdir(parents=True, exist_ok=True)
            _mirrored(root, path).write_bytes(zlib.decompress(contents))
        sent = {*cargo.files, *(path.parent for path in cargo.files)}
        axes, held = ([Axis(key, _relocated(values, root, sent)) for key, values in part] for part in (axes, held))
        return cls(Grid(_relocated(keys, root, sent), _mirrored(root, folder), axes, held), {}, opened, root)

    def _as_sent(self, text: str) -> str:
        return text.replace(str(self._root), "") if self._root else text

    def run(self, task: Task, threads: int, checkpoint: Path | None = None) -> Stored | str:
        """What to store, or the cause of the cell's failure."""
        try:
            with noting_opens(self._opened) if task.expected else contextlib.nullcontext():
                with self._loading:
                    scenario = self._grid.scenario(task.cell)
                    _check_unchanged(self._stamps)
                    if task.expected:
                        if (fingerprints := Fingerprints())(scenario) != task.expected:
                            return DIFFERS
                        forget_outdated(fingerprints)
                keeper = _resumed(checkpoint, scenario) if checkpoint else None
                result = run_scenario(scenario, threads, checkpoint=keeper)
            for name in ("scenario", "summary"):
                result.data.attrs[name] = self._as_sent(result.data.attrs[name])
            return pack_result(result, set(self._opened) if task.expected else ())
        except (Exception, SystemExit) as error:
            return self._as_sent(cause_of(error))

    def run_into(self, store: Store, task: Task, threads: int) -> Header | str:
        """A failure to store is raised, since it would meet every other cell too."""
        outcome = self.run(task, threads, store.checkpoint(task.key) if task.is_long else None)
        return outcome if isinstance(outcome, str) else store.keep(task.key, outcome)


Outcome = TypeVar("Outcome")
_unpacking = threading.Lock()
_workshops: dict[str, Workshop] = {}


def in_workshop(cargo: Cargo, work: Callable[[Workshop], Outcome], scratch: Path | None = None) -> Outcome | str:
    """Do `work` in a worker. Files are copied to `scratch`.

    The cargo is unpacked once, so that users' kernels compile once, unless an earlier cell has changed it.
    """
    key = f"{cargo.key} {scratch}"
    for is_retry in (False, True):
        with _unpacking:
            if is_retry:
                forget_files()
            if is_retry or key not in _workshops:
                if cargo.library != library():
                    return f"a worker has hedgerow {library()}, and the sweep has {cargo.library}; install the same"
                if len(_workshops) > 3:
                    del _workshops[next(iter(_workshops))]
                try:
                    _workshops[key] = Workshop.unpack(cargo, scratch)
                except OSError as error:
                    return cause_of(error)
                except Exception:
                    return DIFFERS
            workshop = _workshops[key]
        if (outcome := work(workshop)) != DIFFERS:
            break
    return outcome
