"""Arithmetic on four numbers at a time, written as NumPy code.

    for k in packs(row):
        row[k] = where(available[k], exp(row[k] - top), 0.0)

Compiled, `row[k]` is one vector register. In plain Python `k` is the whole row, so the same code runs there too.
Every row's length must be a multiple of `PACK`. LLVM's own vectoriser needs long loops to pay off and leaves `exp`
scalar, while most players have a handful of actions.
"""

import math
import operator
from collections.abc import Callable, Iterator
from typing import Any

import numpy as np
from llvmlite import ir
from numba.core import cgutils, imputils, types
from numba.extending import lower_builtin, models, register_model, type_callable

from hedgerow.numerics.arrays import Flags, Floats
from hedgerow.numerics.compile import inline

PACK = 4
# Below this, `exp` gives zero: products of smaller numbers turn subnormal, which is slow.
_LEAST_EXPONENT = -600.0
_GREATEST_EXPONENT = 700.0

Pack = Floats | float


@inline
def padded(count: int) -> int:
    """The least multiple of `PACK` that holds `count` numbers."""
    return (count + PACK - 1) & -PACK


def packs(row: Any) -> Iterator[slice]:
    """The indices of a row's packs."""
    return iter([slice(len(row))])


def spread(number: float) -> Floats:
    """A pack of one number, to start a running sum or maximum."""
    return np.full(1, number, dtype=np.float64)


def where(condition: Flags, chosen: Pack, otherwise: Pack) -> Floats:
    return np.where(condition, chosen, otherwise)


def maximum(first: Pack, second: Pack) -> Floats:
    return np.maximum(first, second)


def minimum(first: Pack, second: Pack) -> Floats:
    return np.minimum(first, second)


def exp(pack: Floats) -> Floats:
    """The exponential to 1e-14, cut to zero below -600 and held constant above 700."""
    return np.where(pack < _LEAST_EXPONENT, 0.0, np.exp(np.minimum(pack, _GREATEST_EXPONENT)))


def total(pack: Floats) -> float:
    return float(pack.sum())


def largest(pack: Floats) -> float:
    return float(pack.max())


def running_total(pack: Floats) -> Floats:
    return pack.cumsum()


def count(flags: Flags) -> int:
    return int(flags.sum())


class _Numbers(types.Type):
    pass


class _Flags(types.Type):
    pass


class _Position(types.Type):
    pass


class _Positions(types.SimpleIteratorType):
    pass


_numbers, _flags, _position = _Numbers("pack"), _Flags("pack of flags"), _Position("pack index")
_positions = _Positions("pack indices", _position)
_WORD, _LANE = ir.IntType(64), ir.IntType(32)
_DOUBLES, _WORDS = ir.VectorType(ir.DoubleType(), PACK), ir.VectorType(_WORD, PACK)
_BITS, _BYTES = ir.VectorType(ir.IntType(1), PACK), ir.VectorType(ir.IntType(8), PACK)
_FUSE = ("contract",)

register_model(_Numbers)(lambda manager, kind: models.PrimitiveModel(manager, kind, _DOUBLES))
register_model(_Flags)(lambda manager, kind: models.PrimitiveModel(manager, kind, _BITS))
register_model(_Position)(lambda manager, kind: models.PrimitiveModel(manager, kind, _WORD))
register_model(_Positions)(
    lambda manager, kind: models.StructModel(
        manager, kind, [("next", types.EphemeralPointer(types.int64)), ("stop", types.int64)]
    )
)


def _constant(number: float, kind: Any = _DOUBLES) -> Any:
    return ir.Constant(kind, [number] * PACK)


def _shuffle(builder: Any, pack: Any, order: list[int]) -> Any:
    """Reorder a pack; position 4 stands for zero."""
    return builder.shuffle_vector(pack, _constant(0.0), ir.Constant(ir.VectorType(_LANE, PACK), order))


def _as_pack(context: Any, builder: Any, kind: Any, value: Any) -> Any:
    if not isinstance(kind, types.Number):
        return value
    number = context.cast(builder, value, kind, types.float64)
    return _shuffle(builder, builder.insert_element(_constant(0.0), number, _LANE(0)), [0] * PACK)


