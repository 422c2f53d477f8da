"""A binary heap of numbers with labels, least first, in a stretch of two arrays."""

from hedgerow._numba.compile import inline
from hedgerow.numerics.arrays import Floats, SmallInts


@inline
def push(keys: Floats, labels: SmallInts, size: int, key: float, label: int) -> None:
    """Add to a heap of `size` entries."""
    place = size
    while place > 0 and keys[(place - 1) >> 1] > key:
        parent = (place - 1) >> 1
        keys[place], labels[place] = keys[parent], labels[parent]
        place = parent
    keys[place], labels[place] = key, label


@inline
def replace_least(keys: Floats, labels: SmallInts, size: int, key: float, label: int) -> None:
    place, child = 0, 1
    while child < size:
        child += child + 1 < size and keys[child + 1] < keys[child]
        if keys[child] >= key:
            break
        keys[place], labels[place] = keys[child], labels[child]
        place, child = child, 2 * child + 1
    keys[place], labels[place] = key, label


@inline
def pop(keys: Floats, labels: SmallInts, size: int) -> tuple[float, int]:
    """Take the least of `size` entries."""
    least = keys[0], labels[0]
    replace_least(keys, labels, size - 1, keys[size - 1], labels[size - 1])
    return least
