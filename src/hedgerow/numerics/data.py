"""Settings in a form that compiled code can read."""

import functools
import math
from collections import namedtuple
from typing import Any

import numpy as np

from hedgerow.settings import Settings


@functools.cache
def _settings_tuple(kind: type, names: tuple[str, ...]) -> Any:
    return namedtuple(f"{kind.__name__}Settings", names)


def _readable(entry: Any) -> Any:
    if isinstance(entry, list | tuple) and all(isinstance(member, int | float) for member in entry):
        return np.array(entry)
    return math.nan if entry is None else entry if isinstance(entry, int | float | np.ndarray) else None


def as_data(value: Any) -> Any:
    """Settings become a named tuple of their numbers, arrays and lists of numbers, with NaN for None."""
    if isinstance(value, Settings):
        fields = {name: data for name, entry in value if name != "start" and (data := _readable(entry)) is not None}
        return _settings_tuple(type(value), tuple(fields))(**fields)
    if isinstance(value, tuple) and (type(value) is tuple or any(isinstance(part, Settings) for part in value)):
        return getattr(value, "_make", tuple)(map(as_data, value))
    return value
