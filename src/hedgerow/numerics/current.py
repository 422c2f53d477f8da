"""Bringing up to date whatever was worked out from a user's code before the code, or what it reads, changed."""

import functools
import threading
import types
from collections.abc import Callable
from typing import Any, TypeVar

import numba
import numpy as np

from hedgerow._numba.compile import compile_like, is_compiled
from hedgerow.errors import InputError
from hedgerow.numerics.hashing import Hasher, is_kernel, is_users
from hedgerow.settings import Settings
from hedgerow.users_reads import LIBRARIES, closure_of, codes_in, globals_read

Value = TypeVar("Value")

_lock = threading.RLock()
_copies: dict[Any, tuple[str, Any]] = {}
"""By a user's kernel, its hash when it was last asked for, and the copy that was made then."""
_hashes: dict[int, tuple[Any, str]] = {}
"""Users' cached and Numba functions, each with its hash when it was last used."""


def current(kernel: Value) -> Value:
    """The kernel to compile in place of this one: a new object whenever its code, or anything it reads, has changed.

    Numba freezes a function's globals and helpers when it first compiles it, so it is only ever handed copies.
    hedgerow's own kernels and plain Python functions come back as they are.
    """
    if not (_may_change(kernel) or (is_users(kernel) and numba.extending.is_jitted(kernel))):
        return kernel
    with _lock:
        hasher = Hasher()
        digest = hasher.hash(kernel)
        if not hasher.users_code:
            return kernel
        forget_outdated(hasher)
        if _copies.get(kernel, ("",))[0] != digest:
            _copies[kernel] = digest, _copy(kernel, {})
        return _copies[kernel][1]


def _may_change(value: Any) -> bool:
    return is_kernel(value) and (is_users(value) or bool(value.__closure__))


def _copy(kernel: Any, made: dict[Any, Any]) -> Any:
    """A kernel with globals of its own, in which the helper kernels are copies too."""
    function = getattr(kernel, "py_func", kernel)
    names = dict(function.__globals__)
    cells = tuple(types.CellType() for _ in function.__closure__ or ())
    copy = types.FunctionType(function.__code__, names, function.__name__, function.__defaults__, cells)
    copy.__module__, copy.__qualname__ = function.__module__, function.__qualname__
    copy.__kwdefaults__ = function.__kwdefaults__
    made[kernel] = compile_like(kernel, copy)
    mentioned = {name for code in codes_in(function.__code__) for name in code.co_names}
    modules: dict[types.ModuleType, types.ModuleType] = {}

    def frozen(value: Any) -> Any:
        if isinstance(value, np.ndarray):
            # Numba would keep only the address of a large one.
            return value.copy(order="K")
        if value is kernel or _may_change(value):
            return made[value] if value in made else _copy(value, made)
        if isinstance(value, types.FunctionType) and is_users(value):
            _forget_calls(value, Hasher().hash(value))  # It is under `register_jitable`, or it will not compile.
        if not isinstance(value, types.ModuleType) or value.__name__.partition(".")[0] in LIBRARIES:
            return value
        if value not in modules:
            modules[value], members = types.ModuleType(value.__name__), vars(value)
            vars(modules[value]).update(members | {name: frozen(members[name]) for name in mentioned & members.keys()})
        return modules[value]

    names.update({name: frozen(names[name]) for name in {chain[0] for chain in globals_read(function)}})
    for cell, value in zip(cells, closure_of(function), strict=True):
        cell.cell_contents = frozen(value)
    return made[kernel]


def forget_outdated(hasher: Hasher) -> None:
    """Empty the caches of all that `hasher` has met, where it has changed since its last use."""
    with _lock:
        for keeper, digest in hasher.keepers:
            if isinstance(keeper, Settings):
                _forget_properties(keeper, digest, bool(hasher.users_code))
            else:
                _forget_calls(keeper, digest)
        hasher.keepers.clear()


def _forget_properties(settings: Settings, digest: str, has_users_code: bool) -> None:
    kept = vars(settings)
    # At the first meeting, nobody knows what a user's globals held when the properties were worked out.
    if kept.get("_last_hash", None if has_users_code else digest) != digest:
        for name in list(kept):
            if isinstance(getattr(type(settings), name, None), functools.cached_property):
                del kept[name]
    kept["_last_hash"] = digest


def _forget_calls(function: Any, digest: str) -> None:
    _, last = _hashes.get(id(function), (function, None))
    if last != digest:
        if numba.extending.is_jitted(function):
            function.recompile()
        elif hasattr(function, "cache_clear"):
            function.cache_clear()
        elif last and (isinstance(function, types.FunctionType) or type(function).__module__.startswith("numba.")):
            raise InputError(
                f"{function.__name__} reads something that changed after Numba compiled it; define it again"
            )
    _hashes[id(function)] = function, digest


def refreshed(value: Value) -> Value:
    """A game or other settings, without what it worked out before it or a user's code changed."""
    hasher = Hasher()
    hasher.hash(value)
    forget_outdated(hasher)
    return value


def around(users: Callable[..., Any], outer: Callable[..., Any], mark: Any) -> Callable[..., Any]:
    """Give `outer` the decorator `mark` if the user's function is compiled, and its name, which no disk cache keeps."""
    outer.__module__, outer.__qualname__ = users.__module__, users.__qualname__
    return mark(outer) if mark and is_compiled(users) else outer
