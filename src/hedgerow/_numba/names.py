"""Lets a kernel write `me.totals` for the entry of `me.rows` or `me.numbers` that its class gave that name."""

import functools
import operator
from collections import namedtuple
from typing import Any, cast

from numba.core import imputils, types
from numba.core.errors import TypingError
from numba.core.typing.templates import AttributeTemplate
from numba.extending import (
    infer_getattr,
    lower_builtin,
    lower_getattr_generic,
    lower_setattr_generic,
    register_model,
    type_callable,
)


@functools.cache
def naming(rows: tuple[str, ...], numbers: tuple[str, ...]) -> Any:
    """What `named` takes: a tuple whose type holds the names."""
    fields = "unused", *rows, *numbers
    kind = cast(Any, namedtuple("_".join(("Rows", *rows, "Numbers", *numbers)), fields))
    kind.places = {name: ("rows", at) for at, name in enumerate(rows)}
    kind.places |= {name: ("numbers", at) for at, name in enumerate(numbers)}
    return kind(*[0] * len(kind._fields))


@functools.cache
def _with_properties(player: type, names: Any) -> Any:
    def entry(field: str, index: int) -> property:
        return property(
            lambda me: getattr(me, field)[index], lambda me, value: operator.setitem(getattr(me, field), index, value)
        )

    return type(player.__name__, (player,), {name: entry(*place) for name, place in names.places.items()})


def named(me: Any, names: Any) -> Any:
    """The same player, with these names for its rows and numbers."""
    return _with_properties(me.__class__, names.__class__)(*me)


class _Named(types.Type):
    def __init__(self, player: Any, places: dict[str, tuple[str, int]]) -> None:
        self.player, self.places = player, places
        super().__init__(f"{player} with {places}")

    def field(self, name: str) -> tuple[int, Any]:
        """The position and type of the field that holds `name`."""
        position = self.player.fields.index(self.places[name][0] if name in self.places else name)
        return position, self.player[position]


register_model(_Named)(lambda manager, kind: manager.lookup(kind.player))
type_callable(named)(lambda context: lambda me, names: _Named(me, names.instance_class.places))
lower_builtin(named, types.NamedTuple, types.BaseTuple)(
    lambda context, builder, signature, values: imputils.impl_ret_borrowed(
        context, builder, signature.args[0], values[0]
    )
)


def _entry(array: Any) -> Any:
    return array.dtype if array.ndim == 1 else array.copy(ndim=1)


@infer_getattr
class _Attributes(AttributeTemplate):
    key = _Named

    def generic_resolve(self, me: _Named, name: str) -> Any:
        if name in me.places:
            return _entry(me.field(name)[1])
        return me.field(name)[1] if name in me.player.fields else None


@lower_getattr_generic(_Named)
def _get(context: Any, builder: Any, me: _Named, value: Any, name: str) -> Any:
    position, kind = me.field(name)
    field = builder.extract_value(value, position)
    if name not in me.places:
        return imputils.impl_ret_borrowed(context, builder, kind, field)
    index = context.get_constant(types.intp, me.places[name][1])
    return context.get_function(operator.getitem, _entry(kind)(kind, types.intp))(builder, (field, index))


@lower_setattr_generic(_Named)
def _set(context: Any, builder: Any, signature: Any, values: Any, name: str) -> None:
    me, given = signature.args
    if name not in me.places:
        raise TypingError(f"cannot set me.{name}")
    (position, kind), index = me.field(name), context.get_constant(types.intp, me.places[name][1])
    store = context.get_function(operator.setitem, types.none(kind, types.intp, given))
    store(builder, (builder.extract_value(values[0], position), index, values[1]))
