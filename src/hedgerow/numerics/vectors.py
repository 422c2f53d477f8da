"""The Numba types behind `packs.py` and `fours.py`, and how one widens to another."""

import itertools
from collections.abc import Callable
from typing import Any, NamedTuple

from llvmlite import ir
from numba.core import cgutils, types
from numba.core.typeconv import Conversion
from numba.extending import lower_builtin, lower_cast, models, register_model, type_callable

PACK = 4
WORD = ir.IntType(64)


class Layout(NamedTuple):
    """A vector holds one number, or one pack, for each of one or four players in turn."""

    players: int = 1
    packed: bool = False

    @property
    def size(self) -> int:
        return self.players * (PACK if self.packed else 1)

    @property
    def per_player(self) -> "Layout":
        return Layout(self.players)


def _widest(*kinds: Any) -> Layout:
    layouts = [kind.shape if isinstance(kind, _Vector) else Layout() for kind in kinds]
    return Layout(max(layout.players for layout in layouts), any(layout.packed for layout in layouts))


class _Vector(types.Type):
    plain: Any
    accepts: Any

    def __init__(self, shape: Layout) -> None:
        self.shape = shape
        super().__init__(f"{type(self).__name__}{shape.players}x{shape.size // shape.players}")

    @classmethod
    def of(cls, shape: Layout) -> Any:
        return cls(shape) if shape.size > 1 else cls.plain

    @classmethod
    def covers(cls, other: Any) -> bool:
        return isinstance(other, (cls, cls.accepts))

    def unify(self, context: Any, other: Any) -> Any:
        return self.of(_widest(self, other)) if self.covers(other) else None

    def can_convert_from(self, context: Any, other: Any) -> Any:
        return Conversion.safe if self.covers(other) and _widest(self, other) == self.shape else None


class Numbers(_Vector):
    plain, accepts = types.float64, types.Number


class Flags(_Vector):
    plain, accepts = types.boolean, types.Boolean


class FourAddresses(types.Type):
    """Four base addresses and one offset from them all."""


class FourRows(types.Type):
    """Four players' arrays of the same shape."""

    layout = "C"

    def __init__(self, dtype: Any, ndim: int) -> None:
        self.dtype, self.ndim = dtype, ndim
        super().__init__(f"FourRows({dtype}, {ndim})")


@register_model(Numbers)
@register_model(Flags)
def _vector_model(manager: Any, kind: Any) -> Any:
    element = manager.lookup(kind.plain).get_value_type()
    return models.PrimitiveModel(manager, kind, ir.VectorType(element, kind.shape.size))


@register_model(FourAddresses)
@register_model(FourRows)
def _places_model(manager: Any, kind: Any) -> Any:
    members = [("bases", types.UniTuple(types.int64, PACK)), ("offset", types.int64)]
    shape = [("shape", types.UniTuple(types.int64, kind.ndim))] if isinstance(kind, FourRows) else []
    return models.StructModel(manager, kind, members + shape)


def constant(number: float, like: Any) -> Any:
    return ir.Constant(like.type, [number] * like.type.count)


def shuffle(builder: Any, vector: Any, order: list[int], second: Any = None) -> Any:
    """Pick entries of `vector`, and past its end those of `second` or zeros."""
    places = ir.Constant(ir.VectorType(ir.IntType(32), len(order)), order)
    return builder.shuffle_vector(vector, second or ir.Constant(vector.type, None), places)


def gather(builder: Any, numbers: list[Any]) -> Any:
    vector = ir.Constant(ir.VectorType(numbers[0].type, len(numbers)), None)
    for place, number in enumerate(numbers):
        vector = builder.insert_element(vector, number, WORD(place))
    return vector


def entries(context: Any, builder: Any, kind: Any, row: Any, index: Any) -> list[Any]:
    """A pointer to entry `index` of the array, or of each of the four."""
    fields = context.make_helper(builder, kind, row)
    if not isinstance(kind, FourRows):
        return [builder.gep(fields.data, [index], inbounds=True)]
    element = context.get_data_type(kind.dtype)
    offset = builder.add(fields.offset, builder.mul(index, WORD(context.get_abi_sizeof(element))))
    starts = (builder.inttoptr(base, cgutils.voidptr_t) for base in cgutils.unpack_tuple(builder, fields.bases))
    return [builder.bitcast(builder.gep(start, [offset]), element.as_pointer()) for start in starts]


@lower_cast(types.Number, Numbers)
@lower_cast(types.Boolean, Flags)
@lower_cast(Numbers, Numbers)
@lower_cast(Flags, Flags)
def _widen(context: Any, builder: Any, given: Any, wanted: Any, value: Any) -> Any:
    if not isinstance(given, _Vector):
        value = gather(builder, [context.cast(builder, value, given, wanted.plain)])
    shape, each = _widest(given), wanted.shape.size // wanted.shape.players
    step = shape.size // shape.players
    order = [player % shape.players * step + at % step for player in range(wanted.shape.players) for at in range(each)]
    return shuffle(builder, value, order)


def define(
    function: Any,
    emit: Callable[..., Any],
    *families: Any,
    gives: Any = Numbers,
    plain_too: bool = False,
    packed: bool = False,
) -> None:
    """Teach Numba `function`. Its arguments, of these families, are first widened to one layout."""

    def typer(*given: Any) -> Any:
        if not all(family.covers(kind) for family, kind in zip(families, given, strict=True)):
            return None
        shape = _widest(*given)
        if shape.size == 1 and not plain_too:
            return None
        shape = Layout(shape.players, shape.packed or packed)
        return getattr(gives, "of", gives)(shape)(*(family.of(shape) for family in families))

    by_arity = (lambda a: typer(a), lambda a, b: typer(a, b), lambda a, b, c: typer(a, b, c))
    type_callable(function)(lambda context: by_arity[len(families) - 1])
    for form in itertools.islice((families, [family.plain for family in families]), 1 + plain_too):
        lower_builtin(function, *form)(lambda context, builder, signature, values: emit(builder, *values))


def instruction(name: str, *leading: str, **options: Any) -> Callable[..., Any]:
    return lambda builder, *operands: getattr(builder, name)(*leading, *operands, **options)


def intrinsic(name: str) -> Callable[..., Any]:
    def emit(builder: Any, vector: Any) -> Any:
        kind = ir.FunctionType(vector.type, [vector.type])
        symbol = f"llvm.{name}.v{vector.type.count}f64"
        return builder.call(cgutils.get_or_insert_function(builder.module, kind, symbol), [vector])

    return emit
