"""Saving a web of Python objects as plain data and bytes, and putting it back with its sharing intact.

A session's arrays are seen through many views, and compiled code holds their addresses. So a snapshot is not rebuilt
from nothing. Each batch numbers its objects as it opens (its `Origin`); a snapshot says what those now hold, and
spells out only the objects made since. Restoring fills a newly opened batch in place, and calls no code that the
snapshot names.
"""

import dataclasses
import enum
import functools
import importlib
import sys
import types
from pathlib import PurePath
from typing import Any

import numba
import numpy as np
from numpy.lib.array_utils import byte_bounds
from numpy.lib.format import descr_to_dtype, dtype_to_descr
from numpy.typing import NDArray

from hedgerow.errors import InputError
from hedgerow.formats.archive import Contents
from hedgerow.settings import Settings

_PLAIN = (type(None), bool, int, float, str)
_CONSTANT = (Settings, type, PurePath, frozenset, enum.Enum, np.dtype, np.ufunc, types.ModuleType)
_LINE = 64


class CannotSave(InputError):
    """A run holds state that a checkpoint cannot carry."""


def _name(kind: type) -> str:
    return f"{kind.__module__}:{kind.__qualname__}"


def _owner(array: NDArray[Any]) -> NDArray[Any]:
    """The array whose memory this one is a view of."""
    owner = base = array
    while (base := getattr(base, "base", None)) is not None:  # type: ignore[assignment]
        owner = base if isinstance(base, np.ndarray) else owner
    return owner


def _bytes_of(owner: NDArray[Any]) -> NDArray[np.uint8]:
    return np.asarray(owner).ravel(order="K").view(np.uint8)


def _is_constant(value: Any) -> bool:
    is_code = isinstance(value, types.BuiltinFunctionType) or numba.extending.is_jitted(value)
    return is_code or isinstance(value, _CONSTANT) or type(value).__module__.startswith("scipy.stats.")


def _is_all_attributes(kind: type) -> bool:
    """Whether an instance holds nothing but its `__dict__`."""
    return kind is types.SimpleNamespace or all(
        "__slots__" not in vars(base) and "__dict__" in dir(base) and "__new__" not in vars(base)
        for base in kind.__mro__[:-1]
        if base.__module__ not in ("abc", "typing")
    )


def _attributes(value: Any) -> dict[str, Any]:
    if dataclasses.is_dataclass(value) and value.__dataclass_params__.frozen:  # type: ignore[union-attr]
        # Its cached properties follow from its fields, and come and go as other batches use them.
        return {field.name: getattr(value, field.name) for field in dataclasses.fields(value)}
    return vars(value)


