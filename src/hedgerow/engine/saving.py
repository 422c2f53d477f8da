"""Reading and restoring the attributes that a game's or a measure's state declares as `saved`."""

import functools
from typing import Any

import numpy as np

from hedgerow.numerics.arrays import aligned_zeros
from hedgerow.settings import Settings


def _plain(value: Any) -> Any:
    if isinstance(value, np.random.Generator):
        return value.bit_generator.state
    if isinstance(value, tuple | list):
        return (list if isinstance(value, list) else tuple)(map(_plain, value))
    # Events alone change settings, and a batch that is restored goes through them again.
    return None if isinstance(value, Settings) else value


def refill(current: Any, saved: Any) -> Any:
    """`current` as it was saved. An array that has kept its shape is filled in place, since others may view it."""
    if isinstance(current, Settings):
        return current
    if isinstance(current, np.random.Generator):
        current.bit_generator.state = saved
        return current
    if isinstance(current, np.ndarray) and isinstance(saved, np.ndarray):
        if current.shape != saved.shape:
            current = aligned_zeros(*saved.shape) if saved.dtype == np.float64 else np.empty_like(saved)
        # What play never touched may be read-only, or shared with other batches.
        if current.flags.writeable and (current.nbytes > 2**24 or current.tobytes() != saved.tobytes()):
            current[...] = saved.view(current.dtype)
        return current
    if isinstance(current, tuple | list) and isinstance(saved, tuple | list) and len(current) == len(saved):
        members = list(map(refill, current, saved))
        return getattr(current, "_make", type(current))(members)
    return saved


def _owner(state: Any, path: str) -> tuple[Any, str]:
    *owners, name = path.split(".")
    return functools.reduce(getattr, owners, state), name


def declared(state: Any) -> dict[str, Any]:
    return {path: _plain(getattr(*_owner(state, path))) for path in state.saved}


def refill_declared(state: Any, attributes: dict[str, Any]) -> None:
    for path in state.saved:
        owner, name = _owner(state, path)
        setattr(owner, name, refill(getattr(owner, name), attributes[path]))
