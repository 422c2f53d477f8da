"""Raw memory for compiled code: arrays over addresses, allocation, and counters that threads share."""

import ctypes
from typing import Any

import numpy as np
from llvmlite import ir
from numba.core import cgutils, types
from numba.extending import intrinsic, lower_builtin, type_callable
from numba.np.arrayobj import populate_array

from hedgerow.numerics.arrays import Flags, Floats
from hedgerow.numerics.vectors import FourAddresses, FourRows

_WORD, _SMALL = ir.IntType(64), ir.IntType(32)


def floats_at(address: int, length: int) -> Floats:
    return np.ctypeslib.as_array((ctypes.c_double * length).from_address(int(address)))


def flags_at(address: int, length: int) -> Flags:
    return np.ctypeslib.as_array((ctypes.c_bool * length).from_address(int(address)))


def rows_at(address: int, rows: int, length: int) -> Floats:
    return floats_at(address, rows * length).reshape(rows, length)


def _define_view(function: Any, element: Any, dimensions: int) -> None:
    sizes = [types.int64] * dimensions

    def typer(address: Any) -> Any:
        if isinstance(address, FourAddresses):
            return FourRows(element, dimensions)(address, *sizes)
        return types.Array(element, dimensions, "C")(types.int64, *sizes)

    by_dimensions = {1: lambda address, length: typer(address), 2: lambda address, rows, length: typer(address)}
    type_callable(function)(lambda context: by_dimensions[dimensions])

    @lower_builtin(function, types.Any, *sizes)
    def lower(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        address, *shape = values
        array = context.make_helper(builder, signature.return_type)
        if isinstance(signature.return_type, FourRows):
            places = context.make_helper(builder, signature.args[0], address)
            array.bases, array.offset, array.shape = places.bases, places.offset, cgutils.pack_array(builder, shape)
            return array._getvalue()
        step = _WORD(context.get_abi_sizeof(context.get_data_type(element)))
        strides = [builder.mul(length, step) for length in shape[1:]] + [step]
        populate_array(array, builder.inttoptr(address, array.data.type), shape, strides, step, meminfo=None)
        return array._getvalue()


_define_view(floats_at, types.float64, 1)
_define_view(flags_at, types.boolean, 1)
_define_view(rows_at, types.float64, 2)

allocate_zeros = types.ExternalFunction("calloc", types.int64(types.int64, types.int64))
release = types.ExternalFunction("free", types.void(types.int64))


def prefetch(address: int) -> None:
    """Start moving the cache line at `address` towards the core. Any address is safe."""


type_callable(prefetch)(lambda context: lambda address: types.void(types.int64))


@lower_builtin(prefetch, types.int64)
def _lower_prefetch(context: Any, builder: Any, signature: Any, values: Any) -> Any:
    kind = ir.FunctionType(ir.VoidType(), [cgutils.voidptr_t, _SMALL, _SMALL, _SMALL])
    function = cgutils.get_or_insert_function(builder.module, kind, "llvm.prefetch.p0")
    builder.call(function, [builder.inttoptr(values[0], cgutils.voidptr_t), _SMALL(0), _SMALL(2), _SMALL(1)])
    return context.get_dummy_value()


def _counter(context: Any, builder: Any, signature: Any, values: Any) -> Any:
    return builder.gep(context.make_array(signature.args[0])(context, builder, values[0]).data, [values[1]])


@intrinsic
def atomic_read(typer: Any, counters: Any, index: Any) -> Any:
    def lower(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        return builder.load_atomic(_counter(context, builder, signature, values), "acquire", 8)

    return types.int64(counters, types.int64), lower


@intrinsic
def atomic_add(typer: Any, counters: Any, index: Any, amount: Any) -> Any:
    """Add to a counter and return what it held."""

    def lower(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        return builder.atomic_rmw("add", _counter(context, builder, signature, values), values[2], "seq_cst")

    return types.int64(counters, types.int64, types.int64), lower


@intrinsic
def atomic_claim(typer: Any, counters: Any, index: Any, ticket: Any) -> Any:
    """Step a counter from `ticket` to the next number. False if another thread got there first."""

    def lower(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        counter, following = _counter(context, builder, signature, values), builder.add(values[2], _WORD(1))
        return builder.extract_value(builder.cmpxchg(counter, values[2], following, "seq_cst", "seq_cst"), 1)

    return types.boolean(counters, types.int64, types.int64), lower
