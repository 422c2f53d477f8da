"""Hearing when Numba compiles."""

from collections.abc import Callable
from contextlib import AbstractContextManager
from typing import Any

from numba.core import event


class _Listener(event.Listener):
    def __init__(self, function: Callable[[], None]) -> None:
        self._function = function

    def on_start(self, happening: Any) -> None:
        self._function()

    def on_end(self, happening: Any) -> None:
        pass


def before_compiling(function: Callable[[], None]) -> AbstractContextManager[Any]:
    """Within the block, call `function` before each pass of the compiler, on the thread that runs it."""
    return event.install_listener("numba:run_pass", _Listener(function))
