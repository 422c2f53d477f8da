"""A hash of all that decides a run: its settings, the data and code that they bring in, and the library."""

import contextlib
import dataclasses
import functools
import hashlib
import sys
import sysconfig
import types
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any

import numpy as np

import hedgerow
from hedgerow.formats.files import reading
from hedgerow.settings import Settings
from hedgerow.simulation.scenario import Scenario

_LIBRARIES = {"hedgerow", "numpy", "numba", "scipy", "pydantic", *sys.stdlib_module_names}
# Fields in which a reader keeps the place of its file, for messages. A moved folder is still the same input.
_PLACES = ("source", "notes")
# Where methods, properties, Numba's functions and other wrappers keep a function, and what else tells them apart.
_FUNCTIONS = ("__func__", "func", "py_func", "pyfunc", "fget", "__wrapped__")
_DETAILS = ("__name__", "__self__", "args", "keywords")


@functools.cache
def library() -> str:
    """The version, with a hash of the source: installs from git share a version number."""
    digest = hashlib.sha256()
    for file in sorted(Path(hedgerow.__file__).parent.rglob("*.py"), key=Path.as_posix):
        digest.update(file.read_text(encoding="utf-8").encode())
    return f"{hedgerow.__version__}+{digest.hexdigest()[:12]}"


def file_digest(path: Path) -> str:
    with reading(path), path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def _is_users(member: Any) -> bool:
    package = (getattr(member, "__module__", None) or "builtins").partition(".")[0]
    return package not in _LIBRARIES


def _is_installed(file: str | None) -> bool:
    """Whether a module's file, or its lack of one, marks it as Python's or a package's."""
    return not file or any(Path(file).is_relative_to(sysconfig.get_path(place)) for place in ("stdlib", "purelib"))


class Fingerprints:
    """Hashes scenarios. Each game and file is hashed once, so make a new one whenever they may have changed."""

    def __init__(self) -> None:
        self.users_code: list[Any] = []
        """The users' own classes and functions that were met."""
        self._known: dict[int, tuple[Any, str]] = {}
        self._file = functools.cache(file_digest)

    def __call__(self, scenario: Scenario) -> str:
        settings = {key: value for key, value in scenario if key != "sweep"}
        return _hash([library(), self._describe([settings, [game for _, game in scenario.changes]])])

    def _describe(self, value: Any) -> Any:
        if value is None or isinstance(value, str | int | float | complex | bytes | np.generic):
            return value
        if isinstance(value, list | tuple):
            return [self._describe(entry) for entry in value]
        if id(value) not in self._known:
            self._known[id(value)] = value, "itself"
            self._known[id(value)] = value, _hash(self._inside(value))
        return self._known[id(value)][1]

    def _inside(self, value: Any) -> Any:
        describe = self._describe
        if isinstance(value, np.ndarray):
            cells = describe(value.tolist()) if value.dtype.hasobject else hashlib.sha256(value.tobytes()).hexdigest()
            return str(value.dtype), value.shape, cells
        if isinstance(value, Mapping):
            return describe(list(value.items()))
        if isinstance(value, set | frozenset):
            return sorted(map(repr, map(describe, value)))
        if isinstance(value, Path):
            return self._file(value) if value.is_file() else "folder" if value.is_dir() else str(value)
        if isinstance(value, Settings):
            # What a game read from its files, including those that it found by itself, is in its private attributes.
            return describe([type(value), list(value), value.__pydantic_private__])
        if isinstance(value, type | types.FunctionType):
            return self._code(value) if _is_users(value) else value.__qualname__
        if isinstance(value, types.CodeType):
            return value.co_code, value.co_names, describe(value.co_consts)
        if isinstance(value, types.ModuleType):
            return value.__name__
        if dataclasses.is_dataclass(value):
            names = [field.name for field in dataclasses.fields(value) if _is_users(value) or field.name not in _PLACES]
            return describe([type(value), *(getattr(value, name) for name in names)])
        functions = [getattr(value, name, None) for name in _FUNCTIONS]
        if not any(map(callable, functions)):
            # Data frames, random generators, splines and the like: what a copy would be made from.
            with contextlib.suppress(Exception):
                return describe([_steady(part) for part in value.__reduce_ex__(2)])
        details = [getattr(value, name, None) for name in _DETAILS]
        own = getattr(value, "__dict__", None) if _is_users(type(value)) else None
        return describe([type(value), functions, details, own])

    def _code(self, member: Any) -> Any:
        """A notebook has no file, so follow the code itself and the globals that it reads."""
        file = getattr(sys.modules.get(member.__module__), "__file__", None)
        if file and _is_installed(file):
            return member.__qualname__, hashlib.sha256(Path(file).read_bytes()).hexdigest()
        self.users_code.append(member)
        if isinstance(member, type):
            own = {
                key: entry
                for key, entry in vars(member).items()
                if key[:2] != "__" or isinstance(entry, types.FunctionType)
            }
            return self._describe([member.__name__, member.__bases__, own])
        names, waiting = set(), [member.__code__]
        while waiting:
            names.update((code := waiting.pop()).co_names)
            waiting += [inner for inner in code.co_consts if isinstance(inner, types.CodeType)]
        read = [(name, member.__globals__[name]) for name in sorted(names & member.__globals__.keys())]
        # Through `module.name`, too.
        modules = [entry for _, entry in read if isinstance(entry, types.ModuleType)]
        modules = [module for module in modules if not _is_installed(getattr(module, "__file__", None))]
        read += [(name, vars(module)[name]) for module in modules for name in sorted(names & vars(module).keys())]
        closure = [cell.cell_contents for cell in member.__closure__ or ()]
        return self._describe([member.__code__, member.__defaults__, member.__kwdefaults__, closure, read])


def _steady(part: Any) -> Any:
    """A part of an object's recipe, without the global generator that SciPy's distributions fall back on."""
    if isinstance(part, dict):
        return {key: entry for key, entry in part.items() if key != "_random_state"}
    return list(part) if isinstance(part, Iterator) else part


def _hash(description: Any) -> str:
    return hashlib.sha256(repr(description).encode()).hexdigest()[:32]
