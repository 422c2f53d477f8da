"""The base of every validated, frozen group of settings, and its error messages."""

import math
import pkgutil
import reprlib
from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from pathlib import Path
from typing import Annotated, Any, Self

import numpy as np
import pydantic
from pydantic import AfterValidator, BeforeValidator, Field

from hedgerow.errors import InputError, choices
from hedgerow.users_files import run_file


def _number(value: Any) -> Any:
    if isinstance(value, bool | np.bool_):
        raise ValueError(f"must be a number; got {value}")
    return value.item() if isinstance(value, np.generic) else value


Integer = Annotated[int, BeforeValidator(_number)]
Count = Annotated[Integer, Field(ge=1)]
Index = Annotated[Integer, Field(ge=0)]
Number = Annotated[float, BeforeValidator(_number)]
Positive = Annotated[Number, Field(gt=0)]
NonNegative = Annotated[Number, Field(ge=0)]
Probability = Annotated[Number, Field(ge=0, le=1)]


def sums_to_one(shares: list[float]) -> list[float]:
    whole = math.fsum(shares)
    # Loose enough for thirds typed to three decimals.
    if abs(whole - 1) > 2e-3:
        raise InputError(f"must sum to 1; got {reprlib.repr(shares)}, which sums to {whole:g}")
    return shares if abs(whole - 1) < 1e-15 else [share / whole for share in shares]


Distribution = Annotated[list[Probability], AfterValidator(sums_to_one)]

# Squares of payoffs are summed over many rounds, and must stay finite.
LARGEST = 1e100


def _finite_array(value: Any) -> np.ndarray:
    try:
        given = np.asarray(value)
    except ValueError:
        raise InputError(f"must be a table with rows of equal length; got {reprlib.repr(value)}") from None
    try:
        if given.dtype.kind not in "iufO":
            raise TypeError
        array = np.array(given, dtype=np.float64, order="C")
    except (TypeError, ValueError, OverflowError):
        raise InputError(f"must hold numbers only; got {reprlib.repr(value)}") from None
    if array.size and not -LARGEST <= array.min() <= array.max() <= LARGEST:
        place = np.argwhere(~(np.abs(array) <= LARGEST))[0]
        raise InputError(
            f"numbers must be finite and at most {LARGEST:g} in size; got {array[tuple(place)]} at {place.tolist()}"
        )
    return array


FiniteArray = Annotated[np.ndarray, BeforeValidator(_finite_array)]
"""A private copy, as C-ordered floats."""


def amounts(value: Any) -> np.ndarray:
    """An array of finite numbers, none of them negative."""
    array = _finite_array(value)
    if array.size and array.min() < 0:
        raise InputError(f"must not be negative; got {array.min():g}")
    return array


Amounts = Annotated[np.ndarray, BeforeValidator(amounts)]

_folder: ContextVar[Path] = ContextVar("folder", default=Path())


@contextmanager
def relative_to(folder: Path) -> Iterator[None]:
    """Read the files that settings name from this folder."""
    token = _folder.set(folder)
    try:
        yield
    finally:
        _folder.reset(token)


def current_folder() -> Path:
    return _folder.get().absolute()


def _locate(path: Path) -> Path:
    return (_folder.get() / path.expanduser()).absolute()


File = Annotated[Path, AfterValidator(_locate)]


_may_run_code: ContextVar[bool] = ContextVar("may_run_code", default=True)


@contextmanager
def without_users_code() -> Iterator[None]:
    """For settings that come out of a result file: refuse any code that they name."""
    token = _may_run_code.set(False)
    try:
        yield
    finally:
        _may_run_code.reset(token)


def users_own(reference: str) -> Any:
    """The class or function at "file.py:name" or "module:name"."""
    if not _may_run_code.get():
        raise InputError(f"{reference!r} names code, which is never run from a result file")
    source, _, name = reference.rpartition(":")
    try:
        if not source.endswith(".py"):
            return pkgutil.resolve_name(reference)
        return getattr(run_file(_locate(Path(source))), name)
    except Exception as error:
        raise InputError(f"cannot load {reference!r}: {type(error).__name__}: {error}") from error


class SettingError(InputError):
    """Bad input at a key, such as `players[1].learning_rate`."""

    def __init__(self, key: str, problem: str) -> None:
        super().__init__(key, problem)
        self.key, self.problem = key, problem

    def __str__(self) -> str:
        return f"{self.key}: {self.problem}" if self.key else self.problem


def _join(*steps: str | int) -> str:
    joined = "".join(f"[{step}]" if isinstance(step, int) else f".{step}" for step in steps if step != "")
    return joined.replace(".[", "[").lstrip(".")


@contextmanager
def under(*steps: str | int) -> Iterator[None]:
    """Put a key in front of the place that any error inside names."""
    try:
        yield
    except SettingError as error:
        raise SettingError(_join(*steps, error.key), error.problem) from None
    except InputError as error:
        raise SettingError(_join(*steps), str(error)) from None


class Settings(pydantic.BaseModel):
    """Frozen settings that refuse unknown keys and non-finite numbers with an `InputError`."""

    model_config = pydantic.ConfigDict(
        frozen=True,
        extra="forbid",
        allow_inf_nan=False,
        arbitrary_types_allowed=True,
        defer_build=True,
    )

    def __init__(self, /, **values: Any) -> None:
        try:
            super().__init__(**values)
        except pydantic.ValidationError as error:
            raise self._explain(error) from None

    def __iter__(self) -> Iterator[tuple[str, Any]]:  # type: ignore[override]
        """The settings, without the cached properties that pydantic would mix in."""
        yield from ((name, getattr(self, name)) for name in type(self).model_fields)
        yield from (self.model_extra or {}).items()

    def with_settings(self, **changes: Any) -> Self:
        """A validated copy with some settings changed."""
        return type(self)(**{key: getattr(self, key) for key in self.model_fields_set} | changes)

    @classmethod
    def _explain(cls, error: pydantic.ValidationError) -> SettingError:
        # A misspelt key also shows as a missing one; the misspelling is the cause.
        first = min(error.errors(), key=lambda entry: entry["type"] != "extra_forbidden")
        key = _join(*first["loc"])
        cause = first.get("ctx", {}).get("error")
        if isinstance(cause, SettingError):
            return SettingError(_join(key, cause.key), cause.problem)
        if cause is not None:
            return SettingError(key, str(cause))
        if first["type"] == "extra_forbidden":
            known = [field.alias or name for name, field in cls.model_fields.items()]
            return SettingError(key, f"unknown key; {choices(first['loc'][-1], known)}")
        if first["type"] == "missing":
            return SettingError(key, "this key is required")
        return SettingError(key, f"{first['msg'].removeprefix('Input ')}; got {reprlib.repr(first['input'])}")
