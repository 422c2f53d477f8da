"""The decorators through which all code is compiled, and the cache on disk behind them."""

import contextlib
import functools
import hashlib
import re
import sys
from collections.abc import Callable
from pathlib import Path
from typing import Any, TypeVar, cast

import numba
from numba.core import caching
from numba.core.runtime import rtsys
from numba.extending import register_jitable

Function = TypeVar("Function", bound=Callable[..., Any])

_PACKAGE = Path(__file__).parents[1]
_IMPORT = re.compile(r"^from (hedgerow[\w.]*) import (\([^)]*\)|.*)", re.MULTILINE)
_OPTIONS = {"error_model": "numpy", "nogil": True}


@functools.cache
def _source(module: str) -> str:
    stem = _PACKAGE.parent.joinpath(*module.split("."))
    files = (stem.with_suffix(".py"), stem / "__init__.py")
    return next((file.read_text(encoding="utf-8") for file in files if file.is_file()), "")


@functools.cache
def _fingerprint(modules: tuple[str, ...]) -> str:
    """A hash of the modules and all that they import from the package."""
    seen, waiting = set(), list(modules)
    while waiting:
        module = waiting.pop()
        if module not in seen:
            seen.add(module)
            for parent, names in _IMPORT.findall(_source(module)):
                if _PACKAGE.parent.joinpath(*parent.split(".")).is_dir():
                    waiting += [f"{parent}.{name}" for name in re.findall(r"\w+", names)]
                else:
                    waiting.append(parent)
    return hashlib.sha256("".join(map(_source, sorted(seen))).encode()).hexdigest()


class _Cache(caching.FunctionCache):
    """Numba's cache, made to notice edited callees and bounds checks.

    Each signature has its own file, so processes that fill a cold cache together cannot mix them up.
    """

    def __init__(self, function: Callable[..., Any], modules: tuple[str, ...]) -> None:
        super().__init__(function)
        self._modules = modules

    def _index_key(self, sig: Any, codegen: Any) -> str:
        facts = (str(sig), codegen.magic_tuple(), numba.config.BOUNDSCHECK, _fingerprint(self._modules))
        key = hashlib.sha256(repr(facts).encode()).hexdigest()[:16]
        self._cache_file = caching.IndexDataCacheFile(self._cache_path, f"{self._impl.filename_base}-{key}", key)
        return key

    def load_overload(self, sig: Any, target_context: Any) -> Any:
        # Numba would first load its whole compiler and SciPy, a sixth of a small run. Stored code needs neither.
        rtsys.initialize(target_context)
        with self._guard_against_spurious_io_errors():
            return self._load_overload(sig, target_context)

    def save_overload(self, sig: Any, data: Any) -> None:
        # A full disk costs the next run a compilation; it should not cost this run its answer.
        with contextlib.suppress(OSError):
            super().save_overload(sig, data)


def dispatcher(function: Callable[..., Any], *parts: Callable[..., Any], **options: Any) -> Any:
    """Compile `function` on first use. `parts` are the functions that it closes over.

    Users' functions are never cached on disk, since they may read globals that change between runs.
    """
    result = numba.njit(**_OPTIONS, **options)(function)
    modules = tuple(part.__module__ for part in (function, *parts))
    if all(module.startswith("hedgerow.") and module in sys.modules for module in modules):
        with contextlib.suppress(RuntimeError):  # Raised where no folder is writable.
            result._cache = _Cache(function, modules)
    return result


def compiled(function: Function) -> Function:
    """Compile a function that Python calls. It releases the GIL and does not check its indices."""
    # Stated, since Numba would take both options from whichever caller happens to compile it first.
    return cast(Function, dispatcher(function, _nrt=True, forceinline=False))


def inline(function: Function) -> Function:
    """Let compiled code call a function that allocates nothing. From Python it stays plain Python.

    It counts no references, so it must not return an array that Numba owns; `view` is for that.
    """
    return _mark(function, _nrt=False)


def view(function: Function) -> Function:
    """Like `inline`, for a short function that returns an array. Its text is pasted into each caller."""
    return cast(Function, dispatcher(function, inline="always"))


def kernel(function: Function) -> Function:
    """Have hedgerow compile this method of your learner or game with Numba. Its indices are checked."""
    return _mark(function, _nrt=True, boundscheck=True)


def _mark(function: Function, **options: bool) -> Function:
    vars(function)["is_compiled"] = True
    return cast(Function, register_jitable(error_model="numpy", forceinline=True, **options)(function))


def is_compiled(function: Callable[..., Any]) -> bool:
    """Whether compiled code can call this function."""
    return getattr(function, "is_compiled", False) or numba.extending.is_jitted(function)
