"""Arithmetic on four numbers at a time, written as NumPy code.

    for k in packs(row):
        row[k] = where(available[k], exp(row[k] - top), 0.0)

Compiled, `row[k]` is one vector register. In plain Python `k` is the whole row, so the same code runs there too.
Every row's length must be a multiple of `PACK`. LLVM's own vectoriser needs long loops to pay off and leaves `exp`
scalar, while most players have a handful of actions.

One short row gives a core too little to overlap. So code that never branches on a player's numbers can also be
handed four players' rows at once (see `fours.py`); each of its plain numbers then holds one value per player.
"""

import math
import operator
from collections.abc import Iterator
from typing import Any

import numpy as np
from llvmlite import ir
from numba.core import cgutils, imputils, types
from numba.extending import lower_builtin, models, register_model, type_callable

from hedgerow.numerics import emit, vectors
from hedgerow.numerics.compile import inline
from hedgerow.numerics.vectors import PACK, WORD, Flags, Numbers, constant, define, instruction, shuffle

Pack = Any
"""A pack, or a number that stands for a pack of its copies."""


@inline
def padded(count: int) -> int:
    """The least multiple of `PACK` that holds `count` numbers."""
    return (count + PACK - 1) & -PACK


def packs(row: Any) -> Iterator[slice]:
    """The indices of a row's packs."""
    return iter([slice(len(row))])


def shifted(k: slice, by: int) -> slice:
    """The index of the pack `by` places further along."""
    return slice(int(by), int(by) + k.stop)


def span(first: int, end: int) -> range:
    """`range` for indices that are not negative. Compiled, it spares each a wrap-around check and is not unrolled."""
    return range(first, end)


def span_by_fours(first: int, end: int) -> range:
    return range(first, end, PACK)


def spread(number: float) -> Pack:
    """A pack of one number, to start a running sum or maximum."""
    return np.full(1, number, dtype=np.float64)


def where(condition: Pack, chosen: Pack, otherwise: Pack) -> Pack:
    return np.asarray(np.where(condition, chosen, otherwise))[()]


def maximum(first: Pack, second: Pack) -> Pack:
    return np.maximum(first, second)


def minimum(first: Pack, second: Pack) -> Pack:
    return np.minimum(first, second)


def exp(pack: Pack) -> Pack:
    """The exponential to 1e-13, cut to zero below -600 and held constant above 700."""
    return where(pack < emit.LEAST_EXPONENT, 0.0, np.exp(np.minimum(pack, emit.GREATEST_EXPONENT)))


def total(pack: Pack) -> float:
    return float(pack.sum())


def largest(pack: Pack) -> float:
    return float(pack.max())


def reached(pack: Pack, level: float) -> int:
    """How many of the pack's running totals are at most `level`. The last equals `total` to the bit."""
    return count(pack.cumsum() <= level)


def count(flags: Pack) -> int:
    return int(flags.sum())


def for_any(condition: Any) -> bool:
    """A condition on a player's numbers as a branch: with four players, whether it holds for any."""
    return bool(condition)


def _whole_number(layout: vectors.Layout) -> Any:
    return Numbers.of(layout.per_player) if layout.players > 1 else types.int64


for _name, _emit in {
    "add": emit.add,
    "sub": emit.subtract,
    "mul": emit.multiply,
    "truediv": instruction("fdiv"),
}.items():
    define(getattr(operator, _name), _emit, Numbers, Numbers)
    define(getattr(operator, "i" + _name), _emit, Numbers, Numbers)
for _name, _symbol in {"lt": "<", "le": "<=", "gt": ">", "ge": ">=", "eq": "=="}.items():
    define(getattr(operator, _name), instruction("fcmp_ordered", _symbol), Numbers, Numbers, gives=Flags)
define(operator.and_, instruction("and_"), Flags, Flags, gives=Flags)
define(operator.or_, instruction("or_"), Flags, Flags, gives=Flags)
define(operator.neg, instruction("fneg"), Numbers)
define(abs, vectors.intrinsic("fabs"), Numbers)
define(math.sqrt, vectors.intrinsic("sqrt"), Numbers)
define(math.log, vectors.intrinsic("log"), Numbers)
define(where, instruction("select"), Flags, Numbers, Numbers, plain_too=True)
define(maximum, emit.greater, Numbers, Numbers, plain_too=True)
define(minimum, emit.lesser, Numbers, Numbers, plain_too=True)
define(exp, emit.exp, Numbers)
define(spread, lambda builder, pack: pack, Numbers, plain_too=True, packed=True)
define(total, emit.total, Numbers, gives=lambda layout: Numbers.of(layout.per_player))
define(largest, emit.reduce(emit.greater), Numbers, gives=lambda layout: Numbers.of(layout.per_player))
define(count, emit.count, Flags, gives=_whole_number)
define(reached, emit.reached, Numbers, Numbers, gives=_whole_number)
define(for_any, emit.for_any, Flags, plain_too=True, gives=lambda layout: types.boolean)


class Position(types.Type):
    """The type of `k`."""


class _Positions(types.SimpleIteratorType):
    pass


_position = Position("pack index")
_positions, _indices = _Positions("pack indices", _position), _Positions("indices", types.int64)
_every_fourth = _Positions("every fourth index", types.int64)

