"""Vector arithmetic on rows of actions, written as NumPy code.

    for k in packs(row):
        row[k] = where(available[k], exp(row[k] - top), 0.0)

The same loop compiles in two orders. For one player, `row[k]` is a pack of four actions, and rows are padded to a
multiple of four. For a block of players, `row[k]` is one action of all of them, and each plain number, such as `top`,
holds one value per player. In plain Python `k` is the whole row. LLVM's own vectoriser needs long loops to pay off
and leaves `exp` scalar, while most players have a handful of actions.
"""

import math
import operator
from collections.abc import Iterator
from typing import Any

import numpy as np
from llvmlite import ir
from numba.core import cgutils, imputils, types
from numba.extending import intrinsic, lower_builtin, models, register_model, type_callable

from hedgerow._numba import emit, vectors
from hedgerow._numba.compile import inline
from hedgerow._numba.vectors import LANES, PACK, WORD, Flags, Numbers, define, instruction

Pack = Any
"""A vector, or a number that stands for a vector of its copies."""
ZERO: Pack = 0.0
"""Where a sum of vectors starts."""


@inline
def padded(count: int) -> int:
    """The least multiple of `PACK` that holds `count` numbers."""
    return (count + PACK - 1) & -PACK


def packs(row: Any) -> Iterator[slice]:
    """Indices that go through a row of actions one vector at a time."""
    return iter([slice(len(row))])


def shifted(k: slice, by: int) -> slice:
    """The index of the pack `by` places further along."""
    return slice(int(by), int(by) + k.stop)


def span(first: int, end: int) -> range:
    """`range` for indices that are not negative. Compiled, it spares each a wrap-around check and is not unrolled."""
    return range(first, end)


def block_starts(first: int, end: int) -> range:
    """The same in steps of a block."""
    return range(first, end, LANES)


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
    """The sum over a player's actions."""
    return float(np.sum(pack))


def largest(pack: Pack) -> float:
    return float(np.max(pack))


def reached(pack: Pack, level: float) -> int:
    """How many of the pack's running totals are at most `level`. The last equals `total` to the bit."""
    return count(pack.cumsum() <= level)


def count(flags: Pack) -> int:
    return int(flags.sum())


def whole(number: float) -> int:
    """A count that was stored as a float. A block's counts stay floats."""
    return int(number)


def for_any(condition: Any) -> bool:
    """A condition on a player's numbers as a branch: in a block, whether it holds for any player."""
    return bool(condition)


def _for_each_player(plain: Any) -> Any:
    return lambda count: Numbers(count) if count == LANES else plain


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
define(total, emit.reduce(instruction("fadd")), Numbers, plain_too=True, gives=_for_each_player(types.float64))
define(largest, emit.reduce(emit.greater), Numbers, plain_too=True, gives=_for_each_player(types.float64))
define(count, emit.count, Flags, gives=_for_each_player(types.int64))
define(reached, emit.reached, Numbers, Numbers, gives=_for_each_player(types.int64))
define(for_any, emit.for_any, Flags, plain_too=True, gives=lambda count: types.boolean)
define(
    whole,
    lambda builder, number: builder.fptosi(number, WORD) if number.type == ir.DoubleType() else number,
    Numbers,
    plain_too=True,
    gives=_for_each_player(types.int64),
)


class Position(types.Type):
    """The type of `k` in one player's row."""


class _Positions(types.SimpleIteratorType):
    pass


_position = Position("pack index")
_positions, _indices = _Positions("pack indices", _position), _Positions("indices", types.int64)

_starts = _Positions("starts of blocks", types.int64)
_STEPS = {_positions: PACK, _indices: 1, _starts: LANES}

register_model(Position)(lambda manager, kind: models.PrimitiveModel(manager, kind, WORD))
register_model(_Positions)(
    lambda manager, kind: models.StructModel(
        manager, kind, [("next", types.EphemeralPointer(types.int64)), ("stop", types.int64)]
    )
)


def _is_row(kind: Any, *elements: Any) -> bool:
    return isinstance(kind, types.Array) and kind.ndim == 1 and kind.dtype in elements


def _type_packs(row: Any) -> Any:
    if _is_row(row, Numbers(LANES), Flags(LANES)):
        return _indices
    return _positions if _is_row(row, types.float64, types.boolean) else None


type_callable(packs)(lambda context: _type_packs)
type_callable(shifted)(lambda context: lambda k, by: _position)
type_callable(span)(lambda context: lambda first, end: _indices)
type_callable(block_starts)(lambda context: lambda first, end: _starts)


