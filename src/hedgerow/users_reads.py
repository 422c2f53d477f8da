"""What a function reads from outside itself, and whose code that is."""

import contextlib
import dis
import functools
import importlib.util
import sys
import sysconfig
import types
from collections.abc import Iterator
from pathlib import Path
from typing import Any

LIBRARIES = {"hedgerow", "numpy", "numba", "scipy", "pydantic", *sys.stdlib_module_names}


@functools.cache
def is_installed(file: str) -> bool:
    """Whether a file is Python's or a package's."""
    path = Path(file)
    return bool({"site-packages", "dist-packages"} & {*path.parts}) or path.is_relative_to(sysconfig.get_path("stdlib"))


def codes_in(code: types.CodeType) -> Iterator[types.CodeType]:
    """The code itself, and that of the functions and comprehensions inside it."""
    yield code
    for inner in code.co_consts:
        if isinstance(inner, types.CodeType):
            yield from codes_in(inner)


@functools.lru_cache(maxsize=1024)
def _scan(code: types.CodeType) -> tuple[list[tuple[str, ...]], list[tuple[str, Any, int]]]:
    """Each global with the attributes that follow it, as in `lab.params.TOLL`; and the imports."""
    chains: list[tuple[str, ...]] = []
    imports = []
    for inner in codes_in(code):
        steps = [step for step in dis.get_instructions(inner) if step.opname != "EXTENDED_ARG"]
        follows_global = False
        for at, step in enumerate(steps):
            if follows_global and step.opname in ("LOAD_ATTR", "LOAD_METHOD"):
                chains[-1] += (step.argval,)
            elif follows_global := step.opname in ("LOAD_GLOBAL", "LOAD_NAME"):
                chains.append((step.argval,))
            elif step.opname == "IMPORT_NAME":
                imports.append((step.argval, steps[at - 1].argval, steps[at - 2].argval))
    return sorted(set(chains)), imports


def globals_read(function: types.FunctionType) -> list[tuple[str, ...]]:
    """The dotted names that the function looks up among its globals. Built-in names are left out."""
    chains = _scan(function.__code__)[0]
    if {("globals",), ("eval",)} & {*chains}:
        return [(name,) for name in sorted(function.__globals__) if name[:2] != "__"]
    return [chain for chain in chains if chain[0] in function.__globals__]


def modules_imported(function: types.FunctionType) -> Iterator[Any]:
    """What the imports inside the function give. An installed package is only named, as it may be slow to load."""
    for name, members, level in _scan(function.__code__)[1]:
        # An import that fails here is for the function to report, if it ever gets there.
        with contextlib.suppress(Exception):
            package = name.partition(".")[0]
            if level or not (package in LIBRARIES or is_installed(importlib.util.find_spec(package).origin or "")):  # type: ignore[union-attr]
                yield __import__(name, function.__globals__, None, members, level)


def closure_of(function: types.FunctionType) -> list[Any]:
    """None stands for a variable that has no value yet."""
    return [None if cell == types.CellType() else cell.cell_contents for cell in function.__closure__ or ()]