class _Encoder:
    def __init__(self, origin: "Origin | None") -> None:
        self.origin = origin
        self.seen: list[Any] = []
        self.kinds: dict[str, type] = {}
        self.spans: dict[int, list[Any]] = {}
        """By owner: its number, itself, and the lowest and highest address that any view reaches."""
        self._numbers: dict[int, int] = {}

    def encode(self, value: Any, where: str) -> Any:
        kind = type(value)
        if kind in _PLAIN:
            return value
        if isinstance(value, np.generic):
            return ["scalar", dtype_to_descr(value.dtype), value.tobytes().hex()]
        if kind is bytes:
            return ["bytes", value.hex()]
        if kind in (range, slice):
            return [kind.__name__, self._each([value.start, value.stop, value.step], where)]
        self.kinds[_name(kind)] = kind
        if isinstance(value, tuple):
            return ["tuple", _name(kind), self._each(value, where)]
        if id(value) in self._numbers:
            return ["again", self._numbers[id(value)]]
        self._numbers[id(value)] = len(self.seen)
        self.seen.append(value)
        original = self.origin.numbers.get(id(value)) if self.origin else None
        form, *inside = self._inside(value, where)
        if form == "fixed" and self.origin and original is None:
            raise CannotSave(f"{where} holds a {kind.__name__} made during play, which a checkpoint cannot carry")
        return [form, original, *inside]

    def _each(self, members: Any, where: str) -> list[Any]:
        return [member if type(member) in _PLAIN else self.encode(member, where) for member in members]

    def _inside(self, value: Any, where: str) -> list[Any]:
        kind = type(value)
        if isinstance(value, np.ndarray):
            return self._array(value, where)
        if kind in (list, set):
            return [kind.__name__, self._each(value, where)]
        if kind is dict:
            return ["dict", self._each([part for pair in list(value.items()) for part in pair], where)]
        if kind is np.random.Generator:
            return ["random", self.encode(value.bit_generator.state, where)]
        if kind is types.CellType:
            return ["cell", self.encode(value.cell_contents, where)]
        if kind is types.FunctionType:
            return ["fixed", self._each(value.__closure__ or (), f"the closure of {value.__qualname__}")]
        if kind is types.MethodType:
            return ["fixed", self._each([value.__self__], where)]
        if kind is functools.partial:
            return ["fixed", self._each([value.func, value.args, value.keywords], where)]
        if _is_constant(value):
            return ["fixed", []]
        if _is_all_attributes(kind):
            inside = {key: self.encode(entry, f"{kind.__name__}.{key}") for key, entry in _attributes(value).items()}
            return ["object", _name(kind), inside]
        raise CannotSave(
            f"{where} holds a {kind.__name__}; a checkpoint carries arrays, numbers, text, tuples, lists, sets, "
            "dictionaries, NumPy's Generator and plain objects made of those"
        )

    def _array(self, array: NDArray[Any], where: str) -> list[Any]:
        if array.dtype.hasobject:
            return ["objects", array.shape, self._each(array.flat, where)]
        layout = [dtype_to_descr(array.dtype), array.shape, isinstance(array, np.recarray)]
        if array.nbytes == 0:
            return ["array", *layout, None, 0, None]
        owner, (low, high) = _owner(array), byte_bounds(array)
        span = self.spans.setdefault(id(owner), [len(self.spans), owner, low, high])
        span[2:] = min(span[2], low), max(span[3], high)
        return ["array", *layout, span[0], array.ctypes.data - owner.ctypes.data, array.strides]


class Origin:
    """The objects that can be reached from `root` before play, numbered as they would be in any process."""

    def __init__(self, root: Any = None) -> None:
        encoder = _Encoder(None)
        encoder.encode(root, "the run")
        self.objects, self.kinds, self.spans = encoder.seen, encoder.kinds, encoder.spans
        self.numbers = {id(member): number for number, member in enumerate(self.objects)}
        self.outline = [type(member).__name__ for member in self.objects]


def capture(root: Any, origin: Origin | None = None) -> Contents:
    """The buffers are views of live memory, so write them before play goes on."""
    origin = origin or Origin()
    encoder = _Encoder(origin)
    tree, places, buffers = encoder.encode(root, "the run"), [], []
    for key, (_, owner, low, high) in encoder.spans.items():
        start, first = low - owner.ctypes.data, origin.spans.get(key)
        # An aligned array sits at another place in its owner each time, so count from the first view.
        places.append([start, low % _LINE, first and [first[0], low - first[2]]])
        buffers.append(_bytes_of(owner)[start : start + high - low])
    return Contents({"root": tree, "places": places, "outline": origin.outline}, buffers)


