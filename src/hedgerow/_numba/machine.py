"""Instructions that Numba lacks: counters that threads share, and fetching memory early."""

from typing import Any

from llvmlite import ir
from numba.core import cgutils, types
from numba.extending import intrinsic, lower_builtin, type_callable

from hedgerow._numba.vectors import SMALL, WORD


def prefetch(array: Any, index: int) -> None:
    """Start moving an array's entry, counted as if it were flat, towards the core. Any index is safe."""


type_callable(prefetch)(lambda context: lambda array, index: types.void(array, types.int64))


def _entry(context: Any, builder: Any, signature: Any, values: Any) -> Any:
    return builder.gep(context.make_array(signature.args[0])(context, builder, values[0]).data, [values[1]])


@lower_builtin(prefetch, types.Array, types.int64)
def _lower_prefetch(context: Any, builder: Any, signature: Any, values: Any) -> Any:
    kind = ir.FunctionType(ir.VoidType(), [cgutils.voidptr_t, SMALL, SMALL, SMALL])
    function = cgutils.get_or_insert_function(builder.module, kind, "llvm.prefetch.p0")
    address = builder.bitcast(_entry(context, builder, signature, values), cgutils.voidptr_t)
    builder.call(function, [address, SMALL(0), SMALL(2), SMALL(1)])
    return context.get_dummy_value()


@intrinsic
def atomic_read(typer: Any, counters: Any, index: Any) -> Any:
    def lower(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        return builder.load_atomic(_entry(context, builder, signature, values), "acquire", 8)

    return types.int64(counters, types.int64), lower


@intrinsic
def atomic_add(typer: Any, counters: Any, index: Any, amount: Any) -> Any:
    """Add to a counter and return what it held."""

    def lower(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        return builder.atomic_rmw("add", _entry(context, builder, signature, values), values[2], "seq_cst")

    return types.int64(counters, types.int64, types.int64), lower


@intrinsic
def atomic_claim(typer: Any, counters: Any, index: Any, ticket: Any) -> Any:
    """Step a counter from `ticket` to the next number. False if another thread got there first."""

    def lower(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        counter, following = _entry(context, builder, signature, values), builder.add(values[2], WORD(1))
        return builder.extract_value(builder.cmpxchg(counter, values[2], following, "seq_cst", "seq_cst"), 1)

    return types.boolean(counters, types.int64, types.int64), lower
