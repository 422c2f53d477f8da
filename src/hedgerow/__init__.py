"""No-regret learners in changing populations, set beside equilibrium and optimum."""

import importlib
from typing import TYPE_CHECKING, Any

from hedgerow.errors import InputError, SolverError

if TYPE_CHECKING:
    from hedgerow import dynamics, games, learners, stability
    from hedgerow._numba.packs import packs
    from hedgerow.experiments import regret
    from hedgerow.experiments.checks import check_game, check_learner
    from hedgerow.experiments.exploiting import exploit
    from hedgerow.experiments.inferring import infer
    from hedgerow.experiments.loading import load_game
    from hedgerow.experiments.reproduce import reproduce
    from hedgerow.experiments.running import run, simulate
    from hedgerow.experiments.solving import solve
    from hedgerow.experiments.sweep import sweep
    from hedgerow.experiments.turnover import turnover_curve
    from hedgerow.experiments.what_if import what_if
    from hedgerow.games.base import Game
    from hedgerow.games.custom import CrowdGame, SimpleGame
    from hedgerow.learners.base import Learner
    from hedgerow.numerics.compile import kernel
    from hedgerow.numerics.rows import normalise, softmax
    from hedgerow.numerics.streams import uniform
    from hedgerow.simulation import measures
    from hedgerow.simulation.agent import Agent
    from hedgerow.simulation.result import Result, load_result

__version__ = "0.2.0"

# Loaded on first use, so that `hedgerow --help` waits for neither Numba nor xarray.
_HOMES = {
    "Agent": "simulation.agent",
    "CrowdGame": "games.custom",
    "Game": "games.base",
    "Learner": "learners.base",
    "SimpleGame": "games.custom",
    "check_game": "experiments.checks",
    "check_learner": "experiments.checks",
    "kernel": "numerics.compile",
    "normalise": "numerics.rows",
    "packs": "_numba.packs",
    "softmax": "numerics.rows",
    "uniform": "numerics.streams",
    "Result": "simulation.result",
    "Simulation": "simulation.stepping",
    "exploit": "experiments.exploiting",
    "infer": "experiments.inferring",
    "what_if": "experiments.what_if",
    "load_game": "experiments.loading",
    "load_result": "simulation.result",
    "reproduce": "experiments.reproduce",
    "run": "experiments.running",
    "simulate": "experiments.running",
    "solve": "experiments.solving",
    "sweep": "experiments.sweep",
    "turnover_curve": "experiments.turnover",
}
_MODULES = {
    "dynamics": "dynamics",
    "games": "games",
    "learners": "learners",
    "measures": "simulation.measures",
    "regret": "experiments.regret",
    "stability": "stability",
}

__all__ = [
    "Agent",
    "CrowdGame",
    "Game",
    "InputError",
    "Learner",
    "Result",
    "SimpleGame",
    "Simulation",
    "SolverError",
    "check_game",
    "check_learner",
    "dynamics",
    "exploit",
    "games",
    "infer",
    "kernel",
    "learners",
    "load_game",
    "load_result",
    "measures",
    "normalise",
    "packs",
    "regret",
    "reproduce",
    "run",
    "simulate",
    "softmax",
    "solve",
    "stability",
    "sweep",
    "turnover_curve",
    "uniform",
    "what_if",
]


def __getattr__(name: str) -> Any:
    if name in _MODULES:
        return importlib.import_module(f"hedgerow.{_MODULES[name]}")
    if name in _HOMES:
        return getattr(importlib.import_module(f"hedgerow.{_HOMES[name]}"), name)
    raise AttributeError(f"module 'hedgerow' has no attribute {name!r}")


def __dir__() -> list[str]:
    return __all__
