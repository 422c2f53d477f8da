"""Sorting many stretches of numbers. NumPy sorts plain integers several times faster than it finds an order, so each
number's leading bits and its index are packed into one integer."""

import itertools
from typing import Any

import numpy as np

from hedgerow._numba.compile import compiled, inline
from hedgerow._numba.machine import prefetch
from hedgerow.games.auctions.pricing import reaches
from hedgerow.numerics.arrays import Floats, Ints, SmallInts

_AHEAD = 32


@inline
def fetch(array: Any, index: int) -> None:
    prefetch(array, array.strides[0] // array.itemsize * np.int64(index))


def index_mask(count: int) -> int:
    return (1 << int(count).bit_length()) - 1


@inline
def packed(number: float, index: int, mask: int) -> int:
    return (np.float64(number).view(np.int64) & ~mask) | np.int64(index)  # type: ignore[return-value]


@inline
def _shell_sort(table: Floats, order: Ints, first: int, end: int) -> None:
    gap = end - first
    while gap > 1:
        gap = max(gap * 5 // 11, 1)
        for start in range(first + gap, end):
            index, place = order[start], start
            while place >= first + gap and table[order[place - gap], 0] > table[index, 0]:
                order[place], place = order[place - gap], place - gap
            order[place] = index


@compiled
def _unpack(table: Floats, edges: Ints, mask: int, keys: Ints) -> None:
    """Leave the indices, and sort by their full numbers any that share their leading bits and are not ties."""
    for stretch in range(len(edges) - 1):
        first, end = edges[stretch], edges[stretch + 1]
        while first < end:
            leading, last, is_sorted = keys[first] | mask, first + 1, True
            keys[first] &= mask
            while last < end and keys[last] <= leading:
                fetch(table, keys[min(last + _AHEAD, end - 1)] & mask)
                keys[last] &= mask
                is_sorted &= reaches(table[keys[last], 0], table[keys[last - 1], 0])
                last += 1
            if not is_sorted:
                _shell_sort(table, keys, first, last)
            first = last


def sort_packed(table: Floats, keys: Ints, edges: Ints, mask: int) -> Ints:
    """Turn the `packed` first column of a table, in place, into `order_within`."""
    for first, end in itertools.pairwise(edges.tolist()):
        # As floats they have the same order, and sort a little faster.
        keys[first:end].view(np.float64).sort()
    _unpack(table, edges, mask, keys)
    return keys


def order_within(table: Floats, edges: Ints) -> Ints:
    """The order of a table's rows by its first column, which is not negative, from each edge up to the next."""
    mask = index_mask(len(table))
    return sort_packed(table, packed(table[:, 0], np.arange(len(table)), mask), edges, mask)  # type: ignore[arg-type]


@compiled
def _distribute(labels: SmallInts, edges: Ints, order: SmallInts) -> None:
    for label in labels:
        edges[label + 2] += 1
    for label in range(2, len(edges)):
        edges[label] += edges[label - 1]
    for index in range(len(labels)):
        order[edges[labels[index] + 1]] = index
        edges[labels[index] + 1] += 1


def order_by_label(labels: SmallInts, count: int) -> tuple[SmallInts, Ints]:
    """A stable order of labels below `count`, and where in it each label begins."""
    order, edges = np.empty(len(labels), dtype=np.int32), np.zeros(count + 2, dtype=np.int64)
    _distribute(np.require(labels, np.int32, ["C", "W"]), edges, order)
    return order, edges[:-1]