register_model(Position)(lambda manager, kind: models.PrimitiveModel(manager, kind, WORD))
register_model(_Positions)(
    lambda manager, kind: models.StructModel(
        manager, kind, [("next", types.EphemeralPointer(types.int64)), ("stop", types.int64)]
    )
)


def _is_row(kind: Any, *elements: Any) -> bool:
    shaped = isinstance(kind, types.Array | vectors.FourRows) and (kind.ndim, kind.layout) == (1, "C")
    return shaped and kind.dtype in elements


type_callable(packs)(lambda context: lambda row: _positions if _is_row(row, types.float64, types.boolean) else None)
type_callable(shifted)(lambda context: lambda k, by: _position)
type_callable(span)(lambda context: lambda first, end: _indices)
type_callable(span_by_fours)(lambda context: lambda first, end: _every_fourth)


def _iterator(context: Any, builder: Any, kind: Any, first: Any, end: Any) -> Any:
    positions = context.make_helper(builder, kind)
    positions.next, positions.stop = cgutils.alloca_once_value(builder, first), end
    return positions._getvalue()


def _length(context: Any, builder: Any, kind: Any, row: Any) -> Any:
    return builder.extract_value(context.make_helper(builder, kind, row).shape, 0)


@lower_builtin(packs, types.Any)
def _lower_packs(context: Any, builder: Any, signature: Any, values: Any) -> Any:
    return _iterator(context, builder, _positions, WORD(0), _length(context, builder, signature.args[0], values[0]))


@lower_builtin(span, types.Integer, types.Integer)
@lower_builtin(span_by_fours, types.Integer, types.Integer)
def _lower_span(context: Any, builder: Any, signature: Any, values: Any) -> Any:
    ends = (context.cast(builder, value, kind, types.int64) for value, kind in zip(values, signature.args, strict=True))
    return _iterator(context, builder, signature.return_type, *ends)


@lower_builtin(shifted, Position, types.Integer)
def _lower_shifted(context: Any, builder: Any, signature: Any, values: Any) -> Any:
    return builder.add(values[0], context.cast(builder, values[1], signature.args[1], types.int64))


@lower_builtin("iternext", _Positions)
@imputils.iternext_impl(imputils.RefType.UNTRACKED)
def _lower_next(context: Any, builder: Any, signature: Any, values: Any, result: Any) -> None:
    positions = context.make_helper(builder, signature.args[0], values[0])
    position = builder.load(positions.next)
    builder.assume(builder.icmp_signed(">=", position, WORD(0)))
    result.set_valid(builder.icmp_signed("<", position, positions.stop))
    result.yield_(position)
    following = builder.add(position, WORD(1 if signature.args[0] == _indices else PACK))
    # An empty instruction hides the step from LLVM, whose eightfold unrolling costs short loops more than they do.
    builder.store(builder.asm(ir.FunctionType(WORD, [WORD]), "", "=r,0", [following], False), positions.next)


def _layout(row: Any) -> vectors.Layout:
    return vectors.Layout(players=PACK if isinstance(row, vectors.FourRows) else 1, packed=True)


def _pack_pointers(context: Any, builder: Any, kind: Any, row: Any, position: Any) -> list[Any]:
    if context.enable_boundscheck:
        last = builder.add(position, WORD(PACK - 1))
        cgutils.do_boundscheck(context, builder, last, _length(context, builder, kind, row))
    pack = ir.VectorType(context.get_data_type(kind.dtype), PACK).as_pointer()
    return [builder.bitcast(pointer, pack) for pointer in vectors.entries(context, builder, kind, row, position)]


@type_callable(operator.getitem)
def _type_load(context: Any) -> Any:
    def typer(row: Any, position: Any) -> Any:
        if position == _position and _is_row(row, types.float64, types.boolean):
            return (Numbers if row.dtype == types.float64 else Flags).of(_layout(row))
        return None

    return typer


@lower_builtin(operator.getitem, types.Array, Position)
@lower_builtin(operator.getitem, vectors.FourRows, Position)
def _lower_load(context: Any, builder: Any, signature: Any, values: Any) -> Any:
    parts = [builder.load(pointer, align=1) for pointer in _pack_pointers(context, builder, signature.args[0], *values)]
    if isinstance(signature.return_type, Flags):
        words = [builder.zext(part, ir.VectorType(WORD, PACK)) for part in parts]
        parts = [builder.icmp_signed(">", part, constant(0, part)) for part in words]
    while len(parts) > 1:
        both = list(range(2 * parts[0].type.count))
        parts = [shuffle(builder, first, both, second) for first, second in zip(parts[::2], parts[1::2], strict=True)]
    return parts[0]


@type_callable(operator.setitem)
def _type_store(context: Any) -> Any:
    def typer(row: Any, position: Any, pack: Any) -> Any:
        if position == _position and _is_row(row, types.float64):
            return types.none(row, position, Numbers.of(_layout(row)))
        return None

    return typer


@lower_builtin(operator.setitem, types.Array, Position, Numbers)
@lower_builtin(operator.setitem, vectors.FourRows, Position, Numbers)
def _lower_store(context: Any, builder: Any, signature: Any, values: Any) -> Any:
    for player, pointer in enumerate(_pack_pointers(context, builder, signature.args[0], values[0], values[1])):
        builder.store(shuffle(builder, values[2], list(range(player * PACK, (player + 1) * PACK))), pointer, align=8)
    return context.get_dummy_value()
