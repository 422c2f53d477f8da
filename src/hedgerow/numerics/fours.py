"""Four players' rows and numbers as single values, for compiled code written with `packs.py`.

`floats_at`, `flags_at` and `rows_at` give such rows when handed `four_addresses`. They support `len`, indexing by
a pack, and indexing by an integer that is the same for all four.
"""

import operator
from typing import Any

from numba.core import cgutils, types
from numba.extending import intrinsic, lower_builtin, type_callable

from hedgerow.numerics.vectors import PACK, WORD, FourAddresses, FourRows, Layout, Numbers, entries, gather

_each, _addresses = Numbers(Layout(players=PACK)), FourAddresses("four addresses")


@intrinsic
def four_addresses(typer: Any, a: Any, b: Any, c: Any, d: Any) -> Any:
    """Adding an integer moves all four."""

    def lower(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        addresses = context.make_helper(builder, _addresses)
        addresses.bases, addresses.offset = cgutils.pack_array(builder, values), WORD(0)
        return addresses._getvalue()

    return _addresses(*[types.int64] * PACK), lower


def _define_move(function: Any) -> None:
    type_callable(function)(lambda context: lambda a, b: _addresses(a, types.int64) if a == _addresses else None)

    @lower_builtin(function, FourAddresses, types.Integer)
    def lower(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        addresses = context.make_helper(builder, _addresses, values[0])
        addresses.offset = getattr(builder, function.__name__)(addresses.offset, values[1])
        return addresses._getvalue()


_define_move(operator.add)
_define_move(operator.sub)


@intrinsic
def four(typer: Any, a: Any, b: Any, c: Any, d: Any) -> Any:
    """One number for each of four players."""
    return _each(*[types.float64] * PACK), lambda context, builder, signature, values: gather(builder, values)


@intrinsic
def one_of(typer: Any, numbers: Any, player: Any) -> Any:
    return types.float64(_each, types.int64), lambda context, builder, _, values: builder.extract_element(*values)


type_callable(len)(lambda context: lambda rows: types.int64 if isinstance(rows, FourRows) else None)


@lower_builtin(len, FourRows)
def _lower_len(context: Any, builder: Any, signature: Any, values: Any) -> Any:
    return builder.extract_value(context.make_helper(builder, signature.args[0], values[0]).shape, 0)


@type_callable(operator.getitem)
def _type_load(context: Any) -> Any:
    def typer(rows: Any, index: Any) -> Any:
        if isinstance(rows, FourRows) and isinstance(index, types.Integer) and rows.dtype == types.float64:
            return (_each if rows.ndim == 1 else FourRows(rows.dtype, 1))(rows, types.int64)
        return None

    return typer


@lower_builtin(operator.getitem, FourRows, types.Integer)
def _lower_load(context: Any, builder: Any, signature: Any, values: Any) -> Any:
    kind = signature.args[0]
    if kind.ndim == 1:
        return gather(builder, [builder.load(pointer) for pointer in entries(context, builder, kind, *values)])
    rows, row = context.make_helper(builder, kind, values[0]), context.make_helper(builder, signature.return_type)
    length = builder.extract_value(rows.shape, 1)
    row.bases, row.shape = rows.bases, cgutils.pack_array(builder, [length])
    row.offset = builder.add(rows.offset, builder.mul(builder.mul(values[1], length), WORD(8)))
    return row._getvalue()


@type_callable(operator.setitem)
def _type_store(context: Any) -> Any:
    def typer(rows: Any, index: Any, numbers: Any) -> Any:
        fits = rows == FourRows(types.float64, 1) and isinstance(index, types.Integer)
        return types.none(rows, types.int64, _each) if fits else None

    return typer


@lower_builtin(operator.setitem, FourRows, types.Integer, Numbers)
def _lower_store(context: Any, builder: Any, signature: Any, values: Any) -> Any:
    for player, pointer in enumerate(entries(context, builder, signature.args[0], values[0], values[1])):
        builder.store(builder.extract_element(values[2], WORD(player)), pointer)
    return context.get_dummy_value()