def _iterator(context: Any, builder: Any, kind: Any, first: Any, end: Any) -> Any:
    positions = context.make_helper(builder, kind)
    positions.next, positions.stop = cgutils.alloca_once_value(builder, first), end
    return positions._getvalue()


@lower_builtin(packs, types.Any)
def _lower_packs(context: Any, builder: Any, signature: Any, values: Any) -> Any:
    length = builder.extract_value(context.make_helper(builder, signature.args[0], values[0]).shape, 0)
    return _iterator(context, builder, signature.return_type, WORD(0), length)


@lower_builtin(block_starts, types.Integer, types.Integer)
@lower_builtin(span, types.Integer, types.Integer)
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
    following = builder.add(position, WORD(_STEPS[signature.args[0]]))
    # An empty instruction hides the step from LLVM, whose eightfold unrolling costs short loops more than they do.
    builder.store(builder.asm(ir.FunctionType(WORD, [WORD]), "", "=r,0", [following], False), positions.next)


def _with_pack(context: Any, builder: Any, kind: Any, row: Any, position: Any, act: Any) -> None:
    """Call `act` with a pointer to the pack or, where the row is one player's share of a block, to each entry."""
    fields, entry = context.make_helper(builder, kind, row), context.get_data_type(kind.dtype)
    if context.enable_boundscheck:
        last = builder.add(position, WORD(PACK - 1))
        cgutils.do_boundscheck(context, builder, last, builder.extract_value(fields.shape, 0))
    together = builder.bitcast(
        builder.gep(fields.data, [position], inbounds=True), ir.VectorType(entry, PACK).as_pointer()
    )
    if kind.layout == "C":
        act([together])
        return
    stride = builder.extract_value(fields.strides, 0)
    with builder.if_else(builder.icmp_signed("==", stride, WORD(context.get_abi_sizeof(entry)))) as (close, spaced):
        with close:
            act([together])
        with spaced:
            offsets = (builder.mul(builder.add(position, WORD(place)), stride) for place in range(PACK))
            act([cgutils.pointer_add(builder, fields.data, offset) for offset in offsets])


@type_callable(operator.getitem)
def _type_load(context: Any) -> Any:
    def typer(row: Any, position: Any) -> Any:
        if position == _position and _is_row(row, types.float64, types.boolean):
            return (Numbers if row.dtype == types.float64 else Flags)(PACK)
        return None

    return typer


@lower_builtin(operator.getitem, types.Array, Position)
def _lower_load(context: Any, builder: Any, signature: Any, values: Any) -> Any:
    model = context.data_model_manager[signature.return_type]
    pack = cgutils.alloca_once(builder, model.get_data_type())

    def load(pointers: list[Any]) -> None:
        parts = [builder.load(pointer, align=1) for pointer in pointers]
        builder.store(vectors.gather(builder, parts) if len(parts) > 1 else parts[0], pack)

    _with_pack(context, builder, signature.args[0], values[0], values[1], load)
    return model.from_data(builder, builder.load(pack))


@type_callable(operator.setitem)
def _type_store(context: Any) -> Any:
    def typer(row: Any, position: Any, pack: Any) -> Any:
        if position == _position and _is_row(row, types.float64):
            return types.none(row, position, Numbers(PACK))
        return None

    return typer


@lower_builtin(operator.setitem, types.Array, Position, Numbers)
def _lower_store(context: Any, builder: Any, signature: Any, values: Any) -> Any:
    def store(pointers: list[Any]) -> None:
        for place, pointer in enumerate(pointers):
            part = builder.extract_element(values[2], WORD(place)) if len(pointers) > 1 else values[2]
            builder.store(part, pointer, align=8)

    _with_pack(context, builder, signature.args[0], values[0], values[1], store)
    return context.get_dummy_value()


@intrinsic
def transpose(typer: Any, rows: Any, first: Any, block: Any) -> Any:
    """Copy the pack at `first` of each player's row into a block's row, which must have room for a whole pack."""

    def lower(context: Any, builder: Any, signature: Any, values: Any) -> None:
        source, target = context.make_helper(builder, rows, values[0]), context.make_helper(builder, block, values[2])
        start, stride = builder.gep(source.data, [values[1]]), builder.extract_value(source.strides, 0)
        pack = context.get_data_type(Numbers(PACK)).as_pointer()
        places = (cgutils.pointer_add(builder, start, builder.mul(stride, WORD(lane)), pack) for lane in range(LANES))
        for action, vector in enumerate(emit.transpose(builder, [builder.load(place, align=8) for place in places])):
            builder.store(vector, builder.gep(target.data, [builder.add(values[1], WORD(action))]))

    return types.void(rows, types.int64, block), lower
