"""Finding learners, games and measures by name, and what the families bring along."""

import functools
import importlib
from collections.abc import Mapping
from pathlib import Path
from typing import Any, ClassVar, Self

from hedgerow.errors import InputError, choices
from hedgerow.settings import SettingError, Settings, under, users_own

_PACKAGE = Path(__file__).parents[1]
# Importing these registers their members. `games/__init__.py` lists the families.
_BUILT_IN = ("learners", "measures", "stability", "games")


def load_built_ins() -> None:
    for package in _BUILT_IN:
        importlib.import_module(f"hedgerow.{package}")


def load_claims() -> None:
    for file in sorted(_PACKAGE.glob("games/**/claims.py")):
        importlib.import_module(".".join(file.relative_to(_PACKAGE.parent).with_suffix("").parts))


@functools.cache
def examples() -> Mapping[str, Path]:
    return dict(sorted((path.stem, path) for path in _PACKAGE.glob("games/*/examples/*.toml")))


class Registered(Settings):
    """Settings of a family whose members a scenario picks by name. Defining a subclass with a `name` registers it."""

    name: ClassVar[str]
    registry: ClassVar[dict[str, Any]]
    registry_key: ClassVar[str]

    def __init_subclass__(cls, registry: str | None = None, **options: Any) -> None:
        super().__init_subclass__(**options)
        if registry is not None:
            cls.registry, cls.registry_key = {}, registry
        elif "name" in vars(cls):
            taken = (cls.registry if cls.is_built_in() else cls.by_name()).get(cls.name)
            if taken is not None and taken.is_built_in() and not cls.is_built_in():
                raise InputError(f"{cls.__name__}.name: {cls.name!r} is a built-in {cls.registry_key}; pick another")
            cls.registry[cls.name] = cls
        else:
            cls.name = cls.__name__

    @classmethod
    def by_name(cls) -> dict[str, Any]:
        """By name, all that are built in or have been defined."""
        load_built_ins()
        return cls.registry

    @classmethod
    def is_built_in(cls) -> bool:
        return cls.__module__.startswith("hedgerow.")

    @classmethod
    def named(cls, name: object) -> type[Self]:
        """The member called `name`, or a user's own at "file.py:Class"."""
        if ":" in str(name):
            with under(cls.registry_key):
                name = users_own(str(name))
        if isinstance(name, type) and issubclass(name, cls):
            return name
        member = cls.by_name().get(str(name).strip().lower().replace("_", "-")) or cls.registry.get(str(name))
        if member is None:
            raise SettingError(cls.registry_key, f"unknown name {name!r}; {choices(name, sorted(cls.by_name()))}")
        return member

    @classmethod
    def read(cls, given: Any) -> Self:
        """A member from its name, or from a mapping with its name and settings side by side."""
        if isinstance(given, cls):
            return given
        if not isinstance(given, Mapping):
            return cls.named(given)()
        settings = {str(key): value for key, value in given.items()}
        if cls.registry_key not in settings:
            raise SettingError(
                cls.registry_key, f"this key is required. Choose from: {', '.join(sorted(cls.by_name()))}"
            )
        name = settings.pop(cls.registry_key)
        return name.with_settings(**settings) if isinstance(name, cls) else cls.named(name)(**settings)

    def require_methods(self, *methods: str) -> None:
        for method in methods:
            if not hasattr(type(self), method):
                raise InputError(f"{type(self).__name__} needs a method called {method}")
