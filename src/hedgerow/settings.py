"""The base of every validated, frozen group of settings, and its error messages."""

import reprlib
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Annotated, Any

import numpy as np
import pydantic
from pydantic import BeforeValidator, Field

from hedgerow.errors import InputError, choices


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


class SettingError(InputError):
    """Bad input at a key, such as `players[1].learning_rate`."""

    def __init__(self, key: str, problem: str) -> None:
        super().__init__(key, problem)
        self.key, self.problem = key, problem

    def __str__(self) -> str:
        return f"{self.key}: {self.problem}" if self.key else self.problem


def _join(*steps: str | int) -> str:
    return "".join(f"[{step}]" if isinstance(step, int) else f".{step}" for step in steps if step != "").lstrip(".")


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
        frozen=True, extra="forbid", allow_inf_nan=False, arbitrary_types_allowed=True, defer_build=True
    )

    def __init__(self, /, **values: Any) -> None:
        try:
            super().__init__(**values)
        except pydantic.ValidationError as error:
            raise self._explain(error) from None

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
