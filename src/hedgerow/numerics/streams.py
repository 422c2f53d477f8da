"""Counter-based random numbers: each is a hash of its key, so threads and pauses cannot change it."""

import math
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from hedgerow._numba.compile import inline
from hedgerow.numerics.arrays import Floats

Key = np.uint64


@inline
def _scramble(bits: Key) -> Key:
    """The SplitMix64 finaliser."""
    bits = (bits ^ (bits >> np.uint64(30))) * np.uint64(0xBF58476D1CE4E5B9)
    bits = (bits ^ (bits >> np.uint64(27))) * np.uint64(0x94D049BB133111EB)
    return bits ^ (bits >> np.uint64(31))


@inline
def branch(key: Key, label: int) -> Key:
    """A key for an independent stream."""
    return _scramble(key + (np.uint64(label) + np.uint64(1)) * np.uint64(0x9E3779B97F4A7C15))


def branches(keys: ArrayLike, labels: ArrayLike) -> NDArray[np.uint64]:
    """`branch` over arrays, for Python."""
    arrays: Any = (np.atleast_1d(given).astype(np.uint64) for given in (keys, labels))
    return np.asarray(branch(*arrays))


def uniforms(keys: ArrayLike, draws: ArrayLike) -> Floats:
    """`uniform` over arrays, for Python."""
    arrays: Any = (np.atleast_1d(given).astype(np.uint64) for given in (keys, draws))
    return np.asarray(uniform(*arrays))


@inline
def uniform(key: Key, draw: int) -> float:
    """The stream's number `draw`, uniform on [0, 1)."""
    return np.int64(branch(key, draw) >> np.uint64(11)) * 2.0**-53


@inline
def exponential(key: Key, draw: int) -> float:
    return -math.log(1.0 - uniform(key, draw))


@inline
def pick(cumulative: Floats, draw: float) -> int:
    """The index that a uniform `draw` selects, given the running totals of the weights."""
    target, low, high = draw * cumulative[-1], 0, len(cumulative) - 1
    while low < high:
        middle = (low + high) >> 1
        if cumulative[middle] > target:
            high = middle
        else:
            low = middle + 1
    return low
