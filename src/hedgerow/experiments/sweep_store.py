"""A sweep's finished cells: one file each, named by the hash of all that decided it."""

import contextlib
import io
import shutil
import time
from pathlib import Path
from typing import Any, NamedTuple

import xarray as xr

from hedgerow.errors import InputError
from hedgerow.formats.archive import pack, read_archive
from hedgerow.formats.files import check_writable, replacing
from hedgerow.simulation.checkpoint_state import capture, restore
from hedgerow.simulation.result import Result
from hedgerow.simulation.summary import measured_mean

_KIND = "sweep cell"
_MOST_LIST_ENTRIES = 12
_MOST_RUNS_LISTED = 10_000
_ABANDONED_SECONDS = 3600


class Stored(NamedTuple):
    header: dict[str, Any]
    """`figures`, the run's summary in one row, and `by_run`, each run's value."""
    file: bytes


def _flattened(node: Any, prefix: str = "") -> dict[str, Any]:
    """Dotted names for a summary's single values. Lists of numbers or text, and long lists, are left out."""
    if isinstance(node, list):
        is_table = len(node) <= _MOST_LIST_ENTRIES and all(isinstance(entry, dict) for entry in node)
        node = dict(enumerate(node)) if is_table else {}
    if not isinstance(node, dict):
        return {prefix[:-1]: node}
    return {name: value for key, entry in node.items() for name, value in _flattened(entry, f"{prefix}{key}.").items()}


def pack_result(result: Result) -> Stored:
    """A netCDF file would take longer to write than a small cell takes to run."""
    data, by_run, file = result.data, measured_mean(result.data, "value"), io.BytesIO()
    header = {"figures": _flattened(result.summary()), "by_run": by_run.tolist() * (len(by_run) <= _MOST_RUNS_LISTED)}
    variables = {name: (variable.dims, variable.values) for name, variable in data.variables.items()}
    pack(file, _KIND, header, capture([variables, dict(data.attrs)]))
    return Stored(header, file.getvalue())


class Store:
    def __init__(self, folder: Path) -> None:
        self._folder = folder / "cells"

    def prepare(self) -> None:
        try:
            self._folder.mkdir(parents=True, exist_ok=True)
        except OSError as error:
            raise InputError(f"{self._folder.parent}: cannot make a folder there ({error.strerror})") from None
        check_writable(self._folder / "cell")
        # Half-written files of a sweep that was killed. A recent one may belong to a sweep that still runs.
        for scratch in self._folder.glob(".hedgerow-*"):
            with contextlib.suppress(OSError):
                if time.time() - scratch.stat().st_mtime > _ABANDONED_SECONDS:
                    shutil.rmtree(scratch)

    def _path(self, key: str) -> Path:
        return self._folder / f"{key}.cell"

    def checkpoint(self, key: str) -> Path:
        return self._path(key).with_suffix(".checkpoint").absolute()

    def header(self, key: str) -> dict[str, Any] | None:
        """None for a cell that is missing or damaged."""
        try:
            return read_archive(self._path(key), _KIND)[0]
        except InputError:
            return None

    def keep(self, key: str, stored: Stored) -> None:
        with replacing(self._path(key)) as scratch:
            scratch.write_bytes(stored.file)
        self.checkpoint(key).unlink(missing_ok=True)

    def result(self, key: str) -> Result:
        variables, attrs = restore(read_archive(self._path(key), _KIND)[1])
        return Result(xr.Dataset(variables, attrs=attrs))
