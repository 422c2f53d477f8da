"""Kernels that the package builds around a user's function."""

from collections.abc import Callable
from typing import Any

from hedgerow.numerics.compile import is_compiled, kernel


def around(users: Callable[..., Any], outer: Callable[..., Any], plain: bool = False) -> Callable[..., Any]:
    """Compile `outer` if the function that it calls is compiled. Named after it, it is not cached on disk."""
    outer.__module__, outer.__qualname__ = users.__module__, users.__qualname__
    return kernel(outer) if is_compiled(users) and not plain else outer