class _Decoder:
    def __init__(self, contents: Contents, origin: Origin) -> None:
        self._origin = origin
        self._made: list[Any] = []
        self._modules = {kind.__module__ for kind in origin.kinds.values() if _is_all_attributes(kind)}
        spans, self._memory = list(origin.spans.values()), []
        for (start, misalignment, original), saved in zip(contents.tree["places"], contents.buffers, strict=True):
            if original is None:
                memory = np.empty(len(saved) + _LINE, np.uint8)
                at = (misalignment - memory.ctypes.data) % _LINE
            else:
                _, owner, low, _ = spans[original[0]]
                memory, at = _bytes_of(owner), low - owner.ctypes.data + original[1]
            # What play never touched may be read-only, or shared with other batches.
            if original is None or not np.array_equal(memory[at : at + len(saved)], saved):
                memory[at : at + len(saved)] = saved
            self._memory.append((memory, at - start))

    def _kind(self, name: str) -> Any:
        """A class of the batch's own, of hedgerow's, or from a module that the batch's classes come from."""
        if name in self._origin.kinds:
            return self._origin.kinds[name]
        module, _, inner = name.partition(":")
        if module.startswith("hedgerow.") and "__" not in module:
            importlib.import_module(module)
        elif module not in self._modules or module in sys.stdlib_module_names:
            raise ValueError(f"it names the unknown class {name}")
        kind = vars(sys.modules[module]).get(inner)
        if not isinstance(kind, type) or _name(kind) != name:
            raise ValueError(f"it names the unknown class {name}")
        return kind

    def decode(self, node: Any) -> Any:
        match node:
            case ["scalar", dtype, digits]:
                return np.frombuffer(bytes.fromhex(digits), _dtype(dtype))[0] if digits else np.str_()
            case ["bytes", digits]:
                return bytes.fromhex(digits)
            case ["range" | "slice" as form, bounds]:
                return (range if form == "range" else slice)(*map(self.decode, bounds))
            case ["tuple", name, members]:
                kind = tuple if name == _name(tuple) else self._kind(name)
                return tuple.__new__(kind, [self.decode(member) for member in members])
            case ["again", number]:
                return self._made[number]
            case [form, original, *inside]:
                value = self._blank(form, inside) if original is None else self._origin.objects[original]
                self._made.append(value)
                self._fill(value, form, inside)
                return value
        return node

    def _blank(self, form: str, inside: list[Any]) -> Any:
        if form == "array":
            dtype, shape, has_attributes, buffer, offset, strides = inside
            memory, shift = (None, 0) if buffer is None else self._memory[buffer]
            array = np.ndarray(shape, _dtype(dtype), memory, offset + shift, strides)
            return array.view(np.recarray) if has_attributes else array
        if form == "object":
            return object.__new__(self._kind(inside[0]))
        if form == "objects":
            return np.empty(inside[0], object)
        return np.random.default_rng() if form == "random" else {"list": list, "set": set, "dict": dict}[form]()

    def _fill(self, value: Any, form: str, inside: list[Any]) -> None:
        if form == "object":
            attributes = {key: self.decode(entry) for key, entry in inside[1].items()}
            if not dataclasses.is_dataclass(value):
                vars(value).clear()
            vars(value).update(attributes)
        elif form == "random":
            value.bit_generator.state = self.decode(inside[0])
        elif form == "cell":
            value.cell_contents = self.decode(inside[0])
        elif form != "array":
            members = [self.decode(member) for member in inside[-1]]
            if form == "list":
                value[:] = members
            elif form == "objects":
                for place, member in enumerate(members):
                    value.flat[place] = member
            elif form != "fixed":
                value.clear()
                value.update(members if form == "set" else zip(members[::2], members[1::2], strict=True))


def _dtype(description: Any) -> np.dtype[Any]:
    if isinstance(description, str):
        dtype = np.dtype(description)
    else:
        dtype = descr_to_dtype([tuple(field) for field in description])
        aligned = np.dtype([(name, dtype[name]) for name in dtype.names or ()], align=True)
        dtype = aligned if aligned == dtype else dtype
    if dtype.hasobject:
        raise ValueError("it holds an array of objects")
    return dtype


def restore(contents: Contents, origin: Origin | None = None) -> Any:
    """Undo `capture`, with the objects of a newly opened batch in place of those that it had at first."""
    origin = origin or Origin()
    try:
        if contents.tree["outline"] != origin.outline:
            raise ValueError("the game opened differently when it was written")
        return _Decoder(contents, origin).decode(contents.tree["root"])
    except (ValueError, TypeError, LookupError, AttributeError, ImportError) as error:
        raise InputError(f"the saved state cannot be restored, since {error}; delete it to start afresh") from None
