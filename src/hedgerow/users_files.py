"""Running the Python files that scenarios name, and running them again when they or their inputs have changed."""

import importlib.util
import os
import sys
import threading
import types
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any, NamedTuple

from hedgerow.users_reads import LIBRARIES, is_installed

Stamp = tuple[int, int] | None


def stamp(path: Path) -> Stamp:
    """A file's size and time of change."""
    try:
        status = path.stat()
    except OSError:
        return None
    return status.st_size, status.st_mtime_ns


_listeners: list[set[Path]] = []
_is_hooked = False


def _note(event: str, arguments: tuple[Any, ...]) -> None:
    if event == "open" and _listeners:
        name, _, flags = arguments
        if not isinstance(name, int) and not flags & (os.O_WRONLY | os.O_RDWR) and _is_asked_by_user():
            path = Path(os.fsdecode(name)).absolute()
            if path.parts[1:2] not in (("proc",), ("sys",), ("dev",)) and not is_installed(str(path)):
                for opened in _listeners:
                    opened.add(path)


def _is_asked_by_user() -> bool:
    """Whether the nearest caller, beyond Python's and packages' helpers, is a user's code and not an import."""
    frame: Any = sys._getframe(2)
    while frame:
        package, file = str(frame.f_globals.get("__name__")).partition(".")[0], frame.f_code.co_filename
        if package in ("hedgerow", "numba") or file.startswith("<frozen importlib"):
            return False
        if package not in LIBRARIES and not is_installed(file):
            return True
        frame = frame.f_back
    return False


@contextmanager
def noting_opens(opened: set[Path]) -> Iterator[None]:
    """Collect the files that users' code opens for reading in the block, on any thread."""
    global _is_hooked, _listeners
    with _lock:
        if not _is_hooked:
            sys.addaudithook(_note)
        _is_hooked, _listeners = True, [*_listeners, opened]
    try:
        yield
    finally:
        with _lock:
            at = next(at for at, each in enumerate(_listeners) if each is opened)
            _listeners = _listeners[:at] + _listeners[at + 1 :]


class _Loaded(NamedTuple):
    module: types.ModuleType
    helpers: dict[str, Path]
    """The user's modules that it was the first to import, with their files."""
    stamps: dict[Path, Stamp]


_lock = threading.RLock()
_loaded: dict[Path, _Loaded] = {}


def forget_files() -> None:
    """Have each file run afresh, with the modules that it imported, when it is next named."""
    with _lock:
        for loaded in _loaded.values():
            for name, file in loaded.helpers.items():
                parent, _, child = name.rpartition(".")
                sys.modules.pop(name, None)
                # `from package import module` would find it there.
                getattr(sys.modules.get(parent), "__dict__", {}).pop(child, None)
                # Python's own check of its bytecode misses an edit within the same second.
                if stamp(file) != loaded.stamps[file]:
                    Path(importlib.util.cache_from_source(str(file))).unlink(missing_ok=True)
        _loaded.clear()
        importlib.invalidate_caches()


def run_file(path: Path) -> types.ModuleType:
    with _lock:
        if any(stamp(file) != old for loaded in _loaded.values() for file, old in loaded.stamps.items()):
            forget_files()
        if path not in _loaded:
            _loaded[path] = _run(path)
        # A file of the same name in another folder may have taken its place.
        module = sys.modules[_loaded[path].module.__name__] = _loaded[path].module
        return module


def _run(path: Path) -> _Loaded:
    stamps, source = {path: stamp(path)}, path.read_bytes()
    module = types.ModuleType(f"_user_{path.stem}")
    sys.modules[module.__name__] = module
    module.__file__, before, opened = str(path), set(sys.modules), set[Path]()
    with noting_opens(opened):
        exec(compile(source, path, "exec", dont_inherit=True), vars(module))
    files = {name: getattr(sys.modules[name], "__file__", None) or "" for name in sys.modules.keys() - before}
    helpers = {
        name: Path(file)
        for name, file in files.items()
        if file.endswith(".py") and name.partition(".")[0] not in LIBRARIES and not is_installed(file)
    }
    return _Loaded(module, helpers, {file: stamp(file) for file in (*helpers.values(), *opened)} | stamps)
