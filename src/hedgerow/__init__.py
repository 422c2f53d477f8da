"""No-regret learners in changing populations, set beside equilibrium and optimum."""

import importlib
from typing import TYPE_CHECKING, Any

from hedgerow.errors import InputError, SolverError

if TYPE_CHECKING:
    from hedgerow import games, learners
    from hedgerow.experiments.loading import load_game
    from hedgerow.experiments.running import run, simulate
    from hedgerow.experiments.solving import solve
    from hedgerow.simulation.result import Result, load_result

__version__ = "0.1.0"

# Loaded on first use, so that `hedgerow --help` waits for neither Numba nor xarray.
_HOMES = {
    "Result": "simulation.result",
    "load_game": "experiments.loading",
    "load_result": "simulation.result",
    "run": "experiments.running",
    "simulate": "experiments.running",
    "solve": "experiments.solving",
}
_PACKAGES = ("games", "learners")

__all__ = [
    "InputError",
    "Result",
    "SolverError",
    "games",
    "learners",
    "load_game",
    "load_result",
    "run",
    "simulate",
    "solve",
]


def __getattr__(name: str) -> Any:
    if name in _PACKAGES:
        return importlib.import_module(f"hedgerow.{name}")
    if name in _HOMES:
        return getattr(importlib.import_module(f"hedgerow.{_HOMES[name]}"), name)
    raise AttributeError(f"module 'hedgerow' has no attribute {name!r}")


def __dir__() -> list[str]:
    return __all__
