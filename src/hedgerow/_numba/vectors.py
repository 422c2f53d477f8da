"""The Numba types behind `packs.py`: vectors across one player's actions, or across the players of a block."""

import itertools
from collections.abc import Callable
from typing import Any

from llvmlite import ir
from numba.core import cgutils, types
from numba.core.typeconv import Conversion
from numba.extending import lower_builtin, lower_cast, models, register_model, type_callable

PACK = 4
"""A vector across actions holds this many."""
LANES = 8
"""A vector across players holds this many, which fill one cache line."""
WORD, SMALL = ir.IntType(64), ir.IntType(32)


class _Vector(types.Type):
    plain: Any
    accepts: Any

    def __init__(self, count: int) -> None:
        self.count = count
        super().__init__(f"{type(self).__name__}{count}")

    @classmethod
    def of(cls, count: int) -> Any:
        return cls(count) if count > 1 else cls.plain

    def unify(self, context: Any, other: Any) -> Any:
        return self if isinstance(other, self.accepts) else None

    def can_convert_from(self, context: Any, other: Any) -> Any:
        return Conversion.safe if isinstance(other, self.accepts) else None


class Numbers(_Vector):
    plain, accepts = types.float64, types.Number


class Flags(_Vector):
    plain, accepts = types.boolean, types.Boolean


register_model(Numbers)(
    lambda manager, kind: models.PrimitiveModel(manager, kind, ir.VectorType(ir.DoubleType(), kind.count))
)


@register_model(Flags)
class _FlagsModel(models.PrimitiveModel):
    """Bits in a register, and bytes in memory."""

    def __init__(self, manager: Any, kind: Any) -> None:
        super().__init__(manager, kind, ir.VectorType(ir.IntType(1), kind.count))

    def get_data_type(self) -> Any:
        return ir.VectorType(ir.IntType(8), self.fe_type.count)

    def as_data(self, builder: Any, flags: Any) -> Any:
        return builder.zext(flags, self.get_data_type())

    def from_data(self, builder: Any, stored: Any) -> Any:
        words = builder.zext(stored, ir.VectorType(WORD, self.fe_type.count))
        return builder.icmp_signed(">", words, constant(0, words))


def constant(number: float, like: Any) -> Any:
    return ir.Constant(like.type, [number] * like.type.count)


def shuffle(builder: Any, vector: Any, order: list[int], second: Any = None) -> Any:
    """Pick entries of `vector`, and past its end those of `second` or zeros."""
    places = ir.Constant(ir.VectorType(SMALL, len(order)), order)
    return builder.shuffle_vector(vector, second or ir.Constant(vector.type, None), places)


def gather(builder: Any, numbers: list[Any]) -> Any:
    vector = ir.Constant(ir.VectorType(numbers[0].type, len(numbers)), None)
    for place, number in enumerate(numbers):
        vector = builder.insert_element(vector, number, WORD(place))
    return vector


@lower_cast(types.Number, Numbers)
@lower_cast(types.Boolean, Flags)
def _broadcast(context: Any, builder: Any, given: Any, wanted: Any, value: Any) -> Any:
    return shuffle(builder, gather(builder, [context.cast(builder, value, given, wanted.plain)]), [0] * wanted.count)


def define(
    function: Any,
    emit: Callable[..., Any],
    *families: Any,
    gives: Callable[[int], Any] = Numbers.of,
    plain_too: bool = False,
) -> None:
    """Teach Numba `function` for arguments of these families. A plain number stands for a vector of its copies."""

    def typer(*given: Any) -> Any:
        counts = {kind.count for kind in given if isinstance(kind, _Vector)} or {1}
        fits = all(isinstance(kind, (family, family.accepts)) for family, kind in zip(families, given, strict=True))
        if not fits or len(counts) > 1 or (counts == {1} and not plain_too):
            return None
        return gives(*counts)(*(family.of(*counts) for family in families))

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
