"""From a scenario to its result."""

import contextlib
import json
import platform
from typing import Any

import numba
import numpy as np
import xarray as xr

import hedgerow
from hedgerow.errors import InputError
from hedgerow.games.base import Variable
from hedgerow.numerics.arrays import Floats
from hedgerow.simulation.batches import Outcome, Progress
from hedgerow.simulation.blueprint import Blueprint
from hedgerow.simulation.checkpoint import Checkpoint
from hedgerow.simulation.playing import play_batches
from hedgerow.simulation.result import FORMAT, Result, labelled
from hedgerow.simulation.scenario import Scenario, describe
from hedgerow.simulation.summary import summarise

# Larger arrays of a scenario are stored beside its text.
_MOST_NUMBERS_AS_TEXT = 1000


def run_scenario(
    scenario: Scenario,
    threads: int | None = None,
    progress: Progress = lambda rounds: None,
    checkpoint: Checkpoint | None = None,
) -> Result:
    with checkpoint.noting_inputs() if checkpoint else contextlib.nullcontext():
        blueprint = Blueprint(scenario)
        dataset = _assemble(blueprint, *play_batches(blueprint, threads, progress, checkpoint))
    summary = summarise(dataset) | scenario.game.conclude(dataset)
    for measure in scenario.measure:
        summary |= measure.conclude(scenario.game, dataset)
    dataset.attrs["summary"] = json.dumps(summary, allow_nan=False)
    return Result(dataset)


def _assemble(blueprint: Blueprint, outcomes: list[Outcome], summed: dict[str, Variable]) -> xr.Dataset:
    scenario, plan, edges, first = blueprint.scenario, blueprint.plan, blueprint.edges, outcomes[0]
    variables = dict(summed)
    for name in first.series:
        variables[name] = ("run", "time"), np.concatenate([outcome.series[name] for outcome in outcomes])
    for name, (dimensions, values) in first.joined.items():
        by_run = dimensions[:1] == ("run",)
        variables[name] = dimensions, np.concatenate([each.joined[name][1] for each in outcomes]) if by_run else values
    for name in ("value", "regret"):
        if not np.isfinite(variables[name][1]).all():
            raise InputError(f"game: the {name} overflowed; give payoffs and learning rates in smaller units")
    if blueprint.tracked:
        variables |= _strategies(blueprint, variables["strategy"][1])
    variables["bin_rounds"] = ("time",), np.diff(edges)

    def keep(array: Floats) -> Any:
        if array.size <= _MOST_NUMBERS_AS_TEXT:
            return array.tolist()
        name = f"input{sum(name.startswith('input') for name in variables)}"
        variables[name] = tuple(f"{name}_axis{axis}" for axis in range(array.ndim)), array
        return {"variable": name}

    described = describe(scenario, keep)
    inexact = set().union(*(outcome.inexact for outcome in outcomes))
    versions = {"hedgerow": hedgerow.__version__, "python": platform.python_version()}
    versions |= {"numpy": np.__version__, "numba": numba.__version__}
    names = {"players": list(plan.player_names), "actions": list(map(list, plan.action_names))}
    return labelled(
        variables | {"time": (("time",), edges[1:])},
        {
            "hedgerow_format": FORMAT,
            "scenario": json.dumps(described),
            "seed": scenario.seed,
            "versions": json.dumps(versions),
            "objective": scenario.game.objective,
            "size": plan.size,
            "warmup": scenario.warmup,
            "optimum_is": "bound" if "optimum" in inexact else "exact",
            "benchmarks_sampled_on": first.sampled_rounds,
            "names": json.dumps(names),
        },
    )


def _strategies(blueprint: Blueprint, sums: Floats) -> dict[str, Variable]:
    plan = blueprint.plan
    if plan.actions is None:
        ever_played = sums.any(axis=0)
        actions = np.maximum(1, (ever_played * np.arange(1, sums.shape[2] + 1)).max(axis=1))
    else:
        actions = np.broadcast_to(plan.actions, plan.size)
    sums = sums[..., : actions.max()]

    def shares(part: Floats) -> Floats:
        """Zero for a seat that stood empty."""
        return part / np.maximum(part.sum(axis=-1, keepdims=True), 1e-300)

    measured = blueprint.edges[1:] > blueprint.scenario.warmup
    learners = [cohort.learner.name for cohort in blueprint.cohorts for _ in range(cohort.first, cohort.end)]
    return {
        "strategy": (("time", "player", "action"), shares(sums)),
        "average_strategy": (("player", "action"), shares(sums[measured].sum(axis=0))),
        "actions": (("player",), np.array(actions)),
        "learner": (("player",), np.array(learners)),
    }
