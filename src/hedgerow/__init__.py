"""No-regret learners in changing populations, set beside equilibrium and optimum."""

import importlib
from typing import TYPE_CHECKING, Any

from hedgerow.errors import InputError, SolverError

if TYPE_CHECKING:
    from hedgerow import dynamics, games, learners, stability
    from hedgerow._numba.packs import packs
    from hedgerow.verbs import regret
    from hedgerow.verbs.checking import check_game, check_learner
    from hedgerow.verbs.exploiting import exploit
    from hedgerow.games.auctions.inference.inferring import infer
    from hedgerow.core.loading import load_game
    from hedgerow.verbs.reproducing import reproduce
    from hedgerow.verbs.running import run, simulate
    from hedgerow.verbs.solving import solve
    from hedgerow.sweeps.running import sweep
    from hedgerow.verbs.turnover import turnover_curve
    from hedgerow.games.auctions.inference.forecast import what_if
    from hedgerow.core.game import Game
    from hedgerow.core.simple_game import CrowdGame, SimpleGame
    from hedgerow.core.learner import Learner
    from hedgerow._numba.compile import kernel
    from hedgerow.numerics.rows import normalise, softmax
    from hedgerow.numerics.streams import uniform
    from hedgerow import measures
    from hedgerow.engine.agent import Agent
    from hedgerow.core.result import Result, load_result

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
