"""Views of a flat array of floats, for one player or a whole block. Compiled, they cost nothing and are not checked.

A block stores word 0 of each of its players, then word 1, and so on. Its flags are bytes, in the same order.
"""

from typing import Any, NamedTuple

import numpy as np
from numba.core import cgutils, types
from numba.extending import lower_builtin, type_callable
from numba.np.arrayobj import populate_array
from numpy.typing import NDArray

from hedgerow._numba import vectors
from hedgerow._numba.vectors import LANES, WORD

Floats = NDArray[np.float64]
Flags = NDArray[np.bool_]


class Alone(NamedTuple):
    """A block of one player, whose rows are contiguous."""

    memory: Floats
    start: int


class Together(NamedTuple):
    """All the players of a full block, for compiled code only. Entries are vectors, so it starts on a cache line."""

    memory: Floats
    start: int


class Among(NamedTuple):
    """One player in a block of any size."""

    memory: Floats
    start: int
    lanes: int
    lane: int


Place = Any


def _view(place: Place, dtype: Any, word: int, shape: tuple[int, ...], steps: tuple[int, ...]) -> Any:
    size, lanes = np.dtype(dtype).itemsize, getattr(place, "lanes", 1)
    offset = 8 * (place.start + word * lanes) + size * getattr(place, "lane", 0) if all(shape) else 0
    return np.ndarray(shape, dtype, place.memory, offset, [size * lanes * step for step in steps])


def row_at(place: Place, word: int, length: int) -> Floats:
    return _view(place, np.float64, word, (length,), (1,))


def flags_at(place: Place, word: int, length: int) -> Flags:
    return _view(place, np.bool_, word, (length,), (1,))


def rows_at(place: Place, word: int, count: int, length: int, width: int) -> Floats:
    """Rows that start `width` words apart. For a player who is alone, that must be their length."""
    return _view(place, np.float64, word, (count, length), (width, 1))


def _lower_view(context: Any, builder: Any, signature: Any, values: Any) -> Any:
    place, kind = signature.args[0], signature.return_type
    (memory, start, *among), word, shape = cgutils.unpack_tuple(builder, values[0]), values[1], values[2:][: kind.ndim]
    lanes, lane = among or (WORD(LANES if place.instance_class is Together else 1), WORD(0))
    size = WORD(1 if kind.dtype in (types.boolean, vectors.Flags(LANES)) else 8)
    memory, first = context.make_helper(builder, place[0], memory), builder.add(start, builder.mul(word, lanes))
    step = builder.mul(size, lanes)
    strides = [builder.mul(step, values[-1]), step][-kind.ndim :]
    if context.enable_boundscheck:
        # The byte past the last entry, or none for an empty view.
        end = builder.add(builder.mul(first, WORD(8)), builder.mul(shape[0], strides[0]))
        end = builder.select(cgutils.is_null(builder, shape[0]), WORD(0), end)
        cgutils.do_boundscheck(context, builder, end, builder.add(builder.mul(memory.nitems, WORD(8)), WORD(1)))
    array = context.make_helper(builder, kind)
    data = builder.gep(builder.bitcast(builder.gep(memory.data, [first]), cgutils.voidptr_t), [builder.mul(lane, size)])
    itemsize = WORD(context.get_abi_sizeof(context.get_data_type(kind.dtype)))
    populate_array(array, builder.bitcast(data, array.data.type), list(shape), strides, itemsize, meminfo=None)
    return array._getvalue()


def _signature(place: Any, family: Any, dimensions: int) -> Any:
    kind = place.instance_class
    layout = "C" if kind is Alone or (kind is Together and dimensions == 1) else "A"
    array = types.Array(family.of(LANES if kind is Together else 1), dimensions, layout)
    return array(place, *[types.int64] * 2 * dimensions)


type_callable(row_at)(lambda context: lambda place, word, length: _signature(place, vectors.Numbers, 1))
type_callable(flags_at)(lambda context: lambda place, word, length: _signature(place, vectors.Flags, 1))
type_callable(rows_at)(lambda context: lambda place, word, count, length, width: _signature(place, vectors.Numbers, 2))
for _function in (row_at, flags_at, rows_at):
    lower_builtin(_function, types.NamedTuple, types.VarArg(types.int64))(_lower_view)


def moved(place: Place, memory: Floats, start: int) -> Place:
    """The same players in a block that lies elsewhere."""
    return place._replace(memory=memory, start=start)


type_callable(moved)(lambda context: lambda place, memory, start: place(place, place[0], types.int64))


@lower_builtin(moved, types.NamedTuple, types.Array, types.int64)
def _lower_moved(context: Any, builder: Any, signature: Any, values: Any) -> Any:
    return builder.insert_value(builder.insert_value(values[0], values[1], 0), values[2], 1)
