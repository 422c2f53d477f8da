"""Kernels that the package builds around a user's function."""

from collections.abc import Callable
from typing import Any

from hedgerow._numba.compile import is_compiled


def around(users: Callable[..., Any], outer: Callable[..., Any], mark: Any) -> Callable[..., Any]:
    """Give `outer` the decorator `mark` if the user's function is compiled, and its name, which no disk cache keeps."""
    outer.__module__, outer.__qualname__ = users.__module__, users.__qualname__
    return mark(outer) if mark and is_compiled(users) else outer