def _define(function: Any, result: Any, emit: Callable[..., Any], *forms: tuple[Any, ...]) -> None:
    """Teach Numba `function` for each tuple of argument types. Plain numbers are spread to packs."""

    def typer(*given: Any) -> Any:
        fits = any(len(form) == len(given) and all(map(isinstance, given, form)) for form in forms)
        return result if fits else None

    def lower(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        pairs = zip(signature.args, values, strict=True)
        return emit(builder, *(_as_pack(context, builder, kind, value) for kind, value in pairs))

    by_arity = (lambda a: typer(a), lambda a, b: typer(a, b), lambda a, b, c: typer(a, b, c))
    type_callable(function)(lambda context: by_arity[len(forms[0]) - 1])
    for form in forms:
        lower_builtin(function, *form)(lower)


def _instruction(name: str, *leading: str, **options: Any) -> Callable[..., Any]:
    return lambda builder, *operands: getattr(builder, name)(*leading, *operands, **options)


_add, _subtract, _multiply = (_instruction(name, flags=_FUSE) for name in ("fadd", "fsub", "fmul"))


def _greater(builder: Any, first: Any, second: Any) -> Any:
    return builder.select(builder.fcmp_ordered(">", first, second), first, second)


def _lesser(builder: Any, first: Any, second: Any) -> Any:
    return builder.select(builder.fcmp_ordered("<", first, second), first, second)


def _reduce(combine: Callable[..., Any]) -> Callable[..., Any]:
    def emit(builder: Any, pack: Any) -> Any:
        for order in ([2, 3, 0, 1], [1, 0, 3, 2]):
            pack = combine(builder, pack, _shuffle(builder, pack, order))
        return builder.extract_element(pack, _LANE(0))

    return emit


def _running_total(builder: Any, pack: Any) -> Any:
    for order in ([4, 0, 4, 2], [4, 4, 1, 1]):
        pack = builder.fadd(pack, _shuffle(builder, pack, order))
    return pack


def _count(builder: Any, flags: Any) -> Any:
    return builder.ctpop(builder.zext(builder.bitcast(flags, ir.IntType(PACK)), _WORD))


def _exp(builder: Any, given: Any) -> Any:
    """2^n times a Taylor polynomial in the remainder, summed by Estrin's scheme for a short critical path."""

    def fused(a: Any, b: Any, c: Any) -> Any:
        return _add(builder, _multiply(builder, a, b), c)

    x = _lesser(builder, _constant(_GREATEST_EXPONENT), given)
    # Adding this rounds to an integer and leaves the biased exponent in the low bits.
    rounder = _constant(1.5 * 2**52 + 1023)
    shifted = fused(x, _constant(1 / math.log(2)), rounder)
    halvings = builder.fsub(shifted, rounder)
    rest = fused(halvings, _constant(-6.93147180369123816490e-01), x)
    rest = fused(halvings, _constant(-1.90821492927058770002e-10), rest)
    terms = [_constant(1 / math.factorial(power)) for power in range(12)]
    while len(terms) > 1:
        odd_one = terms[len(terms) & ~1 :]
        terms = [fused(high, rest, low) for low, high in zip(terms[::2], terms[1::2], strict=False)] + odd_one
        rest = builder.fmul(rest, rest)
    scale = builder.bitcast(builder.shl(builder.bitcast(shifted, _WORDS), _constant(52, _WORDS)), _DOUBLES)
    vanishes = builder.fcmp_ordered("<", given, _constant(_LEAST_EXPONENT))
    return builder.select(vanishes, _constant(0.0), builder.fmul(terms[0], scale))


_MIXED = ((_Numbers, _Numbers), (_Numbers, types.Number), (types.Number, _Numbers))
for _name, _emit in {"add": _add, "sub": _subtract, "mul": _multiply, "truediv": _instruction("fdiv")}.items():
    _define(getattr(operator, _name), _numbers, _emit, *_MIXED)
    _define(getattr(operator, "i" + _name), _numbers, _emit, *_MIXED)
for _name, _symbol in {"lt": "<", "le": "<=", "gt": ">", "ge": ">=", "eq": "=="}.items():
    _define(getattr(operator, _name), _flags, _instruction("fcmp_ordered", _symbol), *_MIXED)
_define(operator.and_, _flags, _instruction("and_"), (_Flags, _Flags))
_define(operator.or_, _flags, _instruction("or_"), (_Flags, _Flags))
_define(operator.neg, _numbers, _instruction("fneg"), (_Numbers,))
_define(abs, _numbers, lambda builder, pack: _greater(builder, pack, builder.fneg(pack)), (_Numbers,))
_define(spread, _numbers, lambda builder, pack: pack, (types.Number,))
_define(where, _numbers, _instruction("select"), *((_Flags, *form) for form in (*_MIXED, (types.Number,) * 2)))
_define(maximum, _numbers, _greater, *_MIXED)
_define(minimum, _numbers, _lesser, *_MIXED)
_define(exp, _numbers, _exp, (_Numbers,))
_define(total, types.float64, _reduce(_instruction("fadd")), (_Numbers,))
_define(largest, types.float64, _reduce(_greater), (_Numbers,))
_define(running_total, _numbers, _running_total, (_Numbers,))
_define(count, types.int64, _count, (_Flags,))


def _is_row(kind: Any, *elements: Any) -> bool:
    return isinstance(kind, types.Array) and (kind.ndim, kind.layout) == (1, "C") and kind.dtype in elements


@type_callable(packs)
def _type_packs(context: Any) -> Any:
    return lambda row: _positions if _is_row(row, types.float64, types.boolean) else None


@lower_builtin(packs, types.Array)
def _lower_packs(context: Any, builder: Any, signature: Any, values: Any) -> Any:
    positions = context.make_helper(builder, _positions)
    positions.next = cgutils.alloca_once_value(builder, _WORD(0))
    positions.stop = builder.extract_value(context.make_array(signature.args[0])(context, builder, values[0]).shape, 0)
    return positions._getvalue()


@lower_builtin("iternext", _Positions)
@imputils.iternext_impl(imputils.RefType.UNTRACKED)
def _lower_next(context: Any, builder: Any, signature: Any, values: Any, result: Any) -> None:
    positions = context.make_helper(builder, _positions, values[0])
    position = builder.load(positions.next)
    result.set_valid(builder.icmp_unsigned("<", position, positions.stop))
    result.yield_(position)
    builder.store(builder.add(position, _WORD(PACK), flags=("nuw",)), positions.next)


def _pointer(context: Any, builder: Any, kind: Any, row: Any, position: Any, to: Any) -> Any:
    array = context.make_array(kind)(context, builder, row)
    if context.enable_boundscheck:
        last = builder.add(position, _WORD(PACK - 1))
        cgutils.do_boundscheck(context, builder, last, builder.extract_value(array.shape, 0))
    return builder.bitcast(builder.gep(array.data, [position], inbounds=True), to.as_pointer())


@type_callable(operator.getitem)
def _type_load(context: Any) -> Any:
    def typer(row: Any, position: Any) -> Any:
        if position == _position and _is_row(row, types.float64, types.boolean):
            return _numbers if row.dtype == types.float64 else _flags
        return None

    return typer


@lower_builtin(operator.getitem, types.Array, _Position)
def _lower_load(context: Any, builder: Any, signature: Any, values: Any) -> Any:
    if signature.return_type == _numbers:
        return builder.load(_pointer(context, builder, signature.args[0], values[0], values[1], _DOUBLES), align=8)
    flags = builder.load(_pointer(context, builder, signature.args[0], values[0], values[1], _BYTES), align=1)
    return builder.icmp_signed(">", builder.zext(flags, _WORDS), _constant(0, _WORDS))


@type_callable(operator.setitem)
def _type_store(context: Any) -> Any:
    def typer(row: Any, position: Any, pack: Any) -> Any:
        fits = position == _position and _is_row(row, types.float64) and isinstance(pack, _Numbers | types.Number)
        return types.none if fits else None

    return typer


@lower_builtin(operator.setitem, types.Array, _Position, types.Any)
def _lower_store(context: Any, builder: Any, signature: Any, values: Any) -> Any:
    pack = _as_pack(context, builder, signature.args[2], values[2])
    builder.store(pack, _pointer(context, builder, signature.args[0], values[0], values[1], _DOUBLES), align=8)
    return context.get_dummy_value()
